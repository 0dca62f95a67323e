//! The source. A batch is a range of offsets in each partition, and the progress is in Gale's state store. The group's
//! offsets only show that progress, say where a new topology starts, and carry an operator's moves.

mod committer;
mod planner;
mod reader;

use anyhow::{Context as _, Result, ensure};
use gale_engine::{Context, Streams};
use gale_kit::opened;
use gale_trident::{Emitter, Next, PartitionedSpout};
use serde::{Deserialize, Serialize};

use self::planner::Planner;
use self::reader::Reader;
use crate::brokers::{Brokers, REQUEST_TIMEOUT};
use crate::picker::Picker;
use crate::topics::Partition;
use crate::{KafkaSpoutOptions, Record, RecordField};

const ADVICE: &str = "to go on from another offset, move the group with `gale offsets`";

type Translator = Box<dyn FnMut(&Record, &mut Emitter) -> Result<()>>;

/// Reads Kafka in batches. Wrap it in [`Partitioned`](gale_trident::Partitioned).
///
/// ```
/// use gale_kafka::{KafkaBatchSpout, KafkaSpoutOptions};
/// use gale_trident::{Partitioned, Trident};
///
/// let options = KafkaSpoutOptions::new("localhost:9092", "counter", ["lines"]);
/// let lines = Trident::new("count").stream("lines", move || Partitioned::opaque(KafkaBatchSpout::new(options.clone())));
/// ```
pub struct KafkaBatchSpout {
    options: KafkaSpoutOptions,
    fields: Vec<String>,
    translator: Translator,
    reads_headers: bool,
    context: Option<Context>,
    /// An instance plans or emits, and connects for whichever it is asked to do.
    planner: Option<Planner>,
    reader: Option<Reader>,
}

/// A place in a partition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KafkaPosition {
    /// The next offset to read.
    next: i64,
    /// The latest move by an operator that has been followed. A span in which it changes is that jump.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    moved: Option<String>,
    /// The id of the topic that has been read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    topic_id: Option<String>,
}

impl KafkaBatchSpout {
    /// A spout whose tuples have the [`fields`](KafkaSpoutOptions::fields) of its options. The options about retries
    /// and uncommitted offsets have no effect, since whole batches are replayed.
    pub fn new(options: KafkaSpoutOptions) -> Self {
        let picker = Picker::new(&options);
        Self {
            fields: options.fields.iter().map(|field| field.name()).collect(),
            translator: Box::new(move |record, out| picker.tuple(record).map(|tuple| out.emit(tuple))),
            reads_headers: options.fields.contains(&RecordField::Headers),
            options,
            context: None,
            planner: None,
            reader: None,
        }
    }

    /// Makes any number of tuples with these fields of each record. An error fails the batch, which is replayed.
    #[must_use]
    pub fn translate(
        self,
        fields: impl IntoIterator<Item: Into<String>>,
        translator: impl FnMut(&Record, &mut Emitter) -> Result<()> + 'static,
    ) -> Self {
        let fields = fields.into_iter().map(Into::into).collect();
        Self { fields, translator: Box::new(translator), reads_headers: true, ..self }
    }

    fn planner(&mut self) -> Result<&mut Planner> {
        Ok(match &mut self.planner {
            Some(planner) => planner,
            none => none.insert(Planner::start(&self.options, opened(&mut self.context)?)?),
        })
    }

    /// Returns the offset at which Kafka had no more to give, if it lacks one.
    fn read(&mut self, partition: &Partition, from: i64, to: i64, out: &mut Emitter) -> Result<Option<i64>> {
        let connect = || Reader::connect(&self.options, opened(&mut self.context)?, self.reads_headers);
        let mut reader = self.reader.take().map_or_else(connect, Ok)?;
        let result = reader.read(partition, from..to, |record| {
            (self.translator)(record, out)
                .with_context(|| format!("offset {} of {partition}", record.offset()))
        });
        self.reader = (!reader.is_broken).then_some(reader);
        result
    }

    /// A transactional replay cannot be planned anew. So once an operator has moved the group, which accepts the
    /// loss, the batch goes on with what is left.
    fn first_left(&self, partition: &Partition, missing: i64, to: &KafkaPosition) -> Result<i64> {
        let brokers = Brokers::connect(&self.options.subscription(), REQUEST_TIMEOUT)?;
        let stored = brokers.committed(&[partition])?.remove(partition);
        let is_moved = stored.is_some_and(|stored| to.move_to_follow(&stored).is_some());
        ensure!(is_moved, "{partition} has lost offset {missing}, which a batch needs; {ADVICE}");
        let earliest = brokers.bounds(&[partition])?[partition].earliest;
        let left = if missing < earliest { earliest.min(to.next) } else { to.next };
        tracing::warn!("{partition} has lost the offsets {missing} to {}, which are skipped", left - 1);
        Ok(left)
    }
}

impl KafkaPosition {
    /// Where an operator wants the partition to go on, unless it has been there.
    fn move_to_follow(&self, stored: &crate::commit::Commit) -> Option<Self> {
        let id = stored.note.pending_move().filter(|&id| Some(id) != self.moved.as_deref())?;
        Some(Self { next: stored.next, moved: Some(id.to_owned()), topic_id: None })
    }
}

/// As it is stored. No topic has a colon in its name.
fn name_of(partition: &Partition) -> String {
    format!("{}:{}", partition.topic, partition.number)
}

fn named(name: &str) -> Result<Partition> {
    let parts =
        name.split_once(':').and_then(|(topic, number)| Some((topic.to_owned(), number.parse().ok()?)));
    let (topic, number) = parts.with_context(|| format!("`{name}` is no partition of Kafka's"))?;
    Ok(Partition { topic, number })
}

impl PartitionedSpout for KafkaBatchSpout {
    type Position = KafkaPosition;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(&self.fields);
        self.options.publish(streams);
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        ensure!(
            self.options.max_retries.is_none(),
            "a batch is replayed until it succeeds, so unset `max_retries`"
        );
        self.context = Some(context.clone());
        self.options.check()
    }

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(self.planner()?.refresh()?.map(name_of).collect())
    }

    fn start(&mut self, partition: &str) -> Result<KafkaPosition> {
        self.planner()?.first(&named(partition)?)
    }

    fn plan(&mut self, partition: &str, from: &KafkaPosition, size: usize) -> Result<Next<KafkaPosition>> {
        self.planner()?.plan(&named(partition)?, from, size)
    }

    fn emit(
        &mut self,
        partition: &str,
        from: &KafkaPosition,
        to: &KafkaPosition,
        out: &mut Emitter,
    ) -> Result<()> {
        let (partition, mut next) = (named(partition)?, from.next);
        while from.moved == to.moved
            && next < to.next
            && let Some(missing) = self.read(&partition, next, to.next, out)?
        {
            next = self.first_left(&partition, missing, to)?;
        }
        Ok(())
    }

    fn committed(&mut self, positions: &[(&str, &KafkaPosition)]) -> Result<()> {
        let positions = positions.iter().map(|&(name, position)| Ok((named(name)?, position.clone())));
        self.planner()?.committed(positions.collect::<Result<_>>()?);
        Ok(())
    }
}
