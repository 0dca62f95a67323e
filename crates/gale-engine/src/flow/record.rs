//! The bytes of one tuple, or one ack, inside a chunk. All numbers are little-endian.
//!
//! A tuple is a 64-bit header, its links, and its row. From the low bits up, the header holds the length
//! of the rest (27), whether there are no links, one or many (2), the stream (11), the sender's place in
//! its component (12) and the target's place in its executor (12). Many links start with a 32-bit count.
//! A link is a root and an edge, 64 bits each. An ack is a link whose root carries a [`Verdict`].

use gale_model::value::Row;

const HEADER_BYTES: usize = 8;
pub const LINK_BYTES: usize = 16;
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
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ack {
    pub verdict: Verdict,
    pub root: Root,
    pub edges: u64,
}

impl Ack {
    #[inline]
    pub fn to_bytes(self) -> [u8; LINK_BYTES] {
        link_bytes((self.verdict as u64) << 62 | self.root.0, self.edges)
    }

    #[inline]
    pub fn from_bytes(bytes: &[u8; LINK_BYTES]) -> Self {
        let (Root(word), edges) = read_link(bytes);
        let verdict = match word >> 62 {
            0 => Verdict::Progress,
            1 => Verdict::Fail,
            _ => Verdict::ResetTimeout,
        };
        Self { verdict, root: Root(word << 2 >> 2), edges }
    }
}

#[inline(always)]
fn link_bytes(root: u64, edge: u64) -> [u8; LINK_BYTES] {
    (u128::from(edge) << 64 | u128::from(root)).to_le_bytes()
}

#[inline(always)]
pub fn read_link(bytes: &[u8; LINK_BYTES]) -> (Root, u64) {
    let link = u128::from_le_bytes(*bytes);
    (Root(link as u64), (link >> 64) as u64)
}

/// A header under construction.
#[derive(Clone, Copy)]
pub struct Header(u64);

impl Header {
    /// All but the target, which differs between the copies of one emit.
    #[inline(always)]
    pub fn new(stream: usize, source: usize, links: usize, row: Row<'_>) -> Self {
        let length = record_size(links, row) - HEADER_BYTES;
        Self((length | links.min(2) << LENGTH_BITS) as u64 | (stream as u64) << 29 | (source as u64) << 40)
    }

    #[inline(always)]
    pub fn with_target(self, target: u16) -> Self {
        Self(self.0 | u64::from(target) << 52)
    }
}

#[inline(always)]
pub fn record_size(links: usize, row: Row<'_>) -> usize {
    HEADER_BYTES + usize::from(links > 1) * COUNT_BYTES + links * LINK_BYTES + row.as_bytes().len()
}

/// Fills `out`, which is [`record_size`] long.
#[inline(always)]
pub fn write(
    out: &mut [u8],
    header: Header,
    links: impl ExactSizeIterator<Item = (Root, u64)>,
    row: Row<'_>,
) {
    let mut rest = put(out, header.0.to_le_bytes());
    if links.len() > 1 {
        rest = put(rest, (links.len() as u32).to_le_bytes());
    }
    for (root, edge) in links {
        rest = put(rest, link_bytes(root.0, edge));
    }
    rest.copy_from_slice(row.as_bytes());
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
    pub links: &'a [[u8; LINK_BYTES]],
    pub payload: &'a [u8],
}

impl<'a> Record<'a> {
    /// The first record and the bytes after it, or `None` if there is no whole one.
    #[inline(always)]
    pub fn split(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (&header, rest) = bytes.split_first_chunk()?;
        let header = u64::from_le_bytes(header);
        let (mut body, rest) = rest.split_at_checked(header as usize % MAX_RECORD_BYTES)?;
        let mut links = (header >> LENGTH_BITS) as usize & 3;
        if links > 1 {
            let (&count, after) = body.split_first_chunk()?;
            (links, body) = (u32::from_le_bytes(count) as usize, after);
        }
        let (links, payload) = body.split_at_checked(links.checked_mul(LINK_BYTES)?)?;
        let record = Self {
            stream: (header >> 29) as usize & 0x7FF,
            source: (header >> 40) as u32 & 0xFFF,
            target: (header >> 52) as usize,
            links: links.as_chunks().0,
            payload,
        };
        Some((record, rest))
    }

    /// The values of a record from a [`Batch`](super::mail::Batch), given its stream's number of fields.
    #[inline(always)]
    #[allow(unsafe_code, reason = "text is validated once, not at every hop")]
    pub fn row(&self, field_count: usize) -> Row<'a> {
        // SAFETY: a batch comes either from an outlet, which copies only rows that have their stream's
        // number of fields, or from `wire`, which parses each row against the same schema.
        unsafe { Row::from_copy(self.payload, field_count) }
    }
}
