//! Mail between workers, as frames on any byte stream.
//!
//! A frame is a 32-bit length and that many bytes: a kind (8 bits), the receiving executor (32), the
//! sending executor or component (32), a lane (32), two numbers (64 each), and a payload. All numbers are
//! little-endian. Everything that arrives is checked here, so executors can trust what they read.

use std::collections::VecDeque;
use std::io::{self, IoSlice, Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{Buf, BufMut};
use gale_model::value::Row;

use crate::Ending;
use crate::flow::buffer::Chunk;
use crate::flow::mail::{Batch, Envelope, Mail, Marker, SenderId};
use crate::flow::record::{Ack, MAX_RECORD_BYTES, Record, Root};
use crate::plan::{ExecutorId, Plan};
use crate::shared::Shared;

/// The version of this format and of the records inside it. Workers of one topology run one executable,
/// so they need only agree.
pub const VERSION: u32 = 1;

const LENGTH_BYTES: usize = 4;
const HEAD_BYTES: usize = 33;
/// Receivers add to a channel's offset and limit, which must not overflow.
const MAX_OFFSET: u64 = u64::MAX / 2;
const FRAMES_PER_WRITE: usize = 64;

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
        let (plan, post) = (&self.shared.plan, &self.shared.post);
        for sender in post.senders() {
            sender.resume(|receiver| plan.executors[receiver].worker == self.worker, post);
        }
    }

    /// Call it once a connection is no longer read or written. It fails the trees that may have crossed it.
    pub fn lost(&self) {
        let plan = &self.shared.plan;
        // The peer's own spouts hear of it from their end, or are gone.
        for &spout in plan.spouts.iter().filter(|&&spout| plan.executors[spout].worker != self.worker) {
            self.shared.post.send(spout, Mail::Loss);
        }
    }

    /// Makes a waiting [`send`](Self::send) return.
    pub fn interrupt(&self) {
        self.shared.post.outbox(self.worker).post(Envelope { to: 0, mail: Mail::Wake });
    }

    /// Writes the mail that is waiting. If none comes within `quiet`, writes a heartbeat.
    pub fn send(&self, outgoing: &mut Outgoing, stream: &mut impl Write, quiet: Duration) -> io::Result<()> {
        let (outbox, queue) = (self.shared.post.outbox(self.worker), &mut outgoing.0);
        if queue.is_empty() {
            outbox.wait(Some(Instant::now() + quiet));
        }
        outbox.collect(queue);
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
        let [first, second] = [(); 2].map(|()| fields.get_u64_le());
        if size > 0 && !matches!(kind, kind::TUPLES | kind::HANDLE_TUPLES | kind::ACKS) {
            return Err(invalid("length"));
        }
        let plan = &*self.shared.plan;
        let mail = match kind {
            kind::HEARTBEAT => return Ok(()),
            _ if to >= plan.executors.len() || !plan.is_local(to) => return Err(invalid("receiver")),
            kind::TUPLES..=kind::END if !self.has_channel(from, to) => return Err(invalid("sender")),
            kind::TUPLES | kind::HANDLE_TUPLES => {
                let chunk = self.read_payload(stream, size)?;
                let offsets_fit = first >= size as u64 && first.max(second) <= MAX_OFFSET;
                if !offsets_fit || !are_tuples(plan, from, to, chunk.bytes()) {
                    return Err(invalid("tuple"));
                }
                let sender = SenderId { executor: from, is_handle: kind == kind::HANDLE_TUPLES };
                Mail::Tuples(Batch { sender, lane, end: first, limit: second, chunk, queued: Instant::now() })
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
            _ => return Err(invalid("kind")),
        };
        self.shared.post.send(to, mail);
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
        Mail::Wake => bare(kind::HEARTBEAT, 0),
    };
    let mut out = &mut head[..];
    out.put_u32_le((HEAD_BYTES - LENGTH_BYTES + payload.len()) as u32);
    out.put_u8(kind);
    [envelope.to, from, lane].into_iter().for_each(|field| out.put_u32_le(field as u32));
    numbers.into_iter().for_each(|number| out.put_u64_le(number));
    payload
}

/// Whether `bytes` are whole tuples that `from` could have sent to `to`.
fn are_tuples(plan: &Plan, from: ExecutorId, to: ExecutorId, mut bytes: &[u8]) -> bool {
    let (source, targets) = (plan.component_of(from), plan.executors[to].tasks.len());
    let names_a_spout = |root| Root::from_bytes(root).spout() < plan.spouts.len();
    while let Some((record, rest)) = Record::split(bytes) {
        let Some(schema) = source.streams.get(record.stream) else { return false };
        if record.target >= targets
            || record.source as usize >= source.tasks.len()
            || !record.roots.iter().all(names_a_spout)
            || Row::parse(record.payload, schema.fields.len()).is_err()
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
