//! DRPC within one process.

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use gale_proto::v1::{DrpcHello, DrpcReport};
use parking_lot::Mutex;

use super::exchange::{Exchange, Limits, Push, Refusal, SWEEP_INTERVAL, Session, TopologyPhase};
use super::{DrpcError, Function};

/// All tasks count as one topology's, so that a test can start the same one again at once.
const TOPOLOGY: &str = "local";

/// Stands in for the daemon in a test or a local run. It opens no port, and has the daemon's default limits.
/// Clones share its functions.
#[derive(Clone)]
pub struct LocalDrpc(Arc<Mutex<State>>);

struct State {
    exchange: Exchange,
    names: BTreeSet<String>,
}

impl Default for LocalDrpc {
    fn default() -> Self {
        Self::new()
    }
}

impl LocalDrpc {
    /// One without functions.
    pub fn new() -> Self {
        let exchange = Exchange::new(Limits::default());
        Self(Arc::new(Mutex::new(State { exchange, names: BTreeSet::new() })))
    }

    /// The function to build a topology with.
    pub fn function(&self, name: &str) -> Function {
        self.0.lock().names.insert(name.to_owned());
        Function { name: name.into(), local: Some(self.clone()) }
    }

    /// Calls a function and waits for its result. Its topology gets 10 s to start.
    pub fn execute(&self, name: &str, args: &str) -> Result<String, DrpcError> {
        let (reply, outcome) = mpsc::sync_channel(1);
        {
            let (State { exchange, names }, now) = (&mut *self.0.lock(), Instant::now());
            if names.contains(name) {
                exchange.sweep(now);
                exchange.expect(name, now + Limits::default().wait);
            }
            exchange.call(name, args.to_owned(), Box::new(move |outcome| _ = reply.send(outcome)), now)?;
        }
        loop {
            match outcome.recv_timeout(SWEEP_INTERVAL) {
                Ok(outcome) => return outcome,
                Err(_) => self.0.lock().exchange.sweep(Instant::now()),
            }
        }
    }

    pub(super) fn attach(&self, hello: &DrpcHello, push: Push) -> Result<Session, Refusal> {
        let hello = DrpcHello { topology_id: TOPOLOGY.to_owned(), ..hello.clone() };
        self.0.lock().exchange.attach(&hello, push, Instant::now())
    }

    /// There is no nimbus to ask, so a spout that pauses is deactivated, and one that leaves may be restarted.
    pub(super) fn hear(&self, session: Session, report: DrpcReport) {
        let (exchange, now) = (&mut self.0.lock().exchange, Instant::now());
        let paused = (report.turn == Some(0)).then_some(TopologyPhase::Deactivated);
        let phase = report.leaving.then_some(TopologyPhase::Starting).or(paused);
        exchange.hear(session, report, now);
        if let Some(phase) = phase {
            exchange.learn(TOPOLOGY, phase, now);
        }
    }

    pub(super) fn detach(&self, session: Session) {
        self.0.lock().exchange.detach(session, Instant::now());
    }
}
