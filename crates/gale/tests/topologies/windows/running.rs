//! Windowed bolts at work together, through faults and rescales.

use std::collections::BTreeMap;
use std::time::Duration;

use gale::prelude::*;
use gale::state::{Checkpoint, EventTime};
use gale::windows::{Count, Sum, TopN, Window};
use tempfile::TempDir;

use crate::support::*;

/// Emits each `n`, which is also its time, with `key` as `n % 10`. It waits at the limit, and finishes at the end.
struct Timeline {
    next: u64,
    input: &'static Input,
}

#[derive(Default)]
struct Input {
    limit: Counter,
    has_ended: Flag,
    emitted: Counter,
}

impl Spout for Timeline {
    type Id = ();

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n", "key"]).replayable();
    }

    fn open(&mut self, context: &Context, _: &mut SpoutCollector<()>) -> Result<()> {
        self.next = context.restored()?.pop().unwrap_or(0);
        Ok(())
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<()>) -> Result<()> {
        let has_ended = self.input.has_ended.get();
        if self.next < self.input.limit.get() {
            out.emit((self.next, self.next % 10));
            self.next += 1;
            self.input.emitted.raise_to(self.next);
        } else if has_ended {
            out.finish();
        }
        Ok(())
    }

    fn checkpoint(&mut self, checkpoint: &mut Checkpoint, _: &mut SpoutCollector<()>) -> Result<()> {
        checkpoint.save(&self.next)
    }
}

struct Job {
    store: TempDir,
    input: &'static Input,
    /// Two fields of each result.
    results: &'static Log<(u64, u64)>,
}

impl Job {
    fn new() -> Self {
        Self { store: tempfile::tempdir().unwrap(), input: shared(), results: shared() }
    }

