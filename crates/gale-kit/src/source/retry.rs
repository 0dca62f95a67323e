//! What becomes of a record that has failed, and when.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use gale_engine::{Backoff, Failure};

use super::{RecordId, SourceOptions};

/// With a dead-letter stream and no limit from the user, a record has this many retries.
const RETRIES_BEFORE_DEAD_LETTER: u32 = 10;

pub struct Policy {
    pub options: SourceOptions,
    /// Whether a bolt takes the spout's dead letters.
    pub has_dead_letters: bool,
}

/// One record's failures.
#[derive(Debug, Default)]
pub struct History {
    /// All but those of lost workers. They set the delay.
    pub failures: u32,
    /// The failures that count against the record's retries.
    strikes: u32,
    /// How many acks the task had had at the latest replay.
    pub acks_at_replay: Option<u64>,
    /// Set once the record is a dead letter.
    pub dead_letter_cause: Option<String>,
    /// Whether that goes to the state store, and not to a bolt.
    pub is_for_store: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decision {
    /// It is emitted again after this pause.
    Retry(Duration),
    DeadLetter,
}

impl Policy {
    /// Notes a failure, when the task has had so many acks.
    pub fn after_failure(&self, history: &mut History, failure: Failure, acks: u64) -> Decision {
        let is_strike = match failure {
            Failure::Lost => return Decision::Retry(Duration::ZERO),
            Failure::Failed => true,
            // Everything times out behind a service that is down, so it counts only while others get through.
            Failure::TimedOut => history.acks_at_replay.is_some_and(|earlier| acks > earlier),
        };
        history.failures = history.failures.saturating_add(1);
        history.strikes = history.strikes.saturating_add(is_strike.into());
        self.decide(history)
    }

    fn decide(&self, history: &History) -> Decision {
        let SourceOptions { max_retries, retry_delay, max_retry_delay, .. } = self.options;
        let limit = max_retries.or(self.has_dead_letters.then_some(RETRIES_BEFORE_DEAD_LETTER));
        if history.dead_letter_cause.is_none() && limit.is_some_and(|limit| history.strikes > limit) {
            return Decision::DeadLetter;
        }
        Decision::Retry(Backoff::new(retry_delay, max_retry_delay).after(history.failures - 1))
    }
}

/// The records that wait to be emitted again.
#[derive(Default)]
pub struct Schedule {
    later: BTreeSet<(Instant, RecordId)>,
    /// Kept apart, so that the tuple path needs no clock.
    due: VecDeque<RecordId>,
}

impl Schedule {
    /// How many records wait, due or not.
    #[inline]
    pub fn waiting(&self) -> usize {
        self.later.len() + self.due.len()
    }

    pub fn add(&mut self, record: RecordId, time: Instant) {
        self.later.insert((time, record));
    }

    pub fn next_time(&self) -> Option<Instant> {
        self.later.first().map(|&(time, _)| time)
    }

    /// Makes the records due whose time has come, in the order in which they were read.
    pub fn advance(&mut self, now: Instant) {
        let mut due = Vec::new();
        while self.next_time().is_some_and(|time| time <= now) {
            due.extend(self.later.pop_first().map(|(_, record)| record));
        }
        due.sort_unstable();
        self.due.extend(due);
    }

    #[inline]
    pub fn pop_due(&mut self) -> Option<RecordId> {
        self.due.pop_front()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(max_retries: Option<u32>, has_dead_letters: bool) -> Policy {
        Policy { options: SourceOptions { max_retries, ..SourceOptions::default() }, has_dead_letters }
    }

    #[test]
    fn only_failures_of_the_record_itself_use_up_its_retries() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let policy = policy(random.bool().then(|| random.u32(..20)), random.bool());
            let limit =
                policy.options.max_retries.unwrap_or(if policy.has_dead_letters { 10 } else { u32::MAX });
            let (mut history, mut acks, mut own, mut delay) = (History::default(), 0, 0, Duration::ZERO);
            for attempt in 0..200 {
                let others_pass = random.bool();
                acks += u64::from(others_pass);
                let failure = random.choice([Failure::Failed, Failure::TimedOut, Failure::Lost]).unwrap();
                let is_suspect = failure == Failure::TimedOut && others_pass && attempt > 0;
                own += u32::from(failure == Failure::Failed || is_suspect);
                let decision = policy.after_failure(&mut history, failure, acks);
                let Decision::Retry(next) = decision else {
                    assert_eq!(own, limit + 1, "seed {seed}");
                    break;
                };
                assert!(own <= limit, "seed {seed}");
                if failure != Failure::Lost {
                    let SourceOptions { retry_delay, max_retry_delay, .. } = policy.options;
                    delay = (delay * 2).clamp(retry_delay, max_retry_delay);
                    assert_eq!(next, delay, "seed {seed}");
                }
                history.acks_at_replay = Some(acks);
            }
        }
    }

    #[test]
    fn a_dead_letter_that_fails_is_never_dropped() {
        let mut history = History { dead_letter_cause: Some(String::new()), ..History::default() };
        let decisions =
            [(); 100].map(|()| policy(Some(3), true).after_failure(&mut history, Failure::Failed, 0));
        assert!(decisions.iter().all(|decision| matches!(decision, Decision::Retry(_))));
    }

    #[test]
    fn each_record_comes_due_once_and_never_early() {
        let (mut random, start) = (fastrand::Rng::with_seed(1), Instant::now());
        let times = Vec::from_iter((0..500).map(|_| start + Duration::from_millis(random.u64(..100))));
        let mut schedule = Schedule::default();
        (0..).zip(&times).for_each(|(number, &time)| schedule.add(RecordId { number, slot: 0 }, time));
        for now in (0..100).map(|millis| start + Duration::from_millis(millis)) {
            schedule.advance(now);
            let due = std::iter::from_fn(|| schedule.pop_due()).map(|id| id.number as usize);
            assert!(due.eq((0..500).filter(|&number| times[number] == now)));
        }
        assert_eq!(schedule.waiting(), 0);
    }
}
