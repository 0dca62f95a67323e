//! A child's input and output, which are written and read in bulk and without blocking.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::task::Waker;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use serde::Serialize;

use crate::protocol::{Codec, Message, Raw, Scan};

/// Enough that a fast child neither runs dry nor blocks between two visits.
pub const PIPE_BYTES: usize = 256 << 10;
/// Twice the largest tuple, for escapes.
const MAX_MESSAGE_BYTES: usize = 128 << 20;
/// What a buffer keeps after a large message.
const KEPT_BYTES: usize = 4 * PIPE_BYTES;

fn prepared(pipe: impl Into<OwnedFd>) -> Result<OwnedFd> {
    let pipe = pipe.into();
    rustix::io::ioctl_fionbio(&pipe, true)?;
    // A user's pipes have a quota, and the default size is merely slower.
    _ = rustix::pipe::fcntl_setpipe_size(&pipe, PIPE_BYTES);
    Ok(pipe)
}

fn discard_front(bytes: &mut Vec<u8>, length: usize) {
    bytes.drain(..length);
    if bytes.len() < PIPE_BYTES {
        bytes.shrink_to(KEPT_BYTES);
    }
}

/// Messages on their way to the child.
pub struct Outbox {
    pipe: Option<OwnedFd>,
    codec: Codec,
    bytes: Vec<u8>,
    written: usize,
}

impl Outbox {
    pub fn new(pipe: impl Into<OwnedFd>, codec: Codec) -> Result<Self> {
        Ok(Self { pipe: Some(prepared(pipe)?), codec, bytes: Vec::new(), written: 0 })
    }

    pub fn push(&mut self, message: &(impl Serialize + ?Sized)) -> Result<()> {
        self.codec.write(message, &mut self.bytes)
    }

    pub fn push_command(&mut self, command: &str, id: Option<&[u8]>) {
        self.codec.write_command(command, id, &mut self.bytes);
    }

    pub fn unwritten(&self) -> usize {
        self.bytes.len() - self.written
    }

    pub fn close(&mut self) {
        self.pipe = None;
    }

    /// Writes what the pipe has room for.
    pub fn write(&mut self) {
        match &self.pipe {
            _ if self.bytes.is_empty() => return,
            Some(pipe) => match rustix::io::write(pipe, &self.bytes[self.written..]) {
                Ok(length) => self.written += length,
                Err(Errno::AGAIN | Errno::INTR) => {}
                // The child's output will tell why.
                Err(_) => self.close(),
            },
            None => self.written = self.bytes.len(),
        }
        if self.written >= self.unwritten() {
            discard_front(&mut self.bytes, std::mem::take(&mut self.written));
        }
    }
}

/// Messages from the child.
pub struct Inbox {
    pipe: OwnedFd,
    codec: Codec,
    bytes: Vec<u8>,
    scan: Scan,
}

impl Inbox {
    pub fn new(pipe: impl Into<OwnedFd>, codec: Codec) -> Result<Self> {
        Ok(Self { pipe: prepared(pipe)?, codec, bytes: Vec::new(), scan: Scan::default() })
    }

    /// Reads what has come, and returns its length, or `None` at the end of the output.
    pub fn read(&mut self) -> Option<usize> {
        self.bytes.reserve(PIPE_BYTES);
        match rustix::io::read(&self.pipe, spare_capacity(&mut self.bytes)) {
            Err(Errno::AGAIN | Errno::INTR) => Some(0),
            Ok(0) | Err(_) => None,
            Ok(length) => Some(length),
        }
    }

    /// Hands over each whole message that was read.
    pub fn deliver(&mut self, mut handle: impl FnMut(Message) -> Result<()>) -> Result<()> {
        let mut start = 0;
        loop {
            let rest = Raw { codec: self.codec, bytes: &self.bytes[start..] };
            let found = self.codec.split(rest.bytes, &mut self.scan).map_err(|error| junk(rest, &error))?;
            let Some((body, length)) = found else {
                let limit = MAX_MESSAGE_BYTES >> 20;
                ensure!(rest.bytes.len() <= MAX_MESSAGE_BYTES, "wrote a message of over {limit} MiB: {rest}");
                break;
            };
            handle(Message::parse(body).map_err(|error| junk(body, &error))?)?;
            start += length;
        }
        discard_front(&mut self.bytes, start);
        Ok(())
    }

    /// What was read since the last whole message.
    pub fn leftover(&self) -> Option<Raw<'_>> {
        (!self.bytes.trim_ascii().is_empty()).then_some(Raw { codec: self.codec, bytes: &self.bytes })
    }

    /// Returns when there is something to read, there is room for what `outbox` holds, or the time is up.
    pub fn wait(&self, outbox: &Outbox, limit: Duration) {
        let output = PollFd::new(&self.pipe, PollFlags::IN);
        let limit = limit.try_into().ok();
        _ = match outbox.pipe.as_ref().filter(|_| outbox.unwritten() > 0) {
            Some(input) => poll(&mut [output, PollFd::new(input, PollFlags::OUT)], limit.as_ref()),
            None => poll(&mut [output], limit.as_ref()),
        };
    }

    pub fn watch(&self, waker: Waker) -> Result<Watch> {
        let (pipe, (requests, requested)) = (self.pipe.as_fd().try_clone_to_owned()?, sync_channel(1));
        thread::Builder::new().name("child-stdout".into()).spawn(move || {
            for () in requested {
                _ = poll(&mut [PollFd::new(&pipe, PollFlags::IN)], None);
                waker.wake_by_ref();
            }
        })?;
        Ok(Watch(requests))
    }
}

/// A thread that waits for a child's output while its task waits for tuples.
pub struct Watch(SyncSender<()>);

impl Watch {
    /// Wakes the task once, when there is something to read.
    pub fn request(&self) {
        _ = self.0.try_send(());
    }
}

fn junk(bytes: Raw, error: &anyhow::Error) -> anyhow::Error {
    anyhow!(
        "wrote {bytes} to its standard output, which is for messages alone: {error:#} (print to standard error \
         instead, and check `topology.multilang.serializer`)"
    )
}
