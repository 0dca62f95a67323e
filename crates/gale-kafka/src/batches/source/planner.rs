//! The coordinator's side: where each partition starts, and how far each batch goes.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail, ensure};
use gale_engine::Context;
use gale_trident::Next;

use super::committer::{OffsetCommitter, Snapshot};
use super::{ADVICE, KafkaPosition};
use crate::brokers::{Bounds, Brokers};
use crate::spout::positions::{Progress, Start, StartRules, is_remade};
use crate::topics::Partition;
use crate::{KafkaSpoutOptions, Subscription};

/// A problem that leaves other partitions readable is reported this often, as each report delays a batch.
const REMINDER: Duration = Duration::from_secs(30);

pub struct Planner {
    source: Subscription,
    rules: StartRules,
    committer: OffsetCommitter,
    brokers: Option<Brokers>,
    snapshot: Snapshot,
    /// Whether the first listing is done. A partition that appears later is new, and is read from its beginning.
    is_running: bool,
    bounds: BTreeMap<Partition, Bounds>,
    /// Each partition's start and end, as decided when it was first seen.
    origins: BTreeMap<Partition, Progress>,
    reported: Option<(String, Instant)>,
}

impl Planner {
    pub fn start(options: &KafkaSpoutOptions, context: &Context) -> Result<Self> {
        Ok(Self {
            source: options.subscription(),
            rules: StartRules::new(options, context),
            committer: OffsetCommitter::start(options)?,
            brokers: None,
            snapshot: Snapshot::default(),
            is_running: false,
            bounds: BTreeMap::new(),
            origins: BTreeMap::new(),
            reported: None,
        })
    }

    /// Learns where every readable partition begins and ends, with two requests to each broker.
    pub fn refresh(&mut self) -> Result<impl Iterator<Item = &Partition>> {
        if let Some(snapshot) = self.committer.shared.lock().snapshot.take() {
            self.snapshot = snapshot;
        }
        let brokers = Brokers::take_or_connect(&mut self.brokers, &self.source)?;
        self.bounds = brokers.bounds(&Vec::from_iter(&self.snapshot.readable))?;
        self.brokers = Some(brokers);

        for (partition, &bounds) in &self.bounds {
            if !self.origins.contains_key(partition) {
                self.origins.insert(partition.clone(), self.origin(partition, bounds));
            }
        }
        self.is_running |= !(self.bounds.is_empty() && self.snapshot.unreadable.is_empty());
        self.report_problems()?;
        Ok(self.bounds.keys())
    }

    fn report_problems(&mut self) -> Result<()> {
        let shared = self.committer.shared.lock();
        let problems = self.snapshot.unreadable.iter().chain(&shared.problem);
        let problems = Vec::from_iter(problems.map(String::as_str)).join("; ");
        let is_known =
            self.reported.as_ref().is_some_and(|(text, time)| *text == problems && time.elapsed() < REMINDER);
        if !problems.is_empty() && !is_known {
            self.reported = Some((problems.clone(), Instant::now()));
            bail!(problems);
        }
        Ok(())
    }

    fn origin(&self, partition: &Partition, bounds: Bounds) -> Progress {
        let stored = self.snapshot.stored.get(partition);
        // A partition that was created after the topology began is read from its beginning.
        let has_run = || self.snapshot.stored.values().any(|commit| commit.note.topology_id.is_some());
        let is_new = self.is_running || stored.is_none() && has_run();
        let Start { progress, missed, .. } = self.rules.start(None, stored, (bounds, None), is_new);
        // Planning refuses an offset that the partition lacks, until an operator moves the group.
        Progress { next: missed.unwrap_or(progress.next), ..progress }
    }

    pub fn first(&self, partition: &Partition) -> Result<KafkaPosition> {
        let origin = self.origins.get(partition).with_context(|| format!("{partition} is not known"))?;
        Ok(KafkaPosition { next: origin.next, moved: origin.moved.clone(), topic_id: None })
    }

    pub fn plan(
        &self,
        partition: &Partition,
        from: &KafkaPosition,
        size: usize,
    ) -> Result<Next<KafkaPosition>> {
        let stored = self.snapshot.stored.get(partition);
        if let Some(moved) = stored.and_then(|stored| from.move_to_follow(stored)) {
            return Ok(Next::Ready { plan: moved, tuples: 0 });
        }
        let known = self.bounds.get(partition).zip(self.origins.get(partition));
        let Some((&Bounds { earliest, end }, origin)) = known else { return Ok(Next::NotYet) };
        let (next, last_lost) = (from.next, earliest - 1);
        let topic_id = self.snapshot.topic_ids.get(&partition.topic);
        ensure!(
            !is_remade(from.topic_id.as_ref(), topic_id),
            "the topic of {partition} was made anew; {ADVICE}"
        );
        ensure!(next >= earliest, "{partition} has lost the offsets {next} to {last_lost} unread; {ADVICE}");
        ensure!(
            next <= end
                || self.brokers.as_ref().map_or(Ok(true), |brokers| brokers.is_held_back(partition, next))?,
            "{partition} ends at {end}, before offset {next}, as if it was made anew; {ADVICE}"
        );
        let to = end.min(origin.end.unwrap_or(end)).min(next.saturating_add(size as i64));
        Ok(if to > next {
            let plan = KafkaPosition { next: to, moved: from.moved.clone(), topic_id: topic_id.cloned() };
            Next::Ready { plan, tuples: (to - next) as usize }
        } else if origin.end.is_some() && self.snapshot.unreadable.is_empty() {
            Next::Ended
        } else {
            Next::NotYet
        })
    }

    pub fn committed(&self, positions: Vec<(Partition, KafkaPosition)>) {
        let commits = positions.into_iter().map(|(partition, KafkaPosition { next, moved, .. })| {
            let end = self.origins.get(&partition).and_then(|origin| origin.end);
            (partition, self.rules.commit_of(&Progress { next, moved, end, ..Progress::default() }))
        });
        self.committer.shared.lock().wanted = commits.collect();
    }
}
