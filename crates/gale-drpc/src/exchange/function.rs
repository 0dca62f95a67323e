//! Whose a function is, and whether it can take a request now.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Session;
use crate::DrpcError;

/// After this long with all its workers up and no spout for it, a topology has given a function up.
const GIVEN_UP: Duration = Duration::from_secs(60);

/// What nimbus says of a topology.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TopologyPhase {
    /// It is active, and all its workers are up.
    Running,
    /// It is rebalancing or lacks a worker, so its spouts should come back.
    Starting,
    /// It is inactive.
    Deactivated,
    /// It was killed.
    Gone,
}

#[derive(Default)]
pub(super) struct Function {
    /// `None` for a function that is only expected.
    pub owner: Option<Arc<str>>,
    pub spouts: Vec<Session>,
    /// Requests that no spout has, oldest first.
    pub waiting: BTreeSet<u64>,
    /// Of all its open requests.
    pub weight: usize,
    pub absence: Option<Absence>,
}

/// No spout takes requests.
#[derive(Clone, Copy)]
pub(super) struct Absence {
    /// How long requests wait for one.
    until: Instant,
    /// When another topology may take the function, if ever.
    free_at: Option<Instant>,
    phase: Option<TopologyPhase>,
}

impl Absence {
    /// Without word from nimbus, the owner keeps the function for as long as requests wait.
    pub fn until(until: Instant) -> Self {
        Self { until, free_at: Some(until), phase: None }
    }

    pub fn learn(&mut self, phase: TopologyPhase, now: Instant, wait: Duration) {
        match self.phase.replace(phase) {
            Some(known) if known == phase => return,
            Some(TopologyPhase::Deactivated) => self.until = now + wait,
            _ => {}
        }
        self.free_at = match phase {
            TopologyPhase::Running => Some(now + GIVEN_UP),
            TopologyPhase::Starting | TopologyPhase::Deactivated => None,
            TopologyPhase::Gone => Some(now),
        };
    }
}

impl Function {
    /// Why a request should not wait.
    pub fn refusal(&self, name: &str, now: Instant) -> Option<DrpcError> {
        let Absence { until, phase, .. } = self.absence?;
        match phase {
            Some(TopologyPhase::Deactivated) => Some(DrpcError::Deactivated),
            Some(TopologyPhase::Gone) => Some(DrpcError::Killed),
            _ if now < until => None,
            _ if self.owner.is_none() => Some(DrpcError::UnknownFunction(name.to_owned())),
            _ => Some(DrpcError::NoWorker),
        }
    }

    /// Whether any topology may take it.
    pub fn is_free(&self, now: Instant) -> bool {
        self.spouts.is_empty() && self.absence.and_then(|absence| absence.free_at).is_some_and(|at| at <= now)
    }

    /// Whether nothing is left to remember. An owner is kept until nimbus has had its say.
    pub fn is_forgotten(&self, now: Instant) -> bool {
        let is_heard_of = self.absence.is_some_and(|absence| absence.phase.is_some());
        self.is_free(now) && self.weight == 0 && (self.owner.is_none() || is_heard_of)
    }
}
