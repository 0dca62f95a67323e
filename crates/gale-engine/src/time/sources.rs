//! How far in event time each source partition has got, as seen in what one executor emits.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::{News, Watermark};
use crate::plan::ExecutorId;

/// The one partition of a sender that has named none.
pub const UNNAMED: u64 = u64::MAX;
/// One run that yields nothing, followed by a long wait for credit, must not count as starvation.
const FEWEST_EMPTY_RUNS: u32 = 3;

pub struct Sources {
    /// The partition that each sender is reading.
    reading: HashMap<ExecutorId, u64>,
    partitions: HashMap<(ExecutorId, u64), Progress>,
    current: Option<(ExecutorId, u64)>,
    /// Of all partitions, those that have ended too.
    latest: i64,
    idle_after: Duration,
}

struct Progress {
    watermark: Watermark,
    /// Since when, and in how many runs, it has been read without anything being emitted here. A grouping or a
    /// filter can starve an executor of a partition that is far from idle.
    empty_runs: Option<(Instant, u32)>,
}

const UNSEEN: Progress = Progress { watermark: Watermark::NONE, empty_runs: None };

impl Sources {
    pub fn new(senders: impl Iterator<Item = ExecutorId>, idle_after: Duration) -> Self {
        let reading: HashMap<_, _> = senders.map(|sender| (sender, UNNAMED)).collect();
        let partitions = reading.keys().map(|&sender| ((sender, UNNAMED), UNSEEN)).collect();
        Self { reading, partitions, current: None, latest: i64::MIN, idle_after }
    }

    pub fn is_current(&self, from: ExecutorId) -> bool {
        self.current == self.reading.get(&from).map(|&id| (from, id))
    }

    /// Makes the partition that a sender is reading the current one, and returns it.
    pub fn select(&mut self, from: ExecutorId) -> u64 {
        self.current.insert((from, self.reading.get(&from).copied().unwrap_or(UNNAMED))).1
    }

    pub fn is_idle(&self, from: ExecutorId, id: u64) -> Option<bool> {
        self.partitions.get(&(from, id)).map(|progress| progress.watermark.is_idle)
    }

    pub fn hear(&mut self, from: ExecutorId, id: u64, news: News, now: Instant) {
        if news == News::Ended {
            self.partitions.remove(&(from, id));
            return;
        }
        let Progress { watermark, empty_runs } = self.partitions.entry((from, id)).or_insert(UNSEEN);
        if news == News::Reading {
            self.reading.insert(from, id);
            let (since, runs) = empty_runs.get_or_insert((now, 0));
            *runs = runs.saturating_add(1);
            watermark.is_idle = *runs > FEWEST_EMPTY_RUNS && now - *since >= self.idle_after;
        } else {
            (watermark.is_idle, *empty_runs) = (news == News::Idle, None);
        }
    }

    pub fn observe(&mut self, time: i64) {
        self.latest = self.latest.max(time);
        if let Some(progress) = self.current.and_then(|current| self.partitions.get_mut(&current)) {
            let watermark = Watermark { time: progress.watermark.time.max(time), is_idle: false };
            *progress = Progress { watermark, empty_runs: None };
        }
    }

    pub fn watermark(&self) -> Watermark {
        let past = Watermark { time: self.latest, is_idle: true };
        Watermark::of_all(self.partitions.values().map(|progress| progress.watermark).chain([past]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partition_holds_time_back_until_it_is_idle_starved_or_ended() {
        let (mut sources, start) = (Sources::new(0..1, Duration::from_secs(5)), Instant::now());
        let mut step = |id, news, secs, emitted: Option<i64>| {
            sources.hear(0, id, news, start + Duration::from_secs(secs));
            sources.select(0);
            emitted.into_iter().for_each(|time| sources.observe(time));
            sources.watermark().time
        };
        step(2, News::Live, 0, None);
        step(UNNAMED, News::Ended, 0, None);
        assert_eq!(step(1, News::Reading, 0, Some(100)), i64::MIN);
        assert_eq!(step(2, News::Reading, 0, Some(10)), 10);
        assert_eq!(step(2, News::Idle, 0, None), 100);
        assert_eq!(step(2, News::Reading, 0, Some(20)), 20);
        assert_eq!([1, 9, 9, 9].map(|secs| step(2, News::Reading, secs, None)), [20, 20, 20, 100]);
        assert_eq!(step(2, News::Reading, 9, Some(300)), 100);
        assert_eq!(step(1, News::Ended, 9, None), 300);
    }
}
