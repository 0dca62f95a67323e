//! The bytes of one tuple, or one ack, inside a chunk. All numbers are little-endian.
//!
//! A tuple is a 64-bit header, the roots of its trees (64 bits each), and its row. From the low bits up, the
//! header holds the length of the rest (27), whether there are no roots, one or many (2), the stream (11),
//! the sender's place in its component (12) and the target's place in its executor (12). Many roots start
//! with a 32-bit count. The tuple's edge id is not sent: both ends derive it from where the record ends. If
//! the topology's spouts know their records' origins, one follows the row (64 bits).
//!
//! An ack is a root that carries a [`Verdict`], and 64 bits of edges.

use gale_model::value::{Encoded, Row};

use crate::origin::OriginId;

const HEADER_BYTES: usize = 8;
pub const ROOT_BYTES: usize = 8;
pub const ORIGIN_BYTES: usize = 8;
pub const ACK_BYTES: usize = 16;
const COUNT_BYTES: usize = 4;
const LENGTH_BITS: u32 = 27;
pub const MAX_RECORD_BYTES: usize = 1 << LENGTH_BITS;

/// Names a tuple tree. From the high bits down: room for a [`Verdict`] (2), the spout executor (14),
/// whether a handle emitted it (1), and a sequence number (47) that starts at random in each process, so
/// that acks for an earlier process match nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Root(pub u64);

impl Root {
    pub const SEQUENCE_MASK: u64 = Self::FROM_HANDLE - 1;
    const FROM_HANDLE: u64 = 1 << 47;

    pub fn new(spout: usize, from_handle: bool, sequence: u64) -> Self {
        Self(
            (spout as u64) << 48
                | (u64::from(from_handle) * Self::FROM_HANDLE)
                | sequence & Self::SEQUENCE_MASK,
        )
    }

    #[inline(always)]
    pub fn from_bytes(bytes: &[u8; ROOT_BYTES]) -> Self {
        Self(u64::from_le_bytes(*bytes))
    }

    /// The root after this one from the same source.
    #[inline]
    pub fn successor(self) -> Self {
        Self(self.0 & !Self::SEQUENCE_MASK | (self.0 + 1) & Self::SEQUENCE_MASK)
    }

    /// The spout executor's position in [`Plan::spouts`](crate::plan::Plan::spouts).
    #[inline]
    pub fn spout(self) -> usize {
        (self.0 >> 48) as usize
    }

    #[inline]
    pub fn is_from_handle(self) -> bool {
        self.0 & Self::FROM_HANDLE != 0
    }
}

/// What a bolt tells a spout about a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// These edges were acked or created.
    Progress = 0,
    Fail = 1,
    ResetTimeout = 2,
    /// The tree fails, but not for anything in it.
    Release = 3,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ack {
    pub verdict: Verdict,
    pub root: Root,
    pub edges: u64,
}

impl Ack {
    #[inline(always)]
    pub fn to_words(self) -> [u64; 2] {
        [(self.verdict as u64) << 62 | self.root.0, self.edges]
    }

    #[inline(always)]
    pub fn to_bytes(self) -> [u8; ACK_BYTES] {
        let [word, edges] = self.to_words();
        (u128::from(edges) << 64 | u128::from(word)).to_le_bytes()
    }

    #[inline]
    pub fn from_bytes(bytes: &[u8; ACK_BYTES]) -> Self {
        let both = u128::from_le_bytes(*bytes);
        let (word, edges) = (both as u64, (both >> 64) as u64);
        let verdict = match word >> 62 {
            0 => Verdict::Progress,
            1 => Verdict::Fail,
            2 => Verdict::ResetTimeout,
            _ => Verdict::Release,
        };
        Self { verdict, root: Root(word << 2 >> 2), edges }
    }
}

/// The edge id for a position in a sequence that starts at random, such as a channel's offsets. The mix is
/// nonlinear, because plain counters XOR to zero.
#[inline(always)]
pub fn edge_at(position: u64) -> u64 {
    let spread = position.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let product = u128::from(spread) * u128::from(spread ^ 0xD1B5_4A32_D192_ED03);
    (product >> 64) as u64 ^ product as u64
}

/// A header under construction.
#[derive(Clone, Copy)]
pub struct Header(u64);

