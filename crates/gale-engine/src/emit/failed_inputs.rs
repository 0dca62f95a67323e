//! Remembers a bolt's dead letters across a rollback.
//!
//! A panic or a child's exit rolls a checkpointed topology back, and the input that caused it comes again. So a worker
//! keeps the fingerprint of each dead letter until a checkpoint has it, and sets its replay aside without executing it.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use crate::Tuple;

/// A suspect whose replay went to another worker is never seen again, so the list starts afresh at this size.
const MAX_SUSPECTS: usize = 1_000_000;

/// An input's fingerprint, and why it failed.
pub type Remembered = (u64, String);

/// What one worker knows of one component's failed inputs.
#[derive(Default)]
pub struct FailedInputs {
    /// The errors of dead letters that a rollback has undone, by fingerprint.
    undone: HashMap<u64, Vec<String>>,
    /// Inputs that were being processed when something crashed, once.
    suspects: HashSet<u64>,
    /// Inputs that a child held together when it failed. Each is given to the next child alone, to find the guilty one.
    to_isolate: HashSet<u64>,
}

impl FailedInputs {
    pub fn has_undone(&self) -> bool {
        !self.undone.is_empty()
    }

    pub fn add_undone(&mut self, letters: impl IntoIterator<Item = Remembered>) {
        letters.into_iter().for_each(|(input, error)| self.undone.entry(input).or_default().push(error));
    }

    pub fn take_undone(&mut self, input: u64) -> Option<String> {
        let errors = self.undone.get_mut(&input)?;
        let error = errors.pop();
        if errors.is_empty() {
            self.undone.remove(&input);
        }
        error
    }

    pub fn has_any_to_isolate(&self) -> bool {
        !self.to_isolate.is_empty()
    }

    pub fn must_isolate(&self, input: u64) -> bool {
        self.to_isolate.contains(&input)
    }

    pub fn isolate(&mut self, input: u64) {
        if self.to_isolate.len() == MAX_SUSPECTS {
            self.to_isolate.clear();
        }
        self.to_isolate.insert(input);
    }

    pub fn stop_isolating(&mut self, input: u64) {
        self.to_isolate.remove(&input);
    }

    /// Whether it was a suspect before.
    pub fn suspect_again(&mut self, input: u64) -> bool {
        if self.suspects.len() == MAX_SUSPECTS {
            self.suspects.clear();
        }
        !self.suspects.insert(input)
    }
}

/// What an input is known by when it is replayed.
pub fn fingerprint(input: &Tuple) -> u64 {
    FixedState::default().hash_one((
        input.source_component(),
        input.source_stream(),
        input.values().as_bytes(),
    ))
}
