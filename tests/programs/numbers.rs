//! A topology that proves what became of each tuple: numbers pass through a relay to a slow sink, and both ends
//! keep a tally in the directory in which it was submitted. It runs until a file called `stop` appears there,
//! and its sinks hang while there is one called `hang`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use gale::prelude::*;
use gale::{Counter, Histogram};
use gale_tests::tally::{ACKED_EARLY, ACKED_RIGHTLY, Tally};

#[derive(Clone, Parser)]
struct Arguments {
    /// What each sink prints when it opens.
    #[arg(long, default_value = "first")]
    label: String,
    /// Panic in a worker, before `gale::run`.
    #[arg(long)]
    crash: bool,
    /// Fail this number once, with an error.
    #[arg(long)]
    dislike: Option<u64>,
    /// Fail in each sink's `prepare`.
    #[arg(long)]
    unprepared: bool,
    /// Subscribe to a component that does not exist.
    #[arg(long)]
    miswire: bool,
}

struct Numbers {
    folder: PathBuf,
    tally: Tally,
    next: u64,
}

impl Spout for Numbers {
    type Id = u64;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n"]);
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<u64>) -> Result<()> {
        // A new task goes over what its predecessors left open.
        while self.tally.acked.get(self.next) != 0 {
            self.next += 1;
        }
        if self.next >= self.tally.sent.count() && self.folder.join("stop").exists() {
            out.finish();
            return Ok(());
        }
        self.tally.sent.set(self.next, 1);
        out.emit_with_id((self.next,), self.next);
        self.next += 1;
        Ok(())
    }

    fn ack(&mut self, n: u64, _: &mut SpoutCollector<u64>) -> Result<()> {
        self.tally.acked.set(n, if self.tally.arrived.get(n) > 0 { ACKED_RIGHTLY } else { ACKED_EARLY });
        Ok(())
    }

    fn fail(&mut self, n: u64, out: &mut SpoutCollector<u64>) -> Result<()> {
        out.emit_with_id((n,), n);
        Ok(())
    }
}

#[derive(Default)]
struct Relay {
    dislike: Option<u64>,
    relayed: Counter,
    last_digits: Histogram,
}

impl Bolt for Relay {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n"]);
    }

    fn prepare(&mut self, context: &Context, _: &mut Collector) -> Result<()> {
        (self.relayed, self.last_digits) = (context.counter("relayed"), context.histogram("last digit"));
        context.gauge("open").set(1.0);
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        let n: u64 = input.get("n")?;
        anyhow::ensure!(self.dislike.take_if(|disliked| *disliked == n).is_none(), "{n} is not welcome");
        out.emit((n,));
        self.relayed.add(1);
        self.last_digits.record((n % 10) as f64);
        tracing::debug!("relayed {n}");
        Ok(())
    }
}

struct Sink {
    label: String,
    unprepared: bool,
    hang: PathBuf,
    tally: Tally,
}

impl Bolt for Sink {
    fn prepare(&mut self, _: &Context, _: &mut Collector) -> Result<()> {
        anyhow::ensure!(!self.unprepared, "the database is missing");
        println!("opened {}", self.label);
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, _: &mut Collector) -> Result<()> {
        // The pause keeps tuples queued for a fault to hit, and the test's load low.
        std::thread::sleep(Duration::from_millis(2));
        while self.hang.exists() {
            std::thread::sleep(Duration::from_millis(10));
        }
        let n = input.get("n")?;
        self.tally.arrived.set(n, self.tally.arrived.get(n).saturating_add(1));
        Ok(())
    }
}

pub fn main() -> Result<()> {
    let (Arguments { label, crash, dislike, unprepared, miswire }, folder) =
        (Arguments::parse(), gale::submit_dir()?);
    assert!(!crash || std::env::var_os("GALE_LAUNCH").is_none(), "this build is broken");
    let sink_folder = folder.clone();
    let mut topology = TopologyBuilder::new("numbers");
    // No tree may need its timeout: one that does hangs the test.
    topology.config("topology.message.timeout.secs", 600);
    let numbers = move || Numbers { tally: Tally::open(&folder), folder: folder.clone(), next: 0 };
    let sink = move || Sink {
        label: label.clone(),
        unprepared,
        hang: sink_folder.join("hang"),
        tally: Tally::open(&sink_folder),
    };
    topology.spout("numbers", numbers).max_spout_pending(50);
    let relay = move || Relay { dislike, ..Relay::default() };
    topology.bolt("relay", relay).parallelism(2).shuffle_grouping("numbers");
    topology.bolt("sink", sink).parallelism(2).fields_grouping(if miswire { "rely" } else { "relay" }, ["n"]);
    gale::run(topology)
}
