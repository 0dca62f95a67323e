//! The thread on which one task's futures run.
//!
//! Each task has a runtime of its own, so its futures need not be `Send`, its sockets are served without a
//! hop between threads, and a connector that blocks delays no other.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::task::Waker;
use std::time::Instant;

use anyhow::{Error, Result, anyhow};
use gale_engine::{Collector, Context, Restart};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

use super::with_prompt_threads;

/// The bolt's handle of its I/O thread. The bolt must bound the jobs under way. Dropping the handle cancels them.
pub struct Background<Job, Done> {
    jobs: UnboundedSender<Job>,
    events: mpsc::Receiver<Event<Done>>,
    _cancel_on_drop: oneshot::Sender<()>,
}

/// Sends results from the I/O thread to the bolt, and wakes the bolt's task.
pub struct ResultSender<Done> {
    events: mpsc::Sender<Event<Done>>,
    waker: Waker,
}

enum Event<Done> {
    Done(Done),
    Error(Error),
    Stopped(Error),
}

impl<Done> ResultSender<Done> {
    pub fn deliver(&self, done: Done) {
        self.send(Event::Done(done));
    }

    /// Records an error of the component.
    pub fn report(&self, error: Error) {
        self.send(Event::Error(error));
    }

    fn send(&self, event: Event<Done>) {
        if self.events.send(event).is_ok() {
            self.waker.wake_by_ref();
        }
    }
}

impl<Job: Send + 'static, Done: Send + 'static> Background<Job, Done> {
    /// Runs `work` on a new thread. If that returns or panics, the task is made anew.
    pub fn start(
        context: &Context,
        out: &mut Collector,
        work: impl AsyncFnOnce(UnboundedReceiver<Job>, &ResultSender<Done>) -> Result<()> + Send + 'static,
    ) -> Result<Self> {
        let ((jobs, inbox), (sender, events)) = (unbounded_channel(), mpsc::channel());
        let (cancel, cancelled) = oneshot::channel::<()>();
        let results = ResultSender { events: sender, waker: out.waker() };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let run = move || {
            let until_cancelled = async {
                tokio::select! {
                    result = work(inbox, &results) => result,
                    _ = cancelled => Ok(()),
                }
            };
            match catch_unwind(AssertUnwindSafe(|| runtime.block_on(until_cancelled))) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => results.send(Event::Stopped(error)),
                Err(payload) => {
                    let text = payload.downcast_ref::<String>().map(String::as_str);
                    let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("(no message)");
                    results.send(Event::Stopped(anyhow!("panicked: {text}")));
                }
            }
        };
        let name = format!("{}-{}-io", context.component_id().escape_debug(), context.task_id());
        with_prompt_threads(|| std::thread::Builder::new().name(name).spawn(run))?;
        Ok(Self { jobs, events, _cancel_on_drop: cancel })
    }

    /// Queues a job. If the thread has stopped, [`receive`](Self::receive) says why.
    pub fn submit(&self, job: Job) {
        drop(self.jobs.send(job));
    }

    /// The next result, for which it waits until the deadline if there is one. It records errors on the way.
    pub fn receive(&self, out: &Collector, deadline: Option<Instant>) -> Result<Option<Done>> {
        loop {
            let wait = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            match self.events.recv_timeout(wait.unwrap_or_default()) {
                Ok(Event::Done(done)) => return Ok(Some(done)),
                Ok(Event::Error(error)) => out.report_error(error),
                Err(RecvTimeoutError::Timeout) => return Ok(None),
                Ok(Event::Stopped(error)) => return Err(Restart::because(error)),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Restart::because(anyhow!("the task's I/O thread has ended")));
                }
            }
        }
    }
}
