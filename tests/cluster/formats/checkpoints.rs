//! Keyed values, lists, maps and timers. Keys of each type find their key groups again after a rescale.

use std::time::Duration;

use gale::prelude::*;
use gale::state::{Clock, EventTime, Key, Keyed, List, Map, States, Timer};
use serde::{Deserialize, Serialize};

use super::job::Job;

pub const KEYED: Job = Job(add_keepers);
const CENTURY: Duration = Duration::from_secs(36_500 * 86_400);

#[derive(Default, Serialize, Deserialize)]
struct Summary {
    count: u64,
    mean: f64,
    first: Option<i64>,
    trail: String,
    is_odd: bool,
}

/// Emits all that it has of a key with each tuple, and each timer as it fires.
struct AllKinds {
    summaries: Keyed<Summary>,
    latest: Keyed<List<i64>>,
    times: Keyed<Map<String, i64>>,
    expiring: Keyed<u64>,
}

impl Bolt for AllKinds {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(["what", "detail"]).event_time(EventTime::field("time").lag(Duration::from_secs(1)));
    }

    fn state(&mut self, states: &mut States) {
        states.keep("summaries", &mut self.summaries).keep("latest", &mut self.latest);
        states.keep("times", &mut self.times).keep("expiring", &mut self.expiring);
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        let (key, id, time) = (input.key()?, input.get::<i64>("id")?, input.get::<i64>("time")?);
        let summary = self.summaries.get_or_default(&key);
        summary.count += 1;
        summary.mean += (id as f64 - summary.mean) / summary.count as f64;
        summary.first.get_or_insert(id);
        summary.trail.push('é');
        summary.is_odd ^= true;
        let (latest, times) = (self.latest.get_or_default(&key), self.times.get_or_default(&key));
        latest.push(id);
        times.insert(id.to_string(), time);
        if latest.len() > 4 {
            times.remove(&latest.pop_front().unwrap().to_string());
        }
        let seen = self.expiring.get_or_default(&key);
        *seen += 1;
        out.emit((id, (&*summary, latest.as_deque(), Vec::from_iter(times.iter()), *seen)));
        out.set_timer(&key, Clock::Event, time + 3000);
        out.set_timer(&key, Clock::Wall, CENTURY.as_millis() as i64 + id);
        Ok(())
    }

    fn timer(&mut self, timer: &Timer, out: &mut Collector) -> Result<()> {
        out.emit((timer.time, Vec::from_iter(timer.key.values())));
        Ok(())
    }
}

/// Emits the sum of its task's ids so far.
#[derive(Default)]
struct TaskSum {
    sum: Keyed<i64>,
    key: Option<Key<'static>>,
}

impl Bolt for TaskSum {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(["sum"]);
    }

    fn state(&mut self, states: &mut States) {
        states.keep("sum", &mut self.sum).by_task();
    }

    fn prepare(&mut self, context: &Context, _: &mut Collector) -> Result<()> {
        self.key = Some(context.task_key());
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        let sum = self.sum.get_or_default(self.key.as_ref().unwrap());
        *sum += input.get::<i64>("id")?;
        out.emit((*sum,));
        Ok(())
    }
}

fn add_keepers(topology: &mut TopologyBuilder, tasks: u32) -> Vec<String> {
    let all_kinds = || AllKinds {
        summaries: Keyed::default(),
        latest: Keyed::default(),
        times: Keyed::default(),
        expiring: Keyed::default().expiring_after(CENTURY),
    };
    topology.bolt("one-field", all_kinds).parallelism(tasks).fields_grouping("a", ["key"]);
    topology.bolt("two-fields", all_kinds).parallelism(tasks).fields_grouping("b", ["group", "key"]);
    topology.bolt("by-task", TaskSum::default).shuffle_grouping("c");
    ["one-field", "two-fields", "by-task"].map(String::from).into()
}

#[test]
fn keyed_state_and_timers_are_resumed() {
    KEYED.check_samples("keyed");
}
