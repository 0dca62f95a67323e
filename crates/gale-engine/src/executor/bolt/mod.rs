//! A bolt's executor: it reads batches in the order in which they came, until every sender has ended.

mod checkpoints;
mod run;
mod stopping;

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use gale_model::launch::Status;
use gale_model::value::Values;
use gale_proto::v1::ExecutorState::Idle;

use self::checkpoints::Checkpointing;
use self::run::prefetch_start;
pub use self::run::{BoltTask, Run};
use super::TaskEnvironment;
use super::inputs::Inputs;
use super::markers::Markers;
use super::pacing::Linger;
use super::stopwatch::Stopwatch;
use super::task::{Task, panic_error};
use crate::api::tuple::{SYSTEM_TASK, TICK};
use crate::checkpoint::incarnation::Incarnation;
use crate::flow::mail::{Batch, Envelope, Mail, Marker};
use crate::flow::record::Record;
use crate::flow::sender::Sender;
use crate::metrics::activity::Call;
use crate::{Bolt, Collector, Result, Tuple};

pub type MakeBolt = dyn Fn() -> Box<dyn BoltTask> + Send + Sync;

pub fn run(env: Arc<TaskEnvironment>, make: &MakeBolt) {
    if env.shared.plan.is_checkpointed {
        return checkpoints::run(&env, make);
    }
    let mut executor = Executor::new(&env, make, VecDeque::new());
    executor.wait_for_activation();
    while !executor.is_halted() && !executor.markers.all_ended() {
        executor.step(None);
    }
    executor.end();
    while !executor.is_halted() {
        executor.reject_late_mail();
    }
}

struct Executor<'a> {
    env: &'a Arc<TaskEnvironment>,
    incarnation: Arc<Incarnation>,
    sender: Arc<Sender>,
    make: &'a MakeBolt,
    tasks: Vec<Task<Box<dyn BoltTask>>>,
    out: Collector,
    queue: VecDeque<Envelope>,
    inputs: Inputs,
    markers: Markers,
    checkpoints: Checkpointing,
    linger: Linger,
    stopwatch: Stopwatch,
    next_tick: Option<Instant>,
    fruitless_flushes: u64,
    is_started: bool,
    debug: bool,
}

impl<'a> Executor<'a> {
    fn new(env: &'a Arc<TaskEnvironment>, make: &'a MakeBolt, queue: VecDeque<Envelope>) -> Self {
        let (mut out, shared) = (Collector::new(Arc::clone(env)), &env.shared);
        // A rollback may have ended a child in mid-tuple.
        out.outlet.output().sender.activity.set_child_since(None);
        Self {
            env,
            incarnation: env.incarnation(),
            sender: Arc::clone(&out.outlet.output().sender),
            make,
            tasks: Task::all_of(env),
            checkpoints: Checkpointing::new(env, &mut out),
            out,
            queue,
            inputs: Inputs::new(Arc::clone(env)),
            markers: Markers::new(shared.plan.senders(env.executor).count()),
            linger: Linger::new(shared.local_executors, shared.cpus, shared.plan.settings.message_timeout),
            stopwatch: Stopwatch::new(env.component().inputs.len()),
            next_tick: None,
            fruitless_flushes: 0,
            is_started: false,
            debug: env.component().settings.debug,
        }
    }

    /// Whether the worker has halted, or is rolling back.
    fn is_halted(&self) -> bool {
        self.incarnation.is_void()
    }

    /// Tuples also count as activation: another worker may have heard of it first.
    fn wait_for_activation(&mut self) {
        let shared = &self.env.shared;
        let has_tuples = |queue: &VecDeque<Envelope>| queue.iter().any(|e| matches!(e.mail, Mail::Tuples(_)));
        while shared.status() == Status::Inactive && !shared.was_activated() && !has_tuples(&self.queue) {
            if self.is_halted() {
                return;
            }
            self.env.inbox().wait(None);
            self.env.inbox().collect(&mut self.queue);
        }
        if shared.was_activated() {
            self.start();
        }
    }

    fn start(&mut self) {
        self.is_started = true;
        (0..self.tasks.len()).for_each(|place| self.ensure_running(place));
        self.next_tick = self.env.component().settings.tick.map(|interval| Instant::now() + interval);
    }

    /// Returns when the task is running, or the worker has halted.
    fn ensure_running(&mut self, place: usize) {
        let (env, task, out) = (self.env, &mut self.tasks[place], &mut self.out);
        while !task.is_running() {
            out.outlet.ship();
            self.sender.wait_until(Idle, Some(task.start_at), || self.incarnation.is_void());
            if self.incarnation.is_void() {
                return;
            }
            (out.task, out.emit_error) = (task.id, None);
            self.sender.activity.enter(Call::Prepare);
            task.start(env, |context| {
                let mut bolt = (self.make)();
                checkpoints::restore(env, context, &mut *bolt, out)?;
                out.call(|out| bolt.prepare(context, out)).map(|()| bolt)
            });
        }
    }

