//! Whose fault an error is, which decides what happens next.

use std::{fmt, io};

use anyhow::Error;

/// What is to blame for a [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// The service will never take this record. It is set aside, and the others carry on.
    Record,
    /// The service is away or busy. Tuples are held, and tried again after a pause.
    Outage,
    /// An option, password, right or table is wrong. That stops a task from starting. A running task treats
    /// it as an outage, since someone can put it right.
    Setup,
}

/// An error of an outside service, with what is to blame.
#[derive(Debug)]
pub struct Fault {
    /// What is to blame.
    pub kind: FaultKind,
    /// The cause.
    pub error: Error,
}

impl Fault {
    /// A fault of any kind.
    pub fn new(kind: FaultKind, error: impl Into<Error>) -> Self {
        Self { kind, error: error.into() }
    }

    /// A [bad record](FaultKind::Record).
    pub fn record(error: impl Into<Error>) -> Self {
        Self::new(FaultKind::Record, error)
    }

    /// An [outage](FaultKind::Outage).
    pub fn outage(error: impl Into<Error>) -> Self {
        Self::new(FaultKind::Outage, error)
    }

    /// A [bad set-up](FaultKind::Setup).
    pub fn setup(error: impl Into<Error>) -> Self {
        Self::new(FaultKind::Setup, error)
    }

    /// Says what was being done, or to which server.
    pub fn context(self, context: impl fmt::Display) -> Self {
        Self::new(self.kind, self.error.context(context.to_string()))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.error)
    }
}

impl std::error::Error for Fault {}

/// Turns "not found" into `None`.
pub fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
