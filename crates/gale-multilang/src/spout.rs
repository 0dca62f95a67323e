//! A spout that takes its tuples from a child.
//!
//! A child answers each command with any number of emits and a `sync`. No call here returns while an answer is due, so
//! a topology that stops has received all that its children have emitted.

use std::task::Waker;
use std::time::{Duration, Instant};

use anyhow::ensure;
use gale_engine::{Context, Result, Spout, SpoutCollector, Streams};
use gale_model::settings::ComponentSettings;

use crate::Shell;
use crate::child::{Child, Outbox};
use crate::protocol::{Emit, Message};

/// The most `next` commands in one write. Acks queue behind them, which hurts if the child starts to block in each.
const LONGEST_RUN: usize = 8;
/// If a run of `next` commands takes longer than this, the child is too slow to gain from pipelining.
const RUN_TIME: Duration = Duration::from_millis(10);

/// A message id, as the child wrote it.
type Id = Box<[u8]>;
type Collector = SpoutCollector<Id>;

/// A spout that runs as a child process. [`Shell::spout`] makes one.
pub struct ShellSpout {
    shell: Shell,
    running: Option<Running>,
}

struct Running {
    child: Child,
    state: ChildState,
    /// Commands that have yet to be sent.
    commands: Vec<(&'static str, Option<Id>)>,
    run_length: usize,
    max_pending: usize,
    /// Whether the child has finished and then exited in good order.
    has_exited: bool,
    waker: Waker,
}

/// What the child's messages so far say about it.
#[derive(Default)]
struct ChildState {
    unanswered: usize,
    emits: usize,
    open_trees: usize,
    is_finished: bool,
    /// Whether a tuple has failed since the child last had nothing more to emit.
    owes_replay: bool,
    /// Whether the child waits for task ids after an emit; unknown until it emits. Storm's own adapters do, and get one
    /// command at a time, since storm.js would run several at once.
    waits_for_tasks: Option<bool>,
}

impl Shell {
    /// A spout, whose child starts when its task does.
    pub fn spout(&self) -> ShellSpout {
        ShellSpout { shell: self.clone(), running: None }
    }
}

impl ShellSpout {
    fn running(&mut self) -> &mut Running {
        self.running.as_mut().expect("open comes first")
    }

    fn change_status(&mut self, command: &'static str) -> Result<()> {
        let running = self.running();
        running.commands.push((command, None));
        running.waker.wake_by_ref();
        Ok(())
    }

    fn settle(&mut self, command: &'static str, id: Id, out: &mut Collector) -> Result<()> {
        let running = self.running();
        running.commands.push((command, Some(id)));
        running.state.open_trees -= 1;
        running.state.owes_replay |= command == "fail";
        // With no tree open the topology may end, so any emit that follows must come now.
        if running.state.open_trees == 0 {
            return running.exchange(out);
        }
        if running.commands.len() == 1 {
            out.wake_at(Instant::now());
        }
        Ok(())
    }
}

impl Spout for ShellSpout {
    type Id = Id;

    fn declare(&self, streams: &mut Streams) {
        self.shell.declare(streams);
    }

    fn open(&mut self, context: &Context, out: &mut Collector) -> Result<()> {
        let max_pending = ComponentSettings::read(context.config())?.max_spout_pending;
        let mut state = ChildState::default();
        let listener = |message: Message, outbox: &mut Outbox| state.handle(message, outbox, out);
        let child = Child::start(&self.shell, context, listener)?;
        out.wake_at(Instant::now() + child.poll_interval);
        let max_pending = max_pending.map_or(usize::MAX, |limit| limit as usize);
        let (commands, waker) = (Vec::new(), out.waker());
        self.running =
            Some(Running { child, state, commands, run_length: 1, max_pending, has_exited: false, waker });
        Ok(())
    }

    fn activate(&mut self) -> Result<()> {
        self.change_status("activate")
    }

    fn deactivate(&mut self) -> Result<()> {
        self.change_status("deactivate")
    }

    fn next_tuple(&mut self, out: &mut Collector) -> Result<()> {
        let running = self.running();
        let length =
            running.run_length.min(running.max_pending.saturating_sub(running.state.open_trees)).max(1);
        running.commands.extend(std::iter::repeat_n(("next", None), length));
        let (started, before) = (Instant::now(), running.state.emits);
        running.exchange(out)?;
        let emits = running.state.emits - before;
        let is_fast = running.state.may_pipeline() && emits >= length && started.elapsed() < RUN_TIME;
        // A child that emits many tuples for each `next` would overshoot the pending limit by a whole run of them.
        let is_dense = emits > 2 * length;
        running.run_length = if is_fast && !is_dense { LONGEST_RUN.min(2 * length) } else { 1 };
        if running.state.is_finished && emits == 0 {
            running.state.owes_replay = false;
            out.finish();
        }
        Ok(())
    }

