//! A child's standard error, which goes to the log and into the report of its end.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};
use std::process::ChildStderr;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use gale_engine::Context;
use parking_lot::Mutex;

/// More than this between two messages is a flood.
pub const FLOOD_BYTES: usize = 16 << 20;
const TAIL_BYTES: usize = 2000;
const LINE_BYTES: u64 = 8 << 10;
/// Each period lets this many lines into the log.
const LOGGED_LINES: u32 = 1000;
const LOG_PERIOD: Duration = Duration::from_secs(1);
/// How long to wait for a killed child's last output. Only a descendant that left the group holds the pipe open for
/// longer.
const DRAIN_TIME: Duration = Duration::from_secs(1);

pub struct Stderr {
    captured: Arc<Mutex<Captured>>,
    /// Gets the pipe back, so that a child that floods it blocks instead of failing in some other way.
    ended: Receiver<ChildStderr>,
}

#[derive(Default)]
struct Captured {
    tail: VecDeque<u8>,
    since_message: usize,
    is_flooded: bool,
}

impl Captured {
    fn keep(&mut self, bytes: &[u8]) {
        self.tail.extend(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
    }
}

impl Stderr {
    pub fn follow(pipe: ChildStderr, context: Context) -> Result<Self> {
        let (captured, (end, ended)) = (Arc::default(), channel());
        let shared = Arc::clone(&captured);
        thread::Builder::new()
            .name("child-stderr".into())
            .spawn(move || end.send(relay(pipe, &shared, &context)))?;
        Ok(Self { captured, ended })
    }

    pub fn is_flooded(&self) -> bool {
        self.captured.lock().is_flooded
    }

    pub fn note_message(&self) {
        self.captured.lock().since_message = 0;
    }

    /// Counts an error that came as a message among the last output.
    pub fn note_error(&self, text: &str) {
        self.captured.lock().keep(format!("{}\n", text.trim_end()).as_bytes());
    }

    /// The last output of a child that has been killed.
    pub fn tail(&self) -> String {
        _ = self.ended.recv_timeout(DRAIN_TIME);
        String::from_utf8_lossy(self.captured.lock().tail.make_contiguous()).trim().to_owned()
    }
}

fn relay(pipe: ChildStderr, captured: &Mutex<Captured>, context: &Context) -> ChildStderr {
    let (component, task) = (context.component_id(), context.task_id());
    let (mut reader, mut line) = (BufReader::new(pipe), Vec::new());
    let (mut period_start, mut lines) = (Instant::now(), 0);
    while let Ok(length @ 1..) = reader.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line) {
        if period_start.elapsed() >= LOG_PERIOD {
            (period_start, lines) = (Instant::now(), 0);
        }
        lines += 1;
        if lines <= LOGGED_LINES {
            tracing::info!(component, task, "{}", String::from_utf8_lossy(line.trim_ascii_end()));
        } else if lines == LOGGED_LINES + 1 {
            tracing::warn!(
                component,
                task,
                "standard error is left out beyond {LOGGED_LINES} lines a second"
            );
        }
        let mut captured = captured.lock();
        captured.keep(&line);
        line.clear();
        captured.since_message += length;
        if captured.since_message > FLOOD_BYTES {
            captured.is_flooded = true;
            break;
        }
    }
    reader.into_inner()
}
