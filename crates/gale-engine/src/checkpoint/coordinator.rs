//! The thread, in one of a topology's workers, that begins incarnations and completes checkpoints.

use std::collections::HashSet;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context as _, ensure};
use gale_model::checkpoints::{DROP_COMPONENTS, DROP_UNCLAIMED, at_least_once_spouts};
use gale_model::launch::Status;
use gale_model::validate::listed;

use super::messages::{Barrier, Cause, Notice, Order, Start};
use super::round::{Round, check_claimed, is_further};
use super::stored::{self, BLOB_PREFIX, RECORD, Record};
use crate::known_keys::Missing;
use crate::shared::Shared;
use crate::state::{Fenced, StateStore};
use crate::{Backoff, Clock, Ending, Error, OpenFailure, Result};

const PAUSES: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(5));
/// With [`OpenFailure::GiveUp`], the run ends after this many task failures without progress.
const MOST_FAILURES: u32 = 8;
/// From this many task failures on, the worker's health reports them.
const RECURRING_FAILURES: u32 = 3;
/// How long spouts that are ready for a barrier wait for one that is in a call.
const HOLDS: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(4));
/// An incarnation that lasts this long resets the count of failures, even with no new input.
const STABLE_AFTER: Duration = Duration::from_secs(60);
/// How often a topology that has nothing to store looks whether its checkpoint is still there.
const CONFIRMING_INTERVAL: Duration = Duration::from_secs(5);

/// Why an incarnation ends.
enum Stop {
    RollBack(Cause),
    End(Ending),
}

struct Coordinator<'a> {
    shared: &'a Shared,
    notices: &'a Receiver<Notice>,
    store: Box<dyn StateStore>,
    scope: String,
    /// What the next incarnation begins with.
    start: Start,
    /// Why the run ends, once its last checkpoint is complete.
    ending: Option<Ending>,
    /// Rollbacks that task failures have caused since the topology last made progress.
    failures: u32,
    pauses: Backoff,
    next_confirmation: Instant,
}

pub fn run(shared: &Shared, notices: &Receiver<Notice>) {
    let ending = match Coordinator::open(shared, notices) {
        Ok(coordinator) => coordinator.run(),
        Err(ending) => ending,
    };
    // A worker that restarts after the end asks for a rollback, and must be told to finish instead.
    while !shared.is_halted() {
        shared.order(&Order::Finish(ending));
        while !shared.is_halted() && !matches!(notices.recv(), Ok(Notice::Void { .. })) {}
    }
}

fn load(shared: &Shared, store: &mut dyn StateStore) -> Result<Option<Record>> {
    let record = stored::load(store, &stored::scope_of(&shared.plan.name))?;
    ensure!(record.is_some() || !shared.recovery.expects_checkpoint.load(SeqCst), Missing);
    Ok(record)
}

impl<'a> Coordinator<'a> {
    /// Takes over the store once the topology is active, unless it ends first.
    fn open(shared: &'a Shared, notices: &'a Receiver<Notice>) -> Result<Self, Ending> {
        let (mut pauses, mut pause, mut has_failed) = (PAUSES, Duration::MAX, false);
        let mut next_attempt = Instant::now();
        let open_store = || shared.recovery.stores.open(&shared.plan);
        let unusable = || format!("cannot use the checkpoint of `{}`", shared.plan.name);
        loop {
            if shared.is_halted() {
                return Err(Ending::Halted);
            }
            if shared.status() == Status::Draining {
                let resumed = open_store().and_then(|store| Self::resume_drain(shared, notices, store));
                match resumed.with_context(unusable) {
                    Ok(coordinator) => return coordinator.ok_or(Ending::Drained),
                    // The failure to open the store was already reported when the run tried to start.
                    Err(error) if has_failed && !error.is::<Missing>() => {}
                    Err(error) => {
                        shared.record_error(&error);
                        shared.journal.record_certain_loss(format!("commits may be unfinished: {error:#}"));
                    }
                }
                return Err(Ending::Drained);
            }
            if shared.was_activated() && Instant::now() >= next_attempt {
                let taken = open_store().and_then(|store| Self::take_over(shared, notices, store));
                let error = match taken.with_context(unusable) {
                    Ok(coordinator) => return Ok(coordinator),
                    Err(error) => error,
                };
                shared.task_starts.failed(shared.plan.components[0].tasks.start, &format!("{error:#}"));
                match shared.open_failure {
                    OpenFailure::GiveUp => shared.give_up(format!("{error:#}")),
                    OpenFailure::Retry => shared.record_error(&error),
                }
                (pause, has_failed) = (pauses.step(), true);
                next_attempt = Instant::now() + pause;
            }
            _ = notices.recv_timeout(pause);
        }
    }

