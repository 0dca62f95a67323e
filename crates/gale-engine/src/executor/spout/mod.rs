//! A spout's executor: it polls its tasks while they may emit, and rests while they may not.

mod checkpoints;
mod trees;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use gale_model::launch::Status;
use gale_proto::v1::ExecutorState::{Blocked, Idle};

use self::checkpoints::Checkpointing;
use super::Station;
use super::task::Task;
use super::timeouts::Timeouts;
use crate::emit::spout::Caller;
use crate::flow::mail::{Envelope, Mail, Marker};
use crate::flow::record::Ack;
use crate::flow::sender::Sender;
use crate::ledger::PendingLimit;
use crate::metrics::activity::Call;
use crate::{Backoff, Ending, Failure, Result, Spout, SpoutCollector};

/// A spout with nothing to emit rests for half the time since it last had something, within these.
const SHORTEST_REST: Duration = Duration::from_micros(250);
const LONGEST_REST: Duration = Duration::from_millis(20);
/// Tuples already queue while a spout has no credit, so acks may gather for this long before they wake it.
const ACK_DELAY: Duration = Duration::from_millis(1);
const FLUSH_PAUSES: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(2));

pub fn run<S: Spout>(station: Arc<Station>, make: &dyn Fn() -> S) {
    let mut out = SpoutCollector::new(Arc::clone(&station));
    let slot = |task| Slot { task, is_active: false, is_finished: false, may_replay: false };
    let now = Instant::now();
    let mut executor = Executor {
        station: &station,
        checkpoints: station.shared.plan.is_checkpointed.then(|| Checkpointing::new(station.generation())),
        sender: Arc::clone(&out.outlet.output().sender),
        make,
        slots: Task::all_of(&station).into_iter().map(slot).collect(),
        out,
        queue: VecDeque::new(),
        status: Status::Inactive,
        must_open: false,
        is_abandoned: false,
        limit: station.pending_limit(),
        timeouts: Timeouts::new(&station.shared.plan.settings, now),
        last_emit: now,
        next_poll: now,
        next_flush: now,
        flush_pauses: FLUSH_PAUSES,
        debug: station.component().settings.debug,
    };
    while executor.round() {}
    executor.end();
}

struct Executor<'a, S: Spout> {
    station: &'a Arc<Station>,
    checkpoints: Option<Checkpointing>,
    sender: Arc<Sender>,
    make: &'a dyn Fn() -> S,
    slots: Vec<Slot<S>>,
    out: SpoutCollector<S::Id>,
    queue: VecDeque<Envelope>,
    status: Status,
    must_open: bool,
    is_abandoned: bool,
    limit: PendingLimit,
    timeouts: Timeouts,
    last_emit: Instant,
    /// Acks end a rest early, but polling after each would send a steady stream one tuple at a time.
    next_poll: Instant,
    next_flush: Instant,
    flush_pauses: Backoff,
    debug: bool,
}

struct Slot<S> {
    task: Task<S>,
    is_active: bool,
    is_finished: bool,
    may_replay: bool,
}

impl<S> Slot<S> {
    #[inline]
    fn has_input(&self) -> bool {
        !self.is_finished || self.may_replay
    }
}

/// Why polling stopped.
enum Pause {
    /// There is other work, and then more to poll.
    Interrupted,
    NothingToEmit,
    TooSoon,
    NoCredit,
    TooManyTrees,
    /// Only mail can change anything.
    NotWanted,
}

