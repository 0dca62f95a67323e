//! The messages of the protocol and their two encodings. Nothing here does I/O.

mod handshake;
mod json;
mod message;
mod msgpack;
mod raw;
#[cfg(test)]
mod tests;

use anyhow::Result;
use gale_model::value::Value;
use serde::{Serialize, Serializer};

pub use self::handshake::handshake;
pub use self::message::{Emit, Message};
pub use self::raw::Raw;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Codec {
    Json,
    MessagePack,
}

/// How far the search for the end of a message has come, so that no byte is looked at twice.
#[derive(Default)]
pub struct Scan {
    position: usize,
    /// In MessagePack, the values that open lists and maps still lack.
    missing: u64,
}

/// What a bolt is given: a tuple, a tick or a heartbeat.
#[derive(Serialize)]
pub struct Input<'a> {
    #[serde(serialize_with = "as_text")]
    pub id: i64,
    pub comp: Option<&'a str>,
    pub stream: &'a str,
    pub task: i64,
    pub tuple: Value<'a>,
}

fn as_text<S: Serializer>(id: &i64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(id)
}

impl Codec {
    /// Appends a message, or nothing if this encoding cannot express it.
    pub fn write(self, message: &(impl Serialize + ?Sized), out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        let written = match self {
            Self::Json => json::write(message, out),
            Self::MessagePack => rmp_serde::encode::write_named(out, message).map_err(Into::into),
        };
        written.inspect_err(|_| out.truncate(start))
    }

    /// Appends a command for a spout. Its id goes back in the very bytes in which it came.
    pub fn write_command(self, command: &str, id: Option<&[u8]>, out: &mut Vec<u8>) {
        match self {
            Self::Json => json::write_command(command, id, out),
            Self::MessagePack => msgpack::write_command(command, id, out),
        }
    }

    /// The message at the start of `bytes` and the bytes that it takes up, once all of it has come.
    pub fn split<'a>(self, bytes: &'a [u8], scan: &mut Scan) -> Result<Option<(Raw<'a>, usize)>> {
        let found = match self {
            Self::Json => json::split(bytes, scan)?,
            Self::MessagePack => msgpack::split(bytes, scan)?,
        };
        Ok(found.map(|body| (Raw { codec: self, bytes: body }, std::mem::take(scan).position)))
    }
}
