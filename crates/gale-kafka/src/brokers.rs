//! Blocking questions to the brokers: which partitions exist, where they begin and end, and what a group has
//! committed.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context as _, Error, Result, anyhow};
use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::types::RDKafkaErrorCode as Code;
use rdkafka::{ClientConfig, ClientContext, Offset, TopicPartitionList};

use crate::client_error::ClientError;
use crate::commit::{Commit, CommitMetadata, Commits};
use crate::native::topic_ids;
use crate::properties::Role;
use crate::subscription::Subscription;
use crate::topics::{Partition, Topics};

/// How long a spout waits for the answer to one request.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a spout that ends waits for its last commit.
pub const CLOSING_TIME: Duration = Duration::from_secs(10);

/// A client that never joins its group, and reads no records.
pub struct Brokers {
    consumer: BaseConsumer<LastClientError>,
    config: ClientConfig,
    /// A client that sees past open transactions, once one has been needed.
    uncommitted: OnceCell<Box<Self>>,
    addresses: String,
    group: String,
    /// For each request.
    timeout: Duration,
}

#[derive(Default)]
pub struct Listing {
    /// Each partition, and whether it has a leader.
    pub partitions: BTreeMap<Partition, bool>,
    /// Why topics are not in the list.
    pub absences: Vec<String>,
    /// By name. A topic that is made anew has another.
    pub topic_ids: BTreeMap<String, String>,
}

impl Listing {
    /// The partitions that can be read, since they have a leader.
    pub fn readable(&self) -> impl Iterator<Item = &Partition> {
        self.partitions.iter().filter(|(_, is_led)| **is_led).map(|(partition, _)| partition)
    }

    /// Why topics or partitions cannot be read.
    pub fn problems(&self) -> impl Iterator<Item = String> {
        let leaderless = self.partitions.iter().filter(|(_, is_led)| !**is_led);
        let leaderless = leaderless.map(|(partition, _)| format!("{partition} has no leader"));
        self.absences.iter().cloned().chain(leaderless)
    }
}

/// The offsets from which a partition can be read.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub earliest: i64,
    /// The offset after the last record that no open transaction holds back.
    pub end: i64,
}

/// A request that fails says only that it timed out. The reason comes separately, and is kept here.
#[derive(Default)]
struct LastClientError(Mutex<Option<ClientError>>);

impl ClientContext for LastClientError {
    fn error(&self, error: KafkaError, reason: &str) {
        if let Some(error) = error.rdkafka_error_code().and_then(|code| ClientError::new(code, reason)) {
            *self.0.lock() = Some(error);
        }
    }
}

impl ConsumerContext for LastClientError {}

impl Brokers {
    pub fn connect(source: &Subscription, timeout: Duration) -> Result<Self> {
        let mut config = source.properties.client_config(Role::Consumer, &source.brokers, &[])?;
        // The session timeout is also how long a commit waits for a coordinator. A short one keeps a stale
        // commit from landing on an operator's move.
        config
            .set("group.id", &source.group)
            .set("session.timeout.ms", "2000")
            .set("heartbeat.interval.ms", "500");
        Self::with(config, source.brokers.clone(), source.group.clone(), timeout)
    }

    fn with(config: ClientConfig, addresses: String, group: String, timeout: Duration) -> Result<Self> {
        let consumer = config.create_with_context(LastClientError::default())?;
        Ok(Self { consumer, config, uncommitted: OnceCell::new(), addresses, group, timeout })
    }

    /// Takes a spout's cached client, or connects anew. The caller puts it back after a success only, so that
    /// the client that follows a failure reads the secrets again.
    pub fn take_or_connect(cached: &mut Option<Self>, source: &Subscription) -> Result<Self> {
        cached.take().map_or_else(|| Self::connect(source, REQUEST_TIMEOUT), Ok)
    }

    pub fn list(&self, topics: &Topics) -> Result<Listing> {
        let requests = match topics {
            Topics::Named(names) => names.iter().map(|name| Some(name.as_str())).collect(),
            Topics::Matching { .. } => vec![None],
        };
        let mut listing = Listing::default();
        for request in requests {
            let metadata =
                self.explain("list topics", self.consumer.fetch_metadata(request, self.timeout))?;
            for topic in metadata.topics().iter().filter(|topic| topics.includes(topic.name())) {
                let name = topic.name();
                match topic.error().map(Code::from) {
                    Some(Code::UnknownTopicOrPartition) => {
                        listing.absences.push(format!("there is no topic `{name}`"))
                    }
                    Some(code) => listing.absences.push(format!("cannot read the topic `{name}`: {code}")),
                    None => listing.partitions.extend(topic.partitions().iter().map(|partition| {
                        let is_led = partition.leader() >= 0;
                        (Partition { topic: name.to_owned(), number: partition.id() }, is_led)
                    })),
                }
            }
        }
        if let Topics::Matching { pattern, .. } = topics
            && listing.partitions.is_empty()
        {
            listing.absences.push(format!("no topic's whole name matches `{pattern}`"));
        }
        Ok(listing)
    }

