//! How problems, events and errors are named and ranked, wherever they are shown.

use crate::v1::{ComponentError, Event, Problem, ProblemKind, TopologySummary};

/// The counter in which a bolt counts the tuples that came too late for it.
pub const LATE_TUPLES: &str = "late tuples";

impl Problem {
    /// One that has no date, remedy, component or address yet.
    pub fn new(kind: ProblemKind, cause: impl Into<String>) -> Self {
        Self { kind: kind.into(), cause: cause.into(), ..Self::default() }
    }

    /// Names the component at fault.
    pub fn of_component(self, component: &str) -> Self {
        Self { component: component.to_owned(), ..self }
    }

    /// Names the worker or supervisor at fault.
    pub fn at(self, address: &str) -> Self {
        Self { address: address.to_owned(), ..self }
    }

    /// Dates it.
    pub fn since(self, since_unix_ms: u64) -> Self {
        Self { since_unix_ms, ..self }
    }

    /// Whether it keeps something from running as asked. Otherwise it is a warning.
    pub fn is_error(&self) -> bool {
        self.kind < ProblemKind::Failing.into()
    }

    /// `error` or `warning`.
    pub fn severity(&self) -> &'static str {
        if self.is_error() { "error" } else { "warning" }
    }

    /// Such as `input_stalled`.
    pub fn kind_name(&self) -> String {
        self.kind().as_str_name().trim_start_matches("PROBLEM_KIND_").to_lowercase()
    }

    /// Whether both are one problem, whose figures or wording may have changed.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let is_told_by_cause = matches!(
            self.kind(),
            ProblemKind::Unspecified | ProblemKind::Loss | ProblemKind::RecordUnreadable
        );
        (self.kind, &self.component, &self.address) == (other.kind, &other.component, &other.address)
            && (!is_told_by_cause || self.cause == other.cause)
    }
}

impl Event {
    /// Such as `restart`.
    pub fn kind_name(&self) -> String {
        self.kind().as_str_name().trim_start_matches("EVENT_KIND_").to_lowercase()
    }
}

impl TopologySummary {
    /// How it has ended: `finished`, `killed` or `abandoned`.
    pub fn outcome(&self) -> String {
        self.ending().as_str_name().trim_start_matches("ENDING_").to_lowercase()
    }

    /// A component's latest error. A bad record stands in only where there is no other.
    pub fn latest_error(&self, component: &str) -> Option<&ComponentError> {
        let own = self.errors.iter().filter(|error| error.component == component);
        own.max_by_key(|error| !error.is_bad_record)
    }
}
