//! How far in event time each source partition has got, as seen in what one executor emits.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use gale_model::settings::IdleAfter;

use super::progress::{Progress, RecentTimes};
use super::{PartitionStatus, UNNAMED, Watermark};
use crate::Clock;
use crate::plan::ExecutorId;

/// A long wait for credit between two runs must not pass for starvation, so it counts as this share at most.
const LONGEST_GAP_SHARE: u32 = 5;

pub struct Sources {
    /// The partition that each sender is reading.
    reading: HashMap<ExecutorId, u64>,
    partitions: HashMap<(ExecutorId, u64), Partition>,
    current: Option<(ExecutorId, u64)>,
    /// The partitions that have ended, as one. Each may have had too few records to agree on a time.
    ended: Progress,
    /// The furthest that any partition has got, including those that have ended.
    latest: i64,
    /// When a partition may next have paused.
    pub pause_due: Option<Instant>,
    idle_after: IdleAfter,
}

struct Partition {
    progress: Progress,
    /// Whether its sender has declared it idle.
    is_idle: bool,
    /// For how long it has been read without anything being emitted here, up to its latest run. A grouping or a
    /// filter can starve an executor of a partition that is far from idle.
    starved: Option<(Duration, Instant)>,
}

fn unseen() -> Partition {
    Partition { progress: Progress::new(), is_idle: false, starved: None }
}

impl Sources {
    pub fn new(
        senders: impl Iterator<Item = ExecutorId>,
        idle_after: IdleAfter,
        latest: Option<i64>,
    ) -> Self {
        let reading: HashMap<_, _> = senders.map(|sender| (sender, UNNAMED)).collect();
        let partitions = reading.keys().map(|&sender| ((sender, UNNAMED), unseen())).collect();
        let latest = latest.unwrap_or(i64::MIN);
        Self {
            reading,
            partitions,
            current: None,
            ended: Progress::new(),
            latest,
            pause_due: None,
            idle_after,
        }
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
            self.partitions
                .remove(&(from, id))
                .inspect(|it| self.ended.absorb(&it.progress, now, Clock::now()));
            self.latest = self.latest.max(self.ended.time);
            self.pause_due = self.pause_due.or(self.ended.pause_due());
            return;
        }
        let Partition { is_idle, starved, .. } = self.partitions.entry((from, id)).or_insert_with(unseen);
        *is_idle = status == PartitionStatus::Idle;
        let (so_far, last_run) = starved.take().unwrap_or((Duration::ZERO, now));
        if status == PartitionStatus::Reading {
            self.reading.insert(from, id);
            *starved = Some((so_far + (now - last_run).min(self.idle_after.empty / LONGEST_GAP_SHARE), now));
        }
    }

    pub fn observe(&mut self, times: &RecentTimes, now: Instant) {
        let progress = match self.current.and_then(|current| self.partitions.get_mut(&current)) {
            Some(partition) => {
                partition.starved = None;
                &mut partition.progress
            }
            None => &mut self.ended,
        };
        progress.observe(times, now, Clock::now());
        self.latest = self.latest.max(progress.time);
        self.pause_due = self.pause_due.or(progress.pause_due());
    }

    /// Lets the partitions that have paused move on to their latest plausible times. `clock` is the time of day.
    pub fn judge_pauses(&mut self, now: Instant, clock: i64) {
        self.pause_due = None;
        for progress in self.partitions.values_mut().map(|it| &mut it.progress).chain([&mut self.ended]) {
            progress.judge_pause(now, clock);
            self.latest = self.latest.max(progress.time);
            self.pause_due = self.pause_due.into_iter().chain(progress.pause_due()).min();
        }
    }

    /// The time that the watermark reaches if no more input comes.
    pub fn resting_time(&self, clock: i64) -> i64 {
        let all = self.partitions.values().map(|it| &it.progress).chain([&self.ended]);
        all.map(|progress| progress.resting_time(clock)).fold(self.latest, i64::max)
    }

    pub fn watermark(&self) -> Watermark {
        let each = self.partitions.values().map(|Partition { progress, is_idle, starved }| {
            let limit = if progress.has_delivered() { self.idle_after.paused } else { self.idle_after.empty };
            let is_starved = starved.is_some_and(|(so_far, _)| so_far >= limit);
            Watermark { time: progress.time, is_idle: *is_idle || is_starved }
        });
        Watermark::of_all(each.chain([Watermark { time: self.latest, is_idle: true }]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partition_holds_time_back_until_it_is_idle_starved_or_ended() {
        let (mut sources, start) =
            (Sources::new(0..1, IdleAfter::of(Some(Duration::from_secs(5))), None), Instant::now());
        let mut step = |id, status, secs, emitted: Option<i64>| {
            sources.hear(0, id, status, start + Duration::from_secs(secs));
            sources.select(0);
            if let Some(time) = emitted {
                let mut times = RecentTimes::default();
                (0..15).for_each(|_| times.push(time));
                sources.observe(&times, start);
                sources.judge_pauses(start + Duration::from_secs(1), 0);
            }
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
