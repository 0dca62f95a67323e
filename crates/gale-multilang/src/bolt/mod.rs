//! A bolt that hands its tuples to a child, without waiting for each.

mod inputs;
mod window;

use std::time::{Duration, Instant};

use anyhow::anyhow;
use gale_engine::{Bolt, Collector, Context, Ending, Restart, Result, Streams, Tuple};
use gale_model::settings::{ComponentSettings, TopologySettings};
use gale_model::value::{OwnedRow, Values};
use serde_json::json;

use self::inputs::Inputs;
use crate::Shell;
use crate::child::{Child, Outbox, PIPE_BYTES, Watch};
use crate::protocol::Message;

/// Children flush each message, and waking a reader for each costs them more than making it. So while a child has this
/// many unread tuples, the task sleeps briefly and reads its output in bulk.
const BUSY_TUPLES: u64 = 16;
const LONGEST_NAP: Duration = Duration::from_millis(10);
/// How long one wake serves a child that waits for task ids, and how soon a full pipe is tried again.
const SHORT_WAIT: Duration = Duration::from_millis(2);
/// How often a child that holds tuples after the last input, or at a barrier, gets an early tick to settle them.
const ENDING_POLL: Duration = Duration::from_millis(100);
/// A batching bolt may let several ticks pass before it processes what it holds.
const MOST_EARLY_TICKS: usize = 10;
const MAX_UNSETTLED: usize = 4_000_000;

/// A bolt that runs as a child process. [`Shell::bolt`] makes one.
pub struct ShellBolt {
    shell: Shell,
    running: Option<Running>,
}

struct Running {
    child: Child,
    inputs: Inputs,
    watch: Watch,
    /// The values of a tick, if the bolt gets any.
    tick: Option<OwnedRow>,
    message_timeout: Duration,
    is_checkpointed: bool,
    /// Whether a checkpoint waits for the tuples that the child holds.
    holds_up_barrier: bool,
    next_poll: Instant,
    last_output: Instant,
}

impl Shell {
    /// A bolt, whose child starts when its task does.
    pub fn bolt(&self) -> ShellBolt {
        ShellBolt { shell: self.clone(), running: None }
    }
}

impl ShellBolt {
    fn running(&mut self) -> &mut Running {
        self.running.as_mut().expect("prepare comes first")
    }
}

impl Bolt for ShellBolt {
    fn declare(&self, streams: &mut Streams) {
        self.shell.declare(streams);
    }

    fn prepare(&mut self, context: &Context, out: &mut Collector) -> Result<()> {
        let tick = ComponentSettings::read(context.config())?.tick.map(tick_values).transpose()?;
        let message_timeout = TopologySettings::read(context.config())?.message_timeout;
        if context.is_checkpointed() {
            // No spout hears of a failed tuple, so only this bolt can say what it was.
            out.keep_inputs();
        }
        let mut inputs = Inputs::new(out);
        out.note_child_progress(0, false);
        let child = Child::start(&self.shell, context, listener(&mut inputs, out))?;
        let (watch, next_poll) = (child.watch(out.waker())?, Instant::now());
        out.wake_at(next_poll);
        self.running = Some(Running {
            child,
            inputs,
            watch,
            tick,
            message_timeout,
            is_checkpointed: context.is_checkpointed(),
            holds_up_barrier: false,
            next_poll,
            last_output: next_poll,
        });
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        let running = self.running();
        if input.is_tick() {
            running.inputs.send_tick(input.values(), &mut running.child.outbox)?;
        } else {
            running.holds_up_barrier = false;
            if running.inputs.must_isolate(input, out) {
                running.send_alone(input, out)?;
            } else {
                running.inputs.send_tuple(input, false, &mut running.child.outbox, out)?;
            }
        }
        // The wake comes when this batch of input ends, so all of its tuples go to the child in one write.
        out.wake_at(running.inputs.now);
        out.note_child_progress(0, true);
        running.mark_progress()?;
        running.exchange_while(out, Running::is_full).inspect_err(|_| out.leave_input_to_receipt())
    }

    fn wake(&mut self, out: &mut Collector) -> Result<()> {
        self.running().wake(out)
    }

    fn flush(&mut self, out: &mut Collector) -> Result<()> {
        let running = self.running();
        running.catch_up(out)?;
        if running.send_early_tick()? {
            running.catch_up(out)?;
        }
        running.holds_up_barrier = running.is_checkpointed;
        running.next_poll = running.next_poll.min(Instant::now() + ENDING_POLL);
        out.wake_at(Instant::now());
        Ok(())
    }

    fn cleanup(&mut self, out: &mut Collector) -> Result<()> {
        let Some(mut running) = self.running.take() else { return Ok(()) };
        if out.ending() != Some(Ending::Halted) {
            running.catch_up(out)?;
        }
        running.child.stop(listener(&mut running.inputs, out));
        Ok(())
    }
}

impl Running {
    fn is_full(&self) -> bool {
        self.inputs.window.is_full() || self.child.outbox.unwritten() >= PIPE_BYTES
    }

    fn mark_progress(&mut self) -> Result<()> {
        if self.inputs.window.wants_heartbeat() {
            self.inputs.send_heartbeat(&mut self.child.outbox)?;
        }
        Ok(())
    }

