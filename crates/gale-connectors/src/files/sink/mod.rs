//! The bolt. Each task writes files of its own: at least once, or exactly once with checkpoints.

mod at_least_once;
mod buckets;
mod exactly_once;
mod format;
mod formulas;
mod partition;
mod roller;
mod staging;
mod store;

use std::path::PathBuf;

use anyhow::{Context as _, Result, anyhow, ensure};
use gale_clients::remote::{RemoteOptions, is_url};
use gale_engine::{Bolt, Checkpoint, Collector, Context, Streams, Tuple};
use gale_kit::{BatchOptions, Batched, check_distinct, prepared};
use gale_model::time::TimeFormat;
use serde::Deserialize;

use self::at_least_once::{FileConnector, Missing};
use self::exactly_once::Committer;
pub use self::format::FileFormat;
use self::partition::Partitioner;
use self::store::Written;
use super::patterns::check_path;

/// Where a [`FileBolt`] writes, and what.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FileSink {
    /// The folder, which is made if it is missing: a path, or an `hdfs://` or `s3://` URL. A relative one is in
    /// the submit directory.
    pub path: String,
    /// How to reach HDFS or S3.
    pub remote: RemoteOptions,
    /// Each record's folder below that, such as `day={ts:%Y-%m-%d}/country={country}`. `{:%H}` is from the clock.
    pub partition: Option<String>,
    /// How the times in `partition` are written. Its `zone` is also that of the folders' dates.
    pub time: TimeFormat,
    /// How each file's name starts. Unset, it is the bolt's id.
    pub prefix: Option<String>,
    /// What a record looks like.
    pub format: FileFormat,
    /// The input fields to write. Unset, all of them.
    pub fields: Option<Vec<String>>,
    /// What separates values. Unset, a tab in lines and a comma in CSV.
    pub delimiter: Option<char>,
    /// Whether each CSV file starts with the fields' names.
    pub header: bool,
    /// Whether CSV text that a spreadsheet would run as a formula gets a `'` before it.
    pub escape_formulas: bool,
    /// A file is finished before it would grow beyond this, unless it has no record yet.
    pub roll_bytes: u64,
    /// A file is finished this long after its first record.
    pub roll_secs: f64,
    /// The most partitions in which a task has an unfinished file. The one used longest ago makes way.
    pub max_open_files: usize,
    /// When batches are written.
    pub batch: BatchOptions,
}

impl Default for FileSink {
    fn default() -> Self {
        Self {
            path: String::new(),
            remote: RemoteOptions::default(),
            partition: None,
            time: TimeFormat::default(),
            prefix: None,
            format: FileFormat::default(),
            fields: None,
            delimiter: None,
            header: true,
            escape_formulas: true,
            roll_bytes: 128 << 20,
            roll_secs: 600.0,
            max_open_files: 64,
            batch: BatchOptions::default(),
        }
    }
}

impl FileSink {
    /// Writes lines into this folder.
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    /// Checks what can be checked without I/O.
    pub fn check(&self) -> Result<()> {
        ensure!(!self.path.is_empty(), "`path` is missing");
        let location = check_path(&self.path, &self.remote)?;
        ensure!(
            location.is_some() || self.remote == RemoteOptions::default(),
            "`remote` is given, but `path` is local; start it with s3:// or hdfs://"
        );
        let is_hdfs = location.is_some_and(|location| !location.is_s3());
        self.partitioner()?;
        let is_name = |prefix: &String| (1..=128).contains(&prefix.len()) && !prefix.contains(['/', '\0']);
        ensure!(self.prefix.iter().all(is_name), "`prefix` must have 1 to 128 bytes, and no `/`");
        let has_colon = self.prefix.iter().any(|it| it.contains(':'));
        ensure!(!(is_hdfs && has_colon), "in HDFS, `prefix` may have no `:`");
        ensure!(self.fields.iter().all(|fields| !fields.is_empty()), "`fields` is empty");
        check_distinct("`fields`", self.fields.iter().flatten())?;
        if let Some(delimiter) = self.delimiter {
            ensure!(self.format != FileFormat::JsonLines, "JSON Lines have no `delimiter`");
            let is_usable = delimiter.is_ascii() && !"\"\r\n".contains(delimiter);
            ensure!(is_usable, "`delimiter` must be an ASCII character, but no quote or line end");
        }
        ensure!(self.roll_bytes > 0, "`roll_bytes` must be at least 1");
        ensure!((0.001..=1e9).contains(&self.roll_secs), "`roll_secs` must be 0.001 to 1,000,000,000");
        ensure!((1..=10_000).contains(&self.max_open_files), "`max_open_files` must be 1 to 10,000");
        self.batch.check()
    }

