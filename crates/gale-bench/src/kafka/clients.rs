//! Bare rdkafka clients, with the checks and guarantees of Gale's, and tuned for throughput.

use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::types::RDKafkaErrorCode::QueueFull;
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};

use super::Topic;

pub const PARTITIONS: i32 = 4;
const PATIENCE: Duration = Duration::from_secs(60);
const SENDS_PER_POLL: usize = 1000;

pub fn config(brokers: &str, properties: &[(&str, &str)]) -> ClientConfig {
    let all = [("bootstrap.servers", brokers)].into_iter().chain(properties.iter().copied());
    all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

pub struct Reader(BaseConsumer);

impl Reader {
    pub fn new(topic: &Topic, group: &str) -> Result<Self> {
        let properties = [
            ("group.id", group),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("check.crcs", "true"),
            // By default it stops fetching for a second whenever its queue is full.
            ("fetch.queue.backoff.ms", "10"),
        ];
        let consumer: BaseConsumer = config(&topic.brokers, &properties).create()?;
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_range(&topic.name, 0, PARTITIONS - 1);
        partitions.set_all_offsets(Offset::Beginning)?;
        consumer.assign(&partitions)?;
        Ok(Self(consumer))
    }

    /// Hands over the next record's key and value.
    #[inline]
    pub fn next(&self, take: impl FnOnce(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        let message = self.0.poll(PATIENCE).context("records are missing")??;
        take(message.key().unwrap_or_default(), message.payload().unwrap_or_default())
    }

    pub fn topic_len(&self, topic: &str) -> Result<usize> {
        (0..PARTITIONS)
            .map(|partition| Ok(self.0.fetch_watermarks(topic, partition, PATIENCE)?.1 as usize))
            .sum()
    }
}

#[derive(Default)]
struct FirstError(OnceLock<KafkaError>);

impl ClientContext for FirstError {}

impl ProducerContext for FirstError {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult, (): ()) {
        if let Err((error, _)) = result {
            self.0.get_or_init(|| error.clone());
        }
    }
}

pub struct Writer {
    producer: BaseProducer<FirstError>,
    topic: String,
    sent: usize,
}

impl Writer {
    pub fn new(topic: &Topic) -> Result<Self> {
        let properties =
            [("enable.idempotence", "true"), ("partitioner", "murmur2_random"), ("linger.ms", "20")];
        let producer: BaseProducer<_> =
            config(&topic.brokers, &properties).create_with_context(FirstError::default())?;
        producer.client().fetch_metadata(Some(&topic.name), PATIENCE)?;
        Ok(Self { producer, topic: topic.name.clone(), sent: 0 })
    }

    #[inline]
    pub fn send(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        while let Err((error, _)) = self.producer.send(BaseRecord::to(&self.topic).key(key).payload(value)) {
            if error != KafkaError::MessageProduction(QueueFull) {
                bail!(error);
            }
            self.producer.poll(Duration::from_millis(2));
        }
        self.sent += 1;
        if self.sent.is_multiple_of(SENDS_PER_POLL) {
            self.producer.poll(Duration::ZERO);
        }
        Ok(())
    }

    /// Waits until every record is confirmed.
    pub fn finish(&self) -> Result<()> {
        while self.producer.in_flight_count() > 0 {
            self.producer.poll(Duration::from_millis(2));
        }
        self.producer.context().0.get().map_or(Ok(()), |error| bail!("a record was not delivered: {error}"))
    }
}
