//! The workloads that keep state. The graphs are those of the Flink peer.

mod tasks;

use std::ops::Range;
use std::time::Duration;

use bench_common::state::{self, Stateful, Workload, event_time};
use bench_common::{Job, work};
use gale::prelude::*;
use gale::state::EventTime;
use gale::windows::{Count, Join, TopN, Window};

use self::tasks::{Collect, Counts, ReplaySpout, Step};
use crate::KEY;

const TIME: &str = "time";
const COUNTED: [&str; 3] = [KEY, "window_end", "count"];

pub fn topology(job: &Job, stateful: Stateful) -> TopologyBuilder {
    let mut graph = Graph { topology: TopologyBuilder::new(job.name()), job };
    graph.topology.config("topology.state.checkpoint.interval.ms", stateful.checkpoint_ms);
    graph.topology.config("gale.state.store", job.store_path().display().to_string());
    match stateful.workload {
        Workload::Count => graph.count(stateful.keys),
        Workload::Ads => graph.ads(),
        Workload::Top => graph.top(),
        Workload::Join => graph.join(),
    }
    graph.topology
}

struct Graph<'a> {
    topology: TopologyBuilder,
    job: &'a Job,
}

impl Graph<'_> {
    fn count(&mut self, keys: u64) {
        let (job, sources) = (self.job.clone(), self.job.inputs.len());
        self.spout("source", 0..sources, &[KEY], move |_, index, position, out| {
            out.emit((state::counted_key(keys, sources as u64, index as u64, position),));
            Ok(())
        });
        self.bolt("count", move || Counts::new(&job)).fields_grouping("source", [KEY]);
    }

    /// Events are parsed on the source's thread, as in Flink's chain.
    fn ads(&mut self) {
        self.spout("source", 0..self.job.inputs.len(), &[KEY, TIME], |replay, _, position, out| {
            // A spout that emits nothing is taken to be idle, so this reads on to the next view.
            let mut next = Some(position);
            while let Some(position) = next {
                if let Some(campaign) = work::viewed_campaign(replay.read()?)? {
                    out.emit((campaign, event_time(position)));
                    break;
                }
                next = replay.advance()?;
            }
            Ok(())
        });
        self.count_in(Window::tumbling(Duration::from_millis(state::ADS_WINDOW_MS)));
        self.collect("count", COUNTED);
    }

    fn top(&mut self) {
        self.spout("source", 0..self.job.inputs.len(), &[KEY, TIME], |replay, _, position, out| {
            out.emit((replay.read()?, event_time(position)));
            Ok(())
        });
        let [length, slide] = [state::TOP_WINDOW_MS, state::TOP_SLIDE_MS].map(Duration::from_millis);
        self.count_in(Window::sliding(length, slide));
        self.topology.bolt("top", || TopN::new(state::TOP_KEYS, [KEY], "count")).global_grouping("count");
        self.collect("top", COUNTED);
    }

    fn join(&mut self) {
        self.spout("orders", 0..1, &[KEY, "customer", TIME], |_, _, position, out| {
            out.emit((position, state::customer(position), event_time(position)));
            Ok(())
        });
        self.spout("payments", 1..2, &[KEY, "cents", TIME], |_, _, position, out| {
            let (order, cents) = state::payment(position);
            out.emit((order, cents, event_time(position)));
            Ok(())
        });
        let join = || {
            let join = Join::new("orders", [KEY]).join("payments", [KEY]).event_time(EventTime::field(TIME));
            join.tumbling(Duration::from_millis(state::JOIN_WINDOW_MS)).select("orders:key, customer, cents")
        };
        self.bolt("join", join).fields_grouping("orders", [KEY]).fields_grouping("payments", [KEY]);
        self.collect("join", ["orders:key", "customer", "cents"]);
    }

    fn spout(&mut self, id: &str, sources: Range<usize>, fields: &'static [&str], step: impl Step) {
        let (job, index) = (self.job.clone(), sources.start);
        let spout = move || ReplaySpout::new(&job, index, fields, step);
        self.topology.spout(id, spout).parallelism(sources.len() as u32);
    }

    fn bolt<B: Bolt>(
        &mut self,
        id: &str,
        make: impl Fn() -> B + Send + Sync + 'static,
    ) -> gale::BoltDeclarer<'_> {
        let mut bolt = self.topology.bolt(id, make);
        bolt.parallelism(self.job.width as u32);
        bolt
    }

    fn count_in(&mut self, window: Window) {
        let window = window.event_time(EventTime::field(TIME)).per_key([KEY]);
        self.bolt("count", move || window.clone().aggregate(Count)).fields_grouping("source", [KEY]);
    }

    fn collect(&mut self, from: &str, fields: [&'static str; 3]) {
        let job = self.job.clone();
        self.bolt("results", move || Collect::new(&job, fields)).shuffle_grouping(from);
    }
}
