//! A spout's poll and ack loops, which are the only part of its executor that is compiled for its type.

use std::sync::Arc;
use std::time::Instant;

use super::Pause;
use super::tasks::Tasks;
use super::trees::Trees;
use crate::executor::TaskEnvironment;
use crate::executor::task::discard;
use crate::flow::record::{ACK_BYTES, Ack, Verdict};
use crate::ledger::{Outcome, Tree};
use crate::metrics::activity::Call;
use crate::{Checkpoint, Context, Failure, Result, Spout, SpoutCollector};

pub type MakeSpouts = dyn Fn(&Arc<TaskEnvironment>) -> Box<dyn Spouts> + Send + Sync;

/// The instances of one executor's tasks, with the collector that they share. Each loop costs one virtual call, inside
/// which the spout's own calls are inlined.
pub trait Spouts {
    /// Calls `next_tuple` for as long as the tasks emit, and may.
    fn poll(&mut self, tasks: &mut Tasks, now: Instant) -> Pause;

    /// Applies acks to their trees, and tells the tasks of those that settle.
    fn apply(&mut self, tasks: &mut Tasks, acks: &[[u8; ACK_BYTES]]);

    /// Tells the tasks of the trees that have settled in other ways.
    fn deliver_settled(&mut self, tasks: &mut Tasks);

    /// Makes and opens a task's instance.
    fn open(&mut self, place: usize, context: &Context) -> Result<()>;

    fn call(&mut self, place: usize, call: SpoutCall) -> Result<()>;

    fn discard(&mut self, place: usize);

    fn trees(&mut self) -> &mut dyn Trees;
}

/// The calls that concern no tuple.
pub enum SpoutCall<'a> {
    Activate,
    Deactivate,
    Wake,
    Checkpoint(&'a mut Checkpoint),
    Committed,
    Close,
}

impl SpoutCall<'_> {
    pub fn name(&self) -> Call {
        match self {
            Self::Activate => Call::Activate,
            Self::Deactivate => Call::Deactivate,
            Self::Wake => Call::Wake,
            Self::Checkpoint(_) => Call::Checkpoint,
            Self::Committed => Call::Committed,
            Self::Close => Call::Close,
        }
    }
}

struct Instances<S: Spout> {
    make: Arc<dyn Fn() -> S + Send + Sync>,
    spouts: Vec<Option<S>>,
    out: SpoutCollector<S::Id>,
}

pub fn spouts_of<S: Spout>(make: Arc<dyn Fn() -> S + Send + Sync>) -> Arc<MakeSpouts> {
    Arc::new(move |env| {
        let spouts = env.tasks().map(|_| None).collect();
        Box::new(Instances { make: Arc::clone(&make), spouts, out: SpoutCollector::new(Arc::clone(env)) })
    })
}

impl<S: Spout> Instances<S> {
    #[inline(always)]
    fn call_task(
        &mut self,
        tasks: &mut Tasks,
        place: usize,
        name: Call,
        call: impl FnOnce(&mut S, &mut SpoutCollector<S::Id>) -> Result<()>,
    ) {
        let (Some(spout), out) = (&mut self.spouts[place], &mut self.out) else { return };
        tasks.enter(place, name, &mut out.output);
        let succeeded = tasks.slots[place].task.call(&tasks.env, |()| call(spout, out));
        if out.output.input.is_some() || !succeeded {
            tasks.after_call(place, self);
        }
    }

    #[inline]
    fn deliver(&mut self, tasks: &mut Tasks, tree: Tree<S::Id>, failure: Option<Failure>) {
        let place = usize::from(tree.task);
        if tasks.slots[place].task.life != tree.life {
            return;
        }
        tasks.log_outcome(place, failure);
        if let Some(failure) = failure {
            tasks.note_failure(place, tree.stream, failure, &mut self.out.output);
            self.call_task(tasks, place, Call::Fail, |spout, out| spout.fail(tree.id, out));
        } else {
            self.out.output.outlet.tally().tree_acked(tree.stream, tree.timer);
            self.call_task(tasks, place, Call::Ack, |spout, out| spout.ack(tree.id, out));
        }
    }
}

impl<S: Spout> Spouts for Instances<S> {
    fn poll(&mut self, tasks: &mut Tasks, now: Instant) -> Pause {
        let env = Arc::clone(&tasks.env);
        let (inbox, mut is_first) = (env.inbox(), true);
        loop {
            if !tasks.limit.allows(&self.out.ledger) {
                return Pause::TooManyTrees;
            }
            if self.out.output.outlet.is_starved() {
                return Pause::NoCredit;
            }
            let (before, mut pause) = (self.out.output.attempts, Pause::NotWanted);
            for place in 0..tasks.slots.len() {
                if tasks.slots[place].is_active && tasks.slots[place].may_emit() {
                    let attempts = self.out.output.attempts;
                    self.call_task(tasks, place, Call::NextTuple, S::next_tuple);
                    tasks.slots[place].may_replay &= self.out.output.attempts != attempts;
                    pause = Pause::NothingToEmit;
                }
            }
            if self.out.output.attempts == before {
                return pause;
            }
            if std::mem::take(&mut is_first) {
                tasks.last_emit = now;
                env.shared.flusher.start_slice(&tasks.sender);
            }
            self.deliver_settled(tasks);
            if tasks.sender.alarm.is_due() || inbox.has_mail() {
                return Pause::Interrupted;
            }
        }
    }

    fn apply(&mut self, tasks: &mut Tasks, acks: &[[u8; ACK_BYTES]]) {
        for ack in acks.iter().map(Ack::from_bytes) {
            if let Some((tree, outcome)) = self.out.apply(ack) {
                let cause = || if ack.verdict == Verdict::Release { Failure::Lost } else { Failure::Failed };
                self.deliver(tasks, tree, (outcome == Outcome::Failed).then(cause));
            }
        }
    }

    /// Trees that these calls settle wait for the next time, so that a replay that keeps failing cannot loop for ever.
    #[inline]
    fn deliver_settled(&mut self, tasks: &mut Tasks) {
        for _ in 0..self.out.settled.len() {
            if let Some((tree, failure)) = self.out.settled.pop_front() {
                self.deliver(tasks, tree, failure);
            }
        }
    }

    fn open(&mut self, place: usize, context: &Context) -> Result<()> {
        self.spouts[place].insert((self.make)()).open(context, &mut self.out)
    }

    fn call(&mut self, place: usize, call: SpoutCall) -> Result<()> {
        let (Some(spout), out) = (&mut self.spouts[place], &mut self.out) else { return Ok(()) };
        match call {
            SpoutCall::Activate => spout.activate(),
            SpoutCall::Deactivate => spout.deactivate(),
            SpoutCall::Wake => spout.wake(out),
            SpoutCall::Checkpoint(checkpoint) => spout.checkpoint(checkpoint, out),
            SpoutCall::Committed => spout.committed(out),
            SpoutCall::Close => spout.close(),
        }
    }

    fn discard(&mut self, place: usize) {
        discard(&mut self.spouts[place]);
    }

    fn trees(&mut self) -> &mut dyn Trees {
        &mut self.out
    }
}
