//! A queue with one reader. Posting never waits: credit bounds what is in it.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use super::mail::Envelope;

#[derive(Default)]
pub struct Mailbox {
    state: Mutex<State>,
    arrival: Condvar,
    has_mail: AtomicBool,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Envelope>,
    closed: bool,
}

impl Mailbox {
    pub fn post(&self, envelope: Envelope) {
        let mut state = self.state.lock();
        if !state.closed {
            state.queue.push_back(envelope);
            self.has_mail.store(true, Relaxed);
            drop(state);
            self.arrival.notify_one();
        }
    }

    /// A hint that is cheap enough to ask for each tuple.
    #[inline]
    pub fn has_mail(&self) -> bool {
        self.has_mail.load(Relaxed)
    }

    /// Moves all mail to the back of `queue`.
    pub fn collect(&self, queue: &mut VecDeque<Envelope>) {
        if self.has_mail() {
            let mut state = self.state.lock();
            self.has_mail.store(false, Relaxed);
            queue.append(&mut state.queue);
        }
    }

    /// Returns once there is mail, or at the deadline.
    pub fn wait(&self, deadline: Option<Instant>) {
        let mut state = self.state.lock();
        let is_empty = |state: &mut State| state.queue.is_empty();
        match deadline {
            Some(deadline) if deadline <= Instant::now() => {}
            Some(deadline) => drop(self.arrival.wait_while_until(&mut state, is_empty, deadline)),
            None => self.arrival.wait_while(&mut state, is_empty),
        }
    }

    /// Drops all mail, now and later.
    pub fn close(&self) {
        *self.state.lock() = State { queue: VecDeque::new(), closed: true };
    }
}
