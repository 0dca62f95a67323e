//! The planner's second thread, which lists partitions and keeps the group's offsets, so that no batch waits for that.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;

use crate::brokers::{Brokers, CLOSING_TIME, Listing};
use crate::commit::{Commit, Commits};
use crate::topics::{Partition, Topics};
use crate::{KafkaSpoutOptions, Subscription};

/// What one round has found.
#[derive(Default)]
pub struct Snapshot {
    /// The partitions that have a leader.
    pub readable: Vec<Partition>,
    pub topic_ids: BTreeMap<String, String>,
    pub stored: Commits,
    /// Why topics or partitions cannot be read.
    pub unreadable: Vec<String>,
}

#[derive(Default)]
pub struct Shared {
    /// The offsets to commit to the group.
    pub wanted: Commits,
    pub snapshot: Option<Snapshot>,
    pub problem: Option<String>,
}

pub struct OffsetCommitter {
    pub shared: Arc<Mutex<Shared>>,
    stop: Sender<()>,
    stopped: Receiver<()>,
}

impl OffsetCommitter {
    pub fn start(options: &KafkaSpoutOptions) -> Result<Self> {
        let (source, shared) = (options.subscription(), Arc::<Mutex<Shared>>::default());
        let mut rounds = Rounds {
            topics: source.check()?,
            source,
            shared: shared.clone(),
            refresh: Duration::from_millis(options.partition_refresh_ms),
            listing: None,
            brokers: None,
        };
        let interval = options.round_interval();
        let ((stop, stops), (done, stopped)) = (channel(), channel());
        std::thread::Builder::new().name("kafka-offsets".to_owned()).spawn(move || {
            rounds.run();
            while stops.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                rounds.run();
            }
            rounds.run();
            _ = done.send(());
        })?;
        Ok(Self { shared, stop, stopped })
    }
}

impl Drop for OffsetCommitter {
    fn drop(&mut self) {
        _ = self.stop.send(());
        _ = self.stopped.recv_timeout(CLOSING_TIME);
    }
}

struct Rounds {
    source: Subscription,
    topics: Topics,
    shared: Arc<Mutex<Shared>>,
    refresh: Duration,
    listing: Option<(Listing, Instant)>,
    brokers: Option<Brokers>,
}

impl Rounds {
    fn run(&mut self) {
        let problem = self.try_run().err().map(|error| format!("{error:#}"));
        self.shared.lock().problem = problem;
    }

    fn try_run(&mut self) -> Result<()> {
        let brokers = Brokers::take_or_connect(&mut self.brokers, &self.source)?;
        self.listing.take_if(|(_, listed)| listed.elapsed() >= self.refresh);
        let (listing, _) = match &mut self.listing {
            Some(fresh) => fresh,
            none => none.insert((brokers.list_with_ids(&self.topics)?, Instant::now())),
        };
        let stored = brokers.committed(&Vec::from_iter(listing.partitions.keys()))?;

        let wanted = self.shared.lock().wanted.clone();
        let is_due = |(partition, commit): &(&Partition, &Commit)| {
            let stored = stored.get(*partition);
            let pending_move = stored.and_then(|stored| stored.note.pending_move());
            listing.partitions.contains_key(*partition)
                && stored != Some(*commit)
                && (pending_move.is_none() || pending_move == commit.note.moved.as_deref())
        };
        let due = wanted.iter().filter(is_due).map(|(partition, commit)| (partition, commit.clone()));
        let (due, readable) = (Vec::from_iter(due), listing.readable().cloned().collect());
        self.shared.lock().snapshot = Some(Snapshot {
            readable,
            topic_ids: listing.topic_ids.clone(),
            stored,
            unreadable: listing.problems().collect(),
        });
        brokers.commit(&due)?;
        self.brokers = Some(brokers);
        Ok(())
    }
}
