//! Gale's side of a case: one spout and one bolt, with acking and on Gale's defaults.

use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use anyhow::{Context as _, ensure};
use gale::LocalCluster;
use gale::prelude::*;

use crate::events::{Checklist, Event, Events};
use crate::pass::{Pass, Stopwatch};

const PATIENCE: Duration = Duration::from_secs(600);
const SPOUT: &str = "source";

/// Runs until the spout has finished, and checks that each of its tuples was acked.
pub fn run<S: Spout, B: Bolt>(
    records: usize,
    spout: impl Fn() -> S + Send + Sync + 'static,
    bolt: impl Fn() -> B + Send + Sync + 'static,
) -> Result<()> {
    let mut topology = TopologyBuilder::new("connectors");
    topology.spout(SPOUT, spout);
    topology.bolt("sink", bolt).shuffle_grouping(SPOUT);
    let report = LocalCluster::run(&topology, PATIENCE)?;
    let counts = &report.component(SPOUT).context("the spout made no report")?.counts;
    ensure!(counts.acked == records as u64 && counts.failed == 0, "not every tuple was acked: {report}");
    Ok(())
}

/// Times a sink, from the first emit to the last ack. Its input has the fields of an [`Event`].
pub fn write<B: Bolt>(events: &'static Events, sink: impl Fn() -> B + Send + Sync + 'static) -> Result<Pass> {
    let (report, passes) = channel();
    run(events.len(), move || Source { events, emitted: 0, acked: 0, timer: Timer::new(&report) }, sink)?;
    Ok(passes.try_recv()?)
}

/// Times a spout of `key` and `value`, from the first tuple at a bolt to the last. The bolt checks each.
pub fn read<S: Spout>(
    events: &'static Events,
    spout: impl Fn() -> S + Send + Sync + 'static,
) -> Result<Pass> {
    let (report, passes) = channel();
    run(events.len(), spout, move || Check { list: Checklist::new(events), timer: Timer::new(&report) })?;
    Ok(passes.try_recv()?)
}

struct Timer {
    watch: Option<Stopwatch>,
    report: Sender<Pass>,
}

impl Timer {
    fn new(report: &Sender<Pass>) -> Self {
        Self { watch: None, report: report.clone() }
    }

    #[inline]
    fn start_once(&mut self) -> Result<()> {
        if self.watch.is_none() {
            self.watch = Some(Stopwatch::start()?);
        }
        Ok(())
    }

    fn stop(&self, records: usize) -> Result<()> {
        Ok(self.report.send(self.watch.as_ref().context("no record came")?.stop(records)?)?)
    }
}

struct Source {
    events: &'static Events,
    emitted: usize,
    acked: usize,
    timer: Timer,
}

impl Spout for Source {
    type Id = ();

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["id", "name", "text"]);
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<()>) -> Result<()> {
        self.timer.start_once()?;
        if self.emitted == self.events.len() {
            out.finish();
        } else {
            let Event { id, name, text } = self.events.get(self.emitted);
            out.emit_with_id((id, name, text), ());
            self.emitted += 1;
        }
        Ok(())
    }

    fn ack(&mut self, (): (), _: &mut SpoutCollector<()>) -> Result<()> {
        self.acked += 1;
        if self.acked == self.events.len() { self.timer.stop(self.acked) } else { Ok(()) }
    }
}

struct Check {
    list: Checklist<'static>,
    timer: Timer,
}

impl Bolt for Check {
    fn execute(&mut self, input: &Tuple, _: &mut Collector) -> Result<()> {
        self.timer.start_once()?;
        self.list.tick_pair(input.get("key")?, input.get("value")?)?;
        if self.list.missing == 0 { self.timer.stop(self.list.len()) } else { Ok(()) }
    }
}