    /// Handles one piece of mail, or waits for one.
    fn step(&mut self, deadline: Option<Instant>) {
        self.env.inbox().collect(&mut self.queue);
        match self.queue.pop_front().map(|envelope| self.admit(envelope)) {
            Some(Some(Mail::Tuples(batch))) => self.execute_batch(batch),
            Some(Some(Mail::Marker { from, marker })) => {
                if self.markers.note(from, marker) {
                    self.flush();
                    self.warn_if_holding();
                    self.out.outlet.output().broadcast(Marker::Flush);
                }
            }
            Some(Some(Mail::Signal { from, signal, .. })) => self.hear(from, signal),
            Some(_) => {}
            None => self.rest(deadline.into_iter().chain(self.next_call()).min()),
        }
        self.make_due_calls();
    }

    /// When a call is next due, if no mail comes.
    fn next_call(&self) -> Option<Instant> {
        let times = [self.next_tick, self.out.wakes.next_time(), self.next_timer()];
        times.into_iter().flatten().min().filter(|_| !self.checkpoints.is_past_last)
    }

    fn make_due_calls(&mut self) {
        if !self.checkpoints.is_past_last {
            self.wake_if_due();
            self.tick_if_due();
        }
        if self.env.shared.plan.is_checkpointed {
            self.advance_time();
            self.confirm_if_committed();
        }
    }

    fn rest(&mut self, deadline: Option<Instant>) {
        let batches = self.out.outlet.output().unshipped_lanes();
        self.env.ship_foreign();
        self.out.outlet.ship();
        let mut is_wanted_from = Instant::now();
        let held_up_a_sender = std::mem::take(&mut self.inputs.held_up_a_sender);
        if let Some(pause) = self.linger.after_shipping(batches).filter(|_| !held_up_a_sender) {
            is_wanted_from = deadline.into_iter().fold(is_wanted_from + pause, Instant::min);
            self.sender.wait_until(Idle, Some(is_wanted_from), || self.is_halted());
        }
        self.sender.activity.pausing(Idle, || self.env.inbox().wait(deadline));
        self.env.inbox().collect(&mut self.queue);
        if let Some(Envelope { mail: Mail::Tuples(batch), .. }) = self.queue.front() {
            self.linger.woke_late_by(batch.queued.max(is_wanted_from).elapsed());
        }
    }

    fn execute_batch(&mut self, batch: Batch) {
        if !self.is_started {
            self.start();
        }
        self.markers.note_tuples(batch.sender.executor);
        self.switch_partition(batch.sender.executor);
        let shared = &*self.env.shared;
        let source = shared.plan.executors[batch.sender.executor].component;
        self.out.input_queued = batch.queued;
        let mut unread = batch.chunk.bytes();
        while !unread.is_empty() && !self.is_halted() {
            let started = Instant::now();
            let waited = self.out.outlet.output().waited;
            self.out.start_slice(started);
            self.env.note_wait(batch.queued, started);
            self.sender.activity.work_from(started);
            shared.flusher.start_slice(&self.sender);
            let rest = self.execute_slice(source, unread, batch.end);
            self.out.ack_inputs();
            let (took, blocked) = (started.elapsed(), self.out.outlet.output().waited - waited);
            self.inputs.consumed(&batch, unread.len() - rest.len(), rest.len(), took);
            let own_time = (!self.out.children.exist()).then(|| took.saturating_sub(blocked));
            self.stopwatch.end_slice(own_time, self.out.outlet.tally());
            self.out.outlet.publish_counts_if_stale(started + took);
            self.ensure_running(self.out.place());
            self.make_due_calls();
            unread = rest;
        }
        shared.pool.recycle(batch.chunk);
    }

