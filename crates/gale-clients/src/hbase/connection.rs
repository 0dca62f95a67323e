//! Thrift calls over one TCP connection, several at a time.

use std::io::ErrorKind;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context as _, anyhow};
use gale_kit::Fault;
use gale_model::thrift::kind::{CALL, STRUCT};
use gale_model::thrift::{Extent, Header, Reader, VERSION, Walk, Writer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::ReadHalf;
use tokio::time::{sleep, timeout};

use super::HBaseServer;
use super::errors::{OLDER_GATEWAY, foreign, malformed, outcome};

/// The gateway closes idle connections, by default after a minute. A new one costs less than that error.
const MAX_IDLE: Duration = Duration::from_secs(10);
const GREETING_TIMEOUT: Duration = Duration::from_secs(8);
const SILENCE_BEFORE_SASL: Duration = Duration::from_secs(2);
/// The status START, and a mechanism that no server has.
const SASL_START: &[u8] = b"\x01\0\0\0\x04NONE";
const READ_BYTES: usize = 64 << 10;
const MAX_REPLY_BYTES: usize = 256 << 20;
const GREETING: &str = "getThriftServerType";
const THRIFT2: i32 = 2;
/// The same call in the compact protocol, after the length of its frame.
const COMPACT_GREETING: &[u8] = b"\0\0\0\x18\x82\x21\0\x13getThriftServerType\0";

#[derive(Debug, thiserror::Error)]
#[error("the gateway has closed the connection")]
struct Closed;

pub struct Connection {
    server: HBaseServer,
    is_framed: bool,
    /// The socket and when it was last used. It is `None` during a call, and after one that failed.
    stream: Option<(TcpStream, Instant)>,
    requests: Writer,
    queued: usize,
    replies: Vec<u8>,
}

impl Connection {
    /// A gateway hangs up on a transport or protocol that is not its own, so each is tried in turn.
    pub async fn open(server: &HBaseServer) -> Result<Self, Fault> {
        server.check().map_err(Fault::setup)?;
        let greet = async {
            for is_framed in [false, true] {
                match Self::greet(server.clone(), is_framed).await {
                    Err(fault) if fault.error.is::<Closed>() => {}
                    result => return result,
                }
            }
            for request in [&COMPACT_GREETING[4..], COMPACT_GREETING] {
                let mut stream = dial(server).await?;
                if stream.write_all(request).await.is_ok() && stream.read_u8().await.is_ok() {
                    return Err(Fault::setup(anyhow!(
                        "the gateway demands the compact protocol, which Gale lacks; use one without \
                         --compact and hbase.regionserver.thrift.compact"
                    )));
                }
            }
            Err(Fault::outage(Closed))
        };
        let greet = async {
            tokio::select! {
                result = greet => result,
                Some(fault) = sasl_refusal(server) => Err(fault),
            }
        };
        let silence = "the gateway does not answer; it serves only hbase.thrift.minWorkerThreads connections";
        timeout(GREETING_TIMEOUT, greet).await.unwrap_or_else(|_| Err(Fault::outage(anyhow!(silence))))
    }

    async fn greet(server: HBaseServer, is_framed: bool) -> Result<Self, Fault> {
        let mut connection = Self {
            server,
            is_framed,
            stream: None,
            requests: Writer::default(),
            queued: 0,
            replies: Vec::new(),
        };
        let version = connection.call(GREETING, |_| {}).await?.array().map(i32::from_be_bytes);
        if version == Some(THRIFT2) { Ok(connection) } else { Err(Fault::setup(anyhow!(OLDER_GATEWAY))) }
    }

    /// Makes one call, and returns its result.
    pub async fn call(
        &mut self,
        method: &str,
        arguments: impl FnOnce(&mut Writer),
    ) -> Result<Reader<'_>, Fault> {
        self.queue(method, arguments)?;
        let (kind, body) = self.send(|_, _| {}).await?;
        outcome(kind, Reader(&self.replies[body]))
    }

    /// Adds a call to those of the next [`send`](Self::send).
    pub fn queue(&mut self, method: &str, arguments: impl FnOnce(&mut Writer)) -> Result<(), Fault> {
        if self.queued == 0 {
            self.requests.0.clear();
        }
        let (start, limit) = (self.requests.0.len(), self.server.max_frame_mb);
        let header = Header { method: method.as_bytes(), sequence: (self.queued as u32).to_be_bytes() };
        self.requests.message(self.is_framed, CALL, header, arguments);
        if self.is_framed && self.requests.0.len() - start > usize::from(limit) << 20 {
            self.requests.0.truncate(start);
            return Err(Fault::record(anyhow!(
                "it does not fit in a frame of {limit} MiB (`server.max_frame_mb`)"
            )));
        }
        self.queued += 1;
        Ok(())
    }

    /// Sends the queued calls at once, and hands over each reply as it arrives. Returns the last reply's kind,
    /// and its range in `replies`.
    pub async fn send(&mut self, mut on_reply: impl FnMut(u8, Reader)) -> Result<(u8, Range<usize>), Fault> {
        let count = std::mem::take(&mut self.queued);
        let kept = self.stream.take().filter(|(_, used)| used.elapsed() < MAX_IDLE);
        let mut stream = match kept {
            Some((stream, _)) => stream,
            None => dial(&self.server).await?,
        };
        let ((mut input, mut output), replies) = (stream.split(), &mut self.replies);
        let prefix = if self.is_framed { 4 } else { 0 };
        replies.clear();
        let write = async { output.write_all(&self.requests.0).await.map_err(broken) };
        let read = async {
            let mut last = (0, 0..0);
            for sequence in 0..count as u32 {
                last = receive(&mut input, replies, last.1.end, prefix, sequence).await?;
                on_reply(last.0, Reader(&replies[last.1.clone()]));
            }
            Ok(last)
        };
        let ((), last) = tokio::try_join!(write, read)?;
        self.stream = Some((stream, Instant::now()));
        Ok(last)
    }
}