impl<S: Spout> Executor<'_, S> {
    /// One turn of the loop. It returns whether there should be another.
    fn round(&mut self) -> bool {
        // The clock is read before the mail, so no tree times out while its ack waits in the inbox.
        let now = Instant::now();
        self.sender.activity.work_from(now);
        self.out.outlet.start_slice();
        self.out.sampler.start_slice();
        self.read_mail(now);
        if let Some((epoch, grace)) = self.timeouts.advance(now) {
            self.fail_trees(Failure::TimedOut, |ledger, fail| ledger.expire(epoch, grace, fail));
        }
        self.deliver_settled();
        if self.station.shared.is_halted() || self.is_abandoned {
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
        let has_input = self.slots.iter().any(Slot::has_input);
        let is_stopping = self.status == Status::Draining || !has_input;
        if is_stopping && self.close_if_settled() {
            return false;
        }
        if is_stopping && now >= self.next_flush {
            self.out.outlet.output().broadcast(Marker::Flush);
            self.next_flush = now + self.flush_pauses.step();
        }
        self.end_round(pause, now, is_stopping.then_some(self.next_flush));
        true
    }

    fn end_round(&mut self, pause: Pause, now: Instant, deadline: Option<Instant>) {
        self.out.outlet.publish_counts_if_stale(now);
        let deadlines = [self.next_restart(), self.out.wakes.next_time(), deadline];
        self.rest(pause, deadlines.into_iter().flatten().min());
    }

    fn read_mail(&mut self, now: Instant) {
        self.station.inbox().collect(&mut self.queue);
        while let Some(Envelope { mail, .. }) = self.queue.pop_front() {
            match mail {
                Mail::Acks(chunk) => {
                    chunk.bytes().as_chunks().0.iter().for_each(|bytes| self.apply(Ack::from_bytes(bytes)));
                    self.station.shared.pool.recycle(chunk);
                }
                Mail::Ack(ack) => self.apply(ack),
                Mail::Delay { component, waited } => self.timeouts.note_delay(component, waited, now),
                Mail::Loss => self.fail_trees(Failure::Lost, |ledger, fail| ledger.fail_all(fail)),
                Mail::Abandon => self.is_abandoned = true,
                Mail::Wake => self.look_around(),
                Mail::Tuples(_)
                | Mail::Marker { .. }
                | Mail::Signal { .. }
                | Mail::Control(_)
                | Mail::Grant { .. } => {}
            }
        }
    }

    /// Takes in the topology's status and what handles have said.
    fn look_around(&mut self) {
        self.status = self.station.shared.status();
        self.must_open = self.station.shared.was_activated();
        let finished = self.out.gate.update(|gate| {
            gate.status = self.status;
            std::mem::take(&mut gate.finished)
        });
        for caller in finished {
            let slot = &mut self.slots[usize::from(caller.place)];
            slot.is_finished |= slot.task.life == caller.life;
        }
    }

    #[inline(always)]
    fn call(
        &mut self,
        place: usize,
        name: Call,
        call: impl FnOnce(&mut S, &mut SpoutCollector<S::Id>) -> Result<()>,
    ) {
        let (slot, out) = (&mut self.slots[place], &mut self.out);
        out.caller = Caller { task: slot.task.id, place: place as u16, life: slot.task.life };
        self.sender.activity.enter(name);
        let succeeded = slot.task.call(self.station, |spout| call(spout, out));
        if out.finished || !succeeded {
            self.after_call(place);
        }
    }

    #[cold]
    fn after_call(&mut self, place: usize) {
        let slot = &mut self.slots[place];
        if std::mem::take(&mut self.out.finished) {
            (slot.is_finished, slot.may_replay) = (true, false);
        }
        if !slot.task.is_running() {
            (slot.is_active, slot.is_finished) = (false, false);
            self.out.gate.update(|gate| gate.lives[place] = slot.task.life);
        }
    }

    /// Opens, activates and deactivates tasks to match the status.
    fn align_tasks(&mut self, now: Instant) {
        if !self.must_open {
            return;
        }
        let is_active = self.status == Status::Active;
        for place in 0..self.slots.len() {
            let (task, out) = (&mut self.slots[place].task, &mut self.out);
            if !task.is_running() && task.start_at <= now && !self.station.shared.is_halted() {
                out.caller = Caller { task: task.id, place: place as u16, life: task.life };
                self.sender.activity.enter(Call::Open);
                task.start(self.station, |context| {
                    let mut spout = (self.make)();
                    spout.open(context, out).map(|()| spout)
                });
                self.after_call(place);
            }
            let slot = &mut self.slots[place];
            if slot.task.is_running() && std::mem::replace(&mut slot.is_active, is_active) != is_active {
                let name = if is_active { Call::Activate } else { Call::Deactivate };
                self.call(
                    place,
                    name,
                    |spout, _| if is_active { spout.activate() } else { spout.deactivate() },
                );
            }
        }
    }

    fn next_restart(&self) -> Option<Instant> {
        let waiting = self.slots.iter().filter(|slot| self.must_open && !slot.task.is_running());
        waiting.map(|slot| slot.task.start_at).min()
    }

    fn wake_if_due(&mut self, now: Instant) {
        for place in 0..self.out.wakes.places() {
            if self.out.wakes.take_due(place) {
                self.next_poll = now;
                self.call(place, Call::Wake, S::wake);
            }
        }
    }

    /// The tuple loop.
    fn poll(&mut self, now: Instant) -> Pause {
        if now < self.next_poll {
            return Pause::TooSoon;
        }
        let inbox = self.station.inbox();
        let mut is_first = true;
        loop {
            if !self.limit.allows(&self.out.ledger) {
                return Pause::TooManyTrees;
            }
            if self.out.outlet.is_starved() {
                return Pause::NoCredit;
            }
            let (before, mut pause) = (self.out.attempts, Pause::NotWanted);
            for place in 0..self.slots.len() {
                if self.slots[place].is_active && self.slots[place].has_input() {
                    let attempts = self.out.attempts;
                    self.call(place, Call::NextTuple, S::next_tuple);
                    self.slots[place].may_replay &= self.out.attempts != attempts;
                    pause = Pause::NothingToEmit;
                }
            }
            if self.out.attempts == before {
                return pause;
            }
            if std::mem::take(&mut is_first) {
                self.last_emit = now;
                self.station.shared.flusher.start_slice(&self.sender);
            }
            self.deliver_settled();
            if self.sender.alarm.is_due() || inbox.has_mail() {
                return Pause::Interrupted;
            }
        }
    }

    fn rest(&mut self, pause: Pause, deadline: Option<Instant>) {
        if matches!(pause, Pause::Interrupted) || !self.out.settled.is_empty() {
            return;
        }
        self.out.outlet.ship();
        self.sender.activity.enter(Call::None);
        let now = Instant::now();
        let longest = match pause {
            Pause::NothingToEmit => {
                self.next_poll = now + SHORTEST_REST;
                Some(((now - self.last_emit) / 2).clamp(SHORTEST_REST, LONGEST_REST))
            }
            Pause::TooSoon => Some(self.next_poll - now),
            Pause::NoCredit => {
                let outlet = &mut self.out.outlet;
                self.sender.wait_until(Blocked, Some(now + ACK_DELAY), || {
                    !outlet.is_starved() || outlet.output().generation.is_void()
                });
                self.sender.wants_wake.store(true, SeqCst);
                if self.out.outlet.is_starved() {
                    self.out.outlet.patience_left()
                } else {
                    Some(Duration::ZERO)
                }
            }
            Pause::TooManyTrees | Pause::NotWanted | Pause::Interrupted => None,
        };
        let may_time_out = self.out.ledger.open_trees() > 0 || self.station.has_handle.load(SeqCst);
        let epoch = self.timeouts.next_epoch().filter(|_| may_time_out);
        let deadline = [deadline, epoch, longest.map(|rest| now + rest)].into_iter().flatten().min();
        let state = if matches!(pause, Pause::NoCredit | Pause::TooManyTrees) { Blocked } else { Idle };
        self.sender.activity.pausing(state, || self.station.inbox().wait(deadline));
        if matches!(pause, Pause::NoCredit) {
            self.out.outlet.output().waited += now.elapsed();
        }
    }

    fn end(&mut self) {
        let is_finished = !self.is_abandoned && !self.slots.iter().any(Slot::has_input);
        let ending = if is_finished { Ending::InputEnded } else { Ending::Drained };
        self.out.gate.update(|gate| gate.status = Status::Draining);
        self.station.close_handles();
        self.fail_trees(Failure::Lost, |ledger, fail| ledger.fail_all(fail));
        self.deliver_settled();
        self.sender.activity.enter(Call::Close);
        for slot in &mut self.slots {
            if slot.is_active {
                slot.task.call(self.station, S::deactivate);
            }
            slot.task.last_call(self.station, "close", S::close);
            slot.task.discard();
        }
        self.out.outlet.ship();
        if self.station.shared.ending().is_none() {
            self.out.outlet.output().broadcast(Marker::End(ending));
        }
        self.station.inbox().close();
        self.sender.activity.stop();
        self.station.mark_ended();
    }
}
