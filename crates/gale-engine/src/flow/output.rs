//! The writing end of all of one sender's lanes. It belongs to one thread at a time.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use gale_proto::v1::ExecutorState::Blocked;

use super::buffer::Appender;
use super::mail::{Marker, SenderId, Signal};
use super::pool::SMALLEST_BUFFER;
use super::record::{ACK_BYTES, Ack};
use super::sender::Sender;
use crate::checkpoint::incarnation::Incarnation;
use crate::shared::Shared;

/// How far a spout's call may write past its credit before it blocks. Short of that it returns, and so can
/// take its acks while it waits.
pub const SPOUT_OVERDRAFT: u64 = 1 << 20;

pub struct Output {
    pub shared: Arc<Shared>,
    pub sender: Arc<Sender>,
    pub incarnation: Arc<Incarnation>,
    writers: Vec<Writer>,
    dirty: Vec<usize>,
    /// The ack lane of each spout executor, by the spout's position, and the pair that was used last.
    ack_lanes: HashMap<usize, usize>,
    last_ack_lane: (usize, usize),
    overdraft: u64,
    /// Whether some channel may have used all of its credit.
    pub may_be_exhausted: bool,
    /// All the time ever spent without credit.
    pub waited: Duration,
}

struct Writer {
    appender: Appender,
    /// The buffer may be filled up to here with no further check. Zero while the lane is not dirty.
    unchecked_until: usize,
    /// The channel's offset at the start of the buffer.
    start: u64,
    is_dirty: bool,
}

impl Writer {
    fn new(start: u64) -> Self {
        Self { appender: Appender::with_capacity(0), unchecked_until: 0, start, is_dirty: false }
    }

    #[inline(always)]
    fn offset(&self) -> u64 {
        self.start + self.appender.len() as u64
    }
}

impl Output {
    pub fn new(shared: Arc<Shared>, incarnation: Arc<Incarnation>, id: SenderId, overdraft: u64) -> Self {
        let sender = Arc::clone(shared.router.sender(id));
        sender.begin(incarnation.number());
        Self {
            writers: sender.channels.iter().map(|channel| Writer::new(channel.shipped())).collect(),
            shared,
            sender,
            incarnation,
            dirty: Vec::new(),
            ack_lanes: HashMap::default(),
            last_ack_lane: (usize::MAX, 0),
            overdraft,
            may_be_exhausted: false,
            waited: Duration::ZERO,
        }
    }

    /// Appends a record, first waiting for credit, and returns the channel's offset after it. In a void
    /// incarnation the record may be dropped instead.
    #[inline(always)]
    pub fn append(&mut self, lane: usize, size: usize, fill: impl FnOnce(&mut [u8])) -> Option<u64> {
        self.append_if(true, lane, size, fill)
    }

