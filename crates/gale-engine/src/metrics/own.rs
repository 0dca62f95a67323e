//! The counters, gauges and histograms that components make for themselves.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use gale_model::assignment::TaskId;
use gale_proto::figures::Additive;
use gale_proto::v1::{self, Figures};
use parking_lot::Mutex;

const MAX_PER_TASK: usize = 100;
const MAX_NAME_BYTES: usize = 200;

/// A total that only rises, from [`Context::counter`](crate::Context::counter). Any thread may add to it.
#[derive(Clone, Debug, Default)]
pub struct Counter(Arc<AtomicU64>);

impl Counter {
    /// Adds to the total.
    #[inline]
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    /// The total so far.
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// A present value, from [`Context::gauge`](crate::Context::gauge). Any thread may set it.
#[derive(Clone, Debug, Default)]
pub struct Gauge(Arc<AtomicU64>);

impl Gauge {
    /// Replaces the value.
    #[inline]
    pub fn set(&self, value: f64) {
        self.0.store(value.to_bits(), Relaxed);
    }

    /// The value.
    pub fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Relaxed))
    }
}

/// A distribution, from [`Context::histogram`](crate::Context::histogram). Any thread may add to it.
#[derive(Clone, Debug, Default)]
pub struct Histogram(Arc<Mutex<v1::Histogram>>);

impl Histogram {
    /// Counts one value. Percentiles are within 5%, and take values below zero as zero.
    pub fn record(&self, value: f64) {
        self.0.lock().record(value, 1);
    }
}

/// Those of one executor's tasks. They outlive a task's restart.
#[derive(Default)]
pub struct OwnMetrics(Mutex<BTreeMap<TaskId, OfTask>>);

#[derive(Default)]
struct OfTask {
    counters: BTreeMap<String, Counter>,
    gauges: BTreeMap<String, Gauge>,
    histograms: BTreeMap<String, Histogram>,
    names: usize,
}

impl OwnMetrics {
    pub fn counter(&self, task: TaskId, name: &str) -> Counter {
        self.find(task, name, |metrics| &mut metrics.counters)
    }

    pub fn gauge(&self, task: TaskId, name: &str) -> Gauge {
        self.find(task, name, |metrics| &mut metrics.gauges)
    }

    pub fn histogram(&self, task: TaskId, name: &str) -> Histogram {
        self.find(task, name, |metrics| &mut metrics.histograms)
    }

    pub fn add_to(&self, figures: &mut Figures) {
        for OfTask { counters, gauges, histograms, .. } in self.0.lock().values() {
            for (name, counter) in counters {
                figures.counters.entry(name.clone()).or_default().add(&counter.get());
            }
            for (name, gauge) in gauges {
                figures.gauges.entry(name.clone()).or_default().add(&gauge.get());
            }
            for (name, histogram) in histograms {
                figures.histograms.entry(name.clone()).or_default().add(&histogram.0.lock());
            }
        }
    }

    fn find<M: Clone + Default>(
        &self,
        task: TaskId,
        name: &str,
        of_kind: fn(&mut OfTask) -> &mut BTreeMap<String, M>,
    ) -> M {
        let (mut tasks, name) = (self.0.lock(), &name[..name.floor_char_boundary(MAX_NAME_BYTES)]);
        let own = tasks.entry(task).or_default();
        if let Some(metric) = of_kind(own).get(name) {
            return metric.clone();
        }
        own.names += 1;
        if own.names <= MAX_PER_TASK {
            return of_kind(own).entry(name.to_owned()).or_default().clone();
        }
        if own.names == MAX_PER_TASK + 1 {
            tracing::warn!(task, "over {MAX_PER_TASK} metrics, so `{name}` and later ones are not shown");
        }
        M::default()
    }
}