    /// Runs until the bytes end or the alarm is due, and returns those left.
    fn execute_slice<'b>(&mut self, source: usize, mut bytes: &'b [u8], end: u64) -> &'b [u8] {
        let (inputs, from) = (&self.env.component().inputs, &self.env.shared.plan.components[source]);
        let (has_origins, checks_keys) =
            (self.env.shared.plan.has_origins, self.out.key_check().lock().is_needed());
        while let Some((first, after_first)) = Record::split(bytes) {
            let input = inputs.partition_point(|&input| input < (source, first.stream)).min(inputs.len() - 1);
            let is_subscribed = inputs[input] == (source, first.stream);
            let schema = if is_subscribed {
                &self.env.component().input_schemas[input]
            } else {
                &from.streams[first.stream]
            };
            let task = &mut self.tasks[first.target];
            (self.out.task, self.out.input) = (task.id, Some(input as u32));
            // A call is timed by giving it a run of its own.
            let timed = (self.stopwatch.wants_call() && !self.out.children.exist())
                .then(|| (Instant::now(), self.out.outlet.output().waited));
            let mut left_out = if timed.is_some() { after_first.len() } else { 0 };
            if timed.is_none() && self.env.shared.plan.is_checkpointed {
                task.call(self.env, |bolt| {
                    left_out = prefetch_start(
                        &mut **bolt,
                        &self.out.timers[first.target],
                        (schema, has_origins),
                        bytes,
                    )
                    .map_or(0, <[u8]>::len);
                    Ok(())
                });
            }
            let (mut unread, end) = (&bytes[..bytes.len() - left_out], end - left_out as u64);
            let has_undone_letters =
                self.out.has_dead_letters && self.env.failed_inputs().lock().has_undone();
            let source_task = from.tasks.start + first.source;
            let run = Run {
                schema,
                source_task,
                end,
                debug: self.debug,
                has_origins,
                checks_keys,
                has_undone_letters,
            };
            let alarm = &self.sender.alarm;
            self.sender.activity.enter(Call::Execute);
            let mut is_set_aside = false;
            let succeeded = task.call(self.env, |bolt| {
                let execute = AssertUnwindSafe(|| bolt.execute_run(run, &mut self.out, &mut unread, alarm));
                catch_unwind(execute).unwrap_or_else(|panic| {
                    is_set_aside = self.out.divert_kept(panic_error(&*panic));
                    self.env.is_unwinding_from_input.store(true, Relaxed);
                    resume_unwind(panic)
                })
            });
            bytes = &bytes[bytes.len() - left_out - unread.len()..];
            if let Some((started, waited)) = timed {
                let blocked = self.out.outlet.output().waited - waited;
                self.stopwatch.note_call(started.elapsed().saturating_sub(blocked), self.out.outlet.tally());
            }
            if !succeeded {
                self.env.is_unwinding_from_input.store(false, Relaxed);
                let is_settled = is_set_aside | std::mem::take(&mut self.out.is_input_left_to_receipt);
                if is_settled { self.out.input_succeeded() } else { self.out.input_failed() }
            }
            self.stopwatch.note_run(input, std::mem::take(&mut self.out.outcomes));
            if self.sender.alarm.is_due() || !self.tasks[first.target].is_running() {
                break;
            }
        }
        bytes
    }

    /// Makes a call that has no input.
    fn call(
        &mut self,
        place: usize,
        name: Call,
        call: impl FnOnce(&mut dyn Bolt, &mut Collector) -> Result<()>,
    ) {
        let (task, out, now) = (&mut self.tasks[place], &mut self.out, Instant::now());
        out.task = task.id;
        out.start_slice(now);
        self.sender.activity.work_from(now);
        self.sender.activity.enter(name);
        let call = |bolt: &mut Box<dyn BoltTask>| out.call(|out| call(&mut **bolt, out));
        match name {
            Call::Wake | Call::Tick if !self.env.shared.plan.is_checkpointed => {
                task.call(self.env, call);
            }
            _ => task.last_call(self.env, name.name(), call),
        }
        self.env.ship_foreign();
        self.out.outlet.publish_counts_if_stale(now);
    }

    fn wake_if_due(&mut self) {
        for place in 0..self.out.wakes.places() {
            if self.out.wakes.take_due(place) {
                self.call(place, Call::Wake, Bolt::wake);
                self.ensure_running(place);
            }
        }
    }

    fn tick_if_due(&mut self) {
        let Some(due) = self.next_tick.filter(|&due| due <= Instant::now()) else { return };
        let interval = self.env.component().settings.tick.unwrap_or_default();
        let (secs, mut scratch) = (interval.as_secs_f64(), Vec::new());
        let rate = [if secs.fract() == 0.0 { serde_json::json!(interval.as_secs()) } else { secs.into() }];
        let row = rate.to_row(&mut scratch).expect("a number is a value");
        for place in 0..self.tasks.len() {
            let tick = Tuple { row, schema: &TICK, source_task: SYSTEM_TASK };
            self.call(place, Call::Tick, |bolt, out| bolt.execute(&tick, out));
            self.ensure_running(place);
        }
        // Ticks that were missed are skipped, so that a slow tick handler cannot starve the tuples.
        let (next, now) = (due + interval, Instant::now());
        self.next_tick = Some(if next > now { next } else { now + interval });
    }
}