    /// `wire` adds the bolt `last`.
    fn topology(
        &self,
        fields: [&'static str; 2],
        wire: impl FnOnce(&mut TopologyBuilder),
    ) -> TopologyBuilder {
        let (mut topology, input, results) = (TopologyBuilder::new("test"), self.input, self.results);
        topology.config("gale.state.store", self.store.path().to_str());
        topology.config("topology.state.checkpoint.interval.ms", 100);
        topology.spout("a", move || Timeline { next: 0, input });
        wire(&mut topology);
        let record = step(move |_, input, _| {
            results.push((input.get(fields[0])?, input.get(fields[1])?));
            Ok(())
        });
        topology.bolt("sink", record).stateless().global_grouping("last");
        topology
    }

    fn feed(&self, limit: u64) {
        self.input.limit.raise_to(limit);
        wait_until(|| self.input.emitted.get() == limit);
    }
}

fn by_field(window: Window, field: &str) -> Window {
    window.event_time(EventTime::field(field))
}

#[test]
fn windows_of_windows_are_exact_through_killed_workers_and_rescales() {
    let (job, ms) = (Job::new(), Duration::from_millis);
    let topology = |parallelism| {
        job.topology(["window_end", "sum"], |topology| {
            let counts =
                move || by_field(Window::sliding(ms(100), ms(50)), "n").per_key(["key"]).aggregate(Count);
            let sums =
                move || by_field(Window::tumbling(ms(1000)), "window_time").aggregate(Sum::of("count"));
            topology.bolt("count", counts).parallelism(parallelism).fields_grouping("a", ["key"]);
            topology.bolt("last", sums).global_grouping("count");
        })
    };
    for (round, parallelism) in [(0, 2), (1, 5)] {
        let cluster = start(&topology(parallelism), 2);
        job.feed(round * 4000 + 1777);
        cluster.stop_worker(round as usize);
        cluster.restart_worker(round as usize).unwrap();
        job.feed(round * 4000 + 3333);
        cluster.kill(DEADLINE).unwrap();
    }
    job.input.limit.raise_to(10_000);
    job.input.has_ended.set(true);
    run(&topology(3), 1);

    // The sink is not transactional, so it may see a result twice, but never two results for one window.
    let mut results = job.results.sorted();
    results.dedup();
    let middle = (2..=10).map(|second| (second * 1000, 2000));
    assert_eq!(results, Vec::from_iter([(1000, 1950)].into_iter().chain(middle).chain([(11_000, 50)])));
}

#[test]
fn the_unfilled_count_of_a_removed_task_closes() {
    let job = Job::new();
    let topology = |parallelism| {
        job.topology(["count", "sum"], |topology| {
            let counts = || Window::tumbling(1000).aggregate((Count, Sum::of("n")));
            topology.bolt("last", counts).parallelism(parallelism).all_grouping("a");
        })
    };
    let cluster = start(&topology(3), 1);
    job.feed(10);
    cluster.kill(DEADLINE).unwrap();
    assert_eq!(job.results.all(), []);
    let cluster = start(&topology(1), 1);
    job.feed(1000);
    wait_until(|| job.results.len() == 3);
    cluster.kill(DEADLINE).unwrap();
    assert_eq!(job.results.sorted(), [(10, 45), (10, 45), (1000, 499_500)]);
}

#[test]
fn a_ranking_in_processing_time_is_whole_and_needs_no_more_input() {
    let job = Job::new();
    let topology = job.topology(["key", "count"], |topology| {
        let counts = || Window::tumbling(Duration::from_millis(50)).per_key(["key"]).aggregate(Count);
        topology.bolt("count", counts).parallelism(3).fields_grouping("a", ["key"]);
        topology.bolt("last", || TopN::new(10, ["key"], "count")).global_grouping("count");
    });
    let cluster = start(&topology, 2);
    job.feed(50_000);
    wait_until(|| job.results.all().iter().map(|(_, count)| count).sum::<u64>() >= 50_000);
    cluster.kill(DEADLINE).unwrap();
    let mut totals = BTreeMap::new();
    job.results.all().into_iter().for_each(|(key, count)| *totals.entry(key).or_insert(0) += count);
    assert_eq!(totals, (0..10).map(|key| (key, 5000)).collect());
}

#[test]
fn the_state_of_other_windows_is_refused() {
    let job = Job::new();
    let topology = |length: u64| {
        job.topology(["count", "count"], |topology| {
            topology.bolt("last", move || Window::tumbling(length).aggregate(Count)).shuffle_grouping("a");
        })
    };
    let cluster = start(&topology(10), 1);
    job.feed(5);
    cluster.kill(DEADLINE).unwrap();
    let result = gale::LocalCluster::run(&topology(20), DEADLINE);
    assert_fails(result, "its stored state is of windows of 10 tuples every 10 tuples");
}

#[test]
fn wrong_wiring_fails_with_its_cause() {
    fn counts() -> impl Bolt {
        Window::tumbling(5).per_key(["key"]).aggregate(Count)
    }
    #[track_caller]
    fn refused(cause: &str, wire: fn(&mut TopologyBuilder)) {
        assert_fails(gale::LocalCluster::run(&Job::new().topology(["", ""], wire), DEADLINE), cause);
    }
    refused("remove `topology.bolts.window.length.count`", |topology| {
        topology.config("topology.bolts.window.length.count", 9);
        topology.bolt("last", counts).fields_grouping("a", ["key"]);
    });
    refused("its input from `a` needs a fields grouping", |topology| {
        topology.bolt("last", counts).shuffle_grouping("a");
    });
    refused("needs a fields grouping by just that", |topology| {
        topology.bolt("last", counts).fields_grouping("a", ["n"]);
    });
    refused("`a` has no field `m`", |topology| {
        topology.bolt("last", || Window::tumbling(5).aggregate(Sum::of("m"))).shuffle_grouping("a");
    });
    refused("needs a global grouping", |topology| {
        topology.bolt("count", counts).fields_grouping("a", ["key"]);
        topology.bolt("last", || TopN::new(1, ["key"], "count")).fields_grouping("count", ["key"]);
    });
}
