//! The topologies' side of the exchange: spouts and return bolts attach, get requests, answer and leave.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use gale_proto::v1::{DrpcAnswer, DrpcHello, DrpcOutcome, DrpcReport, DrpcRequest};

use super::function::Absence;
use super::{Assignee, Exchange, weight};
use crate::{DrpcError, MAX_NAME_BYTES};

const MAX_WINDOW: usize = 4 << 20;

/// One task's time at the exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Session(u64);

/// Takes a request to a spout. It is called with the exchange locked, so it must not wait.
pub type Push = Box<dyn FnMut(DrpcRequest) + Send>;

/// Why a spout may not attach.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The function is this other topology's.
    #[error("the function is served by the topology {0}")]
    Taken(Arc<str>),
    /// Its name is too long.
    #[error("a function's name has at most {MAX_NAME_BYTES} bytes")]
    LongName,
}

pub(super) struct Task {
    topology: Arc<str>,
    /// Empty for a return bolt.
    function: Arc<str>,
    push: Push,
    /// 0 while it takes no requests.
    turn: u64,
    window: usize,
    /// The ids and weights of requests that it got, but is not known to have emitted.
    untaken: VecDeque<(u64, usize)>,
    untaken_weight: usize,
    /// How many of its requests have no answer yet.
    pub open: usize,
}

impl Exchange {
    /// Lets a task in. A spout gets no request until it reports a turn.
    pub fn attach(&mut self, hello: &DrpcHello, push: Push, now: Instant) -> Result<Session, Refusal> {
        let (topology, name) = (Arc::from(&*hello.topology_id), Arc::<str>::from(&*hello.function));
        let session = Session(self.sessions);
        if name.len() > MAX_NAME_BYTES {
            return Err(Refusal::LongName);
        }
        if !name.is_empty() {
            let function = self.functions.entry(Arc::clone(&name)).or_default();
            if let Some(other) =
                function.owner.as_ref().filter(|owner| **owner != topology && !function.is_free(now))
            {
                return Err(Refusal::Taken(Arc::clone(other)));
            }
            if function.spouts.is_empty() {
                function.absence = Some(Absence::until(now + self.limits.wait));
            }
            function.owner = Some(Arc::clone(&topology));
            function.spouts.push(session);
        }
        let task = Task {
            topology,
            function: name,
            push,
            turn: 0,
            window: MAX_WINDOW.min(hello.window as usize),
            untaken: VecDeque::new(),
            untaken_weight: 0,
            open: 0,
        };
        self.sessions += 1;
        self.tasks.insert(session, task);
        Ok(session)
    }

    /// Takes in a task's report.
    pub fn hear(&mut self, session: Session, report: DrpcReport, now: Instant) {
        let Some(task) = self.tasks.get_mut(&session) else { return };
        let taken = task.untaken.drain(..task.untaken.len().min(report.taken as usize));
        task.untaken_weight -= taken.map(|(_, weight)| weight).sum::<usize>();
        let (topology, function) = (Arc::clone(&task.topology), Arc::clone(&task.function));
        report.answers.into_iter().for_each(|answer| self.answer(&topology, answer));
        if let Some(turn) = report.leaving.then_some(0).or(report.turn) {
            self.start_turn(session, turn, now);
        }
        if report.leaving {
            self.remove_task(session, now);
            // Until then a result may be on its way through another task's stream.
            if !self.tasks.values().any(|task| task.topology == topology) {
                self.lose_requests_of(&topology);
            }
        }
        self.hand_out(&function);
    }

    /// A task's stream has ended. Unless it said that it was leaving, any request that its topology holds may
    /// have gone with it.
    pub fn detach(&mut self, session: Session, now: Instant) {
        if let Some(task) = self.remove_task(session, now) {
            self.lose_requests_of(&task.topology);
        }
    }

    /// Gives each waiting request to the spout that has room and the fewest open ones.
    pub(super) fn hand_out(&mut self, name: &str) {
        let Some(function) = self.functions.get_mut(name) else { return };
        while let Some(&id) = function.waiting.first() {
            let spouts = function.spouts.iter().map(|session| (*session, &self.tasks[session]));
            let ready = spouts.filter(|(_, task)| task.turn != 0 && task.untaken_weight < task.window);
            let Some((session, _)) = ready.min_by_key(|(_, task)| (task.open, task.untaken.len())) else {
                return;
            };
            function.waiting.pop_first();
            if let Some((task, request)) = self.tasks.get_mut(&session).zip(self.requests.get_mut(&id)) {
                request.assignee = Some(Assignee { session, topology: Arc::clone(&task.topology) });
                task.open += 1;
                task.untaken.push_back((id, weight(&request.args)));
                task.untaken_weight += weight(&request.args);
                (task.push)(DrpcRequest { id, turn: task.turn, args: request.args.clone() });
            }
        }
    }

    fn answer(&mut self, topology: &Arc<str>, answer: DrpcAnswer) {
        let assignee = self.requests.get(&answer.id).and_then(|request| request.assignee.as_ref());
        if assignee.is_some_and(|assignee| assignee.topology == *topology) {
            let outcome = match answer.outcome() {
                DrpcOutcome::Result => Ok(answer.result),
                DrpcOutcome::Failed | DrpcOutcome::Unspecified => Err(DrpcError::Failed),
                DrpcOutcome::TimedOut => Err(DrpcError::TimedOut),
                DrpcOutcome::Lost => Err(DrpcError::Lost),
                DrpcOutcome::TooLarge => Err(DrpcError::ResultTooLarge),
            };
            self.finish(answer.id, outcome);
        }
    }

    fn start_turn(&mut self, session: Session, turn: u64, now: Instant) {
        let Some(task) = self.tasks.get_mut(&session) else { return };
        let Some(function) = self.functions.get_mut(&task.function) else { return };
        (task.turn, task.untaken_weight) = (turn, 0);
        for (id, _) in task.untaken.drain(..) {
            if let Some(request) = self.requests.get_mut(&id) {
                request.assignee = None;
                task.open -= 1;
                function.waiting.insert(id);
            }
        }
        let name = Arc::clone(&task.function);
        self.review_absence(&name, now);
    }

    fn remove_task(&mut self, session: Session, now: Instant) -> Option<Task> {
        let task = self.tasks.remove(&session)?;
        if let Some(function) = self.functions.get_mut(&task.function) {
            function.spouts.retain(|spout| *spout != session);
        }
        self.review_absence(&task.function, now);
        Some(task)
    }

    fn review_absence(&mut self, name: &str, now: Instant) {
        let Some(function) = self.functions.get_mut(name) else { return };
        if function.spouts.iter().any(|session| self.tasks[session].turn != 0) {
            function.absence = None;
        } else {
            function.absence.get_or_insert(Absence::until(now + self.limits.wait));
        }
    }

    fn lose_requests_of(&mut self, topology: &Arc<str>) {
        let is_held = |assignee: &Assignee| assignee.topology == *topology;
        let held = self.requests.iter().filter(|(_, request)| request.assignee.as_ref().is_some_and(is_held));
        for id in Vec::from_iter(held.map(|(&id, _)| id)) {
            self.finish(id, Err(DrpcError::Lost));
        }
    }
}