    fn ack(&mut self, id: Id, out: &mut Collector) -> Result<()> {
        self.settle("ack", id, out)
    }

    fn fail(&mut self, id: Id, out: &mut Collector) -> Result<()> {
        self.settle("fail", id, out)
    }

    fn wake(&mut self, out: &mut Collector) -> Result<()> {
        let running = self.running();
        out.wake_at(Instant::now() + running.child.poll_interval);
        running.exchange(out)
    }

    fn close(&mut self) -> Result<()> {
        let Some(mut running) = self.running.take() else { return Ok(()) };
        // Emits during the close are dropped. A tracked one is never acked, so its source sends it again.
        let mut lost = 0;
        let mut discard = |state: &mut ChildState, message: Message, outbox: &mut Outbox| {
            match message {
                Message::Emit(emit) => {
                    lost += usize::from(emit.id.is_none());
                    if emit.wants_tasks {
                        outbox.push(&[0_u32; 0])?;
                    }
                }
                Message::Sync => state.answered(),
                Message::Error(text) => tracing::error!("{text}"),
                _ => {}
            }
            Ok(())
        };
        running.send_commands(&mut discard)?;
        let Running { child, mut state, .. } = running;
        child.stop(|message: Message, outbox: &mut Outbox| discard(&mut state, message, outbox));
        ensure!(lost == 0, "the child emitted {lost} untracked tuples after the topology had stopped");
        Ok(())
    }
}

impl Running {
    fn exchange(&mut self, out: &mut Collector) -> Result<()> {
        self.send_commands(|state, message, outbox| state.handle(message, outbox, out))?;
        if self.has_exited && std::mem::take(&mut self.state.owes_replay) {
            out.report_loss("a tuple failed, and the child has exited, so it may not have been replayed");
        }
        Ok(())
    }

    /// Sends the waiting commands, and returns when each is answered.
    fn send_commands(
        &mut self,
        mut handle: impl FnMut(&mut ChildState, Message, &mut Outbox) -> Result<()>,
    ) -> Result<()> {
        let Self { child, state, commands, has_exited, .. } = self;
        let mut commands = commands.drain(..);
        child.reset_silence();
        while !*has_exited {
            let room = if state.may_pipeline() { usize::MAX } else { usize::from(state.unanswered == 0) };
            for (command, id) in commands.by_ref().take(room) {
                child.outbox.push_command(command, id.as_deref());
                state.unanswered += 1;
            }
            if state.unanswered > 0 {
                child.outbox.write();
                child.wait();
            }
            match child.exchange(|message: Message, outbox: &mut Outbox| handle(state, message, outbox)) {
                // The child has finished and exited. It is not restarted, since a new one would emit everything again.
                Err(_) if state.is_finished && child.has_exited_well() => *has_exited = true,
                Err(error) => return Err(error),
                Ok(_) if state.unanswered == 0 && commands.len() == 0 => break,
                Ok(_) => {}
            }
        }
        Ok(())
    }
}

impl ChildState {
    fn may_pipeline(&self) -> bool {
        self.waits_for_tasks == Some(false)
    }

    /// pystorm also sends a `sync` after each error, so there may be no command to answer.
    fn answered(&mut self) {
        self.unanswered = self.unanswered.saturating_sub(1);
    }

    fn handle(&mut self, message: Message, outbox: &mut Outbox, out: &mut Collector) -> Result<()> {
        match message {
            Message::Emit(emit) => self.emit(&emit, outbox, out)?,
            Message::Sync => self.answered(),
            Message::Finish => self.is_finished = true,
            other => out.report_error(other.into_error()),
        }
        Ok(())
    }

    fn emit(&mut self, emit: &Emit, outbox: &mut Outbox, out: &mut Collector) -> Result<()> {
        self.emits += 1;
        self.open_trees += usize::from(emit.id.is_some());
        let mut emission = out.stream(&emit.stream);
        match emit.task {
            Some(task) => emission = emission.direct(task),
            None => *self.waits_for_tasks.get_or_insert_default() |= emit.wants_tasks,
        }
        let tasks = match emit.id {
            Some(id) => emission.emit_with_id(emit.tuple, id.bytes.into()),
            None => emission.emit(emit.tuple),
        };
        if emit.wants_tasks { outbox.push(tasks) } else { Ok(()) }
    }
}
