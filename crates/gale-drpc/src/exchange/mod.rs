//! Matches calls with the spouts that serve them, and answers with the calls. It has no clock, thread or socket,
//! and is the heart of both the daemon and [`LocalDrpc`](super::LocalDrpc).
//!
//! Every call that is let in gets exactly one reply, unless its caller cancels it.

mod function;
mod tasks;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use self::function::TopologyPhase;
use self::function::{Absence, Function};
use self::tasks::Task;
pub use self::tasks::{Push, Refusal, Session};
use super::{DrpcError, MAX_NAME_BYTES};

/// What one function's open requests may weigh, so that a stuck one leaves room for the others.
const FUNCTION_WEIGHT: usize = 64 << 20;
const TOTAL_WEIGHT: usize = 256 << 20;
/// How often [`Exchange::sweep`] should be called.
pub const SWEEP_INTERVAL: Duration = Duration::from_millis(50);

/// The memory that a request is reckoned to take. It is part of the protocol.
pub fn weight(args: &str) -> usize {
    args.len() + 1024
}

/// Takes a call's outcome to its caller. It is called with the exchange locked, so it must not wait.
pub type Reply = Box<dyn FnOnce(Result<String, DrpcError>) + Send>;

/// The daemon's settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// `drpc.request.timeout.secs`.
    pub timeout: Duration,
    /// `gale.drpc.wait.secs`: how long after its last spout a function's requests wait for another.
    pub wait: Duration,
    /// `drpc.queue.size`: how many requests of a function may wait for a spout.
    pub queue: usize,
    /// `drpc.max_buffer_size`.
    pub args_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(600),
            wait: Duration::from_secs(10),
            queue: 1024,
            args_bytes: 1 << 20,
        }
    }
}

struct Request {
    function: Arc<str>,
    /// Kept in case a spout gives the request back.
    args: String,
    deadline: Instant,
    reply: Reply,
    assignee: Option<Assignee>,
}

/// The spout that was handed a request.
struct Assignee {
    session: Session,
    topology: Arc<str>,
}

/// The open requests, and the tasks that are attached.
pub struct Exchange {
    limits: Limits,
    /// Ids rise and all have the same timeout, so the first is the next to expire.
    requests: BTreeMap<u64, Request>,
    next_id: u64,
    weight: usize,
    functions: HashMap<Arc<str>, Function>,
    tasks: BTreeMap<Session, Task>,
    sessions: u64,
    is_closed: bool,
}

impl Exchange {
    /// Ids start at random, so that an answer to an earlier process's request matches nothing.
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            requests: BTreeMap::new(),
            next_id: fastrand::u64(..1 << 62),
            weight: 0,
            functions: HashMap::new(),
            tasks: BTreeMap::new(),
            sessions: 0,
            is_closed: false,
        }
    }

    /// Lets calls of a function that no topology has yet wait for one.
    pub fn expect(&mut self, name: &str, until: Instant) {
        if name.len() <= MAX_NAME_BYTES && !self.functions.contains_key(name) {
            let absence = Some(Absence::until(until));
            self.functions.insert(name.into(), Function { absence, ..Function::default() });
        }
    }

    /// Each function that has an owner, and that topology.
    pub fn owners(&self) -> impl Iterator<Item = (&str, &str)> {
        self.functions.iter().filter_map(|(name, function)| Some((&**name, function.owner.as_deref()?)))
    }

    /// Keeps a function for the topology that had it in an earlier process. It comes before any other call.
    pub fn restore(&mut self, name: &str, owner: &str, now: Instant) {
        let (owner, absence) = (Some(owner.into()), Some(Absence::until(now + self.limits.wait)));
        self.functions.insert(name.into(), Function { owner, absence, ..Function::default() });
    }

    /// Lets a call in and returns its id, or refuses it at once.
    pub fn call(&mut self, name: &str, args: String, reply: Reply, now: Instant) -> Result<u64, DrpcError> {
        if self.is_closed {
            return Err(DrpcError::ShuttingDown);
        }
        if args.len() > self.limits.args_bytes {
            return Err(DrpcError::ArgsTooLarge(self.limits.args_bytes));
        }
        let known = self.functions.get_key_value(name).filter(|(_, function)| !function.is_forgotten(now));
        let unknown = || DrpcError::UnknownFunction(name.chars().take(MAX_NAME_BYTES).collect());
        let (name, function) = known.ok_or_else(unknown)?;
        if let Some(refusal) = function.refusal(name, now) {
            return Err(refusal);
        }
        let (id, name, weight) = (self.next_id, Arc::clone(name), weight(&args));
        if function.waiting.len() >= self.limits.queue
            || function.weight + weight > FUNCTION_WEIGHT
            || self.weight + weight > TOTAL_WEIGHT
        {
            return Err(DrpcError::Overloaded);
        }
        if let Some(function) = self.functions.get_mut(&name) {
            function.waiting.insert(id);
            function.weight += weight;
        }
        let deadline = now + self.limits.timeout;
        self.requests
            .insert(id, Request { function: Arc::clone(&name), args, deadline, reply, assignee: None });
        self.next_id += 1;
        self.weight += weight;
        self.hand_out(&name);
        Ok(id)
    }

    /// Forgets a call whose caller has gone.
    pub fn cancel(&mut self, id: u64) {
        self.remove(id);
    }

    /// Ends the requests that have waited too long.
    pub fn sweep(&mut self, now: Instant) {
        while let Some((&id, _)) = self.requests.first_key_value().filter(|(_, first)| first.deadline <= now)
        {
            self.finish(id, Err(DrpcError::TimedOut));
        }
        let mut refused = Vec::new();
        for (name, function) in self.functions.iter().filter(|(_, function)| !function.waiting.is_empty()) {
            if let Some(refusal) = function.refusal(name, now) {
                refused.extend(function.waiting.iter().map(|&id| (id, refusal.clone())));
            }
        }
        refused.into_iter().for_each(|(id, refusal)| self.finish(id, Err(refusal)));
        self.functions.retain(|_, function| !function.is_forgotten(now));
    }

    /// The topologies with a function that takes no requests. Only nimbus knows why.
    pub fn absent_topologies(&self) -> BTreeSet<Arc<str>> {
        let absent = self.functions.values().filter(|function| function.absence.is_some());
        absent.filter_map(|function| function.owner.clone()).collect()
    }

    /// Takes in why a topology is absent.
    pub fn learn(&mut self, topology: &str, phase: TopologyPhase, now: Instant) {
        let owned =
            self.functions.values_mut().filter(|function| function.owner.as_deref() == Some(topology));
        for absence in owned.filter_map(|function| function.absence.as_mut()) {
            absence.learn(phase, now, self.limits.wait);
        }
        self.sweep(now);
    }

    /// Fails every open request, and all later ones.
    pub fn close(&mut self) {
        self.is_closed = true;
        while let Some((&id, _)) = self.requests.first_key_value() {
            self.finish(id, Err(DrpcError::ShuttingDown));
        }
    }

    fn finish(&mut self, id: u64, outcome: Result<String, DrpcError>) {
        if let Some(reply) = self.remove(id) {
            reply(outcome);
        }
    }

    fn remove(&mut self, id: u64) -> Option<Reply> {
        let Request { function, args, reply, assignee, .. } = self.requests.remove(&id)?;
        self.weight -= weight(&args);
        if let Some(function) = self.functions.get_mut(&function) {
            function.weight -= weight(&args);
            function.waiting.remove(&id);
        }
        if let Some(task) = assignee.and_then(|assignee| self.tasks.get_mut(&assignee.session)) {
            task.open -= 1;
        }
        Some(reply)
    }
}
