//! Sends buffered records that executors have not sent themselves, and tells busy executors to end their slice.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::router::MailRouter;
use super::sender::Sender;

const TICK: Duration = Duration::from_millis(2);

const UNLISTED: u8 = 0;
const ARMED: u8 = 1;
/// Shipped once and due one more visit. A writer checks the alarm without a fence, so it can miss being
/// disarmed just as the flusher misses its last record; the second visit finds that record.
const COOLING: u8 = 2;

/// Whether the flusher watches a sender, and whether the sender's slice of work is over.
#[derive(Default)]
pub struct Alarm {
    state: AtomicU8,
    due: AtomicBool,
}

impl Alarm {
    /// Whether a tick has passed since [`Flusher::start_slice`].
    #[inline(always)]
    pub fn is_due(&self) -> bool {
        self.due.load(Relaxed)
    }

    #[inline(always)]
    pub fn is_armed(&self) -> bool {
        self.state.load(Relaxed) == ARMED
    }

    pub fn ring(&self) {
        self.due.store(true, Relaxed);
    }
}

#[derive(Default)]
pub struct Flusher {
    state: Mutex<State>,
    work: Condvar,
}

#[derive(Default)]
struct State {
    enlisted: Vec<Arc<Sender>>,
    stopped: bool,
}

impl Flusher {
    /// Starts a stretch of work that should end when the alarm is due, which spares a clock read per tuple.
    pub fn start_slice(&self, sender: &Arc<Sender>) {
        sender.alarm.due.store(false, Relaxed);
        self.arm(sender);
    }

    /// Has the sender shipped within a tick. Call it after each write that finds the alarm unarmed.
    #[cold]
    pub fn arm(&self, sender: &Arc<Sender>) {
        if sender.alarm.state.swap(ARMED, AcqRel) == UNLISTED {
            self.state.lock().enlisted.push(Arc::clone(sender));
            self.work.notify_one();
        }
    }

    /// The flusher's thread. It sleeps while no sender is armed.
    pub fn run(&self, router: &MailRouter) {
        let mut watched = Vec::new();
        loop {
            let mut state = self.state.lock();
            self.work.wait_while(&mut state, |state| {
                watched.is_empty() && state.enlisted.is_empty() && !state.stopped
            });
            if state.stopped {
                return;
            }
            drop(state);
            std::thread::sleep(TICK);
            watched.append(&mut self.state.lock().enlisted);
            watched.retain(|sender| visit(sender, router));
        }
    }

    pub fn stop(&self) {
        self.state.lock().stopped = true;
        self.work.notify_one();
    }
}

/// Ships a sender, and says whether it needs another visit.
fn visit(sender: &Sender, router: &MailRouter) -> bool {
    let state = &sender.alarm.state;
    let was_cooling = state.swap(COOLING, AcqRel) == COOLING;
    sender.alarm.ring();
    let shipped = sender.try_ship(router);
    !(was_cooling && shipped && state.compare_exchange(COOLING, UNLISTED, AcqRel, Relaxed).is_ok())
}
