//! A worker's thread that stores dead letters, watches how many are kept, and has the spouts wait if they are too many.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Context as _, anyhow, ensure};
use gale_model::graph::Kind as ComponentKind;
use gale_model::launch::Status;
use gale_model::settings::STATE_STORE;
use parking_lot::{Condvar, Mutex};

use super::limits::{Kept, Refusals, Totals};
use super::{BatchKey, DeadLetter, DeadLetterStore, Kind, Letters};
use crate::checkpoint::messages::Control;
use crate::checkpoint::stored::BLOB_BYTES;
use crate::flow::record::{Ack, Verdict};
use crate::shared::Shared;
use crate::{Clock, OpenFailure, Receipt, Result};

const LISTING_INTERVAL: Duration = Duration::from_secs(1);
/// Refusals are judged with the input that follows them, so that a file's bad start does not stand for all of it.
const JUDGING_DELAY: Duration = Duration::from_secs(1);
/// How long an order to wait holds. It is repeated at each listing, so a lost message or worker stops nothing for good.
const WAIT_LEASE_MS: i64 = 10_000;
/// Whoever sets another record aside blocks while this much is unstored.
pub const MAX_UNSTORED_BYTES: usize = 16 << 20;
const MAX_UNSTORED_LETTERS: u64 = 20_000;

/// What is acked once its letter is stored.
pub enum Waiter {
    Input(Receipt),
    Tree(Ack),
}

impl Waiter {
    fn reset_timeout(&self, shared: &Shared) {
        match self {
            Self::Input(receipt) => receipt.reset_timeout(),
            Self::Tree(ack) => shared.post_ack(Ack { verdict: Verdict::ResetTimeout, edges: 0, ..*ack }),
        }
    }

    pub fn settle(self, verdict: Verdict, shared: &Shared) {
        match self {
            Self::Input(mut receipt) => receipt.settle_now(verdict),
            Self::Tree(ack) => shared.post_ack(Ack { verdict, ..ack }),
        }
    }
}

#[derive(Default)]
pub struct Unstored {
    pub letters: Letters,
    pub waiters: Vec<Waiter>,
}

#[derive(Default)]
struct State {
    unstored: Unstored,
    kept: Kept,
    /// Why letters cannot be stored.
    outage: Option<String>,
    /// By component.
    refusals: BTreeMap<usize, Refusals>,
    judge_at: Option<Instant>,
}

#[derive(Default)]
pub struct Writer {
    state: Mutex<State>,
    change: Condvar,
    store: Mutex<Option<DeadLetterStore>>,
    /// The time of day until which spouts are not polled.
    waits_until: AtomicI64,
}

impl Writer {
    /// Has a letter stored, and then acks.
    pub fn submit(&self, letter: &DeadLetter, waiter: Waiter, shared: &Shared) {
        let mut state = self.state.lock();
        self.change.wait_while(&mut state, |State { unstored: Unstored { letters, .. }, .. }| {
            let is_full =
                letters.bytes().len() > MAX_UNSTORED_BYTES || letters.count() >= MAX_UNSTORED_LETTERS;
            is_full && !shared.is_halted()
        });
        if !shared.is_halted() {
            state.unstored.letters.push(letter);
            state.unstored.waiters.push(waiter);
            self.change.notify_all();
        }
    }

    pub fn take_unstored(&self) -> Unstored {
        let unstored = take(&mut self.state.lock().unstored);
        self.change.notify_all();
        unstored
    }

    /// Counts a record that a component has sent to the store.
    pub fn note_refusal(&self, component: usize, cause: &str) {
        let mut state = self.state.lock();
        state.refusals.entry(component).or_default().note(cause);
        if state.judge_at.is_none() {
            state.judge_at = Some(Instant::now() + JUDGING_DELAY);
            self.change.notify_all();
        }
    }

    /// Compares each component's refusals with the inputs of all its tasks in this worker.
    fn judge_refusals(&self, shared: &Shared) {
        let State { refusals, judge_at, kept, .. } = &mut *self.state.lock();
        if judge_at.take_if(|time| *time <= Instant::now()).is_none() {
            return;
        }
        for (&index, refusals) in refusals {
            let component = &shared.plan.components[index];
            let counts = shared.meters[component.executors.clone()].iter().map(|meter| meter.counts());
            let inputs = match component.kind {
                ComponentKind::Bolt => counts.map(|counts| counts.executed).sum(),
                ComponentKind::Spout => counts.map(|counts| counts.emitted).sum::<u64>() + refusals.total,
            };
            if let Some(example) = refusals.judge(inputs) {
                let reason = format!("`{}` refuses nearly everything, such as this: {example}", component.id);
                kept.nearly_all.get_or_insert(reason);
            }
        }
    }

