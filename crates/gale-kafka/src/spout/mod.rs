//! The spout. Each task reads its own partitions, and commits each up to its first unacked record, or in a
//! checkpointed topology up to the latest checkpoint.

mod checkpoints;
mod keeper;
mod lanes;
mod options;
mod output;
mod pace;
mod positions;
mod reading;
mod task;
mod unacked;

use anyhow::{Context as _, Result};
use gale_connectors::kit::retry;
use gale_engine::{Checkpoint, Context, Spout, SpoutCollector, Streams};
use gale_model::graph::DEFAULT_STREAM;

pub use self::options::{FirstOffset, Format, KafkaSpoutOptions, RecordField};
pub use self::output::Emitter;
use self::output::{Output, Translator};
use self::task::Task;
use crate::{Record, Source};

/// The stream for records that keep failing, with the fields `topic`, `partition`, `offset`, `key`, `value`,
/// `timestamp`, `headers` and `error`. While nothing subscribes to it, they are kept and tried again.
pub const DEAD_LETTER_STREAM: &str = retry::DEAD_LETTER_STREAM;

/// Reads Kafka, and emits each record at least once. In a checkpointed topology its offsets are in the checkpoint,
/// so each record reaches the state exactly once.
pub struct KafkaSpout {
    options: KafkaSpoutOptions,
    /// Each with its fields. The default stream is first.
    streams: Vec<(String, Vec<String>)>,
    translator: Option<Translator>,
    task: Option<Task>,
}

/// What a [`KafkaSpout`] knows an emitted record by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RecordId {
    lane: usize,
    number: u64,
}

impl KafkaSpout {
    /// A spout whose tuples have the [`fields`](KafkaSpoutOptions::fields) of its options.
    pub fn new(options: KafkaSpoutOptions) -> Self {
        let fields = options.fields.iter().map(|field| field.name()).collect();
        Self { options, streams: vec![(DEFAULT_STREAM.to_owned(), fields)], translator: None, task: None }
    }

    /// Makes tuples of these fields with a closure. A record for which it emits nothing counts as acked. One
    /// for which it returns an error is treated as having used up its retries.
    ///
    /// ```
    /// # use gale_kafka::{KafkaSpout, KafkaSpoutOptions};
    /// let options = KafkaSpoutOptions::new("localhost:9092", "counter", ["lines"]);
    /// let spout = KafkaSpout::new(options).translate(["line", "time"], |record, out| {
    ///     if let Some(line) = record.value_text()? {
    ///         out.emit((line, record.timestamp()));
    ///     }
    ///     Ok(())
    /// });
    /// ```
    #[must_use]
    pub fn translate(
        mut self,
        fields: impl IntoIterator<Item: Into<String>>,
        translator: impl FnMut(&Record, Emitter) -> Result<()> + 'static,
    ) -> Self {
        self.streams[0].1 = fields.into_iter().map(Into::into).collect();
        self.translator = Some(Box::new(translator));
        self
    }

    /// Declares a further stream, for a translator's [`emit_on`](Emitter::emit_on).
    #[must_use]
    pub fn declare_stream(mut self, id: &str, fields: impl IntoIterator<Item: Into<String>>) -> Self {
        self.streams.push((id.to_owned(), fields.into_iter().map(Into::into).collect()));
        self
    }

    #[inline]
    fn task(&mut self) -> Result<&mut Task> {
        self.task.as_mut().context("the spout has not been opened")
    }
}

impl Spout for KafkaSpout {
    type Id = RecordId;

    fn declare(&self, streams: &mut Streams) {
        for (id, fields) in &self.streams {
            streams.declare_stream(id, fields);
        }
        Output::declare_dead_letters(streams);
        streams.replayable();
        // Options that are refused may have a secret in the wrong place.
        if self.options.check().is_ok() {
            streams.config(Source::KEY, serde_json::json!(self.options.source()));
        }
    }

    fn open(&mut self, context: &Context, out: &mut SpoutCollector<RecordId>) -> Result<()> {
        self.options.check()?;
        let output = Output::new(&self.options, self.translator.take());
        self.task = Some(Task::open(&self.options, output, context, out)?);
        Ok(())
    }

    fn activate(&mut self) -> Result<()> {
        self.task().map(|task| task.is_active = true)
    }

    fn deactivate(&mut self) -> Result<()> {
        self.task().map(|task| task.is_active = false)
    }

    #[inline]
    fn next_tuple(&mut self, out: &mut SpoutCollector<RecordId>) -> Result<()> {
        self.task().map(|task| task.next_tuple(out))
    }

    #[inline]
    fn ack(&mut self, id: RecordId, out: &mut SpoutCollector<RecordId>) -> Result<()> {
        self.task().map(|task| task.ack(id, out))
    }

    fn fail(&mut self, id: RecordId, out: &mut SpoutCollector<RecordId>) -> Result<()> {
        self.task()?.fail(id, out)
    }

    fn wake(&mut self, out: &mut SpoutCollector<RecordId>) -> Result<()> {
        self.task()?.wake(out)
    }

    fn checkpoint(&mut self, checkpoint: &mut Checkpoint, _: &mut SpoutCollector<RecordId>) -> Result<()> {
        self.task()?.checkpoint(checkpoint)
    }

    fn committed(&mut self, _: &mut SpoutCollector<RecordId>) -> Result<()> {
        self.task().map(Task::committed)
    }

    fn close(&mut self) -> Result<()> {
        self.task.take().into_iter().for_each(Task::close);
        Ok(())
    }
}
