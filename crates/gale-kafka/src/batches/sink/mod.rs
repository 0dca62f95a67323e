//! The sink. One task writes all of a batch, and its txid, in one Kafka transaction.
//!
//! With several writers, a replay after a rebalance would bring each of them other tuples than it had written. So
//! there is one, whatever the parallelism, and the state is private so that nobody can partition it otherwise.

mod intent;
mod layout;
mod writer;

use anyhow::{Context as _, Result};
use gale_engine::{Context, Tuple};
use gale_model::validate::check_name;
use gale_trident::{BatchId, Guarantee, State, StateFactory, Stream};

use self::layout::Layout;
use self::writer::Writer;
use crate::KafkaBoltOptions;

/// Writes each tuple of a Trident stream to Kafka exactly once, as readers with `isolation.level=read_committed` see
/// it. What is committed cannot be taken back, so the stream must be transactional.
///
/// ```
/// use gale_kafka::{KafkaBatchSpout, KafkaBoltOptions, KafkaSink, KafkaSpoutOptions};
/// use gale_trident::{Partitioned, Trident};
///
/// let (trident, from) = (Trident::new("copy"), KafkaSpoutOptions::new("localhost:9092", "copier", ["orders"]));
/// let orders = trident.stream("orders", move || Partitioned::transactional(KafkaBatchSpout::new(from.clone())));
/// KafkaSink::new("copier", KafkaBoltOptions::new("localhost:9092", "orders-copy")).write(&orders)?;
/// # trident.build()?;
/// # anyhow::Ok(())
/// ```
#[derive(Clone)]
pub struct KafkaSink {
    id: String,
    options: KafkaBoltOptions,
}

impl KafkaSink {
    /// A sink that makes records as the Kafka bolt does. `gale-sink-<id>` is its transactional id, and the group that
    /// keeps its last txid, so no other sink on these brokers may have the same `id`.
    pub fn new(id: impl Into<String>, options: KafkaBoltOptions) -> Self {
        Self { id: id.into(), options }
    }

    /// Adds the bolt that writes the stream. It fails if an option is wrong, or the stream lacks a field.
    pub fn write(self, stream: &Stream) -> Result<()> {
        let about = format!("the Kafka sink `{}`", self.id);
        check_name(&self.id).with_context(|| format!("the id of {about} must be a valid name"))?;
        let layout =
            self.options.check().and_then(|()| Layout::new(&self.options, stream.fields())).context(about)?;
        let name = format!("{}-sink", self.id);
        let sink = stream.global().partition_persist(Factory(self), [""; 0], move |sink, tuples, out| {
            sink.write(out.batch(), &layout, tuples)
        });
        sink.new_values().name(name);
        Ok(())
    }
}

struct Factory(KafkaSink);

/// It connects when it gets tuples, so that spare tasks do not fence the one that writes.
struct Sink {
    settings: KafkaSink,
    context: Context,
    writer: Option<Writer>,
}

impl StateFactory for Factory {
    type State = Sink;

    fn guarantee(&self) -> Guarantee {
        Guarantee::Transactional
    }

    fn open(&self, context: &Context) -> Result<Sink> {
        Ok(Sink { settings: self.0.clone(), context: context.clone(), writer: None })
    }
}

impl State for Sink {}

impl Sink {
    /// After an error only a new writer can learn whether the transaction was committed.
    fn write(&mut self, batch: BatchId, layout: &Layout, tuples: &[Tuple]) -> Result<()> {
        let KafkaSink { id, options } = &self.settings;
        let mut write = || {
            let mut writer = self
                .writer
                .take()
                .map_or_else(|| Writer::take_over(id, options, &layout.topic, &self.context, batch), Ok)?;
            writer.write(batch, layout, tuples).map(|()| self.writer = Some(writer))
        };
        write().with_context(|| format!("the Kafka sink `{id}` cannot write"))
    }
}
