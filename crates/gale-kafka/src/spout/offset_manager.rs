//! A task's second thread, which does all that waits for the brokers: it finds partitions, decides where they
//! start, and commits. It works in rounds, one at a time, each begun by the task with its latest progress.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::Waker;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow};
use gale_engine::Context;

use super::KafkaSpoutOptions;
use super::checkpoints::Checkpoints;
use super::positions::{Progress, Start, StartRules};
use crate::Subscription;
use crate::brokers::{Bounds, Brokers, CLOSING_TIME, Listing};
use crate::commit::{Commit, Commits};
use crate::topics::{Partition, Topics};

/// The stored offsets are read again before a commit if they are older than this, so as not to overwrite an operator's
/// move.
const FRESHNESS: Duration = Duration::from_millis(500);
/// Kafka forgets offsets that nobody has committed for a week, so unchanged ones are committed this often.
const RENEWAL: Duration = Duration::from_secs(600);

pub type Progresses = BTreeMap<Partition, Progress>;

struct Request {
    progress: Progresses,
    checkpoints: Option<Checkpoints>,
    is_last: bool,
}

impl Request {
    /// Where the task is in a partition, or was before that went missing.
    fn position(&self, partition: &Partition, stored: Option<&Commit>) -> Option<&Progress> {
        self.progress.get(partition).or_else(|| self.checkpoints.as_ref()?.left_at(partition, stored))
    }
}

#[derive(Default)]
pub struct RoundResult {
    pub starts: BTreeMap<Partition, Start>,
    /// Partitions that no longer exist.
    pub gone: Vec<Partition>,
    pub problems: Vec<String>,
    /// Whether each of the task's partitions has had its start.
    pub has_every_start: bool,
    /// Whether each partition has had its start, and every topic was found.
    pub is_complete: bool,
    /// The partitions' end offsets, for the lag. Only rounds that list the topics fetch them.
    pub ends: Option<BTreeMap<Partition, i64>>,
}

pub struct OffsetManager {
    requests: Sender<Request>,
    answers: Receiver<Result<RoundResult>>,
    /// Whether a round is under way.
    pub is_busy: bool,
}

impl OffsetManager {
    /// The waker is told of each answer.
    pub fn start(options: &KafkaSpoutOptions, context: &Context, waker: Waker) -> Result<Self> {
        let source = options.subscription();
        let mut rounds = Rounds {
            topics: source.check()?,
            source,
            rules: StartRules::new(options, context),
            task: (context.task_index(), context.task_count()),
            refresh: Duration::from_millis(options.partition_refresh_ms),
            listing: Listing::default(),
            listed: None,
            original: None,
            is_fixed: false,
            renewed: Instant::now(),
        };
        let ((requests, inbox), (outbox, answers)) = (channel::<Request>(), channel());
        let name = format!("kafka-offsets-{}", context.task_id());
        std::thread::Builder::new().name(name).spawn(move || {
            let mut client = None;
            for request in inbox {
                let _ = outbox.send(rounds.run(&mut client, &request));
                waker.wake_by_ref();
            }
        })?;
        Ok(Self { requests, answers, is_busy: false })
    }

    pub fn begin_round(&mut self, progress: Progresses, checkpoints: Option<Checkpoints>) -> Result<()> {
        self.is_busy = true;
        let request = Request { progress, checkpoints, is_last: false };
        self.requests.send(request).ok().context("the offsets' thread has ended")
    }

    pub fn take_answer(&mut self) -> Option<Result<RoundResult>> {
        self.answers.try_recv().ok().inspect(|_| self.is_busy = false)
    }

