//! A topology in which a Kafka spout feeds a bolt that a test scripts and watches.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use gale::kafka::{KafkaSpout, KafkaSpoutOptions};
use gale::prelude::*;
use gale::{LocalCluster, OwnedRow, Report, TaskId};
use gale_tests::{PATIENCE, wait_until};

pub enum Verdict {
    Ack,
    Fail,
    /// Until the test or a flush lets go of it.
    Hold,
}

#[derive(Default)]
pub struct Seen {
    /// Every tuple, with its stream and the task that emitted it.
    pub tuples: Vec<(String, TaskId, OwnedRow)>,
    /// The values that are numbers, as they came on the default stream.
    pub numbers: Vec<i64>,
    pub acked: BTreeSet<i64>,
    pub held: Vec<Held>,
}

impl Seen {
    pub fn times(&self, number: i64) -> usize {
        self.numbers.iter().filter(|&&seen| seen == number).count()
    }

    /// The tuples of a stream, each as text such as `["a", 1]`.
    pub fn rows(&self, stream: &str) -> Vec<String> {
        self.tuples.iter().filter(|(known, ..)| known == stream).map(|(.., row)| format!("{row:?}")).collect()
    }
}

type Script = Arc<dyn Fn(i64, &Seen) -> Verdict + Send + Sync>;

pub struct Plan {
    pub topology: TopologyBuilder,
    streams: Vec<&'static str>,
    script: Script,
}

impl Plan {
    pub fn new(name: &str, options: KafkaSpoutOptions) -> Self {
        Self::of(name, 1, move || KafkaSpout::new(options.clone()))
    }

    pub fn of(name: &str, tasks: u32, spout: impl Fn() -> KafkaSpout + Send + Sync + 'static) -> Self {
        let mut topology = TopologyBuilder::new(name);
        topology.spout("kafka", spout).parallelism(tasks);
        Self { topology, streams: vec!["default"], script: Arc::new(|_, _| Verdict::Ack) }
    }

    /// Decides on each number, which has already been counted as seen.
    pub fn script(self, script: impl Fn(i64, &Seen) -> Verdict + Send + Sync + 'static) -> Self {
        Self { script: Arc::new(script), ..self }
    }

    pub fn failing(self, bad: i64) -> Self {
        self.script(move |number, _| if number == bad { Verdict::Fail } else { Verdict::Ack })
    }

    pub fn also(mut self, stream: &'static str) -> Self {
        self.streams.push(stream);
        self
    }

    pub fn config(mut self, key: &str, value: impl Into<serde_json::Value>) -> Self {
        self.topology.config(key, value);
        self
    }

    pub fn start(self) -> Reader {
        let (Self { mut topology, streams, script }, seen) = (self, Arc::default());
        let for_bolt = Arc::clone(&seen);
        let mut bolt = topology.bolt("watch", move || Watch(Arc::clone(&for_bolt), Arc::clone(&script)));
        for stream in streams {
            bolt.shuffle_grouping(("kafka", stream));
        }
        let folder = tempfile::tempdir().unwrap();
        topology.config("gale.state.store", folder.path().to_str());
        Reader { cluster: LocalCluster::start(&topology).unwrap(), seen, _folder: folder }
    }

    /// Runs a backfill, which must succeed.
    #[track_caller]
    pub fn run(self) -> Seen {
        let reader = self.start();
        reader.finish().unwrap_or_else(|error| panic!("{error:#}: {:?}", reader.errors()));
        std::mem::take(&mut reader.seen())
    }
}

pub struct Reader {
    pub cluster: LocalCluster,
    seen: Arc<Mutex<Seen>>,
    /// It has the dead letters.
    _folder: tempfile::TempDir,
}

impl Reader {
    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap()
    }

    #[track_caller]
    pub fn wait_for_acks(&self, numbers: Range<i64>) {
        wait_until(&format!("the acks of {numbers:?}"), || {
            self.seen().acked.range(numbers.clone()).count() == numbers.clone().count()
        });
    }

    pub fn errors(&self) -> Vec<String> {
        let report = self.cluster.report();
        let errors = report.component("kafka").into_iter().flat_map(|spout| &spout.errors);
        errors.map(|it| it.message.clone()).collect()
    }

    #[track_caller]
    pub fn wait_for_error(&self, text: &str) {
        gale_tests::wait_for_error(&self.cluster, text);
    }

    pub fn finish(&self) -> Result<Report> {
        self.cluster.wait(PATIENCE)
    }

    pub fn kill(&self) -> Result<Report> {
        self.cluster.kill(PATIENCE)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the spout's errors: {:#?}", self.errors());
        }
    }
}

struct Watch(Arc<Mutex<Seen>>, Script);

impl Bolt for Watch {
    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        let mut seen = self.0.lock().unwrap();
        seen.tuples.push((input.source_stream().to_owned(), input.source_task(), input.values().into()));
        let number = input.get::<&str>("value").ok().and_then(|value| value.parse().ok());
        let Some(number) = number.filter(|_| input.source_stream() == "default") else { return Ok(()) };
        seen.numbers.push(number);
        match self.1(number, &seen) {
            Verdict::Ack => _ = seen.acked.insert(number),
            Verdict::Fail => anyhow::bail!("the script fails {number}"),
            Verdict::Hold => seen.held.push(out.hold(input)),
        }
        Ok(())
    }

    fn flush(&mut self, out: &mut Collector) -> Result<()> {
        self.0.lock().unwrap().held.drain(..).for_each(|held| out.ack(held));
        Ok(())
    }
}
