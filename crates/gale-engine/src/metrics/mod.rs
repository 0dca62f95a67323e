//! What an executor measures. It counts in a tally of its own, and adds that to its meter now and then.

pub mod activity;
pub mod held;
pub mod outages;
pub mod own;
pub mod sampler;
pub mod taps;

use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use gale_proto::figures::Additive;
use gale_proto::v1::{ExecutorMetrics, Figures, InputFigures, Mean, OutputFigures};
use parking_lot::Mutex;

use self::activity::Activity;
use self::outages::Outages;
use self::own::OwnMetrics;
use crate::Failure;
use crate::plan::{ComponentPlan, ExecutorId, Plan};

/// One executor's totals, which any thread may read.
#[derive(Default)]
pub struct Meter {
    figures: Mutex<Figures>,
    pub own: Arc<OwnMetrics>,
    pub state: Mutex<StateFigures>,
    pub outages: Outages,
    /// Whether the input of all a spout's tasks has ended.
    pub has_finished: AtomicBool,
}

#[derive(Clone, Copy, Default)]
pub struct StateFigures {
    pub watermark: Option<i64>,
    pub keys: u64,
    pub bytes: u64,
}

impl Meter {
    pub fn new(plan: &Plan, executor: ExecutorId) -> Self {
        let (component, mut figures) = (plan.component_of(executor), Figures::default());
        if plan.is_local(executor) {
            figures.inputs.extend(component.inputs.iter().map(|&(source, stream)| {
                let schema = &plan.components[source].streams[stream];
                InputFigures {
                    component: schema.component.clone(),
                    stream: schema.stream.clone(),
                    ..Default::default()
                }
            }));
            let streams = component.streams.iter().map(|schema| schema.stream.clone());
            figures.outputs.extend(streams.map(|stream| OutputFigures { stream, ..Default::default() }));
        }
        Self { figures: Mutex::new(figures), ..Self::default() }
    }

    /// Empties the tally into the totals.
    pub fn take_in(&self, tally: &mut Tally) {
        let figures = &mut *self.figures.lock();
        figures.inputs.iter_mut().zip(&mut tally.inputs).for_each(|(total, new)| total.add(&take(new)));
        figures.outputs.iter_mut().zip(&mut tally.outputs).for_each(|(total, new)| total.add(&take(new)));
        figures.timed_out += take(&mut tally.timed_out);
        figures.lost += take(&mut tally.lost);
        for (seconds, weight) in tally.latencies.drain(..) {
            figures.latency.get_or_insert_default().record(seconds, weight);
        }
    }

    /// Changes the totals of one input, for a thread that has no tally.
    pub fn update_input(&self, input: usize, change: impl FnOnce(&mut InputFigures)) {
        self.figures.lock().inputs.get_mut(input).map(change);
    }

    pub fn counts(&self) -> crate::Counts {
        let figures = self.figures.lock();
        let OutputFigures { emitted, transferred, .. } = figures.output();
        let (executed, acked, failed) = (figures.input().executed, figures.acked(), figures.failed());
        crate::Counts { emitted, transferred, executed, acked, failed }
    }

    pub fn read(&self, plan: &Plan, executor: ExecutorId, activity: &Activity) -> ExecutorMetrics {
        let (mut figures, tasks) = (self.figures.lock().clone(), &plan.executors[executor].tasks);
        self.own.add_to(&mut figures);
        let state = *self.state.lock();
        let mut metrics = ExecutorMetrics {
            component: plan.component_of(executor).id.clone(),
            first_task: tasks.start,
            last_task: tasks.end - 1,
            figures: Some(figures),
            watermark_ms: state.watermark,
            state_keys: state.keys,
            state_bytes: state.bytes,
            has_finished: self.has_finished.load(Relaxed),
            ..Default::default()
        };
        activity.describe(&mut metrics);
        metrics
    }
}

/// What one thread has counted since it last visited the meter. Streams go by position, and have no names.
pub struct Tally {
    pub inputs: Vec<InputFigures>,
    pub outputs: Vec<OutputFigures>,
    timed_out: u64,
    lost: u64,
    /// Seconds, and how many tuples each stands for.
    pub latencies: Vec<(f64, u64)>,
}

impl Tally {
    pub fn new(component: &ComponentPlan) -> Self {
        Self {
            inputs: vec![InputFigures::default(); component.inputs.len()],
            outputs: vec![OutputFigures::default(); component.streams.len()],
            timed_out: 0,
            lost: 0,
            latencies: Vec::new(),
        }
    }

    /// A stream that was never declared has no figures.
    #[inline]
    pub fn tree_acked(&mut self, stream: u16, timer: sampler::Timer) {
        let Some(output) = self.outputs.get_mut(usize::from(stream)) else { return };
        output.acked += 1;
        if let Some((seconds, weight)) = timer.stop() {
            output.complete.add(&Some(Mean::of(seconds, weight)));
            self.latencies.push((seconds, weight));
        }
    }

    pub fn tree_failed(&mut self, stream: u16, failure: Failure) {
        let Some(output) = self.outputs.get_mut(usize::from(stream)) else { return };
        output.failed += 1;
        self.timed_out += u64::from(failure == Failure::TimedOut);
        self.lost += u64::from(failure == Failure::Lost);
    }
}