    /// A worker that was restarted in a drain may have commits to finish, if its run has stored a checkpoint.
    ///
    /// The record is read before the store is fenced, so that a run that never began does not fence out another. It
    /// is read again afterwards, when no earlier coordinator can write.
    fn resume_drain(
        shared: &'a Shared,
        notices: &'a Receiver<Notice>,
        mut store: Box<dyn StateStore>,
    ) -> Result<Option<Self>> {
        let record = load(shared, &mut *store)?;
        let is_under_way = record.is_some_and(|record| record.topology_id == shared.plan.topology_id);
        is_under_way.then(|| Self::take_over(shared, notices, store)).transpose()
    }

    fn take_over(
        shared: &'a Shared,
        notices: &'a Receiver<Notice>,
        mut store: Box<dyn StateStore>,
    ) -> Result<Self> {
        let (plan, scope) = (&shared.plan, stored::scope_of(&shared.plan.name));
        // Check first that the store is not missing, because taking over writes to it.
        load(shared, &mut *store)?;
        let fence = store.take_over(&scope)?;
        let empty = Record {
            topology_name: plan.name.clone(),
            topology_id: plan.topology_id.clone(),
            ..Record::default()
        };
        let record = match load(shared, &mut *store)? {
            None => store.write(&scope, fence, RECORD, &empty.encode()).map(|()| empty)?,
            Some(record)
                if record.input_ended && !record.is_committing && record.topology_id != plan.topology_id =>
            {
                tracing::info!(
                    "starting with no state, because the last run of `{}` read all its input",
                    plan.name
                );
                empty
            }
            Some(record) => record,
        };
        if plan.config.flag(DROP_UNCLAIMED)? != Some(true) {
            check_claimed(
                &record,
                &plan.graph,
                &plan.config.get::<Vec<String>>(DROP_COMPONENTS)?.unwrap_or_default(),
            )?;
        }
        if record.checkpoint > 0 {
            tracing::info!(
                "resuming from checkpoint {}, which `gale state discard` would remove",
                record.checkpoint
            );
        }
        if let spouts @ [_, ..] = &at_least_once_spouts(&plan.graph)[..] {
            tracing::warn!("state is at least once, because no position is kept for {}", listed(spouts));
        }
        // Incarnations start from the clock, so that a new coordinator's first is nearly always the highest yet.
        let incarnation = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        let ending = record.input_ended.then_some(Ending::InputEnded);
        let start = Start { incarnation, fence, record, is_last: false };
        let (pauses, next_confirmation) = (PAUSES, Instant::now());
        let coordinator =
            Self { shared, notices, store, scope, start, ending, failures: 0, pauses, next_confirmation };
        coordinator.publish_record();
        Ok(coordinator)
    }

    fn run(mut self) -> Ending {
        loop {
            self.start.incarnation += 1;
            self.start.is_last = self.ending.is_some();
            self.remove_strays();
            self.shared.order(&Order::Begin(self.start.clone()));
            match self.take_checkpoints() {
                Ok(ending) | Err(Stop::End(ending)) => return ending,
                Err(Stop::RollBack(cause)) => self.note_rollback(cause),
            }
        }
    }

