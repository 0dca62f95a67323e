//! The stream that faults are measured on, on Gale's defaults: `gale submit bench-probe -- FOLDER`.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use bench_common::job::now_us;
use bench_common::probe::{ACK_LOG, HANG, SINKS, TICK_US, read_acks};
use bench_common::report;
use gale::prelude::*;

struct Ticks {
    folder: PathBuf,
    log: Option<File>,
    next: u64,
}

impl Spout for Ticks {
    type Id = u64;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["tick"]);
    }

    fn open(&mut self, _: &Context, _: &mut SpoutCollector<u64>) -> Result<()> {
        self.log = Some(File::options().create(true).append(true).open(self.folder.join(ACK_LOG))?);
        // After a rebalance it makes up for the ticks that it was away for.
        self.next = read_acks(&self.folder)?.pop_last().map_or(now_us() / TICK_US, |(tick, _)| tick + 1);
        report::write(&self.folder.join("source.pid"), &std::process::id())
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<u64>) -> Result<()> {
        if self.next * TICK_US <= now_us() {
            out.emit_with_id((self.next,), self.next);
            self.next += 1;
        }
        Ok(())
    }

    fn ack(&mut self, tick: u64, _: &mut SpoutCollector<u64>) -> Result<()> {
        let log = self.log.as_mut().expect("open comes first");
        Ok(log.write_all(format!("{tick} {}\n", now_us()).as_bytes())?)
    }

    fn fail(&mut self, tick: u64, out: &mut SpoutCollector<u64>) -> Result<()> {
        out.emit_with_id((tick,), tick);
        Ok(())
    }
}

struct Sink(PathBuf);

impl Bolt for Sink {
    fn prepare(&mut self, context: &Context, _: &mut Collector) -> Result<()> {
        report::write(&self.0.join(format!("sink-{}.pid", context.task_index())), &std::process::id())
    }

    fn execute(&mut self, _: &Tuple, _: &mut Collector) -> Result<()> {
        while self.0.join(HANG).exists() {
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or(std::io::Error::other("no folder given"))?);
    let sink_folder = folder.clone();
    let mut topology = TopologyBuilder::new("probe");
    topology.config("topology.workers", 2);
    topology.spout("source", move || Ticks { folder: folder.clone(), log: None, next: 0 });
    let sink = move || Sink(sink_folder.clone());
    topology.bolt("sink", sink).parallelism(SINKS as u32).fields_grouping("source", ["tick"]);
    gale::run(topology)
}
