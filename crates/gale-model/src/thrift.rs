//! Thrift's binary protocol, which the DRPC daemon serves and the HBase connectors call.

/// The first two bytes of a message. Old clients leave them out.
pub const VERSION: [u8; 2] = [0x80, 0x01];
const MAX_DEPTH: usize = 32;

/// The kinds of messages, and the types of values.
#[allow(missing_docs, reason = "they are Thrift's own names")]
pub mod kind {
    pub const CALL: u8 = 1;
    pub const REPLY: u8 = 2;
    pub const EXCEPTION: u8 = 3;

    pub const STOP: u8 = 0;
    pub const BOOL: u8 = 2;
    pub const BYTE: u8 = 3;
    pub const DOUBLE: u8 = 4;
    pub const I16: u8 = 6;
    pub const I32: u8 = 8;
    pub const I64: u8 = 10;
    pub const STRING: u8 = 11;
    pub const STRUCT: u8 = 12;
    pub const MAP: u8 = 13;
    pub const SET: u8 = 14;
    pub const LIST: u8 = 15;
    pub const UUID: u8 = 16;
}

use kind::*;

/// What a reply repeats of its call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header<'a> {
    /// The method's name.
    pub method: &'a [u8],
    /// The caller's number for the call.
    pub sequence: [u8; 4],
}

/// The unread part of a message. A method gives `None` if that is cut short or malformed.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    /// A message's kind and header, which a struct follows.
    pub fn message(&mut self) -> Option<(u8, Header<'a>)> {
        let (kind, method) = if self.0.starts_with(&VERSION) {
            (self.array::<4>()?[3], self.bytes()?)
        } else {
            let method = self.bytes()?;
            (self.byte()?, method)
        };
        Some((kind, Header { method, sequence: self.array()? }))
    }

    /// The type and id of a struct's next field, unless it ends here.
    pub fn field(&mut self) -> Option<Option<(u8, u16)>> {
        Some(match self.byte()? {
            STOP => None,
            kind => Some((kind, u16::from_be_bytes(self.array()?))),
        })
    }

    /// Calls `read` with the type and id of each field of a struct, to read or skip it.
    pub fn fields(&mut self, mut read: impl FnMut(&mut Self, (u8, u16)) -> Option<()>) -> Option<()> {
        while let Some(field) = self.field()? {
            read(self, field)?;
        }
        Some(())
    }

    /// Calls `read` for each item of a list or map that has these types.
    pub fn items<const N: usize>(
        &mut self,
        kinds: [u8; N],
        mut read: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        self.array().filter(|&found| found == kinds)?;
        (0..self.length()?).try_for_each(|_| read(self))
    }

    /// Passes over a value of this type.
    pub fn skip(&mut self, kind: u8) -> Option<()> {
        let Extent::Whole(length) = Walk::over(kind).advance(self.0) else { return None };
        self.take(length).map(drop)
    }

    /// A string.
    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.length()?;
        self.take(length)
    }

    /// A byte or boolean.
    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// The bytes of a number, the highest first.
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    fn length(&mut self) -> Option<usize> {
        Some(u32::from_be_bytes(self.array()?) as usize)
    }

    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }
}

/// Finds the end of a value while its bytes arrive, and looks at each of them once.
pub struct Walk {
    passed: usize,
    next: Option<u8>,
    open: Vec<Open>,
}

enum Open {
    Struct,
    Items { kinds: [u8; 2], left: usize },
}

/// What a [`Walk`] has found.
#[derive(Debug, PartialEq, Eq)]
pub enum Extent {
    /// The value has this many bytes.
    Whole(usize),
    /// More bytes must come.
    Partial,
    /// It has an unknown type, or is nested too deeply.
    Malformed,
}

impl Walk {
    /// Starts on a value of this type.
    pub fn over(kind: u8) -> Self {
        Self { passed: 0, next: Some(kind), open: Vec::new() }
    }

    /// Goes on through `bytes`, which start with the value. Every value has at least one byte, so no count
    /// makes this take longer than they are.
    pub fn advance(&mut self, bytes: &[u8]) -> Extent {
        while self.next.is_some() || !self.open.is_empty() {
            let mut reader = Reader(&bytes[self.passed..]);
            match self.step(&mut reader) {
                None => return Extent::Partial,
                Some(true) if self.open.len() <= MAX_DEPTH => self.passed = bytes.len() - reader.0.len(),
                Some(_) => return Extent::Malformed,
            }
        }
        Extent::Whole(self.passed)
    }