    fn note_rollback(&mut self, cause: Cause) {
        let Cause { text, component, may_recur } = cause.clone();
        tracing::warn!("rolling back to checkpoint {}: {text}", self.start.record.checkpoint);
        let mut figures = self.shared.recovery.figures.lock();
        (figures.last_rollback_unix_ms, figures.last_rollback_component) =
            (Clock::now() as u64, component.unwrap_or_default());
        (figures.rollbacks, figures.pending_since_unix_ms) = (figures.rollbacks + 1, 0);
        figures.last_rollback_cause.clone_from(&text);
        drop(figures);
        if self.start.record.checkpoint > 0 {
            self.shared.journal.record_rollback();
        }
        self.failures += u32::from(may_recur);
        if !may_recur || self.failures == 1 {
            return;
        }
        if self.failures >= RECURRING_FAILURES {
            *self.shared.recovery.recurring_failure.lock() = Some(cause);
        }
        // Tasks fail, too, when another topology has taken the store over.
        if self.write(&self.start.record.clone()).is_err() {
            return;
        }
        let stuck = format!(
            "the topology has rolled back {} times without getting further, because {text}; if an input is the \
             cause and the bolt has no dead letters, turn them on: `gale.dead.letters: true` in its YAML `config`, \
             or `.dead_letters()` in Rust",
            self.failures
        );
        if self.failures >= MOST_FAILURES && self.shared.open_failure == OpenFailure::GiveUp {
            return self.shared.give_up(stuck);
        }
        if self.failures.is_multiple_of(MOST_FAILURES) {
            self.shared.record_error(&Error::msg(stuck));
        }
        std::thread::sleep(self.pauses.step());
    }

    /// Runs one incarnation.
    fn take_checkpoints(&mut self) -> Result<Ending, Stop> {
        let (shared, incarnation, mut round) = (self.shared, self.start.incarnation, Round::default());
        let (plan, begun) = (&*shared.plan, Instant::now());
        let (mut started, mut is_first) = (begun, true);
        self.publish_dead_letters()?;
        loop {
            if let Some(ending) = self.ending {
                self.wait(&mut round, None, |round| round.is_settled(plan))?;
                if std::mem::take(&mut self.start.record.is_committing) {
                    self.start.record.topology_id.clone_from(&plan.topology_id);
                    self.write(&self.start.record.clone())?;
                }
                return Ok(ending);
            }
            let due = started + plan.settings.checkpoint_interval;
            self.wait(&mut round, Some(due), |round| round.is_awaited || round.ending(plan).is_some())?;
            (started, round.is_awaited) = (Instant::now(), false);
            let barrier =
                Barrier { checkpoint: self.start.record.checkpoint + 1, ending: round.ending(plan) };
            shared.recovery.figures.lock().pending_since_unix_ms = Clock::now() as u64;
            self.hold_spouts(&mut round)?;
            shared.order(&Order::Trigger { incarnation, barrier });
            self.wait(&mut round, None, |round| round.is_stored(plan))?;
            let last = self.commit(&mut round, barrier, started)?;
            if begun.elapsed() >= STABLE_AFTER || is_further(&last, &self.start.record, &plan.graph) {
                (self.failures, self.pauses) = (0, PAUSES);
                *shared.recovery.recurring_failure.lock() = None;
            }
            shared.order(&Order::Committed { incarnation, checkpoint: barrier.checkpoint });
            // Blobs that cannot be removed now are found by the scan after the next rollback or start.
            if let Err(error) = self.remove_unneeded(&last, std::mem::take(&mut is_first)) {
                shared.record_error(&error.context("cannot remove an old checkpoint"));
            }
            self.publish_dead_letters()?;
        }
    }

