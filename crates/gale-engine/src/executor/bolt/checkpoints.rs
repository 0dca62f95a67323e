//! A bolt's executor in a topology with checkpoints: it is made anew for each incarnation, aligns barriers, and
//! tracks watermarks.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gale_model::checkpoints::DROP_UNCLAIMED;
use gale_model::graph::Kind;

use super::stopping::HELD_POLL;
use super::{Executor, MakeBolt};
use crate::checkpoint::alignment::Alignment;
use crate::checkpoint::incarnation::Incarnation;
use crate::checkpoint::messages::{Barrier, Cause, Step};
use crate::checkpoint::parts::{self, Part};
use crate::executor::TaskEnvironment;
use crate::flow::mail::{Envelope, Mail, Signal};
use crate::keyed::snapshot::{Chain, TaskState};
use crate::metrics::activity::Call;
use crate::plan::{ComponentPlan, ExecutorId};
use crate::time::WatermarkTracker;
use crate::{Bolt, Clock, Collector, Context, Ending, Result};

/// The time of day can jump, so a distant timer is looked at again after this long.
const LONGEST_TIMER_WAIT_MS: i64 = 1000;

pub fn run(first: &TaskEnvironment, make: &MakeBolt) {
    let mut queue = VecDeque::new();
    while let Some(incarnation) = next_incarnation(first, &mut queue) {
        let env = Arc::new(first.renewed(incarnation));
        let mut executor = Executor::new(&env, make, queue);
        executor.start();
        if executor.checkpoints.is_past_last && !executor.is_halted() {
            env.report(&executor.incarnation, Step::Settled);
        }
        while !executor.is_halted() {
            executor.step(None);
        }
        executor.leave();
        queue = executor.queue;
    }
    first.inbox().close();
}

/// Waits for an incarnation that is not void, and keeps only the mail that is not older. `None` is the end.
fn next_incarnation(env: &TaskEnvironment, queue: &mut VecDeque<Envelope>) -> Option<Arc<Incarnation>> {
    loop {
        env.inbox().collect(queue);
        let incarnation = env.shared.recovery.incarnation();
        if !incarnation.is_void() {
            return Some(incarnation);
        }
        if env.shared.ending().is_some() {
            return None;
        }
        queue.retain(|envelope| {
            envelope.mail.origin().is_some_and(|(_, number)| number > incarnation.number())
        });
        env.inbox().wait(None);
    }
}

pub fn restore(
    env: &TaskEnvironment,
    context: &Context,
    bolt: &mut dyn Bolt,
    out: &mut Collector,
) -> Result<()> {
    let timers = &mut out.timers[(context.task_id() - env.tasks().start) as usize];
    *timers = Default::default();
    parts::restore(env, context, &mut TaskState { states: &mut |states| bolt.state(states), timers })?;
    // A rollback or a crash brings no new code, and a later run or a replacement begins from a last checkpoint.
    let record = &env.incarnation().start.record;
    let is_new_code = record.is_drained || record.topology_id != env.shared.plan.topology_id;
    if is_new_code && context.config().flag(DROP_UNCLAIMED)? != Some(true) {
        out.key_check().lock().begin(bolt);
    }
    Ok(())
}

pub struct Checkpointing {
    alignment: Alignment,
    time: WatermarkTracker,
    /// By the task's place.
    chains: Vec<Chain>,
    /// The checkpoint that the tasks have yet to hear is complete.
    pending: Option<u64>,
    /// How many of the uncommitted dead letters that checkpoint has.
    pending_letters: usize,
    /// After the last checkpoint nothing more may happen, since the next run will do it again.
    pub is_past_last: bool,
}

impl Checkpointing {
    pub fn new(env: &TaskEnvironment, out: &mut Collector) -> Self {
        let time = WatermarkTracker::new(env, out.outlet.output());
        out.watermark = time.watermark();
        Self {
            alignment: Alignment::new(env.shared.plan.senders(env.executor).count()),
            time,
            chains: env.tasks().map(|_| Chain::default()).collect(),
            pending: None,
            pending_letters: 0,
            is_past_last: env.incarnation().start.is_last,
        }
    }
}

