//! A running child, and the part of the conversation that spouts and bolts have in common.

mod group;
mod pipes;
mod process;
mod stderr;

use std::task::Waker;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow, bail, ensure};
use gale_engine::{Context, Restart};

pub use self::group::Group;
use self::pipes::Inbox;
pub use self::pipes::{Outbox, PIPE_BYTES, Watch};
use self::process::{EXIT_POLL, Process};
use self::stderr::{FLOOD_BYTES, Stderr};
use crate::Shell;
use crate::metrics::Metrics;
use crate::protocol::{Message, handshake};
use crate::settings::Settings;

const LONGEST_POLL: Duration = Duration::from_secs(1);
/// How long a child gets to exit once it is told to, or has closed its output.
const EXIT_TIME: Duration = Duration::from_secs(2);

/// Handles the messages that are specific to a spout or to a bolt. An error ends the child.
pub trait Listener: FnMut(Message, &mut Outbox) -> Result<()> {}

impl<F: FnMut(Message, &mut Outbox) -> Result<()>> Listener for F {}

pub struct Child {
    pub outbox: Outbox,
    /// How often a child that sends nothing is polled.
    pub poll_interval: Duration,
    inbox: Inbox,
    stderr: Stderr,
    process: Process,
    metrics: Metrics,
    context: Context,
    program: String,
    silence: Duration,
    silence_limit: Duration,
    last_visit: Instant,
}

impl Child {
    /// Starts the child and waits for its answer to the handshake. What follows that answer goes to `listener`.
    pub fn start(shell: &Shell, context: &Context, mut listener: impl Listener) -> Result<Self> {
        let settings = Settings::read(context.config())?;
        let mut process = Process::spawn(shell, context.config())?;
        let pipes = (process.child.stdin.take(), process.child.stdout.take(), process.child.stderr.take());
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else { unreachable!("all three are piped") };
        let mut child = Self {
            outbox: Outbox::new(stdin, settings.codec)?,
            poll_interval: LONGEST_POLL.min(settings.silence_limit / 4),
            inbox: Inbox::new(stdout, settings.codec)?,
            stderr: Stderr::follow(stderr, context.clone())?,
            process,
            metrics: Metrics::default(),
            context: context.clone(),
            // Errors name only the program, since its arguments may hold secrets.
            program: shell.argv[0].clone(),
            silence: Duration::ZERO,
            silence_limit: settings.start_limit,
            last_visit: Instant::now(),
        };
        child.outbox.push(&handshake(context, child.process.group.scratch.path()))?;
        let mut has_answered = false;
        while !has_answered {
            child.wait();
            let visit = child.visit(|message: Message, outbox: &mut Outbox| match message {
                Message::Pid => {
                    has_answered = true;
                    Ok(())
                }
                other => listener(other, outbox),
            });
            visit.map_err(|fault| child.kill_and_explain(&fault))?;
        }
        child.silence_limit = settings.silence_limit;
        Ok(child)
    }

    /// Writes and reads what the pipes allow, and returns how many bytes came. An error restarts the task.
    pub fn exchange(&mut self, listener: impl Listener) -> Result<usize> {
        self.visit(listener).map_err(|fault| Restart::because(self.kill_and_explain(&fault)))
    }

    /// Blocks until an exchange can do something, or for one poll interval.
    pub fn wait(&self) {
        self.wait_at_most(self.poll_interval);
    }

    pub fn wait_at_most(&self, limit: Duration) {
        self.inbox.wait(&self.outbox, limit);
    }

    pub fn watch(&self, waker: Waker) -> Result<Watch> {
        self.inbox.watch(waker)
    }

    /// Restarts the silence timeout, because the child owed no answer until now.
    pub fn reset_silence(&mut self) {
        (self.silence, self.last_visit) = (Duration::ZERO, Instant::now());
    }

    pub fn has_exited_well(&mut self) -> bool {
        self.process.exit_within(Duration::ZERO).is_some_and(|status| status.success())
    }

