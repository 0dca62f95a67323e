//! A Java spout, as the engine sees it.
#![allow(unsafe_code, reason = "a spout's emits come back from Java while its collector is lent out")]

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context as _, Result};
use gale_engine::foreign::ForeignTask;
use gale_engine::{Context, Spout, SpoutCollector, Streams};

use crate::requests::Port;
use crate::task::{Call, JavaTask};
use crate::worker::JavaWorker;

/// A tree's id is its slot in `SpoutTask`.
type Out = SpoutCollector<i32>;

thread_local! {
    static LENT: Cell<Option<NonNull<Out>>> = const { Cell::new(None) };
}

/// Uses the collector of the spout that this thread is calling, if that call takes emits.
#[inline]
pub fn with_collector<R>(call: impl FnOnce(&mut Out) -> R) -> Option<R> {
    // SAFETY: the pointer is set only while its owner waits in a call of Java, and `call` does not call Java again.
    LENT.get().map(|mut out| call(unsafe { out.as_mut() }))
}

pub struct JavaSpout {
    worker: Arc<JavaWorker>,
    task: Option<JavaTask>,
}

impl JavaSpout {
    pub fn new(worker: Arc<JavaWorker>) -> Self {
        Self { worker, task: None }
    }

    fn task(&mut self) -> Result<&mut JavaTask> {
        self.task.as_mut().context("the spout is not open")
    }

    /// Each call first delivers the outcomes that have gathered.
    fn call(&mut self, call: Call, out: Option<&mut Out>) -> Result<()> {
        let task = self.task()?;
        LENT.set(out.map(NonNull::from));
        let result = task.call(call, task.inbox.len() / size_of::<i32>());
        LENT.set(None);
        task.inbox.clear();
        result
    }

    /// Outcomes come in runs, and the wake that follows a run delivers it in one call.
    #[inline]
    fn note(&mut self, outcome: i32, out: &mut Out) -> Result<()> {
        let inbox = &mut self.task()?.inbox;
        if inbox.is_empty() {
            out.wake_at(Instant::now());
        }
        inbox.extend_from_slice(&outcome.to_le_bytes());
        Ok(())
    }
}

impl Spout for JavaSpout {
    type Id = i32;

    /// The streams come from the submitted topology.
    fn declare(&self, _: &mut Streams) {}

    fn open(&mut self, context: &Context, out: &mut Out) -> Result<()> {
        let port = Port::new(ForeignTask::of_spout(out), Some(out.waker()), context);
        out.wake_at(self.task.insert(JavaTask::open(&self.worker, context, port)?).next_wake());
        Ok(())
    }

    fn activate(&mut self) -> Result<()> {
        self.call(Call::Activate, None)
    }

    fn deactivate(&mut self) -> Result<()> {
        self.call(Call::Deactivate, None)
    }

    fn next_tuple(&mut self, out: &mut Out) -> Result<()> {
        self.call(Call::NextTuple, Some(out))
    }

    fn ack(&mut self, slot: i32, out: &mut Out) -> Result<()> {
        self.note(slot, out)
    }

    fn fail(&mut self, slot: i32, out: &mut Out) -> Result<()> {
        self.note(!slot, out)
    }

    fn wake(&mut self, out: &mut Out) -> Result<()> {
        out.wake_at(self.task()?.next_wake());
        self.call(Call::Wake, Some(out))
    }

    fn close(&mut self) -> Result<()> {
        self.call(Call::Close, None)
    }
}