impl Executor<'_> {
    /// Returns the mail, unless it is of another incarnation or behind a barrier.
    pub(super) fn admit(&mut self, envelope: Envelope) -> Option<Mail> {
        let (shared, own) = (&self.env.shared, self.incarnation.number());
        match envelope.mail.origin().filter(|_| shared.plan.is_checkpointed) {
            None => Some(envelope.mail),
            Some((_, incarnation)) if incarnation > own => {
                self.queue.push_front(envelope);
                let text = "another worker has rolled back".to_owned();
                let cause = Cause { text, component: None, may_recur: false };
                shared.roll_back(&self.incarnation, cause);
                None
            }
            Some((_, incarnation)) if incarnation < own => None,
            Some((from, _)) if self.checkpoints.is_past_last => {
                if let Mail::Tuples(batch) = envelope.mail {
                    self.inputs.consumed(&batch, batch.chunk.bytes().len(), 0, Duration::ZERO);
                    // A spout's ids are failed when it closes.
                    if let sender @ ComponentPlan { kind: Kind::Bolt, .. } = shared.plan.component_of(from) {
                        shared.journal.record_certain_loss(emitted_too_late(&sender.id));
                    }
                }
                None
            }
            Some((from, _)) => self.checkpoints.alignment.admit(from, envelope).map(|envelope| envelope.mail),
        }
    }

    pub(super) fn hear(&mut self, from: ExecutorId, signal: Signal) {
        match signal {
            Signal::Barrier(barrier) => {
                if self.checkpoints.alignment.completes(from, &mut self.queue) {
                    self.take_checkpoint(barrier);
                }
            }
            Signal::Watermark(watermark) => {
                if let Some(signal) = self.checkpoints.time.on_watermark(from, watermark) {
                    self.hear(from, signal);
                }
                self.raise_watermark(self.checkpoints.time.watermark());
            }
            Signal::Partition { id, status } if self.checkpoints.time.hears_partitions() => {
                self.finish_partition();
                self.checkpoints.time.on_partition(from, id, status, self.out.outlet.output());
            }
            Signal::Partition { .. } => {}
        }
    }

    pub(super) fn switch_partition(&mut self, from: ExecutorId) {
        if self.checkpoints.time.is_switch(from) {
            self.finish_partition();
            self.checkpoints.time.switch_to(from, self.out.outlet.output());
        }
    }

    /// Settles held tuples before the source partition changes, so that their emits count towards the right one.
    fn finish_partition(&mut self) {
        if self.env.held().count() > 0 {
            self.settle_held();
        }
        self.checkpoints.time.observe(self.env.take_times(&mut self.out.outlet));
    }

    /// Flushes, and waits until nothing is held. No input is taken meanwhile.
    fn settle_held(&mut self) {
        self.flush();
        let wait = |executor: &mut Self| {
            executor.rest(Some(Instant::now() + HELD_POLL));
            executor.wake_if_due();
            executor.tick_if_due();
            true
        };
        if let Some(held) = self.wait_while_held_falls(wait) {
            let task = self.env.tasks().start;
            let error = anyhow::anyhow!(
                "it has held {held} tuples for a whole message timeout, and a checkpoint cannot pass them; settle \
                 them in `flush`, or keep them in state"
            );
            self.env.record_error(task, &error);
            self.env.record_loss_and_roll_back(task, error);
        }
    }

    fn raise_watermark(&mut self, time: i64) {
        if time > self.out.watermark {
            self.out.watermark = time;
            self.env.meter().state.lock().watermark = self.checkpoints.time.stored();
            self.fire_timers(Clock::Event, || time);
            if time == i64::MAX {
                self.fire_timers(Clock::Wall, || time);
            }
            (0..self.tasks.len()).for_each(|place| self.call(place, Call::Watermark, Bolt::watermark));
        }
    }

    fn fire_timers(&mut self, clock: Clock, now: impl Fn() -> i64) {
        for place in 0..self.tasks.len() {
            let Some(next) = self.out.timers[place][clock as usize].next_time() else { continue };
            let now = now();
            if next <= now {
                let incarnation = Arc::clone(&self.incarnation);
                self.call(place, Call::Timer, |bolt, out| {
                    out.fire_timers(bolt, clock, now, || !incarnation.is_void())
                });
            }
        }
    }

    /// Fires the timers that are due, and sends the watermark if that is.
    pub(super) fn advance_time(&mut self) {
        if self.checkpoints.is_past_last {
            return;
        }
        let watermark = self.out.watermark;
        self.fire_timers(Clock::Event, || watermark);
        self.fire_timers(Clock::Wall, Clock::now);
        self.checkpoints.time.observe(self.env.take_times(&mut self.out.outlet));
        if let Some(due) = self.watermark_due()
            && let now = Instant::now()
            && due <= now
        {
            self.checkpoints.time.send(now, self.out.outlet.output());
        }
    }

    /// When the watermark should next be sent. It must not overtake held tuples, so a bolt that always holds some
    /// sends it only at checkpoints.
    fn watermark_due(&self) -> Option<Instant> {
        self.checkpoints.time.send_time().filter(|_| self.env.held().count() == 0)
    }

    pub(super) fn next_timer(&self) -> Option<Instant> {
        let next = self.out.timers.iter().filter_map(|timers| timers[Clock::Wall as usize].next_time()).min();
        let wait = next.map(|time| time.saturating_sub(Clock::now()).clamp(0, LONGEST_TIMER_WAIT_MS) as u64);
        wait.map(|wait| Instant::now() + Duration::from_millis(wait))
            .into_iter()
            .chain(self.watermark_due())
            .min()
    }

    fn take_checkpoint(&mut self, barrier: Barrier) {
        // A new barrier proves that the previous checkpoint is complete, even if that order has yet to arrive.
        self.confirm();
        self.out.ending = barrier.ending;
        if barrier.ending == Some(Ending::InputEnded) {
            self.raise_watermark(i64::MAX);
        }
        self.settle_held();
        let mut parts = Vec::from_iter(self.env.tasks().map(|_| Part::default()));
        for (place, part) in parts.iter_mut().enumerate() {
            self.call(place, Call::Checkpoint, |bolt, out| bolt.checkpoint(&mut part.checkpoint, out));
        }
        if self.is_halted() {
            return;
        }
        self.checkpoints.time.observe(self.env.take_times(&mut self.out.outlet));
        self.checkpoints.time.send(Instant::now(), self.out.outlet.output());
        parts.iter_mut().for_each(|part| part.watermark = self.checkpoints.time.stored());
        self.out.outlet.output().signal(Signal::Barrier(barrier));
        self.take_snapshots(&mut parts);
        self.checkpoints.pending_letters = self.out.uncommitted_letters.len();
        (self.checkpoints.pending, self.checkpoints.is_past_last) =
            (Some(barrier.checkpoint), barrier.ending.is_some());
        if !self.is_halted() {
            parts::store(self.env, barrier.checkpoint, parts);
        }
    }

    fn take_snapshots(&mut self, parts: &mut [Part]) {
        let mut chains = std::mem::take(&mut self.checkpoints.chains);
        for (place, (part, chain)) in parts.iter_mut().zip(&mut chains).enumerate() {
            self.call(place, Call::Checkpoint, |bolt, out| {
                let mut task_state =
                    TaskState { states: &mut |states| bolt.state(states), timers: &mut out.timers[place] };
                task_state.snapshot(chain).map(|snapshot| part.snapshot = snapshot)
            });
        }
        let mut figures = self.env.meter().state.lock();
        figures.keys = parts.iter().map(|part| part.snapshot.keys as u64).sum();
        figures.bytes = chains.iter().map(|chain| chain.bytes() as u64).sum();
        self.checkpoints.chains = chains;
    }

    pub(super) fn confirm_if_committed(&mut self) {
        if self.checkpoints.pending.is_some_and(|pending| pending <= self.incarnation.orders().committed) {
            self.confirm();
        }
    }

    fn confirm(&mut self) {
        if self.checkpoints.pending.take().is_some() {
            self.out.uncommitted_letters.drain(..self.checkpoints.pending_letters);
            (0..self.tasks.len()).for_each(|place| self.call(place, Call::Committed, Bolt::committed));
            if self.checkpoints.is_past_last && !self.is_halted() {
                self.env.report(&self.incarnation, Step::Settled);
            }
        }
    }

    /// Ends the tasks, which are cleaned up unless a rollback replaces them.
    fn leave(&mut self) {
        self.out.outlet.ship();
        let emitted = self.env.meter().counts().emitted;
        if let Some(ending) = self.env.shared.ending() {
            self.clean_up(ending);
            if ending != Ending::Halted && self.env.meter().counts().emitted > emitted {
                self.env.shared.journal.record_certain_loss(emitted_too_late(&self.env.component().id));
            }
        }
        self.tasks.iter_mut().for_each(|task| task.discard());
        self.env.failed_inputs().lock().add_undone(self.out.uncommitted_letters.drain(..));
        self.env.close_handles();
        self.sender.activity.stop();
    }
}

fn emitted_too_late(id: &str) -> String {
    format!(
        "`{id}` emitted after the last checkpoint, as in `committed` or `cleanup`; emit in `flush` instead"
    )
}