/// A gateway that demands SASL meets a call with silence, but does answer the start of a negotiation.
async fn sasl_refusal(server: &HBaseServer) -> Option<Fault> {
    sleep(SILENCE_BEFORE_SASL).await;
    let (mut stream, mut reply) = (dial(server).await.ok()?, [0; 3]);
    stream.write_all(SASL_START).await.ok()?;
    stream.read_exact(&mut reply).await.ok()?;
    matches!(reply, [3 | 4, 0, 0]).then(|| foreign(&reply))
}

async fn dial(server: &HBaseServer) -> Result<TcpStream, Fault> {
    let stream = TcpStream::connect(&server.address).await;
    let stream = stream.and_then(|stream| stream.set_nodelay(true).map(|()| stream));
    stream.context("cannot connect").map_err(Fault::outage)
}

fn broken(error: std::io::Error) -> Fault {
    match error.kind() {
        ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => Fault::outage(Closed),
        _ => Fault::outage(error),
    }
}

/// Reads until the reply at `start` is whole, and returns its kind and the range of its struct.
async fn receive(
    input: &mut ReadHalf<'_>,
    buffer: &mut Vec<u8>,
    start: usize,
    prefix: usize,
    sequence: u32,
) -> Result<(u8, Range<usize>), Fault> {
    let mut walk = Walk::over(STRUCT);
    loop {
        let mut reader = Reader(buffer.get(start + prefix..).unwrap_or_default());
        if reader.0.len() >= 4 && !reader.0.starts_with(&VERSION) {
            return Err(foreign(&buffer[start..]));
        }
        if let Some((kind, header)) = reader.message() {
            let body = buffer.len() - reader.0.len();
            match walk.advance(reader.0) {
                Extent::Partial => {}
                Extent::Whole(length) if header.sequence == sequence.to_be_bytes() => {
                    return Ok((kind, body..body + length));
                }
                _ => return Err(malformed()),
            }
        }
        if buffer.len() - start > MAX_REPLY_BYTES {
            return Err(Fault::record(anyhow!("the reply is over {} MiB", MAX_REPLY_BYTES >> 20)));
        }
        buffer.reserve(READ_BYTES);
        if input.read_buf(buffer).await.map_err(broken)? == 0 {
            return Err(Fault::outage(Closed));
        }
    }
}