    /// Makes the last commit.
    pub fn finish(self, mut progress: Progresses, checkpoints: Option<Checkpoints>) -> Result<()> {
        let (Self { requests, answers, is_busy }, deadline) = (self, Instant::now() + CLOSING_TIME);
        let wait = || {
            let left = deadline.saturating_duration_since(Instant::now());
            answers.recv_timeout(left).map_err(|_| anyhow!("Kafka gave no answer within {CLOSING_TIME:?}"))
        };
        if is_busy && let Ok(answer) = wait()? {
            progress
                .retain(|partition, _| answer.starts.get(partition).is_none_or(|start| start.keeps_unacked));
        }
        let _ = requests.send(Request { progress, checkpoints, is_last: true });
        drop(requests);
        wait()?.map(drop)
    }
}

struct Rounds {
    source: Subscription,
    topics: Topics,
    rules: StartRules,
    /// The task's index, and the number of tasks.
    task: (usize, usize),
    refresh: Duration,
    /// Only this task's partitions.
    listing: Listing,
    listed: Option<Instant>,
    /// The partitions that were there when the topology began, unless the task has run before.
    original: Option<BTreeSet<Partition>>,
    /// Whether new partitions are left alone, as they are once a backfill has begun.
    is_fixed: bool,
    renewed: Instant,
}

impl Rounds {
    fn run(&mut self, client: &mut Option<Brokers>, request: &Request) -> Result<RoundResult> {
        let brokers = Brokers::take_or_connect(client, &self.source)?;
        // A partition that has refused an offset may be a new topic's, and must start with that topic's id.
        let has_refusal = request.progress.values().any(|progress| progress.refused.is_some());
        let is_listing_due = !request.is_last
            && (has_refusal || self.listed.is_none_or(|time| time.elapsed() >= self.refresh));
        if is_listing_due {
            self.list(&brokers, &request.progress)?;
        }
        let mut answer = self.exchange(&brokers, request)?;
        self.is_fixed |= self.rules.stop_at_end && answer.is_complete;
        if is_listing_due && answer.starts.is_empty() {
            answer.ends = self.ends(&brokers, &request.progress);
        }
        *client = Some(brokers);
        Ok(answer)
    }

    fn list(&mut self, brokers: &Brokers, progress: &Progresses) -> Result<()> {
        let (started, (index, tasks)) = (Instant::now(), self.task);
        self.listing = brokers.list_with_ids(&self.topics)?;
        // If a backfill's topic has gone, accept new partitions again, so that it reads the topic when it is back.
        self.is_fixed &= progress.keys().all(|partition| self.listing.partitions.contains_key(partition));
        self.listing.partitions.retain(|partition, _| {
            self.topics.reader(partition, tasks) == index
                && (!self.is_fixed || progress.contains_key(partition))
        });
        self.listed = Some(started);
        Ok(())
    }

