//! What a spout does with a record that has failed, and when.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use gale_engine::{Backoff, Context, Failure, SpoutCollector};

/// The stream for records that are bad or keep failing.
pub const DEAD_LETTER_STREAM: &str = gale_model::graph::DEAD_LETTER_STREAM;
/// The usual pause before the first retry.
pub const FIRST_DELAY: Duration = Duration::from_millis(10);
/// The usual limit of the pause.
pub const LONGEST_DELAY: Duration = Duration::from_secs(10);
/// A finished task must wait for a retry inside a call, and holds up its executor no longer than this.
pub const LONGEST_STALL: Duration = Duration::from_secs(1);

const MAX_WAITING: usize = 10_000;
const MAX_UNACKED_BYTES: usize = 256 << 20;
/// With a dead-letter stream and no limit from the user, a record has this many retries.
const RETRIES_BEFORE_DEAD_LETTER: u32 = 10;
/// A record is reported from this many failures on.
const FAILURES_TO_REPORT: u32 = 5;

/// How often a task retries a record, and after what pauses.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// The pause before the first retry, which then doubles.
    pub first_delay: Duration,
    /// The limit of the pause.
    pub longest_delay: Duration,
    /// The user's limit.
    pub max_retries: Option<u32>,
    /// Whether a bolt takes [`DEAD_LETTER_STREAM`].
    pub has_dead_letters: bool,
}

/// One record's failures.
#[derive(Debug, Default)]
pub struct History {
    /// All but those of lost workers. They set the delay.
    pub failures: u32,
    /// Those that are held against the record.
    strikes: u32,
    /// How many acks the task had had at the latest replay.
    acks_at_replay: Option<u64>,
    /// Why it is a dead letter, once it is one.
    pub cause_of_death: Option<String>,
}

impl History {
    /// Notes a replay, when the task has had so many acks.
    pub fn note_replay(&mut self, acks: u64) {
        self.acks_at_replay = Some(acks);
    }

    /// Whether the record has failed too often for that to be chance.
    pub fn is_worth_reporting(&self) -> bool {
        self.failures >= FAILURES_TO_REPORT
    }
}

/// What becomes of a record that has failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    /// It is emitted again after this pause.
    Retry(Duration),
    /// It goes to [`DEAD_LETTER_STREAM`].
    DeadLetter,
    /// It is lost.
    Drop,
}

impl Policy {
    /// The policy of a task, with the usual pauses.
    pub fn new(context: &Context, max_retries: Option<u32>) -> Self {
        let has_dead_letters = context.graph().has_reader(context.component_id(), DEAD_LETTER_STREAM);
        Self { first_delay: FIRST_DELAY, longest_delay: LONGEST_DELAY, max_retries, has_dead_letters }
    }

    /// Notes a failure, when the task has had so many acks.
    pub fn after_failure(&self, history: &mut History, failure: Failure, acks: u64) -> Fate {
        let is_strike = match failure {
            Failure::Lost => return Fate::Retry(Duration::ZERO),
            Failure::Failed => true,
            // Everything times out behind a service that is down, so it counts only while others get through.
            Failure::TimedOut => history.acks_at_replay.is_some_and(|earlier| acks > earlier),
        };
        history.failures = history.failures.saturating_add(1);
        history.strikes = history.strikes.saturating_add(is_strike.into());
        self.fate(history)
    }

    /// Notes that no tuple can be made of a record, which another try would not change.
    pub fn after_bad_record(&self, history: &mut History) -> Fate {
        (history.failures, history.strikes) = (history.failures.saturating_add(1), u32::MAX);
        self.fate(history)
    }

    fn fate(&self, history: &History) -> Fate {
        let limit = self.max_retries.or(self.has_dead_letters.then_some(RETRIES_BEFORE_DEAD_LETTER));
        if history.cause_of_death.is_none() && limit.is_some_and(|limit| history.strikes > limit) {
            return if self.has_dead_letters { Fate::DeadLetter } else { Fate::Drop };
        }
        Fate::Retry(Backoff::new(self.first_delay, self.longest_delay).after(history.failures - 1))
    }
}

/// The records that wait to be emitted again.
pub struct Schedule<T> {
    /// By time, and then by the count of records added before.
    later: BTreeMap<(Instant, u64), T>,
    added: u64,
    /// Kept apart, so that the tuple path needs no clock.
    due: VecDeque<T>,
    place: fn(&T) -> (u64, u64),
    has_finished: bool,
}

impl<T> Schedule<T> {
    /// `place` gives a record's file or partition and its place there, by which due records are ordered.
    pub fn new(place: fn(&T) -> (u64, u64)) -> Self {
        Self { later: BTreeMap::new(), added: 0, due: VecDeque::new(), place, has_finished: false }
    }

    /// How many records wait, due or not.
    #[inline]
    pub fn waiting(&self) -> usize {
        self.later.len() + self.due.len()
    }

    /// Whether a task whose unacked records have this size may read more.
    #[inline]
    pub fn has_room(&self, unacked_bytes: usize) -> bool {
        self.waiting() < MAX_WAITING && unacked_bytes < MAX_UNACKED_BYTES
    }

