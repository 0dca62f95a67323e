//! How long each condition has lasted, so that nimbus does not act on one that passes by itself.

use std::collections::HashMap;
use std::time::{Duration, Instant};

/// Something about a topology that calls for action if it lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    /// The worker with this index and epoch has neither a stream nor a supervisor.
    Lost(usize, u64),
    /// It runs, but lacks more of its connections than any other worker does.
    CutOff(usize, u64),
    /// It should move, but has nowhere to go.
    Stranded(usize, u64),
    /// The topology could have this many workers, which is more than it has.
    CouldGrow(usize),
}

/// A leader's timers. A condition that a whole pass over the topologies does not raise is forgotten.
pub struct Timers {
    term_start: Instant,
    now: Instant,
    /// By topology id and generation: when each was first raised, and whether this pass has raised it.
    conditions: HashMap<(String, u64, Condition), (Instant, bool)>,
    wake_at: Option<Instant>,
}

impl Timers {
    pub fn new(term_start: Instant) -> Self {
        Self { term_start, now: term_start, conditions: HashMap::new(), wake_at: None }
    }

    pub(super) fn start_pass(&mut self, now: Instant) {
        (self.now, self.wake_at) = (now, None);
        self.conditions.values_mut().for_each(|(_, raised)| *raised = false);
    }

    /// Returns the earliest time that was asked about and has not come.
    pub(super) fn end_pass(&mut self) -> Option<Instant> {
        self.conditions.retain(|_, (_, raised)| *raised);
        self.wake_at
    }

    pub(super) fn has_lasted(
        &mut self,
        id: &str,
        generation: u64,
        condition: Condition,
        duration: Duration,
    ) -> bool {
        let (since, raised) =
            self.conditions.entry((id.to_owned(), generation, condition)).or_insert((self.now, true));
        *raised = true;
        let due = *since + duration;
        self.has_come(due)
    }

    pub(super) fn has_led_for(&mut self, duration: Duration) -> bool {
        self.has_come(self.term_start + duration)
    }

    pub(super) fn has_come(&mut self, time: Instant) -> bool {
        if time > self.now {
            self.wake_at = Some(self.wake_at.map_or(time, |earlier| earlier.min(time)));
        }
        time <= self.now
    }
}
