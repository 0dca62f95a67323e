//! What an executor is doing, and where its time has gone.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use gale_proto::v1::{ExecutorMetrics, ExecutorState};
use parking_lot::Mutex;

macro_rules! calls {
    ($($variant:ident $name:literal)*) => {
        /// A method of a spout or bolt.
        #[derive(Clone, Copy)]
        pub enum Call { $($variant),* }
        const CALL_NAMES: &[&str] = &[$($name),*];
    };
}

calls! {
    None "" Open "open" Activate "activate" Deactivate "deactivate" NextTuple "next_tuple" Ack "ack" Fail "fail"
    Close "close" Prepare "prepare" Execute "execute" Tick "execute (tick)" Wake "wake" Flush "flush" Cleanup "cleanup"
    Timer "timer" Watermark "watermark" Checkpoint "checkpoint" Committed "committed"
}

impl Call {
    pub fn name(self) -> &'static str {
        CALL_NAMES[self as usize]
    }
}

/// An executor's state and current call. A busy one renews its state every few milliseconds, so an old one means a
/// long call.
pub struct Activity {
    call: AtomicU8,
    period: Mutex<StatePeriod>,
    started: Instant,
}

struct StatePeriod {
    state: ExecutorState,
    since: Instant,
    /// Since when a child process has been at its present tuple. An executor that only waits for that is busy.
    child_since: Option<Instant>,
    /// Totals of the earlier periods.
    busy: Duration,
    blocked: Duration,
}

impl StatePeriod {
    /// The state to show, and since when it holds.
    fn shown(&self) -> (ExecutorState, Instant) {
        match (self.state, self.child_since) {
            (ExecutorState::Idle | ExecutorState::Busy, Some(since)) => (ExecutorState::Busy, since),
            _ => (self.state, self.since),
        }
    }

    /// The busy and the blocked time up to `now`.
    fn totals(&self, now: Instant) -> (Duration, Duration) {
        let length_if = |state| if self.shown().0 == state { now - self.since } else { Duration::ZERO };
        (self.busy + length_if(ExecutorState::Busy), self.blocked + length_if(ExecutorState::Blocked))
    }
}

impl Default for Activity {
    fn default() -> Self {
        let started = Instant::now();
        let period = StatePeriod {
            state: ExecutorState::Idle,
            since: started,
            child_since: None,
            busy: Duration::ZERO,
            blocked: Duration::ZERO,
        };
        Self { call: AtomicU8::new(Call::None as u8), period: Mutex::new(period), started }
    }
}

impl Activity {
    #[inline(always)]
    pub fn enter(&self, call: Call) {
        self.call.store(call as u8, Relaxed);
    }

    pub fn work_from(&self, now: Instant) {
        self.switch(ExecutorState::Busy, now);
    }

    /// Runs a wait that is Gale's own, and so no sign of a stuck call.
    pub fn pausing<R>(&self, state: ExecutorState, wait: impl FnOnce() -> R) -> R {
        self.switch(state, Instant::now());
        let result = wait();
        self.work_from(Instant::now());
        result
    }

    pub fn stop(&self) {
        self.set_child_since(None);
        self.switch(ExecutorState::Idle, Instant::now());
    }

    pub fn set_child_since(&self, child_since: Option<Instant>) {
        let mut period = self.period.lock();
        let now = Instant::now();
        let (busy, blocked) = period.totals(now);
        *period = StatePeriod { since: now, child_since, busy, blocked, ..*period };
    }

    fn switch(&self, state: ExecutorState, now: Instant) {
        let mut period = self.period.lock();
        let (busy, blocked) = period.totals(now);
        // A child cannot be heard while its executor is blocked, so that time is not held against it.
        let was_blocked = period.state == ExecutorState::Blocked;
        let child_since = period.child_since.map(|since| if was_blocked { now } else { since });
        *period = StatePeriod { state, since: now.max(period.since), child_since, busy, blocked };
    }

    /// For how long a busy executor has been in its current slice of work.
    pub fn busy_for(&self) -> Option<Duration> {
        let (state, since) = self.period.lock().shown();
        (state == ExecutorState::Busy).then(|| since.elapsed())
    }

    pub fn describe(&self, metrics: &mut ExecutorMetrics) {
        let (period, now) = (self.period.lock(), Instant::now());
        let ((busy, blocked), figures) = (period.totals(now), metrics.figures.get_or_insert_default());
        [figures.elapsed_ns, figures.busy_ns, figures.blocked_ns] =
            [now - self.started, busy, blocked].map(|time| time.as_nanos() as u64);
        let (state, since) = period.shown();
        metrics.set_state(state);
        metrics.state_ms = (now - since).as_millis() as u64;
        if period.child_since.is_some() {
            metrics.call = Call::Execute.name().to_owned();
        } else if state != ExecutorState::Idle {
            metrics.call = CALL_NAMES[usize::from(self.call.load(Relaxed))].to_owned();
        }
    }
}