    /// Adds a record that becomes due at this time.
    pub fn add(&mut self, record: T, time: Instant) {
        self.later.insert((time, self.added), record);
        self.added += 1;
    }

    /// Adds a record that has failed, and has its task woken when the delay is over.
    pub fn retry<Id>(&mut self, record: T, delay: Duration, out: &mut SpoutCollector<Id>) {
        let time = Instant::now() + if self.has_finished { delay.min(LONGEST_STALL) } else { delay };
        self.add(record, time);
        out.wake_at(time);
    }

    /// For a task that has read everything: announces the end unless a retry waits. Trees may still be open, since
    /// bolts may hold them until they are flushed.
    ///
    /// After that the task is not polled at a later time. So this waits for the next retry, and returns its record.
    pub fn finish<Id>(&mut self, out: &mut SpoutCollector<Id>) -> Option<T> {
        match self.next_time() {
            None => {
                self.has_finished = true;
                out.finish();
                None
            }
            Some(time) if self.has_finished => {
                std::thread::sleep(time.saturating_duration_since(Instant::now()));
                self.advance(time);
                self.pop_due()
            }
            Some(_) => None,
        }
    }

    /// Adds a record that is due already.
    pub fn add_due(&mut self, record: T) {
        self.due.push_back(record);
    }

    /// When the next record becomes due.
    pub fn next_time(&self) -> Option<Instant> {
        self.later.keys().next().map(|&(time, _)| time)
    }

    /// Makes the records due whose time has come, in the order in which they were read.
    pub fn advance(&mut self, now: Instant) {
        let mut due =
            Vec::from_iter(self.later.extract_if(..=(now, u64::MAX), |_, _| true).map(|(_, it)| it));
        due.sort_unstable_by_key(self.place);
        self.due.extend(due);
    }

    /// Takes the next record that is due.
    #[inline]
    pub fn pop_due(&mut self) -> Option<T> {
        self.due.pop_front()
    }

    /// Forgets the records of a file or partition.
    pub fn forget(&mut self, origin: u64) {
        let place = self.place;
        self.later.retain(|_, record| place(record).0 != origin);
        self.due.retain(|record| place(record).0 != origin);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(max_retries: Option<u32>, has_dead_letters: bool) -> Policy {
        Policy { first_delay: FIRST_DELAY, longest_delay: LONGEST_DELAY, max_retries, has_dead_letters }
    }

    #[test]
    fn only_failures_of_the_record_itself_use_up_its_retries() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let policy = policy(random.bool().then(|| random.u32(..20)), random.bool());
            let limit = policy.max_retries.unwrap_or(if policy.has_dead_letters { 10 } else { u32::MAX });
            let (mut history, mut acks, mut own, mut delay) = (History::default(), 0, 0, Duration::ZERO);
            for attempt in 0..200 {
                let others_pass = random.bool();
                acks += u64::from(others_pass);
                let failure = random.choice([Failure::Failed, Failure::TimedOut, Failure::Lost]).unwrap();
                let is_suspect = failure == Failure::TimedOut && others_pass && attempt > 0;
                own += u32::from(failure == Failure::Failed || is_suspect);
                let fate = policy.after_failure(&mut history, failure, acks);
                let Fate::Retry(next) = fate else {
                    assert_eq!(
                        (own, fate == Fate::DeadLetter),
                        (limit + 1, policy.has_dead_letters),
                        "seed {seed}"
                    );
                    break;
                };
                assert!(own <= limit, "seed {seed}");
                if failure != Failure::Lost {
                    assert_eq!(
                        next,
                        (delay * 2).clamp(policy.first_delay, policy.longest_delay),
                        "seed {seed}"
                    );
                    delay = next;
                }
                history.note_replay(acks);
            }
        }
    }

    #[test]
    fn a_dead_letter_that_fails_is_never_dropped() {
        let mut history = History::default();
        assert_eq!(policy(Some(3), true).after_bad_record(&mut history), Fate::DeadLetter);
        history.cause_of_death = Some(String::new());
        let fates = [(); 100].map(|()| policy(Some(3), true).after_failure(&mut history, Failure::Failed, 0));
        assert!(fates.iter().all(|fate| matches!(fate, Fate::Retry(_))));
    }

    #[test]
    fn each_record_comes_due_once_and_never_early() {
        let (mut random, start) = (fastrand::Rng::with_seed(1), Instant::now());
        let times = Vec::from_iter((0..500).map(|_| start + Duration::from_millis(random.u64(..100))));
        let mut schedule = Schedule::new(|&number: &u64| (0, number));
        (0..).zip(&times).for_each(|(number, &time)| schedule.add(number, time));
        for now in (0..100).map(|millis| start + Duration::from_millis(millis)) {
            schedule.advance(now);
            let due = std::iter::from_fn(|| schedule.pop_due()).map(|number| number as usize);
            assert!(due.eq((0..500).filter(|&number| times[number] == now)));
        }
        assert_eq!(schedule.waiting(), 0);
    }
}
