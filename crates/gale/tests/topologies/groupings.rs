use std::collections::BTreeSet;
use std::time::Duration;

use gale::prelude::*;
use gale::{BoltDeclarer, CustomGrouping, TaskId};

use crate::support::*;

/// Sends 0..600 to four tasks on three executors.
fn deliver(workers: usize, subscribe: impl Fn(&mut BoltDeclarer)) -> &'static Arrivals {
    let ((mut topology, tally), arrivals) = (Numbers::up_to(600).topology(), shared());
    // A busy machine must not look like a slow task.
    topology.config("topology.disable.loadaware.messaging", true);
    subscribe(topology.bolt("sink", move || sink(arrivals)).parallelism(3).tasks(4));
    run(&topology, workers);
    assert_eq!(tally.acked.sorted(), numbers(0..600));
    arrivals
}

fn tasks_with_key(arrivals: &Arrivals, key: u64) -> BTreeSet<usize> {
    arrivals.all().into_iter().filter(|(_, n)| n % 10 == key).map(|(task, _)| task).collect()
}

#[test]
fn shuffle_and_none_are_even() {
    in_each_layout(|workers| {
        let shuffled = deliver(workers, |bolt| _ = bolt.shuffle_grouping("a"));
        for arrivals in [shuffled, deliver(workers, |bolt| _ = bolt.none_grouping("a"))] {
            assert_eq!(arrivals.numbers(), numbers(0..600));
            assert_eq!([0, 1, 2, 3].map(|task| arrivals.at(task).len()), [150; 4]);
        }
    });
}

#[test]
fn shuffle_steers_round_a_stuck_task_from_a_spout_and_from_a_bolt() {
    for (workers, source) in [(1, "a"), (3, "a"), (1, "b"), (3, "b")] {
        let ((mut topology, tally), passed) = (Numbers::up_to(5000).topology(), shared::<Counter>());
        let stuck_or_quick = step(move |context, _, _| {
            match context.task_index() {
                0 => wait_until(|| passed.get() > 4900),
                _ => _ = passed.add(),
            }
            Ok(())
        });
        topology.bolt("b", relay).shuffle_grouping("a");
        topology.bolt("c", stuck_or_quick).parallelism(2).shuffle_grouping(source);
        run(&topology, workers);
        assert_eq!(tally.acked.sorted(), numbers(0..5000));
    }
}

#[test]
fn local_or_shuffle_stays_in_the_worker_if_it_can() {
    let busy_tasks = |workers| {
        let arrivals = deliver(workers, |bolt| _ = bolt.local_or_shuffle_grouping("a"));
        assert_eq!(arrivals.numbers(), numbers(0..600));
        (0..4).filter(|&task| !arrivals.at(task).is_empty()).collect::<Vec<_>>()
    };
    assert_eq!(busy_tasks(1), [0, 1, 2, 3]);
    assert_eq!(busy_tasks(3), [3], "only the last executor is dealt to the spout's worker");
    assert_eq!(busy_tasks(4), [0, 1, 2, 3], "the spout is alone in its worker");
}

#[test]
fn fields_keeps_a_key_on_one_task_in_any_layout() {
    let owners = [1, 3].map(|workers| {
        let arrivals = deliver(workers, |bolt| _ = bolt.fields_grouping("a", ["key"]));
        assert_eq!(arrivals.numbers(), numbers(0..600));
        (0..10).map(|key| tasks_with_key(arrivals, key)).collect::<Vec<_>>()
    });
    assert_eq!(owners[0], owners[1]);
    assert!(owners[0].iter().all(|tasks| tasks.len() == 1));
    assert!(owners[0].iter().any(|tasks| *tasks != owners[0][0]));
}

#[test]
fn partial_key_shares_a_hot_key_between_two_tasks() {
    in_each_layout(|workers| {
        let hot = deliver(workers, |bolt| _ = bolt.partial_key_grouping("a", ["padding"]));
        let mut loads = [0, 1, 2, 3].map(|task| hot.at(task).len());
        loads.sort();
        assert_eq!(loads, [0, 0, 300, 300]);
        let mixed = deliver(workers, |bolt| _ = bolt.partial_key_grouping("a", ["key"]));
        assert!((0..10).all(|key| (1..=2).contains(&tasks_with_key(mixed, key).len())));
    });
}

#[test]
fn all_copies_to_every_task_and_global_to_the_first() {
    in_each_layout(|workers| {
        let all = deliver(workers, |bolt| _ = bolt.all_grouping("a"));
        (0..4).for_each(|task| assert_eq!(all.at(task), numbers(0..600)));
        let global = deliver(workers, |bolt| _ = bolt.global_grouping("a"));
        assert_eq!((global.at(0), global.len()), (numbers(0..600), 600));
    });
}

/// Sends `n` to the first `n % 3` targets.
struct Prefix;

impl CustomGrouping for Prefix {
    fn choose(&mut self, tuple: &Tuple, targets: &[TaskId], chosen: &mut Vec<TaskId>) -> Result<()> {
        chosen.extend(&targets[..tuple.get::<usize>("n")? % 3]);
        Ok(())
    }
}

#[test]
fn a_custom_grouping_picks_any_number_of_tasks() {
    in_each_layout(|workers| {
        let arrivals = deliver(workers, |bolt| _ = bolt.custom_grouping("a", || Prefix));
        for task in 0..4 {
            assert_eq!(arrivals.at(task), (0..600).filter(|n| n % 3 > task as u64).collect::<Vec<_>>());
        }
    });
}

#[test]
fn a_direct_emit_reaches_the_named_task_and_returns_it() {
    in_each_layout(|workers| {
        let ((mut topology, _), arrivals) = (Numbers::up_to(90).topology(), shared());
        let pick = step(|context, input, out| {
            let task = context.component_tasks("sink").unwrap().nth(input.get::<usize>("n")? % 3).unwrap();
            assert_eq!(out.stream("picked").direct(task).emit(input.values()), [task]);
            Ok(())
        });
        topology.bolt("pick", pick).shuffle_grouping("a");
        topology.bolt("sink", move || sink(arrivals)).parallelism(3).direct_grouping(("pick", "picked"));
        run(&topology, workers);
        (0..3)
            .for_each(|task| assert_eq!(arrivals.at(task), (task as u64..90).step_by(3).collect::<Vec<_>>()));
    });
}

#[test]
fn a_wrong_topology_is_refused_before_it_runs() {
    let (mut topology, tally) = Numbers::up_to(1).topology();
    topology.bolt("b", relay).fields_grouping("a", ["kye"]);
    let error = gale::LocalCluster::run(&topology, Duration::MAX).unwrap_err().to_string();
    assert!(
        error.starts_with("bolt `b` groups by field `kye`, which stream `default` of `a` lacks"),
        "{error}"
    );
    assert_eq!(tally.emitted.get(), 0);
}
