//! A transactional producer that knows the last batch in its output.
//!
//! That txid is a group's offset for the topic's first partition, which Kafka commits with the records. A new producer
//! fences the one before and ends its open transaction, so the txid that it then reads stays true until it is fenced.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use gale_engine::{Context, Tuple};
use gale_trident::{BatchId, Fenced};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerGroupMetadata};
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, PurgeConfig, ThreadedProducer};
use rdkafka::types::RDKafkaErrorCode as Code;
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use super::intent::Intents;
use super::layout::Layout;
use crate::brokers::Brokers;
use crate::commit::CommitMetadata;
use crate::properties::Role;
use crate::topics::Partition;
use crate::{KafkaBoltOptions, Subscription};

const TIMEOUT: Duration = Duration::from_secs(15);
const ABORT_TIMEOUT: Duration = Duration::from_secs(2);
const LOOK_INTERVAL: Duration = Duration::from_micros(500);
/// Kafka asks for a retry when a transaction directly follows another, so the pause is kept short.
const DEFAULTS: &[(&str, &str)] = &[("retry.backoff.ms", "5")];

pub struct Writer {
    producer: ThreadedProducer<DefaultProducerContext>,
    group: ConsumerGroupMetadata,
    /// 0 if nothing has been written.
    last_txid: u64,
    intents: Option<Intents>,
}

impl Writer {
    pub fn take_over(
        id: &str,
        options: &KafkaBoltOptions,
        topic: &str,
        context: &Context,
        batch: BatchId,
    ) -> Result<Self> {
        let (name, first) = (format!("gale-sink-{id}"), Partition { topic: topic.to_owned(), number: 0 });
        let mut properties = options.properties.clone();
        // With this, Kafka gives the stored txid only once a transaction that changes it has ended.
        properties.set("isolation.level", "read_committed");
        let source = Subscription {
            brokers: options.brokers.clone(),
            group: name.clone(),
            topics: vec![first.topic.clone()],
            properties,
            pattern: None,
        };
        let brokers = Brokers::connect(&source, TIMEOUT)?;
        // A producer would only time out, without naming the cause.
        let absences = brokers.list(&source.check()?)?.absences;
        ensure!(absences.is_empty(), "{}", absences.join("; "));

        let mut config = options.properties.client_config(Role::Producer, &options.brokers, DEFAULTS)?;
        let producer: ThreadedProducer<_> = config.set("transactional.id", &name).create()?;
        producer.init_transactions(TIMEOUT).context("cannot start its transactions")?;
        let mut intents = Intents::take_over(context, id)?;
        let last_txid = match (brokers.committed(&[&first])?.get(&first), &mut intents) {
            (Some(commit), _) => commit.next as u64,
            (None, Some(intents)) => intents.last_txid(context, batch)?,
            (None, None) => 0,
        };
        let member: BaseConsumer = ClientConfig::new().set("group.id", &name).create()?;
        Ok(Self {
            producer,
            group: member.group_metadata().context("the group has no metadata")?,
            last_txid,
            intents,
        })
    }

    pub fn write(&mut self, batch: BatchId, layout: &Layout, tuples: &[Tuple]) -> Result<()> {
        if batch.txid == self.last_txid && batch.is_replay() {
            return Ok(());
        }
        if batch.txid <= self.last_txid {
            return Err(Fenced).with_context(|| format!("Kafka already holds batch {}", self.last_txid));
        }
        self.producer.begin_transaction()?;
        self.send_and_commit(batch.txid, layout, tuples).inspect_err(|_| self.abort())?;
        self.last_txid = batch.txid;
        Ok(())
    }

    fn send_and_commit(&mut self, txid: u64, layout: &Layout, tuples: &[Tuple]) -> Result<()> {
        let mut room = Default::default();
        for tuple in tuples {
            self.send(layout.record(tuple, &mut room)?)?;
        }
        let mut marker = TopicPartitionList::new();
        let mut element = marker.add_partition(&layout.topic, 0);
        element.set_offset(Offset::Offset(txid as i64))?;
        element.set_metadata(CommitMetadata::default().to_metadata());
        self.producer.send_offsets_to_transaction(&marker, &self.group, TIMEOUT)?;
        self.intents.as_mut().map_or(Ok(()), |intents| intents.note(txid, self.last_txid))?;
        // The commit would wait for the records too, but it polls only ten times a second.
        let started = Instant::now();
        while self.producer.flush(Duration::ZERO).is_err() {
            std::thread::sleep(LOOK_INTERVAL);
            ensure!(started.elapsed() < TIMEOUT, "Kafka has not confirmed its records within {TIMEOUT:?}");
        }
        Ok(self.producer.commit_transaction(TIMEOUT)?)
    }

    #[inline]
    fn send(&self, mut record: BaseRecord<[u8], [u8]>) -> Result<()> {
        let mut full_since = None;
        while let Err((error, refused)) = self.producer.send(record) {
            if error != KafkaError::MessageProduction(Code::QueueFull) {
                let fatal = self.producer.client().fatal_error();
                let cause = fatal.map_or(anyhow!(error), |(_, reason)| anyhow!(reason));
                bail!("a record for `{}` is refused: {cause}", refused.topic);
            }
            let waited = full_since.get_or_insert_with(Instant::now).elapsed();
            ensure!(waited < TIMEOUT, "Kafka takes no records");
            std::thread::sleep(LOOK_INTERVAL);
            record = refused;
        }
        Ok(())
    }

    /// Aborts the open transaction now. The next writer would too, but readers are blocked until then.
    fn abort(&self) {
        self.producer.purge(PurgeConfig::default().queue().inflight());
        _ = self.producer.flush(ABORT_TIMEOUT).and_then(|()| self.producer.abort_transaction(ABORT_TIMEOUT));
    }
}
