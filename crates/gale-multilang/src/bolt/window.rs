//! How many tuples a bolt's child may have waiting.
//!
//! The pipe is no bound: it holds minutes of a slow child's work, and some adapters read all that is in it.
//! Nor are acks, which a batching child holds back. But a child answers heartbeats in order, so each answer
//! shows how far it has read, and how quickly.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// The work that may wait for a child.
const BACKLOG: Duration = Duration::from_millis(50);
const FEWEST: u64 = 2;
const MOST: u64 = 2048;
const GROWTH: u64 = 4;

pub struct Window {
    sent: u64,
    read: u64,
    counted: u64,
    limit: u64,
    /// The child's time for a tuple, as last measured.
    pace: Duration,
    heartbeats: VecDeque<Heartbeat>,
}

struct Heartbeat {
    /// The tuples sent before it.
    follows: u64,
    /// Those of them that were unread.
    behind: u64,
    sent_at: Instant,
}

impl Window {
    pub fn new() -> Self {
        Self {
            sent: 0,
            read: 0,
            counted: 0,
            limit: FEWEST,
            pace: Duration::ZERO,
            heartbeats: VecDeque::new(),
        }
    }

    /// The number that the next tuple gets, from 1.
    pub fn next_number(&self) -> u64 {
        self.sent + 1
    }

    pub fn unread(&self) -> u64 {
        self.sent - self.read
    }

    /// How many the child has read since the last call.
    pub fn take_newly_read(&mut self) -> u64 {
        self.read - std::mem::replace(&mut self.counted, self.read)
    }

    /// About how long the child needs for what it has yet to read.
    pub fn backlog(&self) -> Duration {
        self.pace * self.unread() as u32
    }

    pub fn is_full(&self) -> bool {
        self.unread() >= self.limit
    }

    pub fn awaits_answer(&self) -> bool {
        !self.heartbeats.is_empty()
    }

    /// Whether a heartbeat should go now, so that its answer makes room before the child runs dry.
    pub fn wants_heartbeat(&self) -> bool {
        let covered = self.heartbeats.back().map_or(0, |last| last.follows).max(self.read);
        self.sent - covered >= self.limit / 2
    }

    pub fn sent_tuple(&mut self) {
        self.sent += 1;
    }

    pub fn sent_heartbeat(&mut self, now: Instant) {
        self.heartbeats.push_back(Heartbeat { follows: self.sent, behind: self.unread(), sent_at: now });
    }

    /// The child has shown that it has read the tuple with this number.
    pub fn has_read(&mut self, number: u64) {
        self.read = self.read.max(number);
    }

    /// pystorm also sends a `sync` after each error, so there may be no heartbeat to answer.
    pub fn answered(&mut self, now: Instant) {
        let Some(Heartbeat { follows, behind, sent_at }) = self.heartbeats.pop_front() else { return };
        self.has_read(follows);
        if behind > 0 {
            self.pace = (now - sent_at) / behind as u32;
            let affordable = BACKLOG.div_duration_f64(self.pace);
            self.limit = (affordable as u64).min(self.limit.max(GROWTH * behind)).clamp(FEWEST, MOST);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Keeps the window full for a child that acks nothing, until it has answered many heartbeats.
    fn feed(window: &mut Window, now: &mut Instant, per_tuple: Duration) {
        for _ in 0..100 {
            while window.wants_heartbeat() || !window.is_full() {
                if window.wants_heartbeat() { window.sent_heartbeat(*now) } else { window.sent_tuple() }
            }
            let next = window.heartbeats.front().expect("a full window has a heartbeat under way");
            *now += per_tuple * (next.follows - window.read) as u32;
            window.answered(*now);
        }
    }

    #[test]
    fn the_limit_follows_the_childs_speed() {
        let (mut window, mut now) = (Window::new(), Instant::now());
        for (micros, limits) in [(1, MOST..=MOST), (1_000_000, FEWEST..=FEWEST), (1000, 40..=100)] {
            feed(&mut window, &mut now, Duration::from_micros(micros));
            assert!(limits.contains(&window.limit), "{} at {micros} µs a tuple", window.limit);
        }
    }
}
