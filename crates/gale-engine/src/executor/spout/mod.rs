//! A spout's executor: it polls its tasks while they may emit, and rests while they may not.

mod checkpoints;
mod instances;
mod tasks;
mod trees;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use gale_model::launch::Status;
use gale_proto::v1::ExecutorState::{Blocked, Idle};

use self::checkpoints::Checkpointing;
pub use self::instances::{MakeSpouts, spouts_of};
use self::instances::{SpoutCall, Spouts};
use self::tasks::{Slot, Tasks};
use self::trees::Settlement;
use super::TaskEnvironment;
use super::timeouts::Timeouts;
use crate::Ending;
use crate::emit::spout_output::{Input, SpoutOutput};
use crate::flow::mail::{Envelope, Mail, Marker};
use crate::flow::record::{Ack, Verdict};
use crate::metrics::activity::Call;

/// A spout with nothing to emit rests for half the time since it last had something, within these.
const SHORTEST_REST: Duration = Duration::from_micros(250);
const LONGEST_REST: Duration = Duration::from_millis(20);
/// Tuples already queue while a spout has no credit, so acks may gather for this long before they wake it.
const ACK_DELAY: Duration = Duration::from_millis(1);

pub fn run(env: Arc<TaskEnvironment>, make: &MakeSpouts) {
    let (mut spouts, now) = (make(&env), Instant::now());
    let mut executor = Executor {
        env: &env,
        checkpoints: env.shared.plan.is_checkpointed.then(|| Checkpointing::new(env.incarnation())),
        tasks: Tasks::new(&env, spouts.trees().output()),
        spouts,
        queue: VecDeque::new(),
        status: Status::Inactive,
        must_open: false,
        is_abandoned: false,
        timeouts: Timeouts::new(&env.shared.plan.settings, now),
        next_poll: now,
    };
    while executor.round() {}
    executor.end();
}

struct Executor<'a> {
    env: &'a Arc<TaskEnvironment>,
    checkpoints: Option<Checkpointing>,
    tasks: Tasks,
    spouts: Box<dyn Spouts>,
    queue: VecDeque<Envelope>,
    status: Status,
    must_open: bool,
    is_abandoned: bool,
    timeouts: Timeouts,
    /// Acks end a rest early, but polling after each would send a steady stream one tuple at a time.
    next_poll: Instant,
}

/// Why polling stopped.
pub enum Pause {
    /// There is other work, and then more to poll.
    Interrupted,
    NothingToEmit,
    TooSoon,
    NoCredit,
    TooManyTrees,
    /// Only mail can change anything.
    NotWanted,
}