    /// Writes to the child and reads from it. It returns how long to sleep so that more output builds up, if that pays.
    fn exchange(&mut self, out: &mut Collector) -> Result<Option<Duration>> {
        self.inputs.now = Instant::now();
        if self.inputs.now >= self.next_poll {
            self.on_poll(out)?;
        }
        self.mark_progress()?;
        let exchanged = self.child.exchange(listener(&mut self.inputs, out));
        let window = &mut self.inputs.window;
        out.note_child_progress(window.take_newly_read(), exchanged.is_ok() && window.unread() > 0);
        let length = exchanged.inspect_err(|cause| self.inputs.abandon(cause, out))?;
        let Inputs { window, waits_for_tasks, now, .. } = &self.inputs;
        if length > 0 {
            self.last_output = *now;
        }
        let is_trickle = length < PIPE_BYTES / 2 && *now - self.last_output < LONGEST_NAP;
        let is_busy = window.unread() >= BUSY_TUPLES && !waits_for_tasks;
        Ok((is_trickle && is_busy).then(|| LONGEST_NAP.min(window.backlog() / 4)))
    }

    fn on_poll(&mut self, out: &mut Collector) -> Result<()> {
        if self.inputs.unsettled() > MAX_UNSETTLED {
            let fault = anyhow!("the child holds over {MAX_UNSETTLED} tuples; it must ack or fail each");
            return Err(Restart::because(fault));
        }
        self.holds_up_barrier &= self.inputs.unsettled() > 0;
        let is_awaited = out.ending().is_some() || self.holds_up_barrier;
        self.next_poll = self.inputs.now + if is_awaited { ENDING_POLL } else { self.child.poll_interval };
        if self.inputs.window.awaits_answer() {
            if self.inputs.now - self.last_output >= self.child.poll_interval / 2 {
                self.inputs.reset_timeouts();
            }
            return Ok(());
        }
        if is_awaited {
            // A child may have dropped a tuple and left it to time out. It was replayed, or will be by a rollback.
            self.inputs.give_up_older_than(self.message_timeout, out);
            self.send_early_tick()?;
        }
        self.inputs.send_heartbeat(&mut self.child.outbox)
    }

    fn exchange_while(&mut self, out: &mut Collector, condition: impl Fn(&Self) -> bool) -> Result<()> {
        while condition(self) {
            match self.exchange(out)? {
                _ if !condition(self) => break,
                Some(nap) => std::thread::sleep(nap),
                None => self.child.wait(),
            }
        }
        Ok(())
    }

    fn wake(&mut self, out: &mut Collector) -> Result<()> {
        // Only an answer shows that a child which holds its tuples is no longer busy with them.
        if self.inputs.window.unread() > 0 && !self.inputs.window.awaits_answer() {
            self.inputs.send_heartbeat(&mut self.child.outbox)?;
        }
        let mut nap = self.exchange(out)?;
        // A child that waits for an answer after each emit gets it sooner from here than through the watch.
        let until = self.inputs.now + SHORT_WAIT;
        while self.inputs.waits_for_tasks && self.inputs.window.unread() > 0 && self.inputs.now < until {
            self.child.wait_at_most(SHORT_WAIT);
            nap = self.exchange(out)?;
        }
        if nap.is_none() {
            self.watch.request();
        }
        let pause = nap.or((self.child.outbox.unwritten() > 0).then_some(SHORT_WAIT));
        out.wake_at(pause.map_or(self.next_poll, |pause| self.inputs.now + pause));
        Ok(())
    }

    /// Returns when the child has dealt with all that it was sent.
    fn catch_up(&mut self, out: &mut Collector) -> Result<()> {
        self.inputs.send_heartbeat(&mut self.child.outbox)?;
        self.exchange_while(out, |running| running.inputs.window.awaits_answer())
    }

    /// Has the child deal with one tuple and no other, so that a failure is known to be that one's.
    #[cold]
    fn send_alone(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        if let Err(error) = self.urge_to_settle(out) {
            // The child never saw this input.
            let receipt = out.defer();
            out.release(receipt);
            out.leave_input_to_receipt();
            return Err(error);
        }
        self.inputs.send_tuple(input, true, &mut self.child.outbox, out)?;
        self.urge_to_settle(out).inspect_err(|_| out.leave_input_to_receipt())
    }

    fn urge_to_settle(&mut self, out: &mut Collector) -> Result<()> {
        self.catch_up(out)?;
        for _ in 0..MOST_EARLY_TICKS {
            if self.send_early_tick()? {
                self.catch_up(out)?;
            }
        }
        Ok(())
    }

    /// Sends an early tick to a child that holds tuples, since ticks are all that makes a batching bolt let go.
    fn send_early_tick(&mut self) -> Result<bool> {
        let Some(tick) = self.tick.as_ref().filter(|_| self.inputs.unsettled() > 0) else { return Ok(false) };
        self.inputs.send_tick(tick.as_row(), &mut self.child.outbox).map(|()| true)
    }
}

fn listener(inputs: &mut Inputs, out: &mut Collector) -> impl FnMut(Message, &mut Outbox) -> Result<()> {
    |message, outbox| inputs.handle(message, outbox, out)
}

fn tick_values(interval: Duration) -> Result<OwnedRow> {
    let secs =
        if interval.subsec_nanos() == 0 { json!(interval.as_secs()) } else { json!(interval.as_secs_f64()) };
    Ok([secs].to_row(&mut Vec::new())?.into())
}
