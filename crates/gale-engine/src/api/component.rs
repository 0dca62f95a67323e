//! The traits that users implement.

use std::fmt;
use std::sync::Arc;

use gale_model::assignment::TaskId;
use gale_model::capabilities::Capabilities;
use gale_model::config::Config;
use gale_model::graph::{DEFAULT_STREAM, Stream};
use gale_model::time::EventTime;
use serde::{Deserialize, Serialize};

use super::wiring::{Wiring, WiringCheck};
use crate::{Checkpoint, Collector, Context, Error, Result, SpoutCollector, States, Timer, Tuple};

/// A source of tuples.
///
/// Each task has its own instance, made and called only on its executor's thread. A call may block, which
/// delays the executor's other calls but not what was already emitted. An `Err` is recorded as an error of
/// the component. A panic drops the instance and makes a new one after a pause; the new one hears nothing
/// of the old one's trees.
#[allow(unused_variables)]
pub trait Spout: 'static {
    /// What names a tracked tuple in [`ack`](Self::ack) and [`fail`](Self::fail). It never leaves the
    /// task, so it may be the whole record. Use `()` in a spout that tracks nothing.
    type Id: Send + 'static;

    /// Names the streams and fields that this spout emits. It is called on a spare instance.
    fn declare(&self, streams: &mut Streams);

    /// Called first, once the topology is active and every worker is connected.
    fn open(&mut self, context: &Context, out: &mut SpoutCollector<Self::Id>) -> Result<()> {
        Ok(())
    }

    /// Called after `open`, and whenever the topology is activated again.
    fn activate(&mut self) -> Result<()> {
        Ok(())
    }

    /// Called when the topology is deactivated or starts to stop. Acks and fails still arrive.
    fn deactivate(&mut self) -> Result<()> {
        Ok(())
    }

    /// Emits what is ready, if anything, or calls [`finish`](SpoutCollector::finish) at the end of input.
    ///
    /// It is called again at once after an emit, and after a pause of up to 20 ms otherwise. It is not
    /// called while a subscriber is behind or `topology.max.spout.pending` trees are open.
    fn next_tuple(&mut self, out: &mut SpoutCollector<Self::Id>) -> Result<()>;

    /// Every tuple in this one's tree was acked. It is never called from inside an emit.
    fn ack(&mut self, id: Self::Id, out: &mut SpoutCollector<Self::Id>) -> Result<()> {
        Ok(())
    }

    /// The tree failed, timed out, or may have been lost with a worker. Emit it again to replay it. Unless
    /// this is overridden, the job will say that its results may be incomplete.
    fn fail(&mut self, id: Self::Id, out: &mut SpoutCollector<Self::Id>) -> Result<()> {
        out.report_loss("a tuple failed, and the spout has no `fail` to replay it");
        Ok(())
    }

    /// Called when [`wake_at`](SpoutCollector::wake_at) or a [`waker`](SpoutCollector::waker) asks for it,
    /// even while the spout is not polled.
    fn wake(&mut self, out: &mut SpoutCollector<Self::Id>) -> Result<()> {
        Ok(())
    }

    /// A checkpoint is being taken. A [replayable](Streams::replayable) spout saves how far it has emitted, and
    /// starts from [`Context::restored`] when it is opened.
    fn checkpoint(&mut self, checkpoint: &mut Checkpoint, out: &mut SpoutCollector<Self::Id>) -> Result<()> {
        Ok(())
    }

    /// The latest checkpoint is complete, so nothing before it will be replayed. A crash may swallow this call.
    fn committed(&mut self, out: &mut SpoutCollector<Self::Id>) -> Result<()> {
        Ok(())
    }

    /// Called last, after every tracked tuple was acked or failed. If the worker is halted, replays made
    /// from those last fails are dropped.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A step that processes tuples.
