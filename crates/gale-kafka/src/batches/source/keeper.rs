//! The planner's second thread, which lists partitions and keeps the group's offsets, so that no batch waits for that.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;

use crate::brokers::{Brokers, CLOSING_TIME, Listing};
use crate::commit::Commit;
use crate::topics::{Partition, Topics};
use crate::{KafkaSpoutOptions, Subscription};

pub type Commits = BTreeMap<Partition, Commit>;

/// What one round has found.
#[derive(Default)]
pub struct Survey {
    /// The partitions that have a leader.
    pub readable: Vec<Partition>,
    pub stored: Commits,
    /// Why topics or partitions cannot be read.
    pub gaps: Vec<String>,
}

#[derive(Default)]
pub struct Exchange {
    /// What the group should show.
    pub wanted: Commits,
    pub survey: Option<Survey>,
    pub problem: Option<String>,
}

pub struct Keeper {
    pub exchange: Arc<Mutex<Exchange>>,
    stop: Sender<()>,
    stopped: Receiver<()>,
}

impl Keeper {
    pub fn start(options: &KafkaSpoutOptions) -> Result<Self> {
        let (source, exchange) = (options.subscription(), Arc::<Mutex<Exchange>>::default());
        let mut rounds = Rounds {
            topics: source.check()?,
            source,
            exchange: exchange.clone(),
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
        Ok(Self { exchange, stop, stopped })
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        _ = self.stop.send(());
        _ = self.stopped.recv_timeout(CLOSING_TIME);
    }
}

struct Rounds {
    source: Subscription,
    topics: Topics,
    exchange: Arc<Mutex<Exchange>>,
    refresh: Duration,
    listing: Option<(Listing, Instant)>,
    brokers: Option<Brokers>,
}

impl Rounds {
    fn run(&mut self) {
        let problem = self.try_run().err().map(|error| format!("{error:#}"));
        self.exchange.lock().problem = problem;
    }

    fn try_run(&mut self) -> Result<()> {
        let brokers = Brokers::take_or_connect(&mut self.brokers, &self.source)?;
        let fresh = self.listing.take().filter(|(_, listed)| listed.elapsed() < self.refresh);
        let fresh =
            fresh.map_or_else(|| brokers.list(&self.topics).map(|listing| (listing, Instant::now())), Ok)?;
        let (listing, _) = &*self.listing.insert(fresh);
        let stored = brokers.committed(&Vec::from_iter(listing.partitions.keys()))?;

        let wanted = self.exchange.lock().wanted.clone();
        let is_due = |(partition, commit): &(&Partition, &Commit)| {
            let stored = stored.get(*partition);
            let pending_move = stored.and_then(|stored| stored.note.pending_move());
            listing.partitions.contains_key(*partition)
                && stored != Some(*commit)
                && (pending_move.is_none() || pending_move == commit.note.moved.as_deref())
        };
        let due = wanted.iter().filter(is_due).map(|(partition, commit)| (partition, commit.clone()));
        let (due, readable) = (Vec::from_iter(due), listing.readable().cloned().collect());
        self.exchange.lock().survey = Some(Survey { readable, stored, gaps: listing.problems().collect() });
        brokers.commit(&due)?;
        self.brokers = Some(brokers);
        Ok(())
    }
}
