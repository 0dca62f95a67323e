//! A keyed count and an event-time window over the events of `gale_tests::events`, which come as the clock advances.
//!
//! It works with files in the directory in which it was submitted:
//!
//! | file | |
//! |---|---|
//! | `length` | While it is empty no events come. With a number, each partition ends after so many. |
//! | `fail`, `hang` | The count fails one tuple with the first's text, or all if that is `always`, and hangs while the second exists. |
//! | `closed` | The spout cannot open while it exists. |
//! | `opens` | Gets a line at each start or rollback: how many events the checkpoint covered. |
//! | `progress` | How many results the latest checkpoint has. |
//! | `results` | All of them, at the end. |

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::bail;
use clap::Parser;
use gale::prelude::*;
use gale::state::{Checkpoint, Clock, EventTime, Keyed, List, Partition, States, Timer};
use gale::windows::{Count, Sum, Window};
use gale_tests::events::{DISORDER_MS, Event, PARTITIONS, WINDOW_MS, available, publish};

/// One partition gets this far ahead of the others, as it does in a real source.
const LONGEST_RUN: u64 = 300;

#[derive(Parser)]
struct Arguments {
    /// The time of the first events.
    start_ms: i64,
}

struct Events {
    folder: PathBuf,
    start_ms: i64,
    /// Each of the task's partitions, with its next event.
    next: BTreeMap<u64, u64>,
}

impl Spout for Events {
    type Id = ();

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["user", "page", "ts", "amount"]).replayable();
    }

    fn open(&mut self, context: &Context, out: &mut SpoutCollector<()>) -> Result<()> {
        if self.folder.join("closed").exists() {
            bail!("the source is closed");
        }
        let saved = BTreeMap::from_iter(context.restored::<BTreeMap<u64, u64>>()?.into_iter().flatten());
        for partition in (context.task_index() as u64..PARTITIONS).step_by(context.task_count()) {
            self.next.insert(partition, saved.get(&partition).copied().unwrap_or(0));
            out.partition(partition, Partition::Behind);
        }
        if context.task_index() == 0 {
            let mut opens = File::options().create(true).append(true).open(self.folder.join("opens"))?;
            opens.write_all(format!("{}\n", saved.values().sum::<u64>()).as_bytes())?;
        }
        Ok(())
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<()>) -> Result<()> {
        // The clock comes first, so that no task is past a length that is reckoned after the file was made.
        let (due, length) = (available(self.start_ms), fs::read_to_string(self.folder.join("length")));
        let Ok(length) = length.ok().map(|text| text.parse::<u64>()).transpose() else { return Ok(()) };
        let Some((&partition, next)) = self.next.iter_mut().min_by_key(|(_, next)| **next) else {
            return Ok(());
        };
        if length == Some(*next) {
            out.finish();
        }
        out.partition(partition, Partition::Reading);
        for index in *next..length.unwrap_or(due).min(*next + LONGEST_RUN) {
            let Event { user, page, ts, amount } = Event::new(self.start_ms, partition, index);
            out.emit((user, page, ts, amount));
            *next = index + 1;
        }
        Ok(())
    }

    fn checkpoint(&mut self, checkpoint: &mut Checkpoint, _: &mut SpoutCollector<()>) -> Result<()> {
        checkpoint.save(&self.next)
    }
}

struct Visits {
    folder: PathBuf,
    counts: Keyed<u64>,
}

impl Bolt for Visits {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(["user", "count"]);
    }

    fn state(&mut self, states: &mut States) {
        states.keep("counts", &mut self.counts);
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        let key = input.key()?;
        let count = self.counts.get_or_default(&key);
        *count += 1;
        if *count == 1 {
            // This timer fires at the end of input.
            out.set_timer(&key, Clock::Wall, i64::MAX);
        }
        if let Ok(cause) = fs::read_to_string(self.folder.join("fail"))
            && (cause == "always" || fs::remove_file(self.folder.join("fail")).is_ok())
        {
            bail!(cause);
        }
        while self.folder.join("hang").exists() {
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }

    fn timer(&mut self, timer: &Timer, out: &mut Collector) -> Result<()> {
        out.emit((timer.key.values().next(), self.counts.get(&timer.key)));
        Ok(())
    }
}

/// Keeps every result in a list, where one that came twice would show.
struct Results {
    folder: PathBuf,
    lines: Keyed<List<String>>,
    in_checkpoint: usize,
}

impl Bolt for Results {
    fn state(&mut self, states: &mut States) {
        states.keep("lines", &mut self.lines);
    }

    fn execute(&mut self, input: &Tuple, _: &mut Collector) -> Result<()> {
        let line = format!("{} {:?}", input.source_component(), input.values());
        self.lines.get_or_default(&input.key()?).push(line);
        Ok(())
    }

    fn checkpoint(&mut self, _: &mut Checkpoint, _: &mut Collector) -> Result<()> {
        self.in_checkpoint = self.lines.iter().map(|(_, lines)| lines.len()).sum();
        Ok(())
    }

    fn committed(&mut self, _: &mut Collector) -> Result<()> {
        publish(&self.folder.join("progress"), &self.in_checkpoint.to_string())
    }

    fn cleanup(&mut self, out: &mut Collector) -> Result<()> {
        if out.ending() != Some(Ending::InputEnded) {
            return Ok(());
        }
        let lines = self.lines.iter().flat_map(|(_, lines)| lines.iter());
        publish(&self.folder.join("results"), &String::from_iter(lines.map(|line| format!("{line}\n"))))
    }
}

pub fn main() -> Result<()> {
    let Arguments { start_ms } = Arguments::parse();
    let [events, visits, results] = std::array::repeat(gale::submit_dir()?);
    let windows = || {
        let time = EventTime::field("ts").lag(Duration::from_millis(DISORDER_MS));
        let window = Window::tumbling(Duration::from_millis(WINDOW_MS)).event_time(time);
        window.per_key(["page"]).aggregate((Count, Sum::of("amount")))
    };
    let mut topology = TopologyBuilder::new("state");
    topology.config("topology.state.checkpoint.interval.ms", 200);
    let events = move || Events { folder: events.clone(), start_ms, next: BTreeMap::new() };
    let visits = move || Visits { folder: visits.clone(), counts: Keyed::default() };
    let results = move || Results { folder: results.clone(), lines: Keyed::default(), in_checkpoint: 0 };
    topology.spout("events", events).parallelism(4);
    topology.bolt("visits", visits).parallelism(4).fields_grouping("events", ["user"]);
    topology.bolt("windows", windows).parallelism(4).fields_grouping("events", ["page"]);
    topology.bolt("results", results).global_grouping("visits").global_grouping("windows");
    gale::run(topology)
}
