//! A bolt's collector.

use std::cell::OnceCell;
use std::hint::select_unpredictable;
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use gale_model::assignment::TaskId;
use gale_model::value::Values;
use parking_lot::Mutex;

use super::children::Children;
use super::failed_inputs::Remembered;
use super::held::OwnedTuple;
use super::outlet::{Link, Outlet};
use super::receipt::{KeptInput, NO_CAUSE, emit_anchored, fail_anchors};
use super::wakes::Wakes;
use crate::executor::TaskEnvironment;
use crate::flow::record::{ROOT_BYTES, Root, Verdict};
use crate::keyed::key_check::KeyCheck;
use crate::keyed::timers::Timers;
use crate::metrics::sampler::Sampler;
use crate::origin::OriginId;
use crate::{BoltHandle, Emit, Ending, Error, Held, Receipt, Result, Tuple};

/// What a bolt emits and acks through.
///
/// An emit waits while its target is behind, and leaves within a few milliseconds even if the caller then
/// blocks. One that does not match the declared streams fails the input and is recorded as an error.
pub struct Collector {
    pub(crate) outlet: Outlet,
    pub(crate) env: Arc<TaskEnvironment>,
    /// The task being called.
    pub(crate) task: TaskId,
    /// The trees of the current input. Consecutive inputs of one tree share a link, and so one ack.
    links: Vec<Link>,
    /// When the current input reached this worker.
    pub(crate) input_queued: Instant,
    /// When the current call, or run of calls, began.
    pub(crate) now: Instant,
    pub(crate) wakes: Wakes,
    /// The current input's stream, by its position among the bolt's inputs.
    pub(crate) input: Option<u32>,
    /// What has become of the inputs since the executor last took this.
    pub(crate) outcomes: Outcomes,
    sampler: Sampler,
    pub(crate) children: Children,
    pub(crate) ending: Option<Ending>,
    pub(crate) watermark: i64,
    /// By the task's place, and then by clock.
    pub(crate) timers: Vec<[Timers; 2]>,
    pub(crate) emit_error: Option<Error>,
    pub(crate) has_dead_letters: bool,
    pub(crate) keeps_inputs: bool,
    pub(crate) is_input_left_to_receipt: bool,
    /// A copy of the current input, if `keeps_inputs`.
    current: Option<OwnedTuple>,
    /// The dead letters that no complete checkpoint has yet.
    pub(crate) uncommitted_letters: Vec<Remembered>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Outcomes {
    pub executed: u64,
    /// Inputs that were held, whatever their call returned. Those neither held nor failed were acked.
    pub held: u64,
    pub failed: u64,
    /// What `executed` was when an input was last held, which spares a flag to clear for each input.
    last_held: Option<u64>,
}

impl Collector {
    pub(crate) fn new(env: Arc<TaskEnvironment>) -> Self {
        let (outlet, task) = (Outlet::new(&env, false, 0), env.tasks().start);
        Self {
            outlet,
            watermark: i64::MIN,
            has_dead_letters: env.component().settings.has_dead_letters,
            keeps_inputs: env.component().settings.has_dead_letters,
            is_input_left_to_receipt: false,
            current: None,
            uncommitted_letters: Vec::new(),
            timers: env.tasks().map(|_| Default::default()).collect(),
            env,
            task,
            links: Vec::new(),
            input_queued: Instant::now(),
            now: Instant::now(),
            wakes: Wakes::default(),
            input: None,
            outcomes: Outcomes::default(),
            sampler: Sampler::default(),
            children: Children::default(),
            ending: None,
            emit_error: None,
        }
    }

    /// Emits on the default stream, anchored to the input: `out.emit((word, count))`.
    #[inline]
    pub fn emit(&mut self, values: impl Values) {
        if let Err(error) = self.outlet.emit_plainly(self.task, &self.links, values) {
            self.emit_failed(error, !self.links.is_empty());
        }
    }

    #[cold]
    fn emit_failed(&mut self, error: Error, is_tracked: bool) {
        let becomes_dead_letter = self.has_dead_letters && self.input.is_some();
        if !is_tracked && !becomes_dead_letter {
            self.env.blame(self.outlet.origin());
            self.env.record_refused_emit(self.task, &error);
        }
        self.emit_error.get_or_insert(error);
    }

    /// Starts an emit on a named stream. Unlike [`emit`](Self::emit), it returns the target tasks.
    pub fn stream<'a>(&'a mut self, id: &'a str) -> Emit<'a, &'a mut Self> {
        Emit::new(self).stream(id)
    }

