//! Whose a function is, and whether it can take a request now.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use super::Session;
use crate::drpc::DrpcError;

/// What nimbus says of a topology.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It is active or rebalancing, so its spouts should come back.
    Running,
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
    pub until: Instant,
    pub standing: Option<Standing>,
}

impl Function {
    /// Why a request should not wait.
    pub fn refusal(&self, name: &str, now: Instant) -> Option<DrpcError> {
        let Absence { until, standing } = self.absence?;
        match standing {
            Some(Standing::Deactivated) => Some(DrpcError::Deactivated),
            Some(Standing::Gone) => Some(DrpcError::Killed),
            _ if now < until => None,
            _ if self.owner.is_none() => Some(DrpcError::UnknownFunction(name.to_owned())),
            _ => Some(DrpcError::NoWorker),
        }
    }

    /// The topology that has a right to it. Without word from nimbus, that lasts as long as requests wait.
    pub fn claimant(&self, now: Instant) -> Option<&Arc<str>> {
        let has_lapsed = |absence: Absence| match absence.standing {
            Some(standing) => standing == Standing::Gone,
            None => now >= absence.until,
        };
        self.owner.as_ref().filter(|_| !self.spouts.is_empty() || !self.absence.is_some_and(has_lapsed))
    }

    /// Whether nothing is left to remember.
    pub fn is_forgotten(&self, now: Instant) -> bool {
        let is_over = |absence: Absence| match self.owner {
            Some(_) => absence.standing == Some(Standing::Gone),
            None => now >= absence.until,
        };
        self.spouts.is_empty() && self.weight == 0 && self.absence.is_some_and(is_over)
    }
}
