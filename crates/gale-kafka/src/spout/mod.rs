//! The spout. Each task reads its own partitions, and commits each up to its first unacked record, or in a
//! checkpointed topology up to the latest checkpoint.

mod assignment;
mod batch;
mod checkpoints;
mod offset_manager;
mod options;
pub mod positions;
mod source;

use anyhow::Result;
use gale_engine::{Checkpoint, Context, Spout, SpoutCollector, Streams};
use gale_kit::source::{Emitter, RecordId, Source, SourceSpout};
use gale_model::graph::DEFAULT_STREAM;

pub use self::batch::origin_name;
pub use self::options::{FirstOffset, Format, KafkaSpoutOptions, RecordField};
use self::source::KafkaSource;
use crate::Record;

/// The stream for records that keep failing, with the fields `topic`, `partition`, `offset`, `key`, `value`,
/// `timestamp`, `headers` and `error`. While nothing subscribes to it, they are kept and tried again.
pub const DEAD_LETTER_STREAM: &str = gale_kit::source::DEAD_LETTER_STREAM;

/// Reads Kafka, and emits each record at least once. In a checkpointed topology its offsets are in the checkpoint,
/// so each record reaches the state exactly once.
pub struct KafkaSpout(SourceSpout<KafkaSource>);

impl KafkaSpout {
    /// A spout whose tuples have the [`fields`](KafkaSpoutOptions::fields) of its options.
    pub fn new(options: KafkaSpoutOptions) -> Self {
        let fields = options.fields.iter().map(|field| field.name()).collect();
        let streams = vec![(DEFAULT_STREAM.to_owned(), fields)];
        Self(KafkaSource { options, streams, translator: None, task: None }.spout())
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
        self.0.source_mut().streams[0].1 = fields.into_iter().map(Into::into).collect();
        self.0.source_mut().translator = Some(Box::new(translator));
        self
    }

    /// Declares a further stream, for a translator's [`emit_on`](Emitter::emit_on).
    #[must_use]
    pub fn declare_stream(mut self, id: &str, fields: impl IntoIterator<Item: Into<String>>) -> Self {
        self.0.source_mut().streams.push((id.to_owned(), fields.into_iter().map(Into::into).collect()));
        self
    }
}

impl Spout for KafkaSpout {
    type Id = RecordId;

    fn declare(&self, streams: &mut Streams) {
        self.0.declare(streams);
    }

    fn open(&mut self, context: &Context, out: &mut SpoutCollector<RecordId>) -> Result<()> {
        self.0.open(context, out)
    }

    #[inline]
    fn next_tuple(&mut self, out: &mut SpoutCollector<RecordId>) -> Result<()> {
        self.0.next_tuple(out)
    }

    #[inline]
    fn ack(&mut self, id: RecordId, out: &mut SpoutCollector<RecordId>) -> Result<()> {
        self.0.ack(id, out)
    }

    fn fail(&mut self, id: RecordId, out: &mut SpoutCollector<RecordId>) -> Result<()> {
        self.0.fail(id, out)
    }

    fn wake(&mut self, out: &mut SpoutCollector<RecordId>) -> Result<()> {
        self.0.wake(out)
    }

    fn checkpoint(&mut self, checkpoint: &mut Checkpoint, out: &mut SpoutCollector<RecordId>) -> Result<()> {
        self.0.checkpoint(checkpoint, out)
    }

    fn committed(&mut self, out: &mut SpoutCollector<RecordId>) -> Result<()> {
        self.0.committed(out)
    }

    fn close(&mut self) -> Result<()> {
        self.0.close()
    }
}
