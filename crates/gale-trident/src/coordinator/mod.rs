//! The spout that numbers batches, starts them, and orders their commits.

mod progress;
mod size;
mod trigger;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::{Context as _, anyhow, ensure};
use gale_engine::state::Fenced;
use gale_engine::{
    Backoff, Clock, Context, Counter, Failure, Gauge, Restart, Result, Spout, SpoutCollector, Streams,
};
use gale_model::settings::{ComponentSettings, STATE_STORE, TopologySettings};
use gale_windows::logic::Assigner;

use self::progress::{Progress, ProgressStore, VolatileProgress};
pub use self::size::check_settings;
use self::size::{BatchSize, MAX_BATCH_SIZE};
use self::trigger::WindowTrigger;
use crate::batch::{COMMIT_STREAM, CommitTime, MARK_FIELDS, Mark, PLAN_STREAM};
use crate::source::{AnySpout, Plans, Source};
use crate::{BatchId, Guarantee, Next};

const DEFAULT_OPEN_BATCHES: u32 = 3;
const MAX_OPEN_BATCHES: u32 = 1000;
const PAUSES: Backoff = Backoff::new(Duration::from_millis(20), Duration::from_secs(2));

/// Each tree is one phase of one attempt, and is named by the attempt.
type Out = SpoutCollector<u64>;

/// The spouts that share one sequence of batches, and what those batches feed.
#[derive(Clone)]
pub struct SpoutGroup {
    pub sources: Vec<Source>,
    /// Whether all of the state that they feed is in memory. Their progress then lasts no longer than that does.
    pub is_volatile: bool,
    pub windows: Vec<Assigner>,
}

pub struct Coordinator {
    spouts: SpoutGroup,
    unstored: VolatileProgress,
    is_active: bool,
    running: Option<Running>,
}

struct Running {
    spouts: Vec<(Source, Box<dyn AnySpout>)>,
    progress_store: ProgressStore,
    /// `progress.open` is only brought up to date for a save.
    progress: Progress,
    is_saved: bool,
    is_store_down: bool,
    open: VecDeque<Batch>,
    max_open: usize,
    always_overlaps: bool,
    size: BatchSize,
    trigger: WindowTrigger,
    last_commit: Instant,
    pauses: Backoff,
    paused_until: Instant,
    committed: Gauge,
    replays: Counter,
}

struct Batch {
    plans: Plans,
    tuples: usize,
    phase: Phase,
    attempt: u64,
    started: Instant,
    /// Whether it closes the windows, since the input has ended.
    is_last: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    AwaitingReplay,
    Processing,
    Processed,
    Committing,
}

impl Batch {
    fn new(plans: Plans) -> Self {
        let (phase, started) = (Phase::AwaitingReplay, Instant::now());
        Self { plans, tuples: 0, phase, attempt: 0, started, is_last: false }
    }
}

impl Coordinator {
    pub fn factory(spouts: SpoutGroup) -> impl Fn() -> Self + Send + Sync {
        let unstored = VolatileProgress::default();
        move || Self { spouts: spouts.clone(), unstored: unstored.clone(), is_active: false, running: None }
    }

    /// Batches are started from every call, since a slow commit keeps the spout from being polled. After an error
    /// nothing is started or saved for a while.
    fn advance(&mut self, out: &mut Out) -> Result<()> {
        let Some(running) = &mut self.running else { return Ok(()) };
        let mut started = Ok(self.is_active);
        while let Ok(true) = started {
            started = running.start_next(out);
        }
        // A source that is down must not hold up the commits.
        running.commit_next(out).and(started).map(drop).map_err(|error| {
            running.pause(out);
            // The write that fenced this coordinator may be a replaced worker's last, so restart and take over again.
            if error.is::<Fenced>() { Restart::because(error) } else { error }
        })
    }
}

impl Spout for Coordinator {
    type Id = u64;

    fn declare(&self, streams: &mut Streams) {
        streams.declare_stream(PLAN_STREAM, MARK_FIELDS).declare_stream(COMMIT_STREAM, MARK_FIELDS);
        // The engine and the UI look for a spout's settings, such as where to find its lag, on the coordinator.
        for (key, value) in self.spouts.sources.iter().flat_map(|source| source.config.iter()) {
            if key.starts_with("gale.") || key == MAX_BATCH_SIZE || key == "topology.max.spout.pending" {
                streams.config(key, value.clone());
            }
        }
        // Two coordinators would fence each other, whatever a rebalance asks for.
        streams.config("topology.tasks", 1).needs_state_store().recovers_alone();
    }