    /// Says whether the type is known. It changes nothing if the bytes run out.
    fn step(&mut self, reader: &mut Reader) -> Option<bool> {
        let Some(kind) = self.next else {
            self.next = match self.open.last_mut()? {
                Open::Struct => reader.field()?.map(|(kind, _)| kind),
                Open::Items { left: 0, .. } => None,
                Open::Items { kinds, left } => {
                    *left -= 1;
                    Some(kinds[1 - *left % 2])
                }
            };
            self.open.pop_if(|_| self.next.is_none());
            return Some(true);
        };
        match kind {
            BOOL | BYTE => _ = reader.take(1)?,
            I16 => _ = reader.take(2)?,
            I32 => _ = reader.take(4)?,
            DOUBLE | I64 => _ = reader.take(8)?,
            UUID => _ = reader.take(16)?,
            STRING => _ = reader.bytes()?,
            STRUCT => self.open.push(Open::Struct),
            MAP => self.open.push(Open::Items { kinds: reader.array()?, left: 2 * reader.length()? }),
            SET | LIST => self.open.push(Open::Items { kinds: [reader.byte()?; 2], left: reader.length()? }),
            _ => return Some(false),
        }
        self.next = None;
        Some(true)
    }
}

/// The bytes of messages, or of a part of one.
#[derive(Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    /// A whole message, with the fields that `fill` writes. In a frame, its length comes first.
    pub fn message(&mut self, is_framed: bool, kind: u8, header: Header, fill: impl FnOnce(&mut Self)) {
        let start = self.raw(if is_framed { &[0; 4] } else { &[] }).0.len();
        fill(self.raw(&VERSION).raw(&[0, kind]).bytes(header.method).raw(&header.sequence));
        let length = (self.stop().0.len() - start) as u32;
        if is_framed {
            self.0[start - 4..start].copy_from_slice(&length.to_be_bytes());
        }
    }

    /// Bytes that are encoded already.
    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    /// A string that is no field.
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.raw(&(bytes.len() as u32).to_be_bytes()).raw(bytes)
    }

    /// The start of a field.
    pub fn field(&mut self, kind: u8, id: u8) -> &mut Self {
        self.raw(&[kind, 0, id])
    }

    /// The end of a struct.
    pub fn stop(&mut self) -> &mut Self {
        self.raw(&[STOP])
    }

    /// A field with a string.
    pub fn text(&mut self, id: u8, text: impl AsRef<[u8]>) -> &mut Self {
        self.field(STRING, id).bytes(text.as_ref())
    }

    /// A field with an `i32`.
    pub fn number(&mut self, id: u8, number: i32) -> &mut Self {
        self.field(I32, id).raw(&number.to_be_bytes())
    }

    /// A field with an `i64`.
    pub fn long(&mut self, id: u8, number: i64) -> &mut Self {
        self.field(I64, id).raw(&number.to_be_bytes())
    }

    /// The start of a field with a list of so many structs.
    pub fn structs(&mut self, id: u8, count: usize) -> &mut Self {
        self.field(LIST, id).raw(&[STRUCT]).raw(&(count as u32).to_be_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write_any(kind: u8, depth: usize, random: &mut fastrand::Rng, out: &mut Writer) {
        let choices = [BOOL, I16, I32, I64, STRING, STRUCT, MAP, LIST];
        let kinds = [(); 2].map(|()| choices[random.usize(..if depth < 4 { 8 } else { 5 })]);
        let count = random.u8(..4);
        match kind {
            STRING => _ = out.bytes(&vec![STOP; count.into()]),
            STRUCT => {
                for (id, kind) in (1..).zip(kinds) {
                    write_any(kind, depth + 1, random, out.field(kind, id));
                }
                out.stop();
            }
            MAP | LIST => {
                let kinds = &kinds[..if kind == MAP { 2 } else { 1 }];
                out.raw(kinds).raw(&[0, 0, 0, count]);
                kinds
                    .repeat(count.into())
                    .into_iter()
                    .for_each(|kind| write_any(kind, depth + 1, random, out));
            }
            BOOL => _ = out.raw(&[0]),
            I16 => _ = out.raw(&[0; 2]),
            I32 => _ = out.raw(&[0; 4]),
            _ => _ = out.raw(&[0; 8]),
        }
    }

    #[test]
    fn a_walk_ends_with_the_last_byte_however_they_arrive() {
        for seed in 0..500 {
            let (mut value, mut walk) = (Writer::default(), Walk::over(STRUCT));
            write_any(STRUCT, 0, &mut fastrand::Rng::with_seed(seed), &mut value);
            let length = value.0.len();
            assert!((0..length).all(|end| walk.advance(&value.0[..end]) == Extent::Partial), "seed {seed}");
            assert_eq!(walk.advance(&value.raw(b"next").0), Extent::Whole(length), "seed {seed}");
        }
    }
}
