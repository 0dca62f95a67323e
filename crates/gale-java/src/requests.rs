//! A Java task's side in the engine, and its rare calls, which come as JSON.

use std::collections::BTreeMap;
use std::task::Waker;

use anyhow::{Result, anyhow};
use gale_engine::Context;
use gale_engine::foreign::ForeignTask;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use crate::progress::Progress;

pub struct Port {
    pub task: ForeignTask,
    pub spout_waker: Option<Waker>,
    context: Context,
    progress: Mutex<Progress>,
    /// The totals that were last given. A Java counter may fall, which Gale's cannot.
    counted: Mutex<BTreeMap<String, i64>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Error { text: String },
    Crash { text: String },
    Wake {},
    Tap { stream: usize, values: Vec<Value> },
    Metrics { gauges: BTreeMap<String, f64>, counters: BTreeMap<String, i64> },
    ReadProgress { name: String },
    TakeProgress { name: String },
    WriteProgress { name: String, values: BTreeMap<String, String> },
}

impl Port {
    pub fn new(task: ForeignTask, spout_waker: Option<Waker>, context: &Context) -> Self {
        let progress = Mutex::new(Progress::new(context.clone()));
        Self { task, spout_waker, context: context.clone(), progress, counted: Mutex::default() }
    }

    pub fn answer(&self, json: &[u8]) -> Result<Vec<u8>> {
        let mut stored = BTreeMap::new();
        match serde_json::from_slice(json)? {
            Request::Error { text } => self.task.report_error(&anyhow!(text)),
            Request::Crash { text } => self.task.crash(&anyhow!(text)),
            Request::Wake {} => self.spout_waker.iter().for_each(Waker::wake_by_ref),
            Request::Tap { stream, values } => self.task.tap(stream, &values[..])?,
            Request::Metrics { gauges, counters } => self.publish(&gauges, counters),
            Request::ReadProgress { name } => stored = self.progress.lock().read(&name)?,
            Request::TakeProgress { name } => stored = self.progress.lock().take_over(&name)?,
            Request::WriteProgress { name, values } => self.progress.lock().write(&name, values)?,
        }
        Ok(serde_json::to_vec(&stored)?)
    }

    fn publish(&self, gauges: &BTreeMap<String, f64>, counters: BTreeMap<String, i64>) {
        gauges.iter().for_each(|(name, &value)| self.context.gauge(name).set(value));
        for (name, total) in counters {
            let counter = self.context.counter(&name);
            let before = self.counted.lock().insert(name, total).unwrap_or(0);
            counter.add(total.saturating_sub(before).try_into().unwrap_or(0));
        }
    }
}