impl Header {
    /// All but the target, which differs between the copies of one emit.
    #[inline(always)]
    pub fn new(stream: usize, source: usize, roots: usize, row: impl Encoded) -> Self {
        let length = record_size(roots, row) - HEADER_BYTES;
        Self((length | roots.min(2) << LENGTH_BITS) as u64 | (stream as u64) << 29 | (source as u64) << 40)
    }

    #[inline(always)]
    pub fn with_target(self, target: u16) -> Self {
        Self(self.0 | u64::from(target) << 52)
    }

    #[inline(always)]
    pub fn longer_by(self, bytes: usize) -> Self {
        Self(self.0 + bytes as u64)
    }
}

#[inline(always)]
pub fn record_size(roots: usize, row: impl Encoded) -> usize {
    HEADER_BYTES + usize::from(roots > 1) * COUNT_BYTES + roots * ROOT_BYTES + row.size()
}

/// Fills `out`, which is [`record_size`] long.
#[inline(always)]
pub fn write(out: &mut [u8], header: Header, roots: impl ExactSizeIterator<Item = Root>, row: impl Encoded) {
    let mut rest = put(out, header.0.to_le_bytes());
    if roots.len() > 1 {
        rest = put(rest, (roots.len() as u32).to_le_bytes());
    }
    for root in roots {
        rest = put(rest, root.0.to_le_bytes());
    }
    row.copy_to(rest);
}

#[inline(always)]
fn put<const N: usize>(out: &mut [u8], bytes: [u8; N]) -> &mut [u8] {
    let (slot, rest) = out.split_first_chunk_mut().expect("the record's size was computed from its parts");
    *slot = bytes;
    rest
}

/// Recognises the records whose header differs from a first one's only in its length.
#[derive(Clone, Copy)]
pub struct Run(Option<u64>);

impl Run {
    #[inline(always)]
    pub fn at(bytes: &[u8]) -> Self {
        Self(bytes.first_chunk().map(|&header| u64::from_le_bytes(header) >> LENGTH_BITS))
    }

    #[inline(always)]
    pub fn continues(self, bytes: &[u8]) -> bool {
        Self::at(bytes).0 == self.0
    }
}

/// One tuple of a chunk.
pub struct Record<'a> {
    pub stream: usize,
    /// The sending task's place in its component.
    pub source: u32,
    /// The receiving task's place in its executor.
    pub target: usize,
    pub roots: &'a [[u8; ROOT_BYTES]],
    pub payload: &'a [u8],
}

impl<'a> Record<'a> {
    /// The first record and the bytes after it, or `None` if there is no whole one.
    #[inline(always)]
    pub fn split(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (&header, rest) = bytes.split_first_chunk()?;
        let header = u64::from_le_bytes(header);
        let (mut body, rest) = rest.split_at_checked(header as usize % MAX_RECORD_BYTES)?;
        let mut roots = (header >> LENGTH_BITS) as usize & 3;
        if roots > 1 {
            let (&count, after) = body.split_first_chunk()?;
            (roots, body) = (u32::from_le_bytes(count) as usize, after);
        }
        let (roots, payload) = body.split_at_checked(roots.checked_mul(ROOT_BYTES)?)?;
        let record = Self {
            stream: (header >> 29) as usize & 0x7FF,
            source: (header >> 40) as u32 & 0xFFF,
            target: (header >> 52) as usize,
            roots: roots.as_chunks().0,
            payload,
        };
        Some((record, rest))
    }

    /// Takes the origin off the end of the payload, in a topology that has those.
    #[inline(always)]
    pub fn take_origin(&mut self) -> Option<OriginId> {
        let origin;
        (self.payload, origin) = self.payload.split_last_chunk()?;
        Some(OriginId(u64::from_le_bytes(*origin)))
    }

    /// The values of a record from a [`Batch`](super::mail::Batch), given its stream's number of fields. Any
    /// origin must have been taken.
    #[inline(always)]
    #[allow(unsafe_code, reason = "text is validated once, not at every hop")]
    pub fn row(&self, field_count: usize) -> Row<'a> {
        // SAFETY: a batch comes either from an outlet, which copies only rows that have their stream's
        // number of fields, or from `wire`, which parses each row against the same schema.
        unsafe { Row::from_copy(self.payload, field_count) }
    }
}
