//! The part of an [`Output`](super::output::Output) that other threads reach: the flusher ships from it,
//! and receivers raise its credit.
//!
//! A channel's offsets count its bytes from a random start. A grant names the offset below which records
//! may start, so grants can be lost, repeated or late, and one meant for an earlier process is far out of
//! range.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use gale_proto::v1::ExecutorState;
use parking_lot::{Condvar, Mutex};

use super::buffer::Cursor;
use super::flusher::Alarm;
use super::mail::{Batch, Mail, Marker, SenderId, Signal};
use super::router::MailRouter;
use super::window::MAX_WINDOW;
use crate::metrics::activity::Activity;
use crate::plan::ExecutorId;
use crate::shared::random;

pub struct Sender {
    pub id: SenderId,
    /// The first lanes, one for each receiver of tuples. Further lanes carry acks and need no credit.
    pub channels: Box<[Channel]>,
    pub alarm: Alarm,
    pub activity: Activity,
    open: Mutex<Open>,
    /// Set by a spout that waits on its inbox, and so wants mail when credit arrives.
    pub wants_wake: AtomicBool,
    waiting: Mutex<()>,
    change: Condvar,
}

pub struct Channel {
    pub to: ExecutorId,
    limit: AtomicU64,
    shipped: AtomicU64,
}

/// Mail is posted under this lock, which keeps a lane in order whoever ships it.
#[derive(Default)]
struct Open {
    lanes: Vec<Lane>,
    dirty: Vec<usize>,
    incarnation: u64,
    /// The end marker, once it has been sent.
    end: Option<Marker>,
}

struct Lane {
    to: ExecutorId,
    cursor: Option<Cursor>,
}

impl Channel {
    #[inline]
    pub fn limit(&self) -> u64 {
        self.limit.load(SeqCst)
    }

    pub fn shipped(&self) -> u64 {
        self.shipped.load(Relaxed)
    }
}

impl Sender {
    pub fn new(id: SenderId, receivers: impl Iterator<Item = ExecutorId>) -> Self {
        let channel = |to| {
            let start = random() >> 2;
            // One tuple may go at once. The receiver grants more when it has seen what that costs.
            Channel { to, limit: (start + 1).into(), shipped: start.into() }
        };
        let channels: Box<[_]> = receivers.map(channel).collect();
        let lanes = channels.iter().map(|channel| Lane { to: channel.to, cursor: None }).collect();
        Self {
            id,
            channels,
            alarm: Alarm::default(),
            activity: Activity::default(),
            open: Mutex::new(Open { lanes, ..Open::default() }),
            wants_wake: AtomicBool::new(false),
            waiting: Mutex::new(()),
            change: Condvar::new(),
        }
    }

    /// Resets the sender for a new incarnation. What the last one wrote is dropped, here or by receivers, who grant
    /// no credit for it. So each channel gets the credit of a new one.
    pub fn begin(&self, incarnation: u64) {
        let mut open = self.open.lock();
        open.dirty.clear();
        open.incarnation = incarnation;
        open.lanes.iter_mut().for_each(|lane| lane.cursor = None);
        self.channels.iter().for_each(|channel| _ = channel.limit.fetch_max(channel.shipped() + 1, SeqCst));
    }

    /// A number that changes with each grant.
    pub fn total_limit(&self) -> u64 {
        self.channels.iter().map(Channel::limit).fold(0, u64::wrapping_add)
    }

    pub fn add_ack_lane(&self, to: ExecutorId) {
        self.open.lock().lanes.push(Lane { to, cursor: None });
    }

    /// Notes that a lane is about to be written, so that shipping looks at it.
    pub fn mark_dirty(&self, lane: usize) {
        self.open.lock().dirty.push(lane);
    }

    /// Ships the rest of a lane's buffer and follows another.
    pub fn replace_buffer(&self, lane: usize, cursor: Cursor, router: &MailRouter) {
        let mut open = self.open.lock();
        self.ship_lane(lane, open.incarnation, &mut open.lanes[lane], router);
        open.lanes[lane].cursor = Some(cursor);
    }