    /// Waits until every spout is between calls. A bolt holds back each input that has sent its barrier, so one that a
    /// blocked spout could not follow would freeze the others.
    fn hold_spouts(&mut self, round: &mut Round) -> Result<(), Stop> {
        let (shared, incarnation, mut holds) = (self.shared, self.start.incarnation, HOLDS);
        let spouts = shared.plan.spouts.len();
        if spouts == 1 {
            return Ok(());
        }
        loop {
            round.attempt += 1;
            shared.order(&Order::Hold { incarnation, attempt: round.attempt });
            self.wait(round, Some(Instant::now() + holds.step()), |round| round.holding() == spouts)?;
            let ready = round.holding();
            if ready == spouts {
                return Ok(());
            }
            shared.order(&Order::Release { incarnation, attempt: round.attempt });
            self.wait(round, None, |round| round.holding() > ready)?;
        }
    }

    /// Moves the dead letters of the complete checkpoint to their own scope.
    fn publish_dead_letters(&mut self) -> Result<(), Stop> {
        let (shared, blobs) = (self.shared, self.start.record.dead_letters.clone());
        for blob in &blobs {
            let (key, mut pauses) = (blob.key.trim_start_matches(BLOB_PREFIX), PAUSES);
            while let Err(error) = (blob.read(&mut *self.store, &self.scope))
                .and_then(|bytes| shared.dead_letters.store_chunk(key, &bytes, shared))
            {
                shared.record_error(&error.context("cannot keep dead letters"));
                // This tells whether another coordinator has taken over.
                self.write(&self.start.record.clone())?;
                std::thread::sleep(pauses.step());
            }
        }
        if !std::mem::take(&mut self.start.record.dead_letters).is_empty() {
            self.write(&self.start.record.clone())?;
            // Blobs that cannot be removed now are found by the scan after the next rollback or start.
            let keys = Vec::from_iter(blobs.into_iter().map(|blob| blob.key));
            _ = self.store.remove(&self.scope, self.start.fence, &keys);
        }
        shared.recovery.are_letters_published.store(true, SeqCst);
        Ok(())
    }

    /// Takes in notices until the round is ready, or the deadline.
    fn wait(
        &mut self,
        round: &mut Round,
        deadline: Option<Instant>,
        is_ready: impl Fn(&Round) -> bool,
    ) -> Result<(), Stop> {
        while !self.shared.is_halted() {
            let left =
                deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
            match self.notices.recv_timeout(if is_ready(round) { Duration::ZERO } else { left }) {
                Err(_) => return Ok(()),
                Ok(Notice::Void { incarnation, cause }) if incarnation >= self.start.incarnation => {
                    self.start.incarnation = incarnation;
                    return Err(Stop::RollBack(cause));
                }
                Ok(Notice::Finished(ending)) => return Err(Stop::End(ending)),
                Ok(Notice::Progress { incarnation, executor, step })
                    if incarnation == self.start.incarnation
                        && executor < self.shared.plan.executors.len() =>
                {
                    round.note(executor, step);
                }
                Ok(_) => {}
            }
        }
        Err(Stop::End(Ending::Halted))
    }

    /// Completes a checkpoint, and returns the one before.
    fn commit(&mut self, round: &mut Round, barrier: Barrier, started: Instant) -> Result<Record, Stop> {
        let (plan, last) = (&self.shared.plan, &self.start.record);
        let record = Record {
            topology_name: plan.name.clone(),
            topology_id: plan.topology_id.clone(),
            checkpoint: barrier.checkpoint,
            completed_unix_ms: Clock::now() as u64,
            input_ended: barrier.ending == Some(Ending::InputEnded),
            is_committing: barrier.ending == Some(Ending::InputEnded),
            is_drained: barrier.ending == Some(Ending::Drained),
            components: round.take_components(plan, last),
            dead_letters: std::mem::take(&mut round.dead_letters),
        };
        let has_letters = !record.dead_letters.is_empty();
        self.shared.recovery.are_letters_published.store(!has_letters, SeqCst);
        // An idle topology writes nothing.
        let is_stored = record.components != last.components
            || has_letters
            || barrier.ending.is_some()
            || last.checkpoint == 0;
        if is_stored {
            self.write(&record)?;
        }
        if barrier.ending == Some(Ending::Drained)
            && self.failures > 1
            && self.shared.open_failure == OpenFailure::GiveUp
        {
            let cause = self.shared.recovery.figures.lock().last_rollback_cause.clone();
            self.shared
                .journal
                .record_certain_loss(format!("it was stopped while it kept rolling back, because {cause}"));
        }
        let known: HashSet<_> = self.start.record.blobs().map(|blob| &blob.key).collect();
        let written = record.blobs().filter(|blob| !known.contains(&blob.key)).map(|blob| blob.bytes).sum();
        let last = std::mem::replace(&mut self.start.record, record);
        self.ending = barrier.ending;
        self.shared.recovery.figures.lock().pending_since_unix_ms = 0;
        if is_stored {
            self.publish_record();
            let mut figures = self.shared.recovery.figures.lock();
            (figures.duration_ms, figures.written_bytes) = (started.elapsed().as_millis() as u64, written);
            figures.completed += 1;
        } else if Instant::now() >= self.next_confirmation {
            self.confirm_stored();
        }
        Ok(last)
    }

