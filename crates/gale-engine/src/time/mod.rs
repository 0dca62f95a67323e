//! Watermarks at run time. Each component's role in them is decided in [`gale_model::time`].

mod followed;
mod progress;
mod sources;
pub mod spout;

use std::time::{Duration, Instant};

use gale_model::time::{DEFAULT_LAG, TimeRole};

use self::followed::InputWatermarks;
pub use self::progress::RecentTimes;
use self::sources::Sources;
use crate::Clock;
use crate::executor::TaskEnvironment;
use crate::flow::mail::Signal;
use crate::flow::output::Output;
use crate::flow::record::edge_at;
use crate::plan::ExecutorId;

/// The one partition of a sender that has named none.
pub const UNNAMED: u64 = u64::MAX;
/// Each watermark ships the sender's open batches, so they are spaced out, and more so the more receivers there are.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
const INTERVAL_PER_RECEIVER: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Watermark {
    pub time: i64,
    /// Whether the sender has nothing to read, so that nobody should wait for it.
    pub is_idle: bool,
}

impl Watermark {
    pub const NONE: Self = Self { time: i64::MIN, is_idle: false };

    /// The least of those that are not idle. If all are, nothing is left to wait for, so it is the greatest.
    fn of_all(all: impl Iterator<Item = Self>) -> Self {
        let (least, greatest) = all.fold((None, i64::MIN), |(least, greatest): (Option<i64>, i64), it| {
            (least.into_iter().chain((!it.is_idle).then_some(it.time)).min(), greatest.max(it.time))
        });
        Self { time: least.unwrap_or(greatest), is_idle: least.is_none() }
    }
}

/// What a sender says about one of its partitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartitionStatus {
    /// Tuples of it may come.
    Live,
    /// The tuples that follow are of it.
    Reading,
    Idle,
    Ended,
}

/// One executor's event time, for one incarnation.
pub struct WatermarkTracker {
    role: TimeRole,
    sources: Sources,
    followed: InputWatermarks,
    /// The partition that receivers believe to be current.
    told: Option<u64>,
    sent: Watermark,
    /// Whether the watermark may differ from the one that was sent.
    may_have_changed: bool,
    next_send: Instant,
    interval: Duration,
}

impl WatermarkTracker {
    /// A spout has no upstream executor, so it counts as its own sender.
    pub fn new(env: &TaskEnvironment, output: &Output) -> Self {
        let (plan, executor) = (&env.shared.plan, env.executor);
        let context = env.context(env.tasks().start);
        let restored = context.restored_tasks().iter().filter_map(|task| task.watermark).max();
        let role = plan.component_of(executor).time.clone();
        let senders = Vec::from_iter(plan.senders(executor));
        let senders = if senders.is_empty() { vec![executor] } else { senders };
        let is_followed = |&sender: &ExecutorId| role.follows.contains(&plan.component_of(sender).id);
        let reads_raw_times = senders
            .iter()
            .any(|sender| is_followed(sender) && plan.component_of(*sender).time.follows.is_empty());
        let lag = match &role.wanted {
            Some(wanted) if wanted.has_default_lag && reads_raw_times => DEFAULT_LAG.as_millis() as i64,
            wanted => wanted.as_ref().map_or(0, |wanted| wanted.lag_ms),
        };
        if role.tells_partitions {
            let tell = |id, status| output.signal(Signal::Partition { id, status });
            senders.iter().for_each(|&sender| tell(passed_on(sender, UNNAMED), PartitionStatus::Live));
            tell(UNNAMED, PartitionStatus::Ended);
        }
        Self {
            sources: Sources::new(senders.iter().copied(), plan.settings.idle_after, restored),
            followed: InputWatermarks::new(
                senders.into_iter().filter(is_followed),
                lag,
                restored.filter(|_| !role.follows.is_empty()),
            ),
            role,
            told: None,
            sent: Watermark::NONE,
            may_have_changed: restored.is_some(),
            next_send: Instant::now(),
            interval: SHORTEST_INTERVAL.max(INTERVAL_PER_RECEIVER * output.sender.channels.len() as u32),
        }
    }

