//! The job's multilang bolts with no engine at all. Each reads its messages from one file in memory and writes
//! to another. Those are made before the run and read after it, so nothing else takes CPU meanwhile.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bench_common::job::now_us;
use bench_common::records::Records;
use bench_common::report::{self, SinkReport, SourceReport};
use bench_common::{Job, Tally};
use serde_json::{Value, json};

/// Writing to a disk's file system would slow the bolts down.
const MEMORY: &str = "/dev/shm";
/// More than a bolt gets through in a second. It is an error if one runs out.
const RECORDS_PER_SEC: u64 = 150_000;
const SAMPLE_GAP: Duration = Duration::from_millis(50);
/// Storm's ids are random 64-bit numbers, and about as long as this.
const FIRST_ID: u64 = 1 << 62;

struct Bolt {
    child: Child,
    output: File,
    /// Samples of (wall clock in microseconds, bytes written).
    written: Vec<(u64, u64)>,
}

fn main() -> Result<()> {
    let job = Job::from_args()?;
    let command = job.split_command.as_ref().context("the job has no multilang bolt")?;
    let inputs = (0..job.width).map(|index| messages(&job, index)).collect::<Result<Vec<_>>>()?;
    let mut bolts = Vec::new();
    for input in inputs {
        let output = tempfile::tempfile_in(MEMORY)?;
        let child =
            Command::new(&command[0]).args(&command[1..]).stdin(input).stdout(output.try_clone()?).spawn()?;
        bolts.push(Bolt { child, output, written: Vec::new() });
    }
    let sources = Vec::from_iter((0..job.inputs.len()).map(|index| job.source_path(index)));
    let sinks = Vec::from_iter((0..job.width).map(|index| job.sink_path(index)));
    sources.iter().chain(&sinks).try_for_each(|path| report::announce(path))?;

    let end_us = job.start(0)? + job.schedule.end_us;
    while bolts[0].written.last().is_none_or(|&(at_us, _)| at_us <= end_us) {
        std::thread::sleep(SAMPLE_GAP);
        for bolt in &mut bolts {
            bolt.written.push((now_us(), bolt.output.metadata()?.len()));
        }
    }
    for bolt in &mut bolts {
        ensure!(bolt.child.try_wait()?.is_none(), "a bolt failed, or ran out of input");
        bolt.child.kill()?;
        bolt.child.wait()?;
    }

    let mut tally = Tally::default();
    let mut emitted = vec![0; sources.len()];
    let mut reports = Vec::new();
    for (bolt, emitted) in bolts.iter_mut().zip(&mut emitted) {
        reports.push(bolt.count(&mut tally, emitted)?);
    }
    // Keys are not shared out among the bolts, so the first report has them all.
    reports[0].totals = tally.totals(reports[0].totals.tuples);
    for (path, emitted) in sources.iter().zip(emitted) {
        report::write(path, &SourceReport { emitted, ..SourceReport::default() })?;
    }
    sinks.iter().zip(&reports).try_for_each(|(path, sink)| report::write(path, sink))
}

/// The handshake and tuples that an engine would send for one source's records.
fn messages(job: &Job, source: usize) -> Result<File> {
    let mut records = Records::open(job.inputs.get(source).context("each bolt needs a source of its own")?)?;
    let mut out = BufWriter::new(tempfile::tempfile_in(MEMORY)?);
    let fields = json!({"source": {"default": ["key"]}});
    let context = json!({"taskid": 1, "componentid": "split", "source->stream->fields": fields});
    writeln!(out, "{}\nend", json!({"conf": {}, "pidDir": job.reports, "context": context}))?;
    for id in (FIRST_ID..).take((RECORDS_PER_SEC * job.schedule.end_us / 1_000_000) as usize) {
        let line = json!(records.read()?);
        writeln!(out, r#"{{"id":"{id}","comp":"source","stream":"default","task":2,"tuple":[{line}]}}"#)?;
        writeln!(out, "end")?;
    }
    let mut file = out.into_inner()?;
    file.rewind()?;
    Ok(file)
}

impl Bolt {
    /// Counts the records that it acked, and tallies their words.
    fn count(&mut self, tally: &mut Tally, records: &mut u64) -> Result<SinkReport> {
        let (mut report, mut words, mut offset) = (SinkReport::default(), Vec::new(), 0);
        let mut samples = self.written.iter().peekable();
        self.output.rewind()?;
        for line in BufReader::new(&self.output).lines() {
            let line = line?;
            offset += line.len() as u64 + 1;
            while let Some(&(at_us, _)) = samples.next_if(|&&(_, written)| written < offset) {
                report.progress.push((at_us, report.totals.tuples));
            }
            // The lines that end messages are not JSON, and the kill may have cut the last one short.
            let Ok(message) = serde_json::from_str::<Value>(&line) else { continue };
            if message["command"] == "emit" {
                words.push(message["tuple"][0].as_str().context("a word is not text")?.to_owned());
            } else if message["command"] == "ack" {
                *records += 1;
                report.totals.tuples += words.len() as u64;
                words.drain(..).for_each(|word| tally.add(&word, 1));
            }
        }
        report.progress.extend(samples.map(|&(at_us, _)| (at_us, report.totals.tuples)));
        Ok(report)
    }
}