    fn open(&mut self, context: &Context, _: &mut Out) -> Result<()> {
        let SpoutGroup { sources, is_volatile, windows } = &self.spouts;
        let config = context.config();
        let settings = TopologySettings::read(config)?;
        ensure!(settings.acking, "batches are tracked by acking, so topology.acker.executors cannot be 0");
        let largest = size::largest(config)?;
        let max_open = ComponentSettings::read(config)?.max_spout_pending;
        let mut spouts = Vec::from_iter(sources.iter().map(|source| (source.clone(), (source.make)())));
        spouts.iter_mut().try_for_each(|(_, spout)| spout.open(context))?;

        let needs_store = !is_volatile || config.raw(STATE_STORE).is_some();
        let store = needs_store.then(|| context.open_state_store()).transpose()?.flatten();
        let (mut progress_store, mut progress) =
            ProgressStore::take_over(store, context, self.unstored.clone(), &self.spouts)?;
        if *is_volatile && progress.topology_id != context.topology_id() {
            progress = Progress { next_attempt: progress.next_attempt, ..Progress::default() };
        }
        progress.topology_id = context.topology_id().to_owned();
        // Saved before the first attempt starts, so that no later coordinator can use the same attempt numbers.
        progress_store.save(&progress)?;
        if progress.committed > 0 {
            tracing::info!("`{}` carries on after batch {}", context.component_id(), progress.committed);
        }
        let (committed, now) = (context.gauge("committed txid"), Instant::now());
        committed.set(progress.committed as f64);
        self.running = Some(Running {
            spouts,
            progress_store,
            open: progress.open.iter().cloned().map(Batch::new).collect(),
            progress,
            is_saved: true,
            is_store_down: false,
            max_open: max_open.unwrap_or(DEFAULT_OPEN_BATCHES).min(MAX_OPEN_BATCHES) as usize,
            always_overlaps: max_open.is_some(),
            size: BatchSize::new(largest as usize, settings.message_timeout),
            trigger: WindowTrigger::new(windows.clone()),
            last_commit: now,
            pauses: PAUSES,
            paused_until: now,
            committed,
            replays: context.counter("replayed batches"),
        });
        Ok(())
    }

    fn activate(&mut self) -> Result<()> {
        self.is_active = true;
        Ok(())
    }

    fn deactivate(&mut self) -> Result<()> {
        self.is_active = false;
        Ok(())
    }

    fn next_tuple(&mut self, out: &mut Out) -> Result<()> {
        self.advance(out)
    }

    fn ack(&mut self, attempt: u64, out: &mut Out) -> Result<()> {
        self.running.iter_mut().for_each(|running| running.phase_ended(attempt));
        self.advance(out)
    }

    fn fail(&mut self, attempt: u64, out: &mut Out) -> Result<()> {
        self.running.iter_mut().for_each(|running| running.failed(attempt, out));
        Ok(())
    }

    fn wake(&mut self, out: &mut Out) -> Result<()> {
        self.advance(out)
    }
}

impl Running {
    fn pause(&mut self, out: &mut Out) {
        self.paused_until = Instant::now() + self.pauses.step();
        out.wake_at(self.paused_until);
    }

    fn is_paused(&self, out: &mut Out) -> bool {
        let is_paused = Instant::now() < self.paused_until;
        if is_paused {
            out.wake_at(self.paused_until);
        }
        is_paused
    }

    fn txid_at(&self, position: usize) -> u64 {
        self.progress.committed + 1 + position as u64
    }

    fn position_of(&self, attempt: u64) -> Option<usize> {
        self.open.iter().position(|batch| batch.attempt == attempt && batch.phase != Phase::AwaitingReplay)
    }

    /// Says whether it has started a batch.
    fn start_next(&mut self, out: &mut Out) -> Result<bool> {
        if self.is_paused(out) || self.is_store_down {
            return Ok(false);
        }
        if let Some(position) = self.open.iter().position(|batch| batch.phase == Phase::AwaitingReplay) {
            // A replay runs even if it is now empty, so that what its failed attempt wrote is undone.
            let (batch, _) = self.plan(position)?;
            self.open[position] = batch;
            self.replays.add(1);
            return self.start(position, BatchId::REPLAY_BIT, out);
        }
        // Overlapping batches help only under a backlog. Without one, more small batches would queue for their commits.
        let has_backlog = |last: &Batch| self.always_overlaps || last.tuples >= self.size.get() / 4;
        let wants_more =
            self.open.back().is_none_or(|last| last.phase == Phase::Committing || has_backlog(last));
        if !wants_more || self.open.len() >= self.max_open {
            return Ok(false);
        }
        let (batch, has_ended) = self.plan(self.open.len())?;
        let has_input = !batch.plans.is_empty();
        if has_input || self.open.is_empty() && self.trigger.needs_batch(Clock::now(), has_ended) {
            self.open.push_back(Batch { is_last: has_ended && !has_input, ..batch });
            return self.start(self.open.len() - 1, 0, out);
        }
        if has_ended && self.open.is_empty() && self.is_saved {
            out.finish();
        }
        Ok(false)
    }