    /// With nothing to write, only a read shows that the store has gone.
    fn confirm_stored(&mut self) {
        let found = self.store.read(&self.scope, RECORD).and_then(|record| record.ok_or(Missing.into()));
        let failure = found.context("cannot find its checkpoint").err();
        self.shared.recovery.note_store(failure.as_ref());
        if failure.is_none() {
            self.shared.recovery.figures.lock().confirmed_unix_ms = Clock::now() as u64;
        }
        self.next_confirmation = Instant::now() + CONFIRMING_INTERVAL;
    }

    /// A write that failed may yet have taken effect, so the only way on is to repeat it until it succeeds.
    fn write(&mut self, record: &Record) -> Result<(), Stop> {
        let (bytes, mut pauses) = (record.encode(), PAUSES);
        while !self.shared.is_halted() {
            let written = self.store.write(&self.scope, self.start.fence, RECORD, &bytes);
            let written = written.context("cannot complete a checkpoint");
            self.shared.recovery.note_store(written.as_ref().err());
            match written {
                Ok(()) => return Ok(()),
                Err(error) if error.is::<Fenced>() => self.shared.give_up(format!("{error:#}")),
                Err(error) => {
                    self.shared.record_error(&error);
                    std::thread::sleep(pauses.step());
                }
            }
        }
        Err(Stop::End(Ending::Halted))
    }

    fn publish_record(&self) {
        let (record, mut figures) = (&self.start.record, self.shared.recovery.figures.lock());
        (figures.latest, figures.completed_unix_ms) = (record.checkpoint, record.completed_unix_ms);
        figures.stored_bytes = record.blobs().map(|blob| blob.bytes).sum();
    }

    /// Removes the parts of checkpoints that were never completed. The stored record may be that of a run whose input
    /// ended, which stays whole until it is replaced. What cannot be removed now is found after the next commit.
    fn remove_strays(&mut self) {
        let Ok(Some(stored)) = stored::load(&mut *self.store, &self.scope) else { return };
        let needed: HashSet<_> =
            stored.blobs().chain(self.start.record.blobs()).map(|blob| &blob.key).collect();
        let mut keys = self.store.keys(&self.scope).unwrap_or_default();
        keys.retain(|key| key.starts_with(BLOB_PREFIX) && !needed.contains(key));
        if !keys.is_empty() {
            _ = self.store.remove(&self.scope, self.start.fence, &keys);
        }
    }

    /// Tasks of an earlier incarnation may have stored parts after this one began.
    fn remove_unneeded(&mut self, last: &Record, looks_for_strays: bool) -> Result<()> {
        let mut keys = if looks_for_strays {
            self.store.keys(&self.scope)?
        } else {
            last.blobs().map(|it| it.key.clone()).collect()
        };
        let needed: HashSet<_> = self.start.record.blobs().map(|blob| &blob.key).collect();
        keys.retain(|key| key.starts_with(BLOB_PREFIX) && !needed.contains(key));
        if keys.is_empty() { Ok(()) } else { self.store.remove(&self.scope, self.start.fence, &keys) }
    }
}