    pub fn bounds(&self, partitions: &[&Partition]) -> Result<BTreeMap<Partition, Bounds>> {
        let earliest = self.offsets_at(partitions, Offset::Beginning)?;
        let ends = self.offsets_at(partitions, Offset::End)?;
        let bounds = |&partition: &&Partition| {
            let both = earliest.get(partition).zip(ends.get(partition));
            let (&earliest, &end) = both.with_context(|| format!("Kafka gave no offsets for {partition}"))?;
            Ok((partition.clone(), Bounds { earliest, end: end.max(earliest) }))
        };
        partitions.iter().map(bounds).collect()
    }

    /// Whether an offset past a partition's [end](Bounds::end) is only held back by an open transaction. A reader such as
    /// Storm's, which does not wait for transactions, may have committed it.
    pub fn is_held_back(&self, partition: &Partition, offset: i64) -> Result<bool> {
        let client = match self.uncommitted.get() {
            Some(client) => client,
            None => {
                let mut config = self.config.clone();
                config.set("isolation.level", "read_uncommitted");
                let client = Self::with(config, self.addresses.clone(), self.group.clone(), self.timeout)?;
                self.uncommitted.get_or_init(|| client.into())
            }
        };
        Ok(client.offsets_at(&[partition], Offset::End)?.get(partition).is_some_and(|&end| offset <= end))
    }

    /// As [`list`](Self::list), with the topics' ids.
    pub fn list_with_ids(&self, topics: &Topics) -> Result<Listing> {
        let listing = self.list(topics)?;
        let names = BTreeSet::from_iter(listing.partitions.keys().map(|partition| partition.topic.as_str()));
        let topic_ids = topic_ids(self.consumer.client().native_client(), names.into_iter(), self.timeout)
            .with_context(|| format!("cannot describe topics at {}", self.addresses))?;
        Ok(Listing { topic_ids, ..listing })
    }

    /// The offset of each partition's first record from this time on, if it has one.
    pub fn offsets_since(&self, partitions: &[&Partition], unix_ms: i64) -> Result<BTreeMap<Partition, i64>> {
        self.offsets_at(partitions, Offset::Offset(unix_ms.max(0)))
    }

    pub fn committed(&self, partitions: &[&Partition]) -> Result<Commits> {
        let what = format!("read the offsets of the group `{}`", self.group);
        self.ask(&what, partitions, Offset::Invalid, |list| {
            self.consumer.committed_offsets(list, self.timeout)
        })
    }

    pub fn commit(&self, commits: &[(&Partition, Commit)]) -> Result<()> {
        if commits.is_empty() {
            return Ok(());
        }
        let mut list = TopicPartitionList::new();
        for (partition, commit) in commits {
            let mut element = list.add_partition(&partition.topic, partition.number);
            element.set_offset(Offset::Offset(commit.next))?;
            element.set_metadata(commit.note.to_metadata());
        }
        let what = format!("commit the offsets of the group `{}`", self.group);
        match self.consumer.commit(&list, CommitMode::Sync) {
            Err(KafkaError::ConsumerCommit(Code::UnknownMemberId)) => {
                Err(anyhow!("cannot {what}: other consumers have joined it; stop them, or use another group"))
            }
            result => self.explain(&what, result),
        }
    }

    fn offsets_at(&self, partitions: &[&Partition], time: Offset) -> Result<BTreeMap<Partition, i64>> {
        let found = self.ask("look up offsets", partitions, time, |list| {
            self.consumer.offsets_for_times(list, self.timeout)
        })?;
        Ok(found.into_iter().map(|(partition, found)| (partition, found.next)).collect())
    }

    /// Leaves out the partitions for which the answer has no offset.
    fn ask(
        &self,
        what: &str,
        partitions: &[&Partition],
        offset: Offset,
        request: impl FnOnce(TopicPartitionList) -> KafkaResult<TopicPartitionList>,
    ) -> Result<Commits> {
        let mut found = BTreeMap::new();
        if partitions.is_empty() {
            return Ok(found);
        }
        let list = partitions.iter().map(|partition| (partition.topic.clone(), partition.number, offset));
        for element in self.explain(what, request(list.collect()))?.elements() {
            let partition = Partition { topic: element.topic().to_owned(), number: element.partition() };
            element.error().map_err(|error| self.failure(&format!("{what} for {partition}"), &error))?;
            if let Offset::Offset(next) = element.offset() {
                found.insert(partition, Commit { next, note: CommitMetadata::parse(element.metadata()) });
            }
        }
        Ok(found)
    }

    fn explain<T>(&self, what: &str, result: KafkaResult<T>) -> Result<T> {
        // Events pile up unless they are served. A poll returns nothing for a log line too, so only one that
        // may wait a little reaches the errors behind those.
        let patience = Duration::from_millis(if result.is_ok() { 0 } else { 20 });
        std::iter::from_fn(|| self.consumer.poll(patience)).take(1000).for_each(drop);
        let result = result.map_err(|error| self.failure(what, &error));
        self.consumer.context().0.lock().take();
        result
    }

    fn failure(&self, what: &str, error: &KafkaError) -> Error {
        let code = error.rdkafka_error_code().map_or_else(|| error.to_string(), |code| code.to_string());
        let reason = self.consumer.context().0.lock().take().map_or(code, |error| error.reason);
        anyhow!("cannot {what} at {}: {reason}", self.addresses)
    }
}