    /// Plans the batch at a position, and says whether all spouts have ended. A replay keeps its transactional plans.
    fn plan(&mut self, position: usize) -> Result<(Batch, bool)> {
        let (mut batch, mut have_ended, replayed) = (Batch::new(Plans::new()), true, self.open.get(position));
        let size = self.size.get();
        for (Source { id, guarantee, .. }, spout) in &mut self.spouts {
            if let Some(replayed) = replayed.filter(|_| *guarantee == Guarantee::Transactional) {
                batch.plans.extend(replayed.plans.get(id).map(|plan| (id.clone(), plan.clone())));
                continue;
            }
            let earlier = self.open.range(..position).rev().map(|batch| &batch.plans);
            let previous = earlier.chain([&self.progress.plans]).find_map(|plans| plans.get(id));
            let next = spout.plan(previous, size).with_context(|| format!("`{id}` cannot plan a batch"))?;
            have_ended &= matches!(next, Next::Ended);
            if let Next::Ready { plan, tuples } = next {
                batch.plans.insert(id.clone(), plan);
                batch.tuples += tuples;
            }
        }
        Ok((batch, have_ended))
    }

    /// Sends out a batch's plans. `commit_next` saves them afterwards, while the batch is being processed.
    fn start(&mut self, position: usize, replay_bit: u64, out: &mut Out) -> Result<bool> {
        let batch = &mut self.open[position];
        (batch.attempt, batch.phase) = (self.progress.next_attempt | replay_bit, Phase::Processing);
        self.progress.next_attempt += BatchId::ATTEMPT_STEP;
        self.is_saved = false;
        self.send(position, PLAN_STREAM, &serde_json::to_string(&self.open[position].plans)?, out);
        Ok(true)
    }

    fn send(&self, position: usize, stream: &str, note: &str, out: &mut Out) {
        let id = BatchId { txid: self.txid_at(position), attempt: self.open[position].attempt };
        out.stream(stream).emit_with_id(Mark::new(id, self.open[0].attempt, note).values(), id.attempt);
        // The store may take a while, and the batch need not wait for it.
        out.send_now();
    }

    /// A commit must be stored before the next starts, since state can take a replay of its last batch only.
    fn commit_next(&mut self, out: &mut Out) -> Result<()> {
        if !(self.is_saved || self.is_store_down && self.is_paused(out)) {
            self.progress.open = self.open.iter().map(|batch| batch.plans.clone()).collect();
            self.is_store_down = true;
            self.progress_store.save(&self.progress).context("cannot store the progress")?;
            (self.is_saved, self.is_store_down) = (true, false);
            self.tell_spouts(out);
        }
        if self.is_saved && self.open.front().is_some_and(|first| first.phase == Phase::Processed) {
            self.open[0].phase = Phase::Committing;
            let note =
                self.trigger.commit(CommitTime { unix_ms: Clock::now(), is_last: self.open[0].is_last })?;
            self.send(0, COMMIT_STREAM, &note, out);
        }
        Ok(())
    }

    fn tell_spouts(&mut self, out: &mut Out) {
        if self.committed.get() != self.progress.committed as f64 {
            self.committed.set(self.progress.committed as f64);
            for (source, spout) in &mut self.spouts {
                let told = self.progress.plans.get(&source.id).map(|plan| spout.committed(plan));
                told.and_then(Result::err).into_iter().for_each(|error| out.report_error(error));
            }
        }
    }

    fn phase_ended(&mut self, attempt: u64) {
        let Some(position) = self.position_of(attempt) else { return };
        if let Some(batch) = self.open.pop_front_if(|first| position == 0 && first.phase == Phase::Committing)
        {
            let since = std::mem::replace(&mut self.last_commit, Instant::now()).max(batch.started);
            self.size.committed(batch.tuples, since.elapsed());
            self.progress.committed += 1;
            self.progress.plans.extend(batch.plans);
            self.is_saved = false;
            self.pauses.reset();
        } else {
            self.open[position].phase = Phase::Processed;
        }
    }

    /// Later batches are replayed too. They may follow from this one's plan, and attempts must rise with commits.
    fn failed(&mut self, attempt: u64, out: &mut Out) {
        let Some(position) = self.position_of(attempt) else { return };
        self.open.range_mut(position..).for_each(|batch| batch.phase = Phase::AwaitingReplay);
        if out.failure() == Failure::TimedOut {
            self.size.timed_out();
            let txid = self.txid_at(position);
            out.report_error(anyhow!("batch {txid} passed topology.message.timeout.secs, and is replayed"));
        }
        self.pause(out);
    }
}