    /// A bolt with these options.
    pub fn bolt(&self) -> FileBolt {
        FileBolt { options: self.clone(), running: None, missing: Missing::default() }
    }

    fn partitioner(&self) -> Result<Partitioner> {
        let times = self.time.reader().context("`time`")?;
        let partitioner = self.partition.as_deref().map(|it| Partitioner::new(it, times)).transpose();
        Ok(partitioner.context("`partition` is not valid")?.unwrap_or_default())
    }

    fn folder(&self, context: &Context) -> PathBuf {
        if is_url(&self.path) { self.path.as_str().into() } else { context.submit_dir().join(&self.path) }
    }
}

/// Writes each tuple to a file: at least once, or exactly once in a checkpointed topology.
pub struct FileBolt {
    options: FileSink,
    running: Option<Box<dyn Bolt + Send>>,
    missing: Missing,
}

impl FileBolt {
    /// Makes a call, and reports what the thread that writes without checkpoints has found missing.
    fn call(
        &mut self,
        out: &mut Collector,
        call: fn(&mut (dyn Bolt + Send), &mut Collector) -> Result<()>,
    ) -> Result<()> {
        let outcome = call(&mut **prepared(&mut self.running)?, out);
        report_missing(self.missing.lock().drain(..), out);
        outcome
    }
}

impl Bolt for FileBolt {
    fn declare(&self, streams: &mut Streams) {
        let partitioning = self.options.partitioner().into_iter().flat_map(|partitioner| partitioner.fields);
        streams.stateless().reads(partitioning).reads(self.options.fields.iter().flatten());
    }

    fn prepare(&mut self, context: &Context, out: &mut Collector) -> Result<()> {
        self.options.check()?;
        self.running = Some(if context.is_checkpointed() {
            Box::new(Committer::new(&self.options, context)?)
        } else {
            Box::new(Batched::from(FileConnector::new(&self.options, context, self.missing.clone())?))
        });
        prepared(&mut self.running)?.prepare(context, out)
    }

    #[inline]
    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        prepared(&mut self.running)?.execute(input, out)
    }

    fn wake(&mut self, out: &mut Collector) -> Result<()> {
        self.call(out, |bolt, out| bolt.wake(out))
    }

    fn flush(&mut self, out: &mut Collector) -> Result<()> {
        self.call(out, |bolt, out| bolt.flush(out))
    }

    fn checkpoint(&mut self, checkpoint: &mut Checkpoint, out: &mut Collector) -> Result<()> {
        prepared(&mut self.running)?.checkpoint(checkpoint, out)
    }

    fn committed(&mut self, out: &mut Collector) -> Result<()> {
        prepared(&mut self.running)?.committed(out)
    }

    fn cleanup(&mut self, out: &mut Collector) -> Result<()> {
        self.call(out, |bolt, out| bolt.cleanup(out))
    }
}

/// Reports the files that were written, and had gone when they were to be finished.
fn report_missing(files: impl Iterator<Item = Written>, out: &mut Collector) {
    for Written { name, length, .. } in files {
        let loss = format!(
            "{name} has gone before it was finished, with {length} bytes of records; leave the hidden and unfinished \
             files alone, and let every task see the same folder"
        );
        out.report_loss(&loss);
        out.report_error(anyhow!(loss));
    }
}