    fn exchange(&mut self, brokers: &Brokers, request: &Request) -> Result<RoundResult> {
        let own = Vec::from_iter(self.listing.partitions.keys());
        let (read_at, stored) = (Instant::now(), brokers.committed(&own)?);
        let has_run_before = stored.values().any(|commit| self.rules.is_own(commit));
        self.original
            .get_or_insert_with(|| own.iter().filter(|_| !has_run_before).map(|&it| it.clone()).collect());

        let needs_start = |partition: &Partition| {
            StartRules::needs_start(
                request.progress.get(partition),
                stored.get(partition),
                self.listing.topic_ids.get(&partition.topic),
            )
        };
        let mut starting = Vec::from_iter(own.iter().copied().filter(|&partition| needs_start(partition)));
        let wanted = starting.len();
        starting.retain(|&partition| self.listing.partitions[partition] && !request.is_last);
        let mut starts = BTreeMap::new();
        for (partition, bounds) in brokers.bounds(&starting)? {
            let mut start = self.start(&partition, request, stored.get(&partition), bounds);
            if let Some(end) = start.missed.filter(|&missed| missed > bounds.end)
                && brokers.is_held_back(&partition, end)?
            {
                start = self.start(&partition, request, stored.get(&partition), Bounds { end, ..bounds });
            }
            starts.insert(partition, start);
        }

        // A start is committed before it is used. Otherwise `latest` would skip again after a crash.
        let safe_position = |partition| match (&request.checkpoints, starts.get(partition)) {
            (Some(checkpoints), start) => {
                let stored = stored.get(partition);
                let is_first = request.position(partition, stored).is_none();
                checkpoints.to_commit(partition, stored, start.filter(|_| is_first).map(|it| &it.progress))
            }
            (None, Some(start)) if !start.keeps_unacked => Some(&start.progress),
            _ if needs_start(partition) => None,
            _ => request.progress.get(partition),
        };
        let commit = |partition| safe_position(partition).map(|position| self.rules.commit_of(position));
        let is_renewal = self.renewed.elapsed() >= RENEWAL;
        let mut commits =
            Vec::from_iter(own.iter().filter_map(|&partition| Some((partition, commit(partition)?))));
        commits.retain(|(partition, commit)| is_renewal || stored.get(partition) != Some(commit));
        if !commits.is_empty() && read_at.elapsed() > FRESHNESS {
            let fresh = brokers.committed(&own)?;
            commits.retain(|(partition, _)| fresh.get(partition) == stored.get(partition));
        }
        brokers.commit(&commits)?;
        if is_renewal {
            self.renewed = Instant::now();
        }

        let is_gone = |partition: &&Partition| !self.listing.partitions.contains_key(partition);
        let foreign_commit = self.foreign_commit_warning(&request.progress, &stored);
        Ok(RoundResult {
            gone: request.progress.keys().filter(is_gone).cloned().collect(),
            problems: self.listing.problems().chain(foreign_commit).collect(),
            has_every_start: starts.len() == wanted,
            is_complete: self.listing.absences.is_empty() && starts.len() == wanted,
            starts,
            ends: None,
        })
    }

    fn start(
        &self,
        partition: &Partition,
        request: &Request,
        stored: Option<&Commit>,
        bounds: Bounds,
    ) -> Start {
        let position = request.position(partition, stored);
        let bounds = (bounds, self.listing.topic_ids.get(&partition.topic));
        let is_unseen = |checkpoints: &Checkpoints| checkpoints.is_new(partition, &self.topics);
        if position.is_none() && request.checkpoints.as_ref().is_some_and(is_unseen) {
            // The group may be ahead of a checkpoint that an operator has restored.
            let pending_move = stored.filter(|it| it.note.pending_move().is_some());
            return self.rules.start(None, pending_move, bounds, true);
        }
        let is_new = self.original.as_ref().is_some_and(|original| !original.contains(partition));
        self.rules.start(position, stored, bounds, is_new)
    }

    fn foreign_commit_warning(&self, progress: &Progresses, stored: &Commits) -> Option<String> {
        let is_foreign = |commit: &Commit| !self.rules.is_own(commit) && commit.note.pending_move().is_none();
        // A position that was restored from a checkpoint may find an earlier run's commit, which is no conflict.
        let is_conflict = |progress: &Progress, commit: &Commit| {
            is_foreign(commit) && (progress.refused.is_none() || commit.note.topology_id.is_none())
        };
        let (partition, _) = stored.iter().find(|(partition, commit)| {
            progress.get(partition).is_some_and(|own| is_conflict(own, commit))
        })?;
        Some(format!(
            "something else has committed for {partition} in the group `{}`, and was overruled; give each \
             reader its own group, and move offsets with `gale offsets`",
            self.source.group
        ))
    }

    fn ends(&self, brokers: &Brokers, progress: &Progresses) -> Option<BTreeMap<Partition, i64>> {
        let read = self.listing.readable().filter(|partition| progress.contains_key(partition));
        let bounds = brokers.bounds(&Vec::from_iter(read)).ok()?;
        Some(bounds.into_iter().map(|(partition, bounds)| (partition, bounds.end)).collect())
    }
}