    /// Starts an emit to one task.
    pub fn direct(&mut self, task: TaskId) -> Emit<'_, &mut Self> {
        Emit::new(self).direct(task)
    }

    /// Starts an emit that is anchored to these tuples as well as to the input.
    pub fn anchored<'a, A: AsRef<Receipt> + 'a>(
        &'a mut self,
        anchors: impl IntoIterator<Item = &'a A>,
    ) -> Emit<'a, &'a mut Self> {
        Emit::new(self).anchored(anchors)
    }

    /// Starts an emit that is not anchored to the input, whose tree then does not wait for it.
    pub fn unanchored(&mut self) -> Emit<'_, &mut Self> {
        Emit::new(self).unanchored()
    }

    /// Copies `input`, the tuple being executed, and keeps its trees open until the copy is settled.
    pub fn hold(&mut self, input: &Tuple) -> Held {
        Held::new(input, self.defer())
    }

    /// Keeps the input's trees open until the receipt is settled. Unlike [`hold`](Self::hold), it copies
    /// nothing.
    #[inline]
    pub fn defer(&mut self) -> Receipt {
        let counts = &mut self.outcomes;
        if self.input.is_some() && counts.last_held.replace(counts.executed) != Some(counts.executed) {
            counts.held += 1;
        }
        let links = self.links.iter().map(|link| {
            let edge = self.outlet.new_edge();
            link.add(edge);
            Link::new(link.root, edge)
        });
        let (links, timer) = (links.collect(), self.sampler.next_timer());
        let mut receipt = Receipt::new(links, self.input_queued, self.input, timer, Arc::clone(&self.env));
        receipt.origin = self.outlet.origin();
        if let Some(current) = self.current.as_ref().filter(|_| self.input.is_some()) {
            let input = OwnedTuple::new(&current.tuple());
            receipt.kept = Some(Box::new(KeptInput { input, task: self.task, refusal: OnceCell::new() }));
        }
        receipt
    }

    /// Acks a held or deferred tuple.
    pub fn ack(&mut self, held: impl Into<Receipt>) {
        let receipt = held.into();
        match receipt.refusal() {
            None => self.settle(receipt, Verdict::Progress),
            Some(refusal) => self.fail_because(receipt, &refusal),
        }
    }

    /// As [`fail_with`](Self::fail_with), without an error to record.
    pub fn fail(&mut self, held: impl Into<Receipt>) {
        self.fail_because(held.into(), NO_CAUSE);
    }

    pub(super) fn settle(&mut self, mut receipt: Receipt, verdict: Verdict) {
        // A bolt that is woken for its results has a queue of its own, whose delay spouts must allow for.
        if verdict == Verdict::Progress && self.wakes.places() > 0 {
            self.env.note_wait(receipt.queued, self.now);
        }
        self.count(&receipt, verdict);
        receipt.settle(verdict, |ack| self.outlet.output().ack(ack));
    }

    /// Fails a tuple whose spout has been told in another way.
    pub(super) fn settle_silently(&mut self, mut receipt: Receipt) {
        self.count(&receipt, Verdict::Fail);
        receipt.settle(Verdict::Fail, drop);
    }

    #[inline]
    fn count(&mut self, receipt: &Receipt, verdict: Verdict) {
        if let Some(input) =
            receipt.input.and_then(|input| self.outlet.tally().inputs.get_mut(input as usize))
        {
            receipt.count(verdict, input);
        }
    }

    pub(crate) fn key_check(&self) -> &Mutex<KeyCheck> {
        &self.env.shared.key_checks[self.env.executor]
    }

    /// Asks for a call of [`wake`](crate::Bolt::wake) at this time, unless an earlier time is already set.
    pub fn wake_at(&mut self, time: Instant) {
        self.wakes.set_time(self.place(), time);
    }

    /// What any thread can use to ask for a call of [`wake`](crate::Bolt::wake). Requests that come before
    /// the call begins share it.
    pub fn waker(&mut self) -> Waker {
        self.wakes.waker(self.place(), &self.env)
    }

    pub(crate) fn place(&self) -> usize {
        (self.task - self.env.tasks().start) as usize
    }

    /// Starts the message timeout of the input's trees again.
    pub fn reset_timeout(&mut self) {
        self.report(Verdict::ResetTimeout);
    }

    /// Records an error of this component without failing anything.
    pub fn report_error(&self, error: impl Into<Error>) {
        self.env.record_error(self.task, &error.into());
    }

    /// Records that data was given up, so that a finished job says its results may be incomplete.
    pub fn report_loss(&self, reason: impl std::fmt::Display) {
        self.env.record_loss_without_rollback(self.task, reason);
    }

    /// Why the task is ending, in its last `flush` and in `cleanup`; `None` before that.
    pub fn ending(&self) -> Option<Ending> {
        self.ending
    }

    /// A handle through which other threads emit for this task.
    pub fn handle(&self) -> BoltHandle {
        BoltHandle::new(Arc::clone(&self.env), self.task)
    }

    /// Call it before each slice of work.
    #[inline]
    pub(crate) fn start_slice(&mut self, now: Instant) {
        (self.now, self.input) = (now, None);
        self.outlet.set_origin(OriginId::default());
        self.sampler.start_slice();
        self.outlet.start_slice();
    }

    /// Makes these the current input's trees, first acking the inputs before it if their tree differs.
    #[inline(always)]
    pub(crate) fn begin_input(&mut self, roots: &[[u8; ROOT_BYTES]], edge: u64) {
        match (&mut self.links[..], roots) {
            ([], []) => {}
            ([current], [root]) => {
                // Whether the tree changes is a coin toss that a branch would often get wrong.
                let root = Root::from_bytes(root);
                let is_new = current.root != root;
                self.outlet.output().ack_if(is_new, current.report(Verdict::Progress));
                *current = Link::new(root, select_unpredictable(is_new, 0, current.edges.get()) ^ edge);
            }
            _ => self.switch_trees(roots, edge),
        }
    }

    pub(crate) fn keep_input(&mut self, input: &Tuple) {
        self.current = Some(OwnedTuple::new(input));
    }

    /// Deals with the input at which `execute` has panicked, and says whether it was set aside.
    pub(crate) fn divert_kept(&mut self, error: Error) -> bool {
        let input = self.current.take().filter(|_| self.has_dead_letters);
        let is_set_aside = input.is_some_and(|input| self.divert(&input.tuple(), error).is_ok());
        self.env.blame(if is_set_aside { OriginId::default() } else { self.outlet.origin() });
        is_set_aside
    }

    #[inline(never)]
    fn switch_trees(&mut self, roots: &[[u8; ROOT_BYTES]], edge: u64) {
        self.ack_inputs();
        self.links.extend(roots.iter().map(|root| Link::new(Root::from_bytes(root), edge)));
    }

    /// Makes a call of the bolt. Its result is the call's, or else the first of its emits that failed.
    #[inline(always)]
    pub(crate) fn call(&mut self, call: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let result = call(self);
        if self.emit_error.is_none() {
            result
        } else {
            result.and(self.emit_error.take().map_or(Ok(()), Err))
        }
    }

    /// Counts an input that succeeded. Its ack leaves with [`ack_inputs`](Self::ack_inputs).
    #[inline(always)]
    pub(crate) fn input_succeeded(&mut self) {
        self.outcomes.executed += 1;
    }

    #[cold]
    pub(crate) fn input_failed(&mut self) {
        let counts = &mut self.outcomes;
        counts.failed += u64::from(counts.last_held != Some(counts.executed));
        counts.executed += 1;
        if self.links.is_empty() {
            self.env.record_untracked_failure();
        }
        self.report(Verdict::Fail);
        self.links.clear();
    }

    /// Acks the inputs executed so far, after which there is no current input.
    #[inline]
    pub(crate) fn ack_inputs(&mut self) {
        self.report(Verdict::Progress);
        self.links.clear();
    }

    #[inline]
    fn report(&mut self, verdict: Verdict) {
        for link in &self.links {
            self.outlet.output().ack(link.report(verdict));
        }
    }
}

