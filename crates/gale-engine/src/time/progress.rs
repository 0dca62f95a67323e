//! How far in event time one partition has got, as no few outlying times can move it.
//!
//! While records flow, that is the median of the latest times. When they stop, the times above the median count too,
//! as far as each is a usual step after the one before. Any other time waits until later records agree with it.

use std::time::{Duration, Instant};

/// Up to seven outliers in a row leave the median of so many times alone.
const WINDOW: usize = 15;
/// A rise of up to this much is never in doubt.
const SMALL_STEP_MS: i64 = 1000;
/// How many times the usual gap between records a step may be.
const USUAL_STEPS: i64 = 3;
/// The longest step while too few records have come to say what is usual.
const LONGEST_EARLY_STEP_MS: i64 = 3_600_000;
/// A longer rise of the median must last for so many records or so long, which outlasts one producer's batch.
const JUMP_RECORDS: u64 = 1000;
/// This is also how long no record must come before the latest ones are judged without later ones.
pub const QUIET: Duration = Duration::from_millis(500);
/// The same for a leap past the time of day, which is far more often a wrong clock than a real gap. No pause cuts it short.
const LEAP: (u64, Duration) = (100_000, Duration::from_secs(60));
/// A time this near the clock needs no other record to agree.
const NEAR_CLOCK_MS: i64 = 60_000;

/// The latest event times, and how many there have been.
#[derive(Clone, Copy, Default)]
pub struct RecentTimes {
    ring: [i64; WINDOW + 1],
    count: u64,
}

impl RecentTimes {
    #[inline(always)]
    pub fn push(&mut self, time: i64) {
        self.ring[self.count as usize % (WINDOW + 1)] = time;
        self.count += 1;
    }

    /// Leaves it empty, and is `None` if it was.
    pub fn take(&mut self) -> Option<Self> {
        (self.count > 0).then(|| std::mem::take(self))
    }

    pub fn append(&mut self, later: &Self) {
        self.count += later.count.saturating_sub(WINDOW as u64);
        later.times().for_each(|time| self.push(time));
    }

    fn times(&self) -> impl Iterator<Item = i64> {
        (self.count.saturating_sub(WINDOW as u64)..self.count).map(|at| self.ring[at as usize % (WINDOW + 1)])
    }

    fn sorted(&self) -> Vec<i64> {
        let mut times = Vec::from_iter(self.times());
        times.sort_unstable();
        times
    }

    /// Times that have yet to come count as the lowest.
    fn median(&self) -> Option<i64> {
        self.sorted().into_iter().nth_back(WINDOW / 2)
    }

    /// How far one time may be after the one before, by the median of the gaps between these.
    fn usual_step(&self) -> i64 {
        let mut gaps = Vec::from_iter(self.sorted().windows(2).map(|pair| pair[1].saturating_sub(pair[0])));
        gaps.sort_unstable();
        // One gap alone says nothing of what is usual.
        let usual_gap = if gaps.len() < 2 { 0 } else { gaps[(gaps.len() - 1) / 2] };
        let limit = if self.median().is_some() { i64::MAX } else { LONGEST_EARLY_STEP_MS };
        usual_gap.saturating_mul(USUAL_STEPS).min(limit)
    }
}

pub struct Progress {
    /// It never goes back.
    pub time: i64,
    recent: RecentTimes,
    /// When `time` last rose.
    rose_at: Option<Instant>,
    /// The latest median that was no leap, and how many records had come by then.
    baseline: Option<(i64, u64)>,
    /// When the latest record came, until the pause after it has been judged.
    unjudged_since: Option<Instant>,
    jump: Option<Jump>,
}

/// A long rise of the median that has yet to last.
#[derive(Clone, Copy)]
struct Jump {
    least: i64,
    from_count: u64,
    since: Instant,
    is_leap: bool,
}

impl Progress {
    pub fn new() -> Self {
        Self {
            time: i64::MIN,
            recent: RecentTimes::default(),
            rose_at: None,
            baseline: None,
            unjudged_since: None,
            jump: None,
        }
    }

    pub fn has_delivered(&self) -> bool {
        self.recent.count > 0
    }