    pub fn wake(&self) {
        drop(self.state.lock());
        self.change.notify_all();
    }

    pub fn make_spouts_wait(&self, waits: bool) {
        self.waits_until.store(if waits { Clock::now() + WAIT_LEASE_MS } else { 0 }, Relaxed);
    }

    #[inline]
    pub fn must_spouts_wait(&self) -> bool {
        let until = self.waits_until.load(Relaxed);
        until != 0 && Clock::now() < until
    }

    /// Stores one chunk of a batch, unless it is of late tuples that are past their limit.
    pub fn store_chunk(&self, key: &str, bytes: &[u8], shared: &Shared) -> Result<()> {
        let batch = BatchKey::of_chunk(key).with_context(|| format!("`{key}` names no dead letters"))?;
        let is_last = batch.chunks().last().is_some_and(|last| last == key);
        self.with_store(shared, |store| {
            let late_bytes = self.state.lock().kept.totals.bytes[Kind::Late as usize];
            if batch.kind == Kind::Late && late_bytes >= shared.plan.settings.late_limit_bytes {
                shared.record_late_loss(if is_last { batch.count } else { 0 });
                return Ok(());
            }
            store.add_chunk(key, bytes)?;
            if is_last {
                self.state.lock().kept.note_stored(&batch);
                self.change.notify_all();
            }
            Ok(())
        })
    }

    /// The worst that is to be said of dead letters. It completes "the topology ...".
    pub fn problem(&self, shared: &Shared) -> Option<String> {
        let State { kept, outage, .. } = &*self.state.lock();
        let holding = outage.as_ref().map(|cause| format!("holds records that it cannot set aside: {cause}"));
        let waiting = kept.reason_to_wait(shared.plan.settings.dead_letter_limit_bytes);
        let waiting = waiting.map(|reason| format!("waits, because {reason}"));
        let keeping =
            (kept.totals != Totals::default()).then(|| "keeps dead letters that no bolt reads".into());
        holding.or(waiting).or(keeping)
    }

    /// What this run has set aside, in words.
    pub fn summary(&self, shared: &Shared) -> Option<String> {
        let (counts, plan) = (self.state.lock().kept.of_run.counts, &shared.plan);
        let kinds = Kind::ALL.into_iter().zip(counts).filter(|&(_, count)| count > 0);
        let kinds = Vec::from_iter(kinds.map(|(kind, count)| format!("{count} {}", kind.name())));
        // The command cannot know of a store that only a local run has named. A URL may have a password.
        let store = plan.config.raw(STATE_STORE).filter(|_| shared.open_failure == OpenFailure::GiveUp);
        let store = store.map(|it| it.as_str().filter(|place| !place.contains("://")).unwrap_or("URL"));
        let option = store.map(|place| format!(" -c {STATE_STORE}={place}")).unwrap_or_default();
        let advice = format!("see `gale dead-letters print {}{option}`", plan.name);
        (!kinds.is_empty()).then(|| format!("records were set aside ({}); {advice}", kinds.join(", ")))
    }

    /// The thread.
    pub fn run(&self, shared: &Shared) {
        let plan = &shared.plan;
        if plan.coordinator() == plan.worker
            && (plan.is_checkpointed || plan.config.raw(STATE_STORE).is_some())
        {
            // A job that sets nothing aside may have no use for its store, so it needs no error or connection.
            _ = self.with_store(shared, |_| Ok(()));
            *self.store.lock() = None;
        }
        let (mut next_listing, mut was_waiting) = (Instant::now() + LISTING_INTERVAL, false);
        while !shared.is_halted() {
            let unstored = self.take_unstored();
            if !unstored.letters.is_empty() {
                self.store_and_ack(unstored, shared);
            }
            let is_listing_due = Instant::now() >= next_listing;
            if is_listing_due {
                let started = Instant::now();
                // The next listing mends what a failed one has left.
                _ = self
                    .list(shared)
                    .inspect_err(|error| tracing::debug!("cannot list dead letters: {error:#}"));
                next_listing = Instant::now() + LISTING_INTERVAL.max(started.elapsed() * 10);
            }
            self.judge_refusals(shared);
            let reason = self.state.lock().kept.reason_to_wait(plan.settings.dead_letter_limit_bytes);
            if let Some(reason) = reason.as_ref().filter(|_| !was_waiting) {
                announce_wait(reason, shared);
            }
            if reason.is_some() != was_waiting || was_waiting && is_listing_due {
                was_waiting = reason.is_some();
                shared.tell_all(&Control::Wait(was_waiting));
            }
            self.rest(next_listing, was_waiting, shared);
        }
        drop(self.take_unstored());
    }