impl<'a> Emit<'a, &'a mut Collector> {
    /// Also anchors the tuple to these, so that failing it fails all their trees.
    pub fn anchored<A: AsRef<Receipt> + 'a>(mut self, anchors: impl IntoIterator<Item = &'a A>) -> Self {
        self.anchors.extend(anchors.into_iter().map(A::as_ref));
        self
    }

    /// Does not anchor the tuple to the input.
    pub fn unanchored(mut self) -> Self {
        self.to_input = false;
        self
    }

    /// As [`emit`](Self::emit), but an emit that is refused is left to the caller to deal with.
    #[inline]
    pub fn try_emit(self, values: impl Values) -> Result<&'a [TaskId]> {
        let out = self.emitter;
        let input = self.to_input.then_some(&out.links[..]);
        emit_anchored(&mut out.outlet, out.task, self.address, (input, &self.anchors), values)
            .inspect_err(|error| fail_anchors(&self.anchors, error))?;
        Ok(out.outlet.chosen())
    }

    /// As [`try_emit`](Self::try_emit) without the input, and a refusal leaves the anchors as they are.
    pub(super) fn try_emit_alone(self, values: impl Values) -> Result<()> {
        emit_anchored(
            &mut self.emitter.outlet,
            self.emitter.task,
            self.address,
            (None, &self.anchors),
            values,
        )
    }

    /// Emits, and returns the tasks that get the tuple.
    pub fn emit(self, values: impl Values) -> &'a [TaskId] {
        let out = self.emitter;
        let input = self.to_input.then_some(&out.links[..]);
        if let Err(error) =
            emit_anchored(&mut out.outlet, out.task, self.address, (input, &self.anchors), values)
        {
            fail_anchors(&self.anchors, &error);
            let is_tracked = input.is_some_and(|links| !links.is_empty())
                || self.anchors.iter().any(|held| held.is_tracked());
            if out.has_dead_letters && self.anchors.iter().any(|held| held.kept.is_some()) {
                // Those become dead letters when they are settled.
                out.report_error(error);
            } else {
                out.emit_failed(error, is_tracked);
            }
        }
        out.outlet.chosen()
    }
}
