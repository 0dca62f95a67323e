//! A topic, made, written and read with plain rdkafka.

use std::ops::Range;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use gale::kafka::{KafkaBoltOptions, KafkaSpoutOptions, Target};
use gale_tests::kafka::Broker;
use gale_tests::{PATIENCE, wait_for, wait_until};
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::config::FromClientConfig;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::OwnedMessage;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

/// A topic, whose consumer group has the same name.
pub struct Topic {
    pub name: String,
    pub brokers: String,
    partitions: i32,
}

fn finish<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    wait_for("Kafka's answer", || match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => Some(value),
        Poll::Pending => None,
    })
}

impl Topic {
    pub fn new(name: &str, partitions: i32) -> Self {
        Self::on(Broker::shared(), name, partitions, &[])
    }

    /// A new topic to which these numbers have been [written](Self::write).
    pub fn holding(name: &str, partitions: i32, numbers: Range<i64>) -> Self {
        let topic = Self::new(name, partitions);
        topic.write(numbers);
        topic
    }

    pub fn on(broker: &Broker, name: &str, partitions: i32, settings: &[(&str, &str)]) -> Self {
        let topic = Self { name: name.to_owned(), brokers: broker.address.clone(), partitions };
        let new = NewTopic {
            config: settings.to_vec(),
            ..NewTopic::new(name, partitions, TopicReplication::Fixed(1))
        };
        finish(topic.admin().create_topics([&new], &AdminOptions::new())).unwrap().remove(0).unwrap();
        topic.wait_for_leaders();
        topic
    }

    pub fn grow_to(&mut self, partitions: i32) {
        let more = NewPartitions::new(&self.name, partitions as usize);
        finish(self.admin().create_partitions([&more], &AdminOptions::new())).unwrap().remove(0).unwrap();
        self.partitions = partitions;
        self.wait_for_leaders();
    }

    pub fn delete(self) {
        finish(self.admin().delete_topics(&[&self.name], &AdminOptions::new())).unwrap().remove(0).unwrap();
    }

    /// Removes a group's offsets, as a week without commits would.
    pub fn forget_group(&self, group: &str) {
        finish(self.admin().delete_groups(&[group], &AdminOptions::new())).unwrap().remove(0).unwrap();
    }

    /// Removes the first partition's records before an offset, as retention would.
    pub fn delete_before(&self, offset: i64) {
        let list = TopicPartitionList::from_iter([(self.name.clone(), 0, Offset::Offset(offset))]);
        let deleted = finish(self.admin().delete_records(&list, &AdminOptions::new())).unwrap();
        deleted.elements()[0].error().unwrap();
    }

    /// Options that commit and retry without keeping a test waiting.
    pub fn spout(&self) -> KafkaSpoutOptions {
        KafkaSpoutOptions {
            commit_interval_ms: 50,
            partition_refresh_ms: 200,
            retry_delay_ms: 1,
            max_retry_delay_ms: 20,
            ..KafkaSpoutOptions::new(&self.brokers, &self.name, [&self.name])
        }
    }

    pub fn backfill(&self) -> KafkaSpoutOptions {
        KafkaSpoutOptions { stop_at_end: true, ..self.spout() }
    }

    pub fn bolt(&self) -> KafkaBoltOptions {
        KafkaBoltOptions::new(&self.brokers, &self.name)
    }

    pub fn client<T: FromClientConfig>(&self, properties: &[(&str, &str)]) -> T {
        let mut config =
            ClientConfig::from_iter(properties.iter().map(|&(name, value)| (name.into(), value.into())));
        config.set("bootstrap.servers", &self.brokers).create().unwrap()
    }

    /// Writes each number as a value, to the partitions in turn, at 1,000 plus that many milliseconds.
    pub fn write(&self, numbers: Range<i64>) {
        self.write_through(&self.client(&[("enable.idempotence", "true")]), numbers);
    }

    pub fn write_through(&self, producer: &BaseProducer, numbers: Range<i64>) {
        for number in numbers {
            let (value, partition) = (number.to_string(), number as i32 % self.partitions);
            let record = BaseRecord::<(), _>::to(&self.name).partition(partition).timestamp(1000 + number);
            producer.send(record.payload(&value)).unwrap();
        }
        producer.flush(PATIENCE).unwrap();
    }

