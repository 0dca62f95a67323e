//! How far in event time each source partition has got, as seen in what one executor emits.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::{PartitionStatus, UNNAMED, Watermark};
use crate::plan::ExecutorId;

/// A long wait for credit between two runs must not pass for starvation, so it counts as this share at most.
const LONGEST_GAP_SHARE: u32 = 5;

pub struct Sources {
    /// The partition that each sender is reading.
    reading: HashMap<ExecutorId, u64>,
    partitions: HashMap<(ExecutorId, u64), Progress>,
    current: Option<(ExecutorId, u64)>,
    /// The latest event time of any partition, including those that have ended.
    pub latest: i64,
    idle_after: Duration,
}

struct Progress {
    /// The partition's latest time, and whether its sender has declared it idle.
    watermark: Watermark,
    /// For how long it has been read without anything being emitted here, up to its latest run. A grouping or a
    /// filter can starve an executor of a partition that is far from idle.
    starved: Option<(Duration, Instant)>,
}

const UNSEEN: Progress = Progress { watermark: Watermark::NONE, starved: None };

impl Sources {
    pub fn new(senders: impl Iterator<Item = ExecutorId>, idle_after: Duration, latest: Option<i64>) -> Self {
        let reading: HashMap<_, _> = senders.map(|sender| (sender, UNNAMED)).collect();
        let partitions = reading.keys().map(|&sender| ((sender, UNNAMED), UNSEEN)).collect();
        Self { reading, partitions, current: None, latest: latest.unwrap_or(i64::MIN), idle_after }
    }

    pub fn is_current(&self, from: ExecutorId) -> bool {
        self.current == self.reading.get(&from).map(|&id| (from, id))
    }

    /// Makes the partition that a sender is reading the current one, and returns it.
    pub fn select(&mut self, from: ExecutorId) -> u64 {
        self.current.insert((from, self.reading.get(&from).copied().unwrap_or(UNNAMED))).1
    }

    pub fn has(&self, from: ExecutorId, id: u64) -> bool {
        self.partitions.contains_key(&(from, id))
    }

    pub fn hear(&mut self, from: ExecutorId, id: u64, status: PartitionStatus, now: Instant) {
        if status == PartitionStatus::Ended {
            self.partitions.remove(&(from, id));
            return;
        }
        let Progress { watermark, starved } = self.partitions.entry((from, id)).or_insert(UNSEEN);
        watermark.is_idle = status == PartitionStatus::Idle;
        let (so_far, last_run) = starved.take().unwrap_or((Duration::ZERO, now));
        if status == PartitionStatus::Reading {
            self.reading.insert(from, id);
            *starved = Some((so_far + (now - last_run).min(self.idle_after / LONGEST_GAP_SHARE), now));
        }
    }

    pub fn observe(&mut self, time: i64) {
        self.latest = self.latest.max(time);
        if let Some(progress) = self.current.and_then(|current| self.partitions.get_mut(&current)) {
            (progress.watermark.time, progress.starved) = (progress.watermark.time.max(time), None);
        }
    }

    pub fn watermark(&self) -> Watermark {
        let each = self.partitions.values().map(|Progress { watermark, starved }| {
            let is_starved = starved.is_some_and(|(so_far, _)| so_far >= self.idle_after);
            Watermark { is_idle: watermark.is_idle || is_starved, ..*watermark }
        });
        Watermark::of_all(each.chain([Watermark { time: self.latest, is_idle: true }]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partition_holds_time_back_until_it_is_idle_starved_or_ended() {
        let (mut sources, start) = (Sources::new(0..1, Duration::from_secs(5), None), Instant::now());
        let mut step = |id, status, secs, emitted: Option<i64>| {
            sources.hear(0, id, status, start + Duration::from_secs(secs));
            sources.select(0);
            emitted.into_iter().for_each(|time| sources.observe(time));
            sources.watermark().time
        };
        step(2, PartitionStatus::Live, 0, None);
        step(UNNAMED, PartitionStatus::Ended, 0, None);
        assert_eq!(step(1, PartitionStatus::Reading, 0, Some(100)), i64::MIN);
        assert_eq!(step(2, PartitionStatus::Reading, 0, Some(10)), 10);
        // What a tick emits does not revive it.
        assert_eq!(step(2, PartitionStatus::Idle, 0, Some(15)), 100);
        assert_eq!(step(2, PartitionStatus::Reading, 0, Some(20)), 20);
        let runs = [1, 1, 60, 61, 62, 63, 64].map(|secs| step(2, PartitionStatus::Reading, secs, None));
        assert_eq!(runs, [20, 20, 20, 20, 20, 20, 100]);
        assert_eq!(step(2, PartitionStatus::Reading, 64, Some(300)), 100);
        assert_eq!(step(1, PartitionStatus::Ended, 64, None), 300);
    }
}