///
/// Each task has its own instance, made and called only on its executor's thread. A call may block, and an
/// emit waits while its target is behind. A panic fails the input, drops the instance and makes a new one
/// after a pause.
///
/// In a topology with checkpoints, any failure rolls every task back instead: each instance is dropped, and a
/// new one gets the [`state`](Self::state) of the last checkpoint. Its other fields start afresh.
#[allow(unused_variables)]
pub trait Bolt: 'static {
    /// Names the streams and fields that this bolt emits. It is called on a spare instance.
    fn declare(&self, streams: &mut Streams) {}

    /// Names the fields that Gale stores and restores, which turns checkpoints on. It is called often, also on a
    /// spare instance and before `prepare`, so it must do nothing else, and name the same ones each time.
    fn state(&mut self, states: &mut States) {}

    /// Called first.
    fn prepare(&mut self, context: &Context, out: &mut Collector) -> Result<()> {
        Ok(())
    }

    /// Processes one tuple. Emits are anchored to it. `Ok` acks it; `Err` fails it and is recorded. To
    /// decide later, [`hold`](Collector::hold) it.
    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()>;

    /// Called when [`wake_at`](Collector::wake_at) or a [`waker`](Collector::waker) asks for it, with no
    /// input. It is the fast way to emit and ack what other threads have finished.
    fn wake(&mut self, out: &mut Collector) -> Result<()> {
        Ok(())
    }

    /// A timer from [`set_timer`](Collector::set_timer) is due.
    fn timer(&mut self, timer: &Timer, out: &mut Collector) -> Result<()> {
        Ok(())
    }

    /// The [watermark](Collector::watermark) has risen, and the timers up to it have fired.
    fn watermark(&mut self, out: &mut Collector) -> Result<()> {
        Ok(())
    }

    /// A checkpoint is being taken, after a `flush`. A sink makes its writes durable here, but not yet visible,
    /// and saves what it needs to finish them.
    fn checkpoint(&mut self, checkpoint: &mut Checkpoint, out: &mut Collector) -> Result<()> {
        Ok(())
    }

    /// The latest checkpoint is complete. A crash may swallow this call, so `prepare` must do the same with what
    /// is [restored](Context::restored).
    fn committed(&mut self, out: &mut Collector) -> Result<()> {
        Ok(())
    }

    /// The topology is stopping or taking a checkpoint: emit and ack what is held back. Upstream bolts were
    /// flushed first. More input and further flushes may follow, and there is always one after the last input.
    fn flush(&mut self, out: &mut Collector) -> Result<()> {
        Ok(())
    }

    /// Called last; [`ending`](Collector::ending) says why. Unless the worker was halted, what it emits still
    /// reaches its subscribers. With checkpoints it comes after the last one, and may not emit.
    fn cleanup(&mut self, out: &mut Collector) -> Result<()> {
        Ok(())
    }

    /// What takes this bolt's tuples in place of `execute`, which then gets only ticks.
    #[doc(hidden)]
    #[inline(always)]
    fn as_foreign(&mut self) -> Option<&mut dyn crate::foreign::ForeignBolt> {
        None
    }
}

/// Why a task ends. Of several reasons upstream, it hears the last in this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Ending {
    /// Every spout upstream finished, and all that they emitted has arrived.
    InputEnded,
    /// The topology was killed, rebalanced or interrupted. All that was emitted has arrived.
    Drained,
    /// The worker was stopped without draining.
    Halted,
}

/// Why a spout's tree failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// A bolt failed one of its tuples.
    Failed,
    /// It was still open after the message timeout.
    TimedOut,
    /// A connection broke or the topology stopped while it was open, which says nothing against the tuple.
    Lost,
}

/// An error after which the instance is of no more use. It restarts the task, as a panic does.
#[derive(Debug)]
pub struct Restart(Error);

impl Restart {
    /// The error to return from any call.
    pub fn because(cause: impl Into<Error>) -> Error {
        Self(cause.into()).into()
    }
}

impl fmt::Display for Restart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl std::error::Error for Restart {}

/// A grouping of your own. Each sending executor has its own instance.
pub trait CustomGrouping: Send + 'static {
    /// Pushes onto `chosen` the tasks, out of `targets`, that get a copy of `tuple`. It may choose none.
    fn choose(&mut self, tuple: &Tuple, targets: &[TaskId], chosen: &mut Vec<TaskId>) -> Result<()>;
}

/// The streams that a component declares.
#[derive(Default)]
pub struct Streams {
    pub(crate) streams: Vec<Stream>,
    pub(crate) config: Config,
    pub(crate) capabilities: Capabilities,
    pub(crate) checks: Vec<WiringCheck>,
}

impl Streams {
    /// Declares the default stream, with these field names.
    pub fn declare(&mut self, fields: impl IntoIterator<Item: Into<String>>) -> &mut Self {
        self.declare_stream(DEFAULT_STREAM, fields)
    }