    fn rest(&self, next_listing: Instant, is_waiting: bool, shared: &Shared) {
        let mut state = self.state.lock();
        let must_wait = state.kept.reason_to_wait(shared.plan.settings.dead_letter_limit_bytes).is_some();
        if !state.unstored.letters.is_empty() || must_wait != is_waiting || shared.is_halted() {
            return;
        }
        let listing = (is_waiting || state.kept.totals != Totals::default()).then_some(next_listing);
        match listing.into_iter().chain(state.judge_at).min() {
            Some(time) => _ = self.change.wait_until(&mut state, time),
            None => self.change.wait(&mut state),
        }
    }

    /// Holds the records for as long as the store is away, unless the topology is stopping.
    fn store_and_ack(&self, Unstored { letters, waiters }: Unstored, shared: &Shared) {
        let batch = BatchKey::new(&shared.plan.topology_id, Kind::Refused, &letters);
        let verdict = loop {
            let mut chunks = batch.chunks().zip(letters.bytes().chunks(BLOB_BYTES));
            let stored = chunks.try_for_each(|(key, bytes)| self.store_chunk(&key, bytes, shared));
            let mut state = self.state.lock();
            let Err(error) = stored else {
                state.outage = None;
                break Verdict::Progress;
            };
            if state.outage.replace(format!("{error:#}")).is_none() {
                shared.record_error(&error.context("cannot set a record aside, and so holds it"));
            }
            waiters.iter().chain(&state.unstored.waiters).for_each(|waiter| waiter.reset_timeout(shared));
            drop(state);
            if shared.is_halted() || shared.status() == Status::Draining {
                break Verdict::Release;
            }
            std::thread::sleep(LISTING_INTERVAL.min(shared.plan.settings.message_timeout / 4));
        };
        waiters.into_iter().for_each(|waiter| waiter.settle(verdict, shared));
    }

    fn list(&self, shared: &Shared) -> Result<()> {
        let plan = &shared.plan;
        self.with_store(shared, |store| {
            let batches = store.list()?;
            self.state.lock().kept.note_listed(Totals::of(&batches));
            // Until the checkpoint no longer names a batch, a restart stores it again, so it must keep its key.
            let may_merge = !plan.is_checkpointed || shared.recovery.are_letters_published.load(Relaxed);
            if may_merge { store.merge_small(&batches, &plan.topology_id) } else { Ok(()) }
        })
    }

    fn with_store(
        &self,
        shared: &Shared,
        work: impl FnOnce(&mut DeadLetterStore) -> Result<()>,
    ) -> Result<()> {
        let (plan, mut slot) = (&shared.plan, self.store.lock());
        if let Some(store) = &mut *slot {
            return work(store);
        }
        ensure!(
            shared.open_failure == OpenFailure::GiveUp || plan.config.raw(STATE_STORE).is_some(),
            "it has no state store; set {STATE_STORE}, or have a bolt read the stream of dead letters"
        );
        let mut store = DeadLetterStore::new(shared.recovery.stores.open(plan)?, &plan.name);
        let batches = store.list()?;
        let mut state = self.state.lock();
        state.kept.note_listed(Totals::of(&batches));
        if plan.coordinator() == plan.worker && state.kept.of_run == Totals::default() {
            state.kept.of_run = Totals::of(batches.iter().filter(|batch| batch.is_of_run(&plan.topology_id)));
        }
        drop(state);
        work(slot.insert(store))
    }
}

/// A local job that would end by itself fails instead of waiting, since someone is waiting for it.
fn announce_wait(reason: &str, shared: &Shared) {
    if shared.open_failure == OpenFailure::GiveUp && shared.plan.graph.is_finite() {
        shared.give_up(format!("the job was stopped, because {reason}"));
    } else {
        let advice = format!("Mend the cause, or go on with `gale dead-letters clear {}`", shared.plan.name);
        shared.record_error(&anyhow!("the job waits, because {reason}. {advice}"));
    }
}
