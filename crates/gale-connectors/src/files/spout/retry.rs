//! Lines that have failed, and when they are emitted again.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use gale_engine::Failure;

use crate::files::lines::Mark;

const FIRST_DELAY: Duration = Duration::from_millis(10);

/// A copy of a line, since its file may be gone by the time of the replay.
pub struct Failed {
    pub source: u64,
    /// Held until the line is acked or dropped.
    pub mark: Mark,
    pub path: Arc<str>,
    pub offset: u64,
    pub bytes: Box<[u8]>,
    /// The failures that are held against the line.
    pub strikes: u32,
    /// How many acks the task had had at the latest replay.
    pub acks_at_replay: Option<u64>,
    /// Why it is a dead letter, once it is one.
    pub cause_of_death: Option<String>,
}

impl Failed {
    /// Notes a failure, when the task has had so many acks.
    pub fn note(&mut self, failure: Failure, acks: u64) {
        let is_strike = match failure {
            Failure::Failed => true,
            // Everything times out behind a service that is down, so it counts only while others get through.
            Failure::TimedOut => self.acks_at_replay.is_some_and(|earlier| acks > earlier),
            Failure::Lost => false,
        };
        self.strikes = self.strikes.saturating_add(is_strike.into());
    }

    pub fn delay(&self) -> Duration {
        FIRST_DELAY.saturating_mul(2u32.saturating_pow(self.strikes) / 2)
    }
}

#[derive(Default)]
pub struct Schedule {
    later: BTreeMap<(Instant, u64, u64), Box<Failed>>,
    /// Kept apart, so that the tuple path needs no clock.
    pub due: VecDeque<Box<Failed>>,
}

impl Schedule {
    pub fn len(&self) -> usize {
        self.later.len() + self.due.len()
    }

    pub fn add(&mut self, line: Box<Failed>, time: Instant) {
        self.later.insert((time, line.source, line.offset), line);
    }

    pub fn next_time(&self) -> Option<Instant> {
        self.later.keys().next().map(|&(time, ..)| time)
    }

    pub fn advance(&mut self, now: Instant) {
        while let Some(first) = self.later.first_entry().filter(|first| first.key().0 <= now) {
            self.due.push_back(first.remove());
        }
    }
}
