//! As much of Thrift's binary protocol as this one method of `storm.thrift` takes:
//!
//! ```thrift
//! string execute(1: string functionName, 2: string funcArgs)
//!     throws (1: DRPCExecutionException e, 2: AuthorizationException aze);
//! ```

use gale_worker::drpc::DrpcError;

/// The first two bytes of a message. Old clients leave them out.
pub const VERSION: [u8; 2] = [0x80, 0x01];
const METHOD: &[u8] = b"execute";
const MAX_DEPTH: usize = 32;

const CALL: u8 = 1;
const REPLY: u8 = 2;
const EXCEPTION: u8 = 3;

const STOP: u8 = 0;
const I32: u8 = 8;
const STRING: u8 = 11;
const STRUCT: u8 = 12;
const MAP: u8 = 13;
const SET: u8 = 14;
const LIST: u8 = 15;

/// What a reply repeats of its call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header<'a> {
    method: &'a [u8],
    sequence: [u8; 4],
}

impl Header<'_> {
    /// For a call whose own could not be read. Clients look at an exception before they compare these.
    pub const UNKNOWN: Self = Self { method: METHOD, sequence: [0; 4] };
}

/// Why a call has no result.
#[derive(Debug, PartialEq, Eq)]
pub enum Fault {
    /// A `DRPCExecutionException`.
    Drpc(DrpcError),
    /// An `AuthorizationException`.
    Refused(&'static str),
    /// A `TApplicationException`, as is the next.
    UnknownMethod,
    Malformed(&'static str),
}

/// The unread part of a message.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    /// `None` unless the message is a call.
    pub fn header(&mut self) -> Option<Header<'a>> {
        let (kind, method) = if self.0.starts_with(&VERSION) {
            (self.array::<4>()?[3], self.bytes()?)
        } else {
            let method = self.bytes()?;
            (self.byte()?, method)
        };
        (kind == CALL).then_some(Header { method, sequence: self.array()? })
    }

    /// The function and its arguments. A client's null counts as empty text.
    pub fn arguments(&mut self, header: Header) -> Result<(&'a str, &'a str), Fault> {
        if header.method != METHOD {
            return Err(Fault::UnknownMethod);
        }
        let [function, args] =
            self.texts().ok_or(Fault::Malformed("the call is not Thrift's binary protocol"))?;
        let text =
            |bytes| str::from_utf8(bytes).map_err(|_| Fault::Malformed("the arguments are not UTF-8 text"));
        Ok((text(function)?, text(args)?))
    }

    fn texts(&mut self) -> Option<[&'a [u8]; 2]> {
        let mut texts = [&[][..]; 2];
        loop {
            match self.field()? {
                None => return Some(texts),
                Some((STRING, id @ (1 | 2))) => texts[usize::from(id) - 1] = self.bytes()?,
                Some((_, 1 | 2)) => return None,
                Some((kind, _)) => self.skip(kind, MAX_DEPTH)?,
            }
        }
    }

    /// The type and id of a struct's next field, unless it ends here.
    fn field(&mut self) -> Option<Option<(u8, u16)>> {
        Some(match self.byte()? {
            STOP => None,
            kind => Some((kind, u16::from_be_bytes(self.array()?))),
        })
    }

    /// Every value has at least one byte, so no count makes this take longer than the message is.
    fn skip(&mut self, kind: u8, depth: usize) -> Option<()> {
        let depth = depth.checked_sub(1)?;
        match kind {
            // bool and byte; i16; i32; double and i64; uuid.
            2 | 3 => _ = self.take(1)?,
            6 => _ = self.take(2)?,
            I32 => _ = self.take(4)?,
            4 | 10 => _ = self.take(8)?,
            16 => _ = self.take(16)?,
            STRING => _ = self.bytes()?,
            STRUCT => {
                while let Some((kind, _)) = self.field()? {
                    self.skip(kind, depth)?;
                }
            }
            MAP | SET | LIST => {
                let kinds = self.take(if kind == MAP { 2 } else { 1 })?;
                for _ in 0..self.length()? {
                    kinds.iter().try_for_each(|&kind| self.skip(kind, depth))?;
                }
            }
            _ => return None,
        }
        Some(())
    }

    fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.length()?;
        self.take(length)
    }

    fn length(&mut self) -> Option<usize> {
        Some(u32::from_be_bytes(self.array()?) as usize)
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }
}

/// A whole frame: four bytes of length, and the message.
pub fn reply(header: Header, outcome: Result<String, Fault>) -> Vec<u8> {
    let is_declared = matches!(outcome, Ok(_) | Err(Fault::Drpc(_) | Fault::Refused(_)));
    let mut frame = Writer(Vec::with_capacity(64 + outcome.as_ref().map_or(0, String::len)));
    frame.raw(&[0; 4]).raw(&VERSION).raw(&[0, if is_declared { REPLY } else { EXCEPTION }]);
    frame.bytes(header.method).raw(&header.sequence);
    match outcome {
        Ok(result) => frame.text(0, &result),
        Err(Fault::Drpc(error)) => {
            frame.field(STRUCT, 1).text(1, &error.to_string()).number(2, exception_type(&error)).raw(&[STOP])
        }
        Err(Fault::Refused(why)) => frame.field(STRUCT, 2).text(1, why).raw(&[STOP]),
        // The numbers of UNKNOWN_METHOD and PROTOCOL_ERROR.
        Err(Fault::UnknownMethod) => {
            frame.text(1, "this port serves only DistributedRPC.execute").number(2, 1)
        }
        Err(Fault::Malformed(why)) => frame.text(1, why).number(2, 7),
    }
    .raw(&[STOP]);
    let length = frame.0.len() as u32 - 4;
    frame.0[..4].copy_from_slice(&length.to_be_bytes());
    frame.0
}

/// `DRPCExceptionType`: INTERNAL_ERROR, SERVER_SHUTDOWN, SERVER_TIMEOUT or FAILED_REQUEST.
fn exception_type(error: &DrpcError) -> i32 {
    match error {
        DrpcError::ShuttingDown => 1,
        DrpcError::TimedOut => 2,
        DrpcError::Failed | DrpcError::Lost => 3,
        _ => 0,
    }
}

struct Writer(Vec<u8>);

impl Writer {
    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.raw(&(bytes.len() as u32).to_be_bytes()).raw(bytes)
    }

    fn field(&mut self, kind: u8, id: u8) -> &mut Self {
        self.raw(&[kind, 0, id])
    }

    fn text(&mut self, id: u8, text: &str) -> &mut Self {
        self.field(STRING, id).bytes(text.as_bytes())
    }

    fn number(&mut self, id: u8, number: i32) -> &mut Self {
        self.field(I32, id).raw(&number.to_be_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(message: &[u8]) -> Option<Result<(&str, &str), Fault>> {
        let mut reader = Reader(message);
        reader.header().map(|header| reader.arguments(header))
    }

    /// With a field that a later client might add: a list of one struct.
    fn call() -> Vec<u8> {
        let mut call = Writer(Vec::new());
        call.raw(&VERSION).raw(&[0, CALL]).bytes(METHOD).raw(&[0, 0, 0, 7]).text(2, "é");
        call.field(LIST, 3).raw(&[STRUCT, 0, 0, 0, 1]).number(1, 5).raw(&[STOP]).text(1, "f").raw(&[STOP]);
        call.0
    }

    #[test]
    fn unknown_fields_are_skipped_and_a_cut_call_is_refused() {
        let call = call();
        assert_eq!(read(&call), Some(Ok(("f", "é"))));
        assert!((0..call.len()).all(|end| !matches!(read(&call[..end]), Some(Ok(_)))));
    }

    #[test]
    fn damage_and_depth_cause_no_panic() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut refused = 0;
        for _ in 0..20_000 {
            let mut call = call();
            for _ in 0..3 {
                let at = random.usize(..call.len());
                call[at] = if random.bool() { random.u8(..17) } else { random.u8(..) };
            }
            refused += usize::from(!matches!(read(&call), Some(Ok(_))));
        }
        assert!(refused > 10_000);
        let deep = [&call()[..19], &[STRUCT, 0, 9].repeat(100_000)].concat();
        assert!(matches!(read(&deep), Some(Err(Fault::Malformed(_)))));
    }
}
