//! One task's tie to one server: requests gather on their way in, and a report on its way out.

use std::collections::VecDeque;
use std::mem::take;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use anyhow::Result;
use gale_engine::Receipt;
use gale_model::config::Config;
use gale_proto::v1::{DrpcAnswer, DrpcHello, DrpcReport, DrpcRequest};
use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use super::exchange::{Session, weight};
use super::servers::Server;
use super::{LocalDrpc, remote};

/// An answer waits while the unsent ones weigh more than this.
const MAX_UNSENT: usize = 4 << 20;
/// How long a task waits for its servers as it opens and closes.
const PATIENCE: Duration = Duration::from_secs(2);

/// What a task shares with whatever carries its messages.
pub struct Shared {
    pub state: Mutex<State>,
    /// Tells the task that its report has left, or that its phase has changed.
    pub changed: Condvar,
    /// Cuts short the pause before the next attempt to connect.
    pub hurry: Notify,
    pub task: Waker,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Starting,
    Attached,
    Detached,
    Closed,
}

#[derive(Default)]
pub struct State {
    pub phase: Phase,
    /// 0 while the task takes no requests.
    pub turn: u64,
    inbox: VecDeque<DrpcRequest>,
    pub report: DrpcReport,
    /// The weight of the requests that the report counts as taken, and of its answers.
    taken_weight: usize,
    unsent_weight: usize,
    /// Whether the report should leave. Requests that were taken are not worth one each.
    pub is_due: bool,
    pub is_leaving: bool,
    pub carrier: Option<Waker>,
    /// The tuples whose answers wait for a connection.
    pub receipts: Vec<Receipt>,
    /// What the task should record as an error.
    pub problem: Option<anyhow::Error>,
}

impl State {
    pub fn take_report(&mut self) -> DrpcReport {
        (self.is_due, self.taken_weight, self.unsent_weight) = (false, 0, 0);
        take(&mut self.report)
    }

    /// Drops all that belonged to a connection, and returns the tuples that thereby fail.
    pub fn reset(&mut self) -> Vec<Receipt> {
        self.inbox.clear();
        self.take_report();
        take(&mut self.receipts)
    }
}

impl Shared {
    fn new(task: &Waker) -> Arc<Self> {
        let task = task.clone();
        Arc::new(Self { state: Mutex::default(), changed: Condvar::new(), hurry: Notify::new(), task })
    }

    pub fn receive(&self, requests: impl IntoIterator<Item = DrpcRequest>) {
        {
            let State { inbox, turn, .. } = &mut *self.state.lock();
            inbox.extend(requests.into_iter().filter(|request| request.turn == *turn));
        }
        self.task.wake_by_ref();
    }
}

enum Transport {
    Local(LocalDrpc, Session),
    Remote(AbortHandle),
}

/// Dropping it without [`close`](Self::close) tells the server that requests may be lost.
pub struct Link {
    pub server: Server,
    shared: Arc<Shared>,
    carrier: Transport,
    window: usize,
}

impl Link {
    pub fn local(local: &LocalDrpc, hello: &DrpcHello, task: &Waker) -> Result<Self> {
        let shared = Shared::new(task);
        let receiver = Arc::clone(&shared);
        let session = local.attach(hello, Box::new(move |request| receiver.receive([request])))?;
        shared.state.lock().phase = Phase::Attached;
        let (server, carrier) =
            (Server { host: "local".to_owned(), port: 0 }, Transport::Local(local.clone(), session));
        Ok(Self { server, shared, carrier, window: hello.window as usize })
    }

    /// It waits a little for the servers that are up, so that a function is known once its spout is open.
    pub fn remote(config: &Config, hello: &DrpcHello, task: &Waker) -> Result<Vec<Self>> {
        let credentials = remote::credentials()?;
        let servers = Server::all(config, credentials.is_some())?;
        let start = |server: Server| {
            let shared = Shared::new(task);
            let carrier = Transport::Remote(remote::start(&server, hello, credentials.clone(), &shared)?);
            Ok(Self { server, shared, carrier, window: hello.window as usize })
        };
        let links = servers.into_iter().map(start).collect::<Result<Vec<_>>>()?;
        Self::wait_while(&links, |phase| phase == Phase::Starting);
        Ok(links)
    }

    /// Sends what is left, and says goodbye.
    pub fn close(links: &[Self]) {
        for link in links {
            let mut state = link.shared.state.lock();
            (state.is_leaving, state.report.leaving) = (true, true);
            link.send(state);
        }
        Self::wait_while(links, |phase| phase != Phase::Closed);
    }

    fn wait_while(links: &[Self], is_busy: impl Fn(Phase) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        for Self { shared, .. } in links.iter().filter(|link| matches!(link.carrier, Transport::Remote(_))) {
            shared.changed.wait_while_until(&mut shared.state.lock(), |state| is_busy(state.phase), deadline);
        }
    }

    /// Starts a turn, or with 0 takes no more requests. Those not yet taken go back to the server.
    pub fn set_turn(&self, turn: u64) {
        let mut state = self.shared.state.lock();
        state.inbox.clear();
        (state.turn, state.report.turn) = (turn, Some(turn));
        self.send(state);
    }

    pub fn next_request(&self) -> Option<DrpcRequest> {
        let mut state = self.shared.state.lock();
        let request = state.inbox.pop_front()?;
        state.report.taken += 1;
        state.taken_weight += weight(&request.args);
        if state.taken_weight >= self.window / 4 {
            self.send(state);
        }
        Some(request)
    }

    /// Without a connection, the answer's tuple stays open until the next attempt, and fails if that does.
    pub fn answer(&self, answer: DrpcAnswer, defer: impl FnOnce() -> Option<Receipt>) {
        let mut state = self.shared.state.lock();
        self.shared.changed.wait_while(&mut state, |state| state.unsent_weight > MAX_UNSENT);
        if state.phase != Phase::Attached {
            state.receipts.extend(defer());
        }
        state.unsent_weight += weight(&answer.result);
        state.report.answers.push(answer);
        self.send(state);
    }

    pub fn take_problem(&self) -> Option<anyhow::Error> {
        self.shared.state.lock().problem.take()
    }

    fn send(&self, mut state: MutexGuard<State>) {
        if let Transport::Local(local, session) = &self.carrier {
            let report = state.take_report();
            drop(state);
            return local.hear(*session, report);
        }
        state.is_due = true;
        let (phase, carrier) = (state.phase, state.carrier.take());
        drop(state);
        match carrier {
            _ if phase != Phase::Attached => self.shared.hurry.notify_one(),
            Some(carrier) => carrier.wake(),
            None => {}
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        match &self.carrier {
            Transport::Local(local, session) => local.detach(*session),
            Transport::Remote(task) => task.abort(),
        }
    }
}