    /// `clock` is the time of day.
    pub fn observe(&mut self, times: &RecentTimes, now: Instant, clock: i64) {
        self.recent.append(times);
        self.unjudged_since = Some(now);
        let (Some(median), count) = (self.recent.median(), self.recent.count) else { return };
        let is_leap = self.is_leap(median, clock);
        if !is_leap {
            self.baseline = Some((median, count));
        }
        if median <= self.time.saturating_add(SMALL_STEP_MS) {
            return self.rise_to(median, now);
        }
        self.jump.take_if(|jump| jump.is_leap != is_leap);
        let start = Jump { least: median, from_count: count, since: now, is_leap };
        let jump = self.jump.get_or_insert(start);
        jump.least = jump.least.min(median);
        let (records, time) = if is_leap { LEAP } else { (JUMP_RECORDS, QUIET) };
        if count - jump.from_count >= records || now - jump.since >= time {
            let least = jump.least;
            self.rise_to(least, now);
            (self.baseline, self.jump) = (Some((median, count)), Some(Jump { is_leap: false, ..start }));
        }
    }

    /// Whether a time is past the clock, and further from earlier records than usual steps could have gone.
    fn is_leap(&self, time: i64, clock: i64) -> bool {
        let horizon = clock.saturating_add(NEAR_CLOCK_MS);
        if time <= horizon {
            return false;
        }
        let (from, from_count) = self.baseline.unwrap_or_else(|| (self.recent.sorted()[0], 0));
        let steps = (self.recent.count - from_count) as i64 + WINDOW as i64;
        from <= horizon && time.saturating_sub(from) > self.recent.usual_step().max(1).saturating_mul(steps)
    }

    /// Takes on the latest records of a partition that has ended before they were agreed with.
    pub fn absorb(&mut self, ended: &Self, now: Instant, clock: i64) {
        if ended.has_delivered() {
            self.baseline = self.baseline.or(ended.baseline.map(|(time, _)| (time, 0)));
            self.observe(&ended.recent, now, clock);
        }
    }

    /// When [`judge_pause`](Self::judge_pause) has something to do.
    pub fn pause_due(&self) -> Option<Instant> {
        self.unjudged_since.map(|since| since + QUIET)
    }

    /// Accepts the latest times that are plausible, if no record has come for a while. `clock` is the time of day.
    pub fn judge_pause(&mut self, now: Instant, clock: i64) {
        let Some(last_record) = self.unjudged_since.take_if(|since| now - *since >= QUIET) else { return };
        let leap = self.jump.filter(|jump| jump.is_leap);
        self.rise_to(self.plausible(last_record, clock), last_record);
        self.jump = leap;
    }

    /// Where a pause would take it, for a checkpoint. A long rise is left out, since later records may yet undo it.
    pub fn resting_time(&self, clock: i64) -> i64 {
        let is_in_doubt = self.jump.is_some() && self.time > i64::MIN;
        self.unjudged_since.filter(|_| !is_in_doubt).map_or(self.time, |since| self.plausible(since, clock))
    }

    fn plausible(&self, last_record: Instant, clock: i64) -> i64 {
        // Live input may move on by the time that has passed, as after a night without records.
        let waited = self.rose_at.map_or(0, |rose| last_record.saturating_duration_since(rose).as_millis());
        let longest_step = SMALL_STEP_MS.max(self.recent.usual_step()).max(2 * waited as i64);

        let sorted = self.recent.sorted();
        let first = sorted[0];
        let is_live = first.abs_diff(clock) <= NEAR_CLOCK_MS as u64;
        let start = match self.recent.median() {
            Some(median) if self.jump.is_some_and(|jump| jump.is_leap && jump.least <= median) => {
                self.baseline.map(|(time, _)| time)
            }
            median => median.or((is_live || sorted.len() > 2 && first <= clock).then_some(first)),
        };
        let mut time = self.time.max(start.unwrap_or(i64::MIN));
        for next in sorted {
            if next <= time.saturating_add(longest_step) {
                time = time.max(next);
            }
        }
        time
    }

