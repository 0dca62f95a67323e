//! Mail between workers, as frames on any byte stream.
//!
//! A frame is a 32-bit length and that many bytes: a kind (8 bits), the receiving executor (32), the
//! sending executor or component (32), a lane (32), an incarnation and two numbers (64 each), and a payload. All
//! numbers are little-endian. Everything that arrives is checked here, so executors can trust what they read.

use std::collections::VecDeque;
use std::io::{self, IoSlice, Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{Buf, BufMut};
use gale_model::value::Row;

use crate::Ending;
use crate::checkpoint::messages::Barrier;
use crate::flow::buffer::Chunk;
use crate::flow::mail::{Batch, Envelope, Mail, Marker, SenderId, Signal};
use crate::flow::record::{Ack, MAX_RECORD_BYTES, Record, Root};
use crate::plan::{ExecutorId, Plan};
use crate::shared::Shared;
use crate::time::{PartitionStatus, Watermark};

/// The version of this format and of the records inside it. Workers of one topology must agree, so nimbus
/// restarts those of a YAML topology that an upgrade has left behind.
pub const VERSION: u32 = 3;

const LENGTH_BYTES: usize = 4;
const HEAD_BYTES: usize = 41;
/// Receivers add to a channel's offset and limit, which must not overflow.
const MAX_OFFSET: u64 = u64::MAX / 2;
const FRAMES_PER_WRITE: usize = 64;

/// Each is sent as its position here.
const LAST_BARRIERS: [Option<Ending>; 3] = [None, Some(Ending::InputEnded), Some(Ending::Drained)];
const PARTITION_STATUSES: [PartitionStatus; 4] =
    [PartitionStatus::Live, PartitionStatus::Reading, PartitionStatus::Idle, PartitionStatus::Ended];

mod kind {
    pub const HEARTBEAT: u8 = 0;
    pub const TUPLES: u8 = 1;
    pub const HANDLE_TUPLES: u8 = 2;
    pub const FLUSH: u8 = 3;
    pub const END: u8 = 4;
    pub const GRANT: u8 = 5;
    pub const HANDLE_GRANT: u8 = 6;
    pub const ACKS: u8 = 7;
    pub const ACK: u8 = 8;
    pub const DELAY: u8 = 9;
    pub const LOSS: u8 = 10;
    pub const ABANDON: u8 = 11;
    /// These three belong to topologies with checkpoints.
    pub const BARRIER: u8 = 12;
    pub const WATERMARK: u8 = 13;
    pub const PARTITION: u8 = 14;
    pub const CONTROL: u8 = 15;
}

/// An engine's end of the connection to one other worker. One thread may send while another receives.
#[derive(Clone)]
pub struct Peer {
    shared: Arc<Shared>,
    worker: usize,
}

/// Mail that is on its way into a connection.
#[derive(Default)]
pub struct Outgoing(VecDeque<Envelope>);

impl Peer {
    pub(crate) fn new(shared: Arc<Shared>, worker: usize) -> Self {
        Self { shared, worker }
    }

    /// Call it for each new connection, before sending.
    pub fn connected(&self) {
        let (plan, router) = (&self.shared.plan, &self.shared.router);
        for sender in router.senders() {
            sender.resume(|receiver| plan.executors[receiver].worker == self.worker, router);
        }
    }

    /// Call it once a connection is no longer read or written. It fails the trees that may have crossed it, or
    /// rolls back.
    pub fn lost(&self) {
        let plan = &self.shared.plan;
        if plan.is_checkpointed {
            let cause = format!("worker {} lost its connection to worker {}", plan.worker, self.worker);
            return self.shared.roll_back_after_loss(cause);
        }
        // The peer's own spouts hear of it from their end, or are gone.
        for &spout in plan.spouts.iter().filter(|&&spout| plan.executors[spout].worker != self.worker) {
            self.shared.router.send(spout, Mail::Loss);
        }
    }

    /// Makes a waiting [`send`](Self::send) return.
    pub fn interrupt(&self) {
        self.shared.router.outbox(self.worker).post(Envelope { to: 0, mail: Mail::Wake });
    }

    /// Writes the mail that is waiting. If none comes within `quiet`, writes a heartbeat.
    pub fn send(&self, outgoing: &mut Outgoing, stream: &mut impl Write, quiet: Duration) -> io::Result<()> {
        let (outbox, queue) = (self.shared.router.outbox(self.worker), &mut outgoing.0);
        if queue.is_empty() {
            outbox.wait(Some(Instant::now() + quiet));
        }
        outbox.collect(queue);
        if self.shared.plan.is_checkpointed {
            // Earlier frames of a void incarnation may have been lost, so no later one may follow them.
            let current = self.shared.recovery.incarnation();
            let first_live = current.number() + u64::from(current.is_void());
            queue.retain(|envelope| envelope.mail.origin().is_none_or(|(_, number)| number >= first_live));
        }
        if queue.is_empty() {
            queue.push_back(Envelope { to: 0, mail: Mail::Wake });
        }
        let count = queue.len().min(FRAMES_PER_WRITE);
        let mut heads = [[0; HEAD_BYTES]; FRAMES_PER_WRITE];
        let mut slices = [IoSlice::new(&[]); 2 * FRAMES_PER_WRITE];
        for ((envelope, head), pair) in queue.iter().zip(&mut heads).zip(slices.as_chunks_mut().0) {
            let payload = encode(envelope, head);
            *pair = [IoSlice::new(head), IoSlice::new(payload)];
        }
        let result = write_all(stream, &mut slices[..2 * count]);
        for envelope in queue.drain(..count) {
            if let Mail::Tuples(Batch { chunk, .. }) | Mail::Acks(chunk) = envelope.mail {
                self.shared.pool.recycle(chunk);
            }
        }
        result
    }

    /// Reads one frame and delivers it. It never waits for an executor.
    pub fn receive(&self, stream: &mut impl Read) -> io::Result<()> {
        let mut head = [0; HEAD_BYTES];
        stream.read_exact(&mut head)?;
        let mut fields = &head[..];
        let size = (fields.get_u32_le() as usize).checked_sub(HEAD_BYTES - LENGTH_BYTES);
        let size = size.filter(|&size| size <= 2 * MAX_RECORD_BYTES).ok_or_else(|| invalid("length"))?;
        let kind = fields.get_u8();
        let [to, from, lane] = [(); 3].map(|()| fields.get_u32_le() as usize);
        let [incarnation, first, second] = [(); 3].map(|()| fields.get_u64_le());
        if size > 0 && !matches!(kind, kind::TUPLES | kind::HANDLE_TUPLES | kind::ACKS | kind::CONTROL) {
            return Err(invalid("length"));
        }
        let plan = &*self.shared.plan;
        let mail = match kind {
            kind::HEARTBEAT => return Ok(()),
            kind::BARRIER..=kind::PARTITION if !plan.is_checkpointed => return Err(invalid("kind")),
            kind::CONTROL => {
                let control = serde_json::from_slice(self.read_payload(stream, size)?.bytes());
                return control.map(|control| self.shared.hear(control)).map_err(|_| invalid("message"));
            }
            _ if to >= plan.executors.len() || !plan.is_local(to) => return Err(invalid("receiver")),
            kind::TUPLES..=kind::END | kind::BARRIER..=kind::PARTITION if !self.has_channel(from, to) => {
                return Err(invalid("sender"));
            }
            kind::TUPLES | kind::HANDLE_TUPLES => {
                let chunk = self.read_payload(stream, size)?;
                let offsets_fit = first >= size as u64 && first.max(second) <= MAX_OFFSET;
                if !offsets_fit || !are_tuples(plan, from, to, chunk.bytes()) {
                    return Err(invalid("tuple"));
                }
                let sender = SenderId { executor: from, is_handle: kind == kind::HANDLE_TUPLES };
                Mail::Tuples(Batch {
                    sender,
                    incarnation,
                    lane,
                    end: first,
                    limit: second,
                    chunk,
                    queued: Instant::now(),
                })
            }
            kind::FLUSH => Mail::Marker { from, marker: Marker::Flush },
            kind::END if first == 0 => Mail::Marker { from, marker: Marker::End(Ending::InputEnded) },
            kind::END => Mail::Marker { from, marker: Marker::End(Ending::Drained) },
            kind::GRANT | kind::HANDLE_GRANT => {
                Mail::Grant { is_handle: kind == kind::HANDLE_GRANT, lane, limit: first }
            }
            kind::ACKS => Mail::Acks(self.read_payload(stream, size)?),
            kind::ACK => {
                Mail::Ack(Ack::from_bytes(head.last_chunk().expect("the head is longer than an ack")))
            }
            kind::DELAY => Mail::Delay { component: from, waited: Duration::from_micros(first) },
            kind::LOSS => Mail::Loss,
            kind::ABANDON => Mail::Abandon,
            _ => Mail::Signal { from, incarnation, signal: decode_signal(kind, first, second)? },
        };
        self.shared.router.send(to, mail);
        Ok(())
    }

    fn has_channel(&self, from: ExecutorId, to: ExecutorId) -> bool {
        let plan = &self.shared.plan;
        plan.executors.get(from).is_some_and(|sender| {
            sender.worker == self.worker && plan.component_of(to).sources.contains(&sender.component)
        })
    }

    fn read_payload(&self, stream: &mut impl Read, size: usize) -> io::Result<Chunk> {
        let mut appender = self.shared.pool.take(size);
        appender.append(size, |payload| stream.read_exact(payload))?;
        Ok(appender.into_chunk())
    }
}

/// Fills in a frame's head, and returns its payload.
fn encode<'a>(envelope: &'a Envelope, head: &mut [u8; HEAD_BYTES]) -> &'a [u8] {
    let bare = |kind, from| (kind, from, 0, [0, 0], &[][..]);
    let (kind, from, lane, numbers, payload) = match &envelope.mail {
        Mail::Tuples(Batch { sender, lane, end, limit, chunk, .. }) => {
            let kind = if sender.is_handle { kind::HANDLE_TUPLES } else { kind::TUPLES };
            (kind, sender.executor, *lane, [*end, *limit], chunk.bytes())
        }
        Mail::Marker { from, marker: Marker::Flush } => bare(kind::FLUSH, *from),
        Mail::Marker { from, marker: Marker::End(ending) } => {
            (kind::END, *from, 0, [*ending as u64, 0], &[][..])
        }
        Mail::Signal { from, signal, .. } => {
            let (kind, numbers) = encode_signal(*signal);
            (kind, *from, 0, numbers, &[][..])
        }
        Mail::Control(bytes) => (kind::CONTROL, 0, 0, [0, 0], &bytes[..]),
        Mail::Grant { is_handle, lane, limit } => {
            (if *is_handle { kind::HANDLE_GRANT } else { kind::GRANT }, 0, *lane, [*limit, 0], &[][..])
        }
        Mail::Acks(chunk) => (kind::ACKS, 0, 0, [0, 0], chunk.bytes()),
        Mail::Ack(ack) => (kind::ACK, 0, 0, ack.to_words(), &[][..]),
        Mail::Delay { component, waited } => {
            (kind::DELAY, *component, 0, [waited.as_micros() as u64, 0], &[][..])
        }
        Mail::Loss => bare(kind::LOSS, 0),
        Mail::Abandon => bare(kind::ABANDON, 0),
        Mail::Wake | Mail::Refused(_) => bare(kind::HEARTBEAT, 0),
    };
    let mut out = &mut head[..];
    out.put_u32_le((HEAD_BYTES - LENGTH_BYTES + payload.len()) as u32);
    out.put_u8(kind);
    [envelope.to, from, lane].into_iter().for_each(|field| out.put_u32_le(field as u32));
    out.put_u64_le(envelope.mail.origin().map_or(0, |(_, incarnation)| incarnation));
    numbers.into_iter().for_each(|number| out.put_u64_le(number));
    payload
}

