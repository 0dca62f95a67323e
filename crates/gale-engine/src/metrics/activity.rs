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
    /// Totals of the earlier periods.
    busy: Duration,
    blocked: Duration,
}

impl StatePeriod {
    /// The busy and the blocked time up to `now`.
    fn totals(&self, now: Instant) -> (Duration, Duration) {
        let length_if = |state| if self.state == state { now - self.since } else { Duration::ZERO };
        (self.busy + length_if(ExecutorState::Busy), self.blocked + length_if(ExecutorState::Blocked))
    }
}

impl Default for Activity {
    fn default() -> Self {
        let started = Instant::now();
        let period = StatePeriod {
            state: ExecutorState::Idle,
            since: started,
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
        self.switch(ExecutorState::Idle, Instant::now());
    }

    fn switch(&self, state: ExecutorState, now: Instant) {
        let mut period = self.period.lock();
        let (busy, blocked) = period.totals(now);
        *period = StatePeriod { state, since: now.max(period.since), busy, blocked };
    }

    /// For how long a busy executor has been in its current slice of work.
    pub fn busy_for(&self) -> Option<Duration> {
        let period = self.period.lock();
        (period.state == ExecutorState::Busy).then(|| period.since.elapsed())
    }

    pub fn describe(&self, metrics: &mut ExecutorMetrics) {
        let (period, now) = (self.period.lock(), Instant::now());
        let ((busy, blocked), figures) = (period.totals(now), metrics.figures.get_or_insert_default());
        [figures.elapsed_ns, figures.busy_ns, figures.blocked_ns] =
            [now - self.started, busy, blocked].map(|time| time.as_nanos() as u64);
        metrics.set_state(period.state);
        metrics.state_ms = (now - period.since).as_millis() as u64;
        if period.state != ExecutorState::Idle {
            metrics.call = CALL_NAMES[usize::from(self.call.load(Relaxed))].to_owned();
        }
    }
}