    #[inline(always)]
    fn append_if(
        &mut self,
        keep: bool,
        lane: usize,
        size: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> Option<u64> {
        let mut writer = &mut self.writers[lane];
        if writer.appender.len() + size > writer.unchecked_until {
            if !self.make_room(lane, size) {
                return None;
            }
            writer = &mut self.writers[lane];
        }
        let end = writer.offset() + size as u64;
        writer.appender.append_if(keep, size, fill);
        if !self.sender.alarm.is_armed() {
            self.shared.flusher.arm(&self.sender);
        }
        Some(end)
    }

    #[inline]
    pub fn ack(&mut self, ack: Ack) {
        self.ack_if(true, ack);
    }

    /// Does the same work whether or not the ack `is_wanted`, so there is no branch to mispredict.
    #[inline(always)]
    pub fn ack_if(&mut self, is_wanted: bool, ack: Ack) {
        let spout = ack.root.spout();
        if self.last_ack_lane.0 != spout {
            self.last_ack_lane = (spout, self.ack_lane(spout));
        }
        self.append_if(is_wanted, self.last_ack_lane.1, ACK_BYTES, |out| {
            out.copy_from_slice(&ack.to_bytes())
        });
    }

    #[inline(never)]
    fn ack_lane(&mut self, spout: usize) -> usize {
        *self.ack_lanes.entry(spout).or_insert_with(|| {
            self.sender.add_ack_lane(self.shared.plan.spouts[spout]);
            self.writers.push(Writer::new(0));
            self.writers.len() - 1
        })
    }

    #[inline]
    pub fn has_credit(&self, lane: usize) -> bool {
        let writer = &self.writers[lane];
        writer.appender.len() < writer.unchecked_until || self.credit(lane) > 0
    }

    /// Whether a channel's receiver is in this worker.
    #[inline]
    pub fn is_local(&self, lane: usize) -> bool {
        self.shared.plan.is_local(self.sender.channels[lane].to)
    }

    /// The bytes left to a channel; below zero if it is overdrawn.
    pub fn credit(&self, lane: usize) -> i64 {
        self.sender.channels[lane].limit().wrapping_sub(self.writers[lane].offset()) as i64
    }

    /// Whether a record can be appended to a channel without waiting.
    pub fn admits(&self, lane: usize) -> bool {
        self.credit(lane) + self.overdraft as i64 > 0
    }

    /// Ships everything and blocks until `is_ready`, or the incarnation is void.
    #[cold]
    pub fn wait_for_credit(&mut self, deadline: Option<Instant>, is_ready: impl Fn(&Self) -> bool) {
        self.ship();
        let since = Instant::now();
        self.sender.wait_until(Blocked, deadline, || is_ready(self) || self.incarnation.is_void());
        self.waited += since.elapsed();
    }

    #[cold]
    #[inline(never)]
    fn make_room(&mut self, lane: usize, size: usize) -> bool {
        let is_channel = lane < self.sender.channels.len();
        if is_channel && !self.admits(lane) {
            self.wait_for_credit(None, |output| output.admits(lane));
            if !self.admits(lane) {
                return false;
            }
        }
        let appender = &self.writers[lane].appender;
        if appender.len() + size > appender.capacity() {
            // Buffers start small and grow on the lanes that fill them.
            let grown = (appender.capacity() * 2).clamp(SMALLEST_BUFFER, self.shared.largest_buffer);
            self.replace_buffer(lane, self.shared.pool.take(size.max(grown)));
        }
        let credit = if is_channel { self.credit(lane) } else { i64::MAX };
        self.may_be_exhausted |= credit <= size as i64;
        let writer = &mut self.writers[lane];
        // The record that uses the last of the credit must come through here, to be noticed.
        let room = usize::try_from(credit - 1).unwrap_or(0);
        writer.unchecked_until = writer.appender.len().saturating_add(room).min(writer.appender.capacity());
        if !std::mem::replace(&mut writer.is_dirty, true) {
            self.dirty.push(lane);
            self.sender.mark_dirty(lane);
        }
        true
    }

    fn replace_buffer(&mut self, lane: usize, appender: Appender) {
        let writer = &mut self.writers[lane];
        writer.start = writer.offset();
        self.sender.replace_buffer(lane, appender.cursor(), &self.shared.router);
        self.shared.pool.recycle(std::mem::replace(&mut writer.appender, appender).into_chunk());
    }

    pub fn unshipped_lanes(&self) -> usize {
        self.dirty.len()
    }

    /// Sends all that is written.
    pub fn ship(&mut self) {
        if self.dirty.is_empty() {
            return;
        }
        self.sender.ship_and_clean(&self.shared.router);
        while let Some(lane) = self.dirty.pop() {
            let writer = &mut self.writers[lane];
            (writer.is_dirty, writer.unchecked_until) = (false, 0);
            if writer.appender.capacity() > self.shared.largest_buffer {
                // An idle lane must not keep the buffer of one huge tuple.
                self.replace_buffer(lane, self.shared.pool.take(SMALLEST_BUFFER));
            }
        }
    }

    pub fn signal(&self, signal: Signal) {
        self.sender.signal(signal, &self.shared.router);
    }

    pub fn broadcast(&self, marker: Marker) {
        self.sender.broadcast(marker, &self.shared.router);
    }
}