    /// The executor's own watermark, if it follows any.
    pub fn watermark(&self) -> i64 {
        self.followed.own().time
    }

    /// What a checkpoint keeps: its watermark, or else the latest time that it has emitted, to which the watermark
    /// rises if no more input comes.
    pub fn stored(&self) -> Option<i64> {
        let time = if self.role.stamps.is_empty() {
            self.watermark()
        } else {
            self.sources.resting_time(Clock::now())
        };
        Some(time).filter(|&time| time > i64::MIN)
    }

    pub fn hears_partitions(&self) -> bool {
        self.role.hears_partitions()
    }

    /// Whether tuples from this sender are of another partition than those before.
    pub fn is_switch(&self, from: ExecutorId) -> bool {
        self.hears_partitions() && !self.sources.is_current(from)
    }

    /// What is emitted from now on comes of this sender's tuples.
    pub fn switch_to(&mut self, from: ExecutorId, output: &Output) {
        let id = passed_on(from, self.sources.select(from));
        if self.role.tells_partitions && self.told.replace(id) != Some(id) {
            output.signal(Signal::Partition { id, status: PartitionStatus::Reading });
        }
    }

    pub fn on_partition(&mut self, from: ExecutorId, id: u64, status: PartitionStatus, output: &Output) {
        self.sources.hear(from, id, status, Instant::now());
        self.may_have_changed = true;
        if status == PartitionStatus::Reading {
            self.told = None;
            self.switch_to(from, output);
        } else if self.role.tells_partitions {
            output.signal(Signal::Partition { id: passed_on(from, id), status });
        }
    }

    /// A sender that names no partitions counts as one partition. For such a sender, this returns the status that
    /// its watermark implies.
    pub fn on_watermark(&mut self, from: ExecutorId, watermark: Watermark) -> Option<Signal> {
        self.may_have_changed |= self.followed.hear(from, watermark);
        let status = if watermark.is_idle { PartitionStatus::Idle } else { PartitionStatus::Reading };
        self.sources.has(from, UNNAMED).then_some(Signal::Partition { id: UNNAMED, status })
    }

    /// Notes the latest times that were emitted since the last call.
    pub fn observe(&mut self, times: Option<RecentTimes>) {
        if let Some(times) = times {
            self.sources.observe(&times, Instant::now());
            self.may_have_changed = true;
        }
    }

    /// When [`send`](Self::send) should next be called.
    pub fn send_time(&self) -> Option<Instant> {
        let due = if self.may_have_changed { Some(self.next_send) } else { self.sources.pause_due };
        due.filter(|_| self.role.sends_watermarks)
    }

    /// Sends the watermark, if it has changed.
    pub fn send(&mut self, now: Instant, output: &Output) {
        if self.sources.pause_due.is_some_and(|due| due <= now) {
            self.sources.judge_pauses(now, Clock::now());
            self.may_have_changed = true;
        }
        if !std::mem::take(&mut self.may_have_changed) || !self.role.sends_watermarks {
            return;
        }
        let delay = self.role.wanted.as_ref().map_or(0, |wanted| wanted.output_delay_ms);
        let own = if self.role.follows.is_empty() { self.sources.watermark() } else { self.followed.own() };
        let watermark = Watermark { time: own.time.saturating_sub(delay), ..own };
        self.next_send = now + self.interval;
        if std::mem::replace(&mut self.sent, watermark) != watermark {
            output.signal(Signal::Watermark(watermark));
        }
    }
}

/// The id under which a sender's partition is told to others.
fn passed_on(sender: ExecutorId, id: u64) -> u64 {
    edge_at(sender as u64 + 1).wrapping_add(id)
}