    pub fn write_records<'a>(&self, records: impl IntoIterator<Item = BaseRecord<'a, [u8], [u8]>>) {
        let producer: BaseProducer = self.client(&[("enable.idempotence", "true")]);
        records.into_iter().for_each(|record| producer.send(record).unwrap());
        producer.flush(PATIENCE).unwrap();
    }

    pub fn record(&self) -> BaseRecord<'_, [u8], [u8]> {
        BaseRecord::to(&self.name)
    }

    pub fn read(&self) -> Vec<OwnedMessage> {
        let consumer = self.consumer();
        consumer.assign(&self.list(Offset::Beginning)).unwrap();
        let (mut records, mut ended) = (Vec::new(), 0);
        wait_until("the topic's end", || {
            while ended < self.partitions {
                match consumer.poll(Duration::from_millis(100)) {
                    Some(Ok(record)) => records.push(record.detach()),
                    Some(Err(KafkaError::PartitionEOF(_))) => ended += 1,
                    _ => return false,
                }
            }
            true
        });
        records
    }

    /// Waits for `count` records in which this part is a number, and asserts that they are those below `count`.
    #[track_caller]
    pub fn wait_for_numbers(&self, count: u64, part: fn(&OwnedMessage) -> Option<&[u8]>) {
        let number = |record: &OwnedMessage| str::from_utf8(part(record)?).ok()?.parse::<u64>().ok();
        let read = || Vec::from_iter(self.read().iter().filter_map(number));
        let mut numbers = wait_for("the numbers", || Some(read()).filter(|all| all.len() as u64 >= count));
        numbers.sort_unstable();
        assert!(numbers.iter().copied().eq(0..count), "{} copies of {count} numbers", numbers.len());
    }

    /// Moves the group in the first partition, as `gale offsets` does.
    pub fn move_to(&self, target: Target) {
        let subscription = self.spout().subscription();
        subscription.plan_move(target, |it| it.partition == 0, PATIENCE).unwrap().make().unwrap();
    }

    /// Commits for every partition, as another program would.
    pub fn commit(&self, offset: i64, metadata: &str) {
        let list = self.list(Offset::Offset(offset));
        list.elements().iter_mut().for_each(|element| element.set_metadata(metadata));
        let consumer = self.consumer();
        wait_until("a commit", || consumer.commit(&list, CommitMode::Sync).is_ok());
    }

    /// Waits until these are the partitions' committed offsets.
    #[track_caller]
    pub fn wait_for_commits(&self, expected: &[i64]) {
        let consumer = self.consumer();
        wait_until(&format!("the commits {expected:?}"), || {
            self.commits_through(&consumer).as_deref() == Some(expected)
        });
    }

    /// Each partition's committed offset, or -1.
    pub fn commits(&self) -> Vec<i64> {
        let consumer = self.consumer();
        wait_for("the commits", || self.commits_through(&consumer))
    }

    fn commits_through(&self, consumer: &BaseConsumer) -> Option<Vec<i64>> {
        let list = consumer.committed_offsets(self.list(Offset::Invalid), Duration::from_secs(5)).ok()?;
        Some(list.elements().iter().map(|element| element.offset().to_raw().unwrap().max(-1)).collect())
    }

    pub fn wait_for_leaders(&self) {
        let admin = self.admin();
        let is_led =
            |partition| admin.inner().fetch_watermarks(&self.name, partition, Duration::from_secs(2)).is_ok();
        wait_until("the topic's partitions", || {
            let metadata = admin.inner().fetch_metadata(None, PATIENCE).unwrap();
            let topic = metadata.topics().iter().find(|topic| topic.name() == self.name);
            topic.is_some_and(|topic| topic.partitions().len() == self.partitions as usize)
                && (0..self.partitions).all(is_led)
        });
    }

    fn list(&self, offset: Offset) -> TopicPartitionList {
        (0..self.partitions).map(|partition| (self.name.clone(), partition, offset)).collect()
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.client(&[])
    }

    fn consumer(&self) -> BaseConsumer {
        self.client(&[
            ("group.id", &self.name),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            ("fetch.wait.max.ms", "20"),
            ("fetch.queue.backoff.ms", "10"),
        ])
    }
}