impl Executor<'_> {
    /// One turn of the loop. It returns whether there should be another.
    fn round(&mut self) -> bool {
        // The clock is read before the mail, so no tree times out while its ack waits in the inbox.
        let now = Instant::now();
        self.tasks.sender.activity.work_from(now);
        self.output().outlet.start_slice();
        self.output().sampler.start_slice();
        self.read_mail(now);
        if let Some((epoch, grace)) = self.timeouts.advance(now) {
            self.settle(Settlement::TimedOut { epoch, grace });
        }
        self.deliver_settled();
        if self.env.shared.is_halted() || self.is_abandoned {
            return false;
        }
        if let Some(mut checkpoints) = self.checkpoints.take() {
            let goes_on = self.round_with_checkpoints(&mut checkpoints, now);
            self.checkpoints = Some(checkpoints);
            return goes_on;
        }
        self.align_tasks(now);
        self.wake_if_due(now);
        let pause = self.poll(now);
        let has_input = self.tasks.slots.iter().any(Slot::has_input);
        let is_stopping = self.status == Status::Draining || !has_input;
        let may_end = self.status == Status::Draining || !self.tasks.slots.iter().any(Slot::may_emit);
        if may_end && self.spouts.trees().close_if_settled() {
            self.env.meter().has_finished.store(true, Relaxed);
            return false;
        }
        if is_stopping && now >= self.tasks.next_flush {
            self.output().outlet.output().broadcast(Marker::Flush);
            self.tasks.next_flush = now + self.tasks.flush_pauses.step();
        }
        self.end_round(pause, now, is_stopping.then_some(self.tasks.next_flush));
        true
    }

    fn end_round(&mut self, pause: Pause, now: Instant, deadline: Option<Instant>) {
        self.output().outlet.publish_counts_if_stale(now);
        let deadlines = [self.next_restart(), self.output().wakes.next_time(), deadline];
        self.rest(pause, deadlines.into_iter().flatten().min());
    }

    fn read_mail(&mut self, now: Instant) {
        self.env.inbox().collect(&mut self.queue);
        while let Some(Envelope { mail, .. }) = self.queue.pop_front() {
            match mail {
                Mail::Acks(chunk) => {
                    self.spouts.apply(&mut self.tasks, chunk.bytes().as_chunks().0);
                    self.env.shared.pool.recycle(chunk);
                }
                Mail::Ack(ack) => self.spouts.apply(&mut self.tasks, &[ack.to_bytes()]),
                Mail::Delay { component, waited } => self.timeouts.note_delay(component, waited, now),
                Mail::Loss => self.settle(Settlement::Lost),
                Mail::Refused(refusal) => {
                    let (root, cause) = *refusal;
                    self.output().refusal = Some(cause);
                    self.spouts
                        .apply(&mut self.tasks, &[Ack { verdict: Verdict::Fail, root, edges: 0 }.to_bytes()]);
                    self.output().refusal = None;
                }
                Mail::Abandon => self.is_abandoned = true,
                Mail::Wake => self.refresh_status(),
                Mail::Tuples(_)
                | Mail::Marker { .. }
                | Mail::Signal { .. }
                | Mail::Control(_)
                | Mail::Grant { .. } => {}
            }
        }
    }

    /// Takes in the topology's status and what handles have said.
    fn refresh_status(&mut self) {
        self.status = self.env.shared.status();
        self.must_open = self.env.shared.was_activated();
        self.spouts.trees().update_handles(&mut |handles| {
            handles.status = self.status;
            for caller in handles.finished.drain(..) {
                let slot = &mut self.tasks.slots[usize::from(caller.place)];
                slot.input = if slot.task.life == caller.life { Input::Ended } else { slot.input };
            }
        });
    }

    fn call(&mut self, place: usize, call: SpoutCall) {
        let (name, env) = (call.name(), self.env);
        self.tasks.enter(place, name, self.spouts.trees().output());
        let task = &mut self.tasks.slots[place].task;
        match call {
            // No replay repairs a failure of these calls, so it counts as a loss.
            SpoutCall::Checkpoint(_) | SpoutCall::Committed | SpoutCall::Close => {
                task.last_call(env, name.name(), |()| self.spouts.call(place, call));
            }
            _ => _ = task.call(env, |()| self.spouts.call(place, call)),
        }
        self.tasks.after_call(place, &mut *self.spouts);
    }

    fn output(&mut self) -> &mut SpoutOutput {
        self.spouts.trees().output()
    }

    fn settle(&mut self, settlement: Settlement) {
        self.spouts.trees().settle(settlement);
    }

    fn deliver_settled(&mut self) {
        self.spouts.deliver_settled(&mut self.tasks);
    }

    /// Opens, activates and deactivates tasks to match the status.
    fn align_tasks(&mut self, now: Instant) {
        if !self.must_open {
            return;
        }
        let is_active = self.status == Status::Active;
        for place in 0..self.tasks.slots.len() {
            let task = &self.tasks.slots[place].task;
            if !task.is_running() && task.start_at <= now && !self.env.shared.is_halted() {
                self.tasks.enter(place, Call::Open, self.spouts.trees().output());
                self.tasks.slots[place].task.start(self.env, |context| self.spouts.open(place, context));
                self.tasks.after_call(place, &mut *self.spouts);
            }
            let slot = &mut self.tasks.slots[place];
            if slot.task.is_running() && std::mem::replace(&mut slot.is_active, is_active) != is_active {
                self.call(place, if is_active { SpoutCall::Activate } else { SpoutCall::Deactivate });
            }
        }
    }

    fn next_restart(&self) -> Option<Instant> {
        let waiting = self.tasks.slots.iter().filter(|slot| self.must_open && !slot.task.is_running());
        waiting.map(|slot| slot.task.start_at).min()
    }

    fn wake_if_due(&mut self, now: Instant) {
        for place in 0..self.output().wakes.places() {
            if self.output().wakes.take_due(place) {
                self.next_poll = now;
                self.call(place, SpoutCall::Wake);
            }
        }
    }

    fn poll(&mut self, now: Instant) -> Pause {
        if self.env.shared.dead_letters.must_spouts_wait() {
            self.next_poll = now + LONGEST_REST;
        }
        if now < self.next_poll { Pause::TooSoon } else { self.spouts.poll(&mut self.tasks, now) }
    }

    fn rest(&mut self, pause: Pause, deadline: Option<Instant>) {
        if matches!(pause, Pause::Interrupted) || self.spouts.trees().has_settled() {
            return;
        }
        self.output().outlet.ship();
        self.tasks.sender.activity.enter(Call::None);
        let now = Instant::now();
        let longest = match pause {
            Pause::NothingToEmit => {
                self.next_poll = now + SHORTEST_REST;
                Some(((now - self.tasks.last_emit) / 2).clamp(SHORTEST_REST, LONGEST_REST))
            }
            Pause::TooSoon => Some(self.next_poll.saturating_duration_since(now)),
            Pause::NoCredit => {
                let outlet = &mut self.spouts.trees().output().outlet;
                self.tasks.sender.wait_until(Blocked, Some(now + ACK_DELAY), || {
                    !outlet.is_starved() || outlet.output().incarnation.is_void()
                });
                self.tasks.sender.wants_wake.store(true, SeqCst);
                if self.output().outlet.is_starved() {
                    self.output().outlet.patience_left()
                } else {
                    Some(Duration::ZERO)
                }
            }
            Pause::TooManyTrees | Pause::NotWanted | Pause::Interrupted => None,
        };
        let may_time_out = self.spouts.trees().has_open() || self.env.has_handle.load(SeqCst);
        let epoch = self.timeouts.next_epoch().filter(|_| may_time_out);
        let deadline = [deadline, epoch, longest.map(|rest| now + rest)].into_iter().flatten().min();
        let state = if matches!(pause, Pause::NoCredit | Pause::TooManyTrees) { Blocked } else { Idle };
        self.tasks.sender.activity.pausing(state, || self.env.inbox().wait(deadline));
        if matches!(pause, Pause::NoCredit) {
            self.output().outlet.output().waited += now.elapsed();
        }
    }

    fn end(&mut self) {
        let is_finished = !self.is_abandoned && !self.tasks.slots.iter().any(Slot::may_emit);
        let ending = if is_finished { Ending::InputEnded } else { Ending::Drained };
        self.spouts.trees().update_handles(&mut |handles| handles.status = Status::Draining);
        self.env.close_handles();
        self.settle(Settlement::Lost);
        self.deliver_settled();
        for place in 0..self.tasks.slots.len() {
            if self.tasks.slots[place].is_active {
                self.call(place, SpoutCall::Deactivate);
            }
            self.call(place, SpoutCall::Close);
            self.spouts.discard(place);
        }
        self.output().outlet.ship();
        if self.env.shared.ending().is_none() {
            self.output().outlet.output().broadcast(Marker::End(ending));
        }
        self.env.inbox().close();
        self.tasks.sender.activity.stop();
        self.env.mark_ended();
    }
}