    fn rise_to(&mut self, time: i64, now: Instant) {
        self.jump = None;
        if time > self.time {
            (self.time, self.rose_at) = (time, Some(now));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLOCK: i64 = 1_800_000_000_000;
    const HOUR: i64 = 3_600_000;
    const YEAR: i64 = 8760 * HOUR;

    struct Feed(Progress, Instant);

    impl Feed {
        fn new() -> Self {
            Self(Progress::new(), Instant::now())
        }

        fn add(&mut self, times: impl IntoIterator<Item = i64>) -> i64 {
            for time in times {
                let mut one = RecentTimes::default();
                one.push(time);
                self.1 += Duration::from_micros(100);
                self.0.observe(&one, self.1, CLOCK);
            }
            self.0.time
        }

        fn add_and_pause(&mut self, times: impl IntoIterator<Item = i64>) -> i64 {
            self.add(times);
            self.1 += QUIET;
            self.0.judge_pause(self.1, CLOCK);
            self.0.time
        }
    }

    #[test]
    fn outliers_on_either_side_never_pass_the_others_or_hold_them_back() {
        for seed in 0..300 {
            let (mut random, mut feed) = (fastrand::Rng::with_seed(seed), Feed::new());
            let step = [1, 1000, HOUR][random.usize(..3)];
            let mut time = [0, CLOCK - YEAR, CLOCK + 70 * YEAR][random.usize(..3)];
            for _ in 0..30 {
                let good = Vec::from_iter((0..random.i64(16..40)).map(|at| time + (at + 1) * step));
                time = good[good.len() - 1];
                let offset = [-50 * YEAR, 1000 * step + 60_000, YEAR][random.usize(..3)];
                let outliers = (0..random.i64(0..=5)).map(|at| time + offset + at * step);
                let times = good.into_iter().chain(outliers);
                if random.bool() {
                    assert_eq!(feed.add_and_pause(times), time, "seed {seed}");
                } else {
                    assert!(feed.add(times) <= time, "seed {seed}");
                }
            }
        }
    }

    #[test]
    fn a_whole_batch_from_one_wrong_clock_is_outlasted() {
        let mut feed = Feed::new();
        feed.add((0..2000).chain(YEAR..YEAR + 500).chain(2000..4000));
        assert!((3900..4000).contains(&feed.0.time), "{}", feed.0.time);
    }

    #[test]
    fn the_first_records_need_each_other_or_the_clock() {
        let far = CLOCK + YEAR;
        for (times, expected) in [
            (&[far][..], i64::MIN),
            (&[far, far + 1, far + 2], i64::MIN),
            (&[CLOCK - 5], CLOCK - 5),
            (&[0, HOUR], i64::MIN),
            (&[0, YEAR, YEAR + 1], 0),
            (&[0, YEAR, 2 * YEAR], 0),
            (&[far, 0, HOUR, 2 * HOUR], 2 * HOUR),
        ] {
            assert_eq!(Feed::new().add_and_pause(times.iter().copied()), expected, "{times:?}");
        }
    }

    #[test]
    fn outliers_do_not_say_what_gap_is_usual() {
        let time = CLOCK - 9 * YEAR;
        for others in [[time + YEAR, time + 2 * YEAR], [0, time + YEAR]] {
            assert_eq!(Feed::new().add_and_pause([time; 20].into_iter().chain(others)), time);
        }
        let minutes = (0..20).chain([28]).map(|minute| time + minute * 60_000);
        assert_eq!(Feed::new().add_and_pause(minutes), time + 19 * 60_000);
    }

    #[test]
    fn a_leap_past_the_clock_must_last_but_steps_past_it_need_not() {
        let (mut feed, far) = (Feed::new(), CLOCK + 70 * YEAR);
        for burst in [8, 3000] {
            feed.add_and_pause(CLOCK - 20..CLOCK);
            assert!(feed.add_and_pause(far..far + burst) < CLOCK);
        }
        feed.1 += LEAP.1;
        assert!(feed.add_and_pause([far + 3000]) >= far);
        let days = (-500..=500).map(|day| CLOCK + day * 24 * HOUR);
        assert_eq!(Feed::new().add_and_pause(days), CLOCK + 500 * 24 * HOUR);
    }

    #[test]
    fn a_real_gap_counts_once_records_or_the_clock_agree() {
        let mut feed = Feed::new();
        assert_eq!(feed.add_and_pause(0..100), 99);
        assert_eq!(feed.add_and_pause([YEAR]), 99);
        assert_eq!(feed.add_and_pause(YEAR + 1..YEAR + 8), YEAR + 7);
        feed.1 += Duration::from_secs(8 * 3600);
        assert_eq!(feed.add_and_pause([YEAR + 8 * HOUR]), YEAR + 8 * HOUR);
    }
}