fn encode_signal(signal: Signal) -> (u8, [u64; 2]) {
    match signal {
        Signal::Barrier(Barrier { checkpoint, ending }) => {
            (kind::BARRIER, [checkpoint, ending.map_or(0, |ending| ending as u64 + 1)])
        }
        Signal::Watermark(Watermark { time, is_idle }) => (kind::WATERMARK, [time as u64, is_idle.into()]),
        Signal::Partition { id, status } => (kind::PARTITION, [id, status as u64]),
    }
}

fn decode_signal(kind: u8, first: u64, second: u64) -> io::Result<Signal> {
    let signal = match kind {
        kind::BARRIER => LAST_BARRIERS
            .get(second as usize)
            .map(|&ending| Signal::Barrier(Barrier { checkpoint: first, ending })),
        kind::WATERMARK => Some(Signal::Watermark(Watermark { time: first as i64, is_idle: second == 1 })),
        kind::PARTITION => {
            PARTITION_STATUSES.get(second as usize).map(|&status| Signal::Partition { id: first, status })
        }
        _ => None,
    };
    signal.ok_or_else(|| invalid("kind"))
}

/// Whether `bytes` are whole tuples that `from` could have sent to `to`.
fn are_tuples(plan: &Plan, from: ExecutorId, to: ExecutorId, mut bytes: &[u8]) -> bool {
    let (source, targets) = (plan.component_of(from), plan.executors[to].tasks.len());
    let names_a_spout = |root| Root::from_bytes(root).spout() < plan.spouts.len();
    while let Some((mut record, rest)) = Record::split(bytes) {
        let Some(schema) = source.streams.get(record.stream) else { return false };
        if record.target >= targets
            || record.source as usize >= source.tasks.len()
            || !record.roots.iter().all(names_a_spout)
            || plan.has_origins && record.take_origin().is_none()
            || Row::parse(record.payload, if source.is_foreign { 1 } else { schema.fields.len() }).is_err()
        {
            return false;
        }
        bytes = rest;
    }
    bytes.is_empty()
}

fn write_all(stream: &mut impl Write, mut slices: &mut [IoSlice]) -> io::Result<()> {
    while !slices.is_empty() {
        match stream.write_vectored(slices) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => IoSlice::advance_slices(&mut slices, written),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

#[cold]
fn invalid(part: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("a frame has an invalid {part}"))
}

#[cfg(test)]
mod tests;
