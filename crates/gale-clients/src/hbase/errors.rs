//! What the gateway's refusals mean, and whose fault they are.

use anyhow::anyhow;
use gale_kit::{Fault, FaultKind};
use gale_model::thrift::Reader;
use gale_model::thrift::kind::{BOOL, EXCEPTION, I32, STRING, STRUCT};

/// The gateway passes on only the text of an exception, which often names its class.
const BAD_RECORD: [&str; 6] = [
    "is not a long",
    "isn't 64 bits wide",
    "exceeds limit of",
    "ConstraintException",
    "FailedSanityCheckException",
    "RowTooBigException",
];
const BAD_SETUP: [&str; 3] =
    ["AccessDeniedException", "NoSuchColumnFamilyException", "TableNotFoundException"];
/// HBase does not retry these itself, but they pass.
const PASSING: [&str; 2] = ["is disabled", "TableNotEnabledException"];
/// The type of a `TApplicationException`.
const UNKNOWN_METHOD: i32 = 1;
const MAX_MESSAGE_CHARS: usize = 500;

pub const OLDER_GATEWAY: &str =
    "this is the gateway of `hbase thrift`, or a very old one; Gale needs `hbase thrift2`";

/// An unchecked exception in the gateway, of which the caller is told nothing.
#[derive(Debug, thiserror::Error)]
#[error("the gateway has refused the request, and its log says why")]
pub struct Unexplained;

pub fn malformed() -> Fault {
    Fault::outage(anyhow!("the gateway's reply is malformed"))
}

/// The result in a reply's struct, which is empty for a method that has none.
pub fn outcome(message_kind: u8, mut body: Reader<'_>) -> Result<Reader<'_>, Fault> {
    if message_kind != EXCEPTION
        && body.field().ok_or_else(malformed)?.is_none_or(|field| field != (STRUCT, 1))
    {
        return Ok(body);
    }
    let (mut text, mut can_retry, mut code) = (&[][..], true, 0);
    let read = body.fields(|reader, field| match field {
        (STRING, 1) => reader.bytes().map(|bytes| text = bytes),
        (BOOL, 2) => reader.byte().map(|byte| can_retry = byte != 0),
        (I32, 2) => reader.array().map(|bytes| code = i32::from_be_bytes(bytes)),
        (kind, _) => reader.skip(kind),
    });
    read.ok_or_else(malformed)?;
    Err(match (message_kind, code) {
        (EXCEPTION, UNKNOWN_METHOD) => Fault::setup(anyhow!(OLDER_GATEWAY)),
        (EXCEPTION, _) => Fault::outage(Unexplained),
        _ => classify(&String::from_utf8_lossy(text), can_retry),
    })
}

fn classify(text: &str, can_retry: bool) -> Fault {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    let kind = match () {
        () if says(&BAD_RECORD) => FaultKind::Record,
        () if says(&BAD_SETUP) || !(can_retry || says(&PASSING)) => FaultKind::Setup,
        () => FaultKind::Outage,
    };
    // A Java stack trace may follow.
    let before_trace = text.split("\n\tat ").next().unwrap_or_default();
    let chars = before_trace.chars().take(MAX_MESSAGE_CHARS).map(|it| if it.is_control() { ' ' } else { it });
    Fault::new(kind, anyhow!(String::from_iter(chars)))
}

/// Names what has answered with these bytes, which are not Thrift's binary protocol.
pub fn foreign(reply: &[u8]) -> Fault {
    Fault::setup(anyhow!(match reply {
        // The status BAD or ERROR, and a length.
        [3 | 4, 0, 0, ..] => {
            "the gateway demands SASL (Kerberos), which Gale lacks; use one without hbase.thrift.security.qop"
        }
        [b'H', b'T', b'T', b'P', ..] => {
            "this port speaks HTTP, and Gale needs `hbase thrift2` without hbase.regionserver.thrift.http"
        }
        // An alert.
        [0x15, 3, ..] => "this port demands TLS, which Gale lacks for HBase",
        _ => "this port is no Thrift2 gateway of HBase",
    }))
}