    /// Ships what is written while the owner may go on writing.
    pub fn ship(&self, router: &MailRouter) {
        self.ship_dirty(&mut self.open.lock(), router);
    }

    /// As [`ship`](Self::ship), unless that would mean waiting for another thread.
    pub fn try_ship(&self, router: &MailRouter) -> bool {
        self.open.try_lock().map(|mut open| self.ship_dirty(&mut open, router)).is_some()
    }

    /// For the owner: ships everything, after which no lane is dirty.
    pub fn ship_and_clean(&self, router: &MailRouter) {
        let mut open = self.open.lock();
        self.ship_dirty(&mut open, router);
        open.dirty.clear();
    }

    fn ship_dirty(&self, open: &mut Open, router: &MailRouter) {
        for &lane in &open.dirty {
            self.ship_lane(lane, open.incarnation, &mut open.lanes[lane], router);
        }
    }

    fn ship_lane(&self, index: usize, incarnation: u64, lane: &mut Lane, router: &MailRouter) {
        let Some(chunk) = lane.cursor.as_mut().and_then(Cursor::take) else { return };
        let Some(channel) = self.channels.get(index) else { return router.send(lane.to, Mail::Acks(chunk)) };
        let end = channel.shipped() + chunk.bytes().len() as u64;
        channel.shipped.store(end, Relaxed);
        let (sender, limit, queued) = (self.id, channel.limit(), Instant::now());
        router.send(
            lane.to,
            Mail::Tuples(Batch { sender, incarnation, lane: index, end, limit, chunk, queued }),
        );
    }

    /// Sends a marker to every receiver, after all that is written.
    pub fn broadcast(&self, marker: Marker, router: &MailRouter) {
        let mut open = self.open.lock();
        self.ship_dirty(&mut open, router);
        open.end = Some(marker).filter(|&marker| marker != Marker::Flush);
        for channel in &self.channels {
            router.send(channel.to, Mail::Marker { from: self.id.executor, marker });
        }
    }

    /// As [`broadcast`](Self::broadcast).
    pub fn signal(&self, signal: Signal, router: &MailRouter) {
        let mut open = self.open.lock();
        self.ship_dirty(&mut open, router);
        let (from, incarnation) = (self.id.executor, open.incarnation);
        for channel in &self.channels {
            router.send(channel.to, Mail::Signal { from, incarnation, signal });
        }
    }

    pub fn grant(&self, lane: usize, limit: u64, router: &MailRouter) {
        let Some(channel) = self.channels.get(lane) else { return };
        if limit <= channel.shipped() + MAX_WINDOW && channel.limit.fetch_max(limit, SeqCst) < limit {
            self.notify();
            if self.wants_wake.swap(false, SeqCst) {
                router.send(self.id.executor, Mail::Wake);
            }
        }
    }

    /// Repeats what a broken connection to these receivers may have lost: their grants, and the end marker.
    pub fn resume(&self, was_cut_off: impl Fn(ExecutorId) -> bool, router: &MailRouter) {
        let open = self.open.lock();
        for (lane, channel) in self.channels.iter().enumerate().filter(|(_, channel)| was_cut_off(channel.to))
        {
            self.grant(lane, channel.shipped() + 1, router);
            if let Some(marker) = open.end {
                router.send(channel.to, Mail::Marker { from: self.id.executor, marker });
            }
        }
    }

    /// Blocks until `is_ready`, which is asked again after each [`notify`](Self::notify).
    pub fn wait_until(
        &self,
        state: ExecutorState,
        deadline: Option<Instant>,
        mut is_ready: impl FnMut() -> bool,
    ) {
        let mut guard = self.waiting.lock();
        self.activity.pausing(state, || match deadline {
            Some(deadline) => drop(self.change.wait_while_until(&mut guard, |()| !is_ready(), deadline)),
            None => self.change.wait_while(&mut guard, |()| !is_ready()),
        });
    }

    pub fn notify(&self) {
        // Passing through the lock orders this after a waiter's check of its condition.
        drop(self.waiting.lock());
        self.change.notify_all();
    }
}
