//! A Java bolt, as the engine sees it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use gale_engine::foreign::{ForeignBolt, ForeignRun, ForeignTask, ForeignTuples};
use gale_engine::{Bolt, Collector, Context, Receipt, Tuple};
use gale_model::settings::ComponentSettings;

use crate::requests::Port;
use crate::task::{Call, JavaTask};
use crate::worker::JavaWorker;

const ENDING_POLL: Duration = Duration::from_millis(10);
const MAX_RUN: usize = 1024;
/// The inbox of one huge tuple is not kept.
const KEPT_INBOX_BYTES: usize = 1 << 20;

pub struct JavaBolt {
    worker: Arc<JavaWorker>,
    task: Option<JavaTask>,
    /// Java may end a run early, and the rest is then copied again. So it is offered at most twice what it then took.
    run_limit: usize,
    has_ticks: bool,
    /// It keeps an ending task alive, and ticking, while its other threads have inputs.
    unfinished: Option<Receipt>,
}

impl JavaBolt {
    pub fn new(worker: Arc<JavaWorker>) -> Self {
        Self { worker, task: None, run_limit: MAX_RUN, has_ticks: false, unfinished: None }
    }

    fn task(&mut self) -> Result<&mut JavaTask> {
        self.task.as_mut().context("the bolt is not prepared")
    }

    fn hold_while_unfinished(&mut self, out: &mut Collector) -> Result<()> {
        if self.task()?.has_work_elsewhere()? {
            self.unfinished.get_or_insert_with(|| out.defer());
            out.wake_at(Instant::now() + ENDING_POLL);
        } else if let Some(receipt) = self.unfinished.take() {
            out.ack(receipt);
        }
        Ok(())
    }
}

impl Bolt for JavaBolt {
    fn prepare(&mut self, context: &Context, out: &mut Collector) -> Result<()> {
        self.has_ticks = ComponentSettings::read(context.config())?.tick.is_some();
        let port = Port::new(ForeignTask::of_bolt(out), None, context);
        out.wake_at(self.task.insert(JavaTask::open(&self.worker, context, port)?).next_wake());
        Ok(())
    }

    fn execute(&mut self, _tick: &Tuple, _: &mut Collector) -> Result<()> {
        self.task()?.call(Call::Tick, 0)
    }

    fn wake(&mut self, out: &mut Collector) -> Result<()> {
        let task = self.task()?;
        out.wake_at(task.next_wake());
        task.call(Call::Wake, 0)?;
        if out.ending().is_some() { self.hold_while_unfinished(out) } else { Ok(()) }
    }

    /// A Java bolt has no such call, and writes out what it has gathered at a tick. So one follows its last input.
    fn flush(&mut self, out: &mut Collector) -> Result<()> {
        if out.ending().is_none() {
            return Ok(());
        }
        if self.has_ticks {
            self.task()?.call(Call::Tick, 0)?;
        }
        self.hold_while_unfinished(out)
    }

    fn cleanup(&mut self, out: &mut Collector) -> Result<()> {
        // The engine has recorded any loss already.
        self.unfinished.take().into_iter().for_each(|receipt| out.ack(receipt));
        self.task()?.call(Call::Close, 0)
    }

    fn as_foreign(&mut self) -> Option<&mut dyn ForeignBolt> {
        Some(self)
    }
}

impl ForeignBolt for JavaBolt {
    fn execute_run(&mut self, run: ForeignRun, tuples: ForeignTuples) -> Result<usize> {
        let (limit, mut count) = (self.run_limit, 0);
        let task = self.task()?;
        task.inbox.clear();
        task.inbox.shrink_to(KEPT_INBOX_BYTES);
        for tuple in tuples.take(limit) {
            let lengths = tuple.roots.len() as u128 | (tuple.payload.len() as u128) << 32;
            task.inbox.extend_from_slice(&(u128::from(tuple.edge) | lengths << 64).to_le_bytes());
            tuple.roots.iter().for_each(|root| task.inbox.extend_from_slice(root));
            if !tuple.payload.is_empty() {
                task.inbox.extend_from_slice(tuple.payload);
            }
            count += 1;
        }
        let executed = task.execute_run([run.input as usize, run.source as usize, run.stream, count])?;
        if executed < count || count == limit {
            self.run_limit = (2 * executed).min(MAX_RUN);
        }
        Ok(executed)
    }
}