    /// Declares a named stream.
    pub fn declare_stream(&mut self, id: &str, fields: impl IntoIterator<Item: Into<String>>) -> &mut Self {
        self.push(id, fields, false)
    }

    /// Declares a stream on which each emit names its target task.
    pub fn declare_direct(&mut self, id: &str, fields: impl IntoIterator<Item: Into<String>>) -> &mut Self {
        self.push(id, fields, true)
    }

    /// Sets a key for this component, beneath any that its declarer sets. Operators can read it.
    pub fn config(&mut self, key: &str, value: impl Into<serde_json::Value>) -> &mut Self {
        self.config.set(key, value);
        self
    }

    /// Has the topology refused before it runs, unless each of this bolt's inputs has these fields.
    pub fn reads(&mut self, fields: impl IntoIterator<Item: Into<String>>) -> &mut Self {
        let fields = Vec::from_iter(fields.into_iter().map(Into::into));
        self.check(move |wiring| wiring.require(&fields))
    }

    /// Has the topology refused before it runs if this returns an error.
    pub fn check(&mut self, check: impl Fn(&Wiring) -> Result<()> + Send + Sync + 'static) -> &mut Self {
        self.checks.push(Arc::new(check));
        self
    }

    /// Turns checkpoints on, for a component that needs them but keeps no state.
    pub fn checkpointed(&mut self) -> &mut Self {
        self.capabilities.is_checkpointed = true;
        self.needs_state_store()
    }

    /// Says that this bolt keeps nothing in its own fields, or may lose that at a rollback. With checkpoints, a bolt
    /// behind a fields grouping must say so or name its [`state`](Bolt::state).
    pub fn stateless(&mut self) -> &mut Self {
        self.capabilities.is_stateless = true;
        self
    }

    /// Says that this bolt's [state](States::optional) is stored only if something else turns checkpoints on.
    #[doc(hidden)]
    pub fn has_optional_state(&mut self) -> &mut Self {
        self.capabilities.has_optional_state = true;
        self.stateless()
    }

    /// Says that this spout gives its tuples origins.
    #[doc(hidden)]
    pub fn has_origins(&mut self) -> &mut Self {
        self.capabilities.has_origins = true;
        self
    }

    /// Has a cluster refuse the topology unless it names a state store.
    #[doc(hidden)]
    pub fn needs_state_store(&mut self) -> &mut Self {
        self.capabilities.needs_state_store = true;
        self
    }

    /// Says that whatever this component loses in a crash is replayed.
    #[doc(hidden)]
    pub fn recovers_alone(&mut self) -> &mut Self {
        self.capabilities.recovers_alone = true;
        self
    }

    /// Says that this spout saves its position in [`checkpoint`](Spout::checkpoint), which makes state exactly once.
    /// With checkpoints on, each of its ids is acked at once, and a rollback replaces the instance.
    pub fn replayable(&mut self) -> &mut Self {
        self.capabilities.is_replayable = true;
        self
    }

    /// Says that this spout's input ends, so that `gale local` waits for that.
    pub fn finite(&mut self) -> &mut Self {
        self.capabilities.is_finite = true;
        self
    }

    /// Has the topology refused if several tasks of this bolt would share its input.
    #[doc(hidden)]
    pub fn needs_all_input(&mut self) -> &mut Self {
        self.capabilities.needs_all_input = true;
        self
    }

    /// Gives this bolt a [watermark](Collector::watermark), and turns checkpoints on.
    pub fn event_time(&mut self, time: EventTime) -> &mut Self {
        self.capabilities.event_time = Some(time);
        self.checkpointed()
    }

    /// All that a spare instance of a bolt declares.
    pub(crate) fn of_bolt(bolt: &mut dyn Bolt) -> Self {
        let (mut streams, state) = (Self::default(), crate::keyed::snapshot::declared(bolt));
        bolt.declare(&mut streams);
        if !state.names.is_empty() {
            streams.checkpointed().capabilities.state = Some(state);
        }
        streams
    }

    /// The streams and settings that were declared, for a component that wraps another.
    pub fn into_parts(self) -> (Vec<Stream>, Config) {
        (self.streams, self.config)
    }

    fn push(&mut self, id: &str, fields: impl IntoIterator<Item: Into<String>>, direct: bool) -> &mut Self {
        let fields = fields.into_iter().map(Into::into).collect();
        self.streams.push(Stream { id: id.to_owned(), fields, direct });
        self
    }
}
