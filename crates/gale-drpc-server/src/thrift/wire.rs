//! As much of Thrift's binary protocol as this one method of `storm.thrift` takes:
//!
//! ```thrift
//! string execute(1: string functionName, 2: string funcArgs)
//!     throws (1: DRPCExecutionException e, 2: AuthorizationException aze);
//! ```

use gale_drpc::DrpcError;
use gale_model::thrift::kind::{CALL, EXCEPTION, REPLY, STRING, STRUCT};
use gale_model::thrift::{Header, Reader, Writer};

const METHOD: &[u8] = b"execute";
/// For a call whose own header could not be read. Clients look at an exception before they compare these.
pub const UNKNOWN_CALL: Header = Header { method: METHOD, sequence: [0; 4] };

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

/// `None` unless the message is a call.
pub fn header<'a>(reader: &mut Reader<'a>) -> Option<Header<'a>> {
    reader.message().and_then(|(kind, header)| (kind == CALL).then_some(header))
}

/// The function and its arguments. A client's null counts as empty text.
pub fn arguments<'a>(reader: &mut Reader<'a>, header: Header) -> Result<(&'a str, &'a str), Fault> {
    if header.method != METHOD {
        return Err(Fault::UnknownMethod);
    }
    let mut texts = [&[][..]; 2];
    let read = reader.fields(|reader, field| match field {
        (STRING, id @ (1 | 2)) => reader.bytes().map(|bytes| texts[usize::from(id) - 1] = bytes),
        (_, 1 | 2) => None,
        (kind, _) => reader.skip(kind),
    });
    read.ok_or(Fault::Malformed("the call is not Thrift's binary protocol"))?;
    let text =
        |bytes| str::from_utf8(bytes).map_err(|_| Fault::Malformed("the arguments are not UTF-8 text"));
    Ok((text(texts[0])?, text(texts[1])?))
}

/// A whole frame: four bytes of length, and the message.
pub fn reply(header: Header, outcome: Result<String, Fault>) -> Vec<u8> {
    let is_declared = matches!(outcome, Ok(_) | Err(Fault::Drpc(_) | Fault::Refused(_)));
    let mut frame = Writer(Vec::with_capacity(64 + outcome.as_ref().map_or(0, String::len)));
    frame.message(true, if is_declared { REPLY } else { EXCEPTION }, header, |out| {
        match outcome {
            Ok(result) => out.text(0, result),
            Err(Fault::Drpc(error)) => {
                out.field(STRUCT, 1).text(1, error.to_string()).number(2, exception_type(&error)).stop()
            }
            Err(Fault::Refused(why)) => out.field(STRUCT, 2).text(1, why).stop(),
            // The numbers of UNKNOWN_METHOD and PROTOCOL_ERROR.
            Err(Fault::UnknownMethod) => {
                out.text(1, "this port serves only DistributedRPC.execute").number(2, 1)
            }
            Err(Fault::Malformed(why)) => out.text(1, why).number(2, 7),
        };
    });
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

#[cfg(test)]
mod tests {
    use gale_model::thrift::VERSION;
    use gale_model::thrift::kind::{LIST, STOP};

    use super::*;

    fn read(message: &[u8]) -> Option<Result<(&str, &str), Fault>> {
        let mut reader = Reader(message);
        header(&mut reader).map(|header| arguments(&mut reader, header))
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