    /// Sends SIGTERM and closes the child's input, as Storm does, and handles its remaining messages.
    pub fn stop(mut self, mut listener: impl Listener) {
        self.process.terminate();
        self.outbox.close();
        let deadline = Instant::now() + EXIT_TIME;
        let time_left = || deadline.saturating_duration_since(Instant::now());
        // Storm's adapters report their own end as an error.
        let mut listener = |message: Message, outbox: &mut Outbox| match message {
            Message::Error(_) => Ok(()),
            other => listener(other, outbox),
        };
        while !time_left().is_zero() {
            // A descendant may keep the output open, so the child's exit also ends the wait.
            let has_exited = self.process.exit_within(Duration::ZERO).is_some();
            match self.inbox.read() {
                Some(0) if !has_exited => self.wait_at_most(EXIT_POLL),
                Some(1..) if self.deliver(&mut listener).is_ok() => {}
                _ => break,
            }
        }
        self.process.exit_within(time_left());
    }

    fn visit(&mut self, listener: impl Listener) -> Result<usize> {
        self.outbox.write();
        let Some(length) = self.inbox.read() else {
            match self.process.exit_within(EXIT_TIME) {
                Some(status) => bail!("ended ({status}){}", self.unfinished_message()),
                None => bail!("closed its standard output{}", self.unfinished_message()),
            }
        };
        let flood_mib = FLOOD_BYTES >> 20;
        ensure!(!self.stderr.is_flooded(), "flooded its standard error: {flood_mib} MiB and no message");
        if length > 0 && self.deliver(listener)? {
            self.outbox.write();
            self.stderr.note_message();
            self.reset_silence();
        } else {
            self.count_silence(length == 0)?;
        }
        Ok(length)
    }

    fn count_silence(&mut self, is_drained: bool) -> Result<()> {
        let now = Instant::now();
        // Cap each gap: if the task itself was held up, the child may have been waiting for it.
        self.silence += (now - std::mem::replace(&mut self.last_visit, now)).min(2 * self.poll_interval);
        // A descendant can keep the output of a dead child open.
        if is_drained
            && self.silence >= self.poll_interval / 2
            && let Some(status) = self.process.exit_within(Duration::ZERO)
        {
            bail!("ended ({status}){}", self.unfinished_message());
        }
        let limit = self.silence_limit;
        ensure!(self.silence < limit, "did not answer for {limit:?}{}", self.unfinished_message());
        Ok(())
    }

    /// Handles the messages that were read, and says whether there were any.
    fn deliver(&mut self, mut listener: impl Listener) -> Result<bool> {
        let Self { inbox, outbox, stderr, metrics, context, .. } = self;
        let mut has_messages = false;
        inbox.deliver(|message| {
            has_messages = true;
            match &message {
                Message::Log { level, text } => log(context, *level, text),
                Message::Metric { name, params } => {
                    if let Err(error) = metrics.report(context, name, *params) {
                        listener(Message::Error(format!("metric `{name:.80}`: {error:#}").into()), outbox)?;
                    }
                }
                Message::Error(text) => {
                    stderr.note_error(text);
                    listener(message, outbox)?;
                }
                _ => listener(message, outbox)?,
            }
            Ok(())
        })?;
        Ok(has_messages)
    }

    fn unfinished_message(&self) -> String {
        self.inbox.leftover().map(|rest| format!(", after the unfinished message {rest}")).unwrap_or_default()
    }

    /// Kills the child, and says what went wrong.
    fn kill_and_explain(&mut self, fault: &Error) -> Error {
        self.process.kill();
        let (program, pid, tail) = (&self.program, self.process.child.id(), self.stderr.tail());
        let last_output = if tail.is_empty() { "" } else { "; its last output:\n" };
        anyhow!("`{program}` (pid {pid}) {fault:#}{last_output}{tail}")
    }
}

fn log(context: &Context, level: Option<i64>, text: &str) {
    let (component, task) = (context.component_id(), context.task_id());
    match level {
        Some(0) => tracing::trace!(component, task, "{text}"),
        Some(1) => tracing::debug!(component, task, "{text}"),
        Some(3) => tracing::warn!(component, task, "{text}"),
        Some(4) => tracing::error!(component, task, "{text}"),
        _ => tracing::info!(component, task, "{text}"),
    }
}
