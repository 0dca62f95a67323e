//! A child's `metrics` messages, as metrics of its task.

use anyhow::{Context as _, Result, ensure};
use foldhash::HashMap;
use gale_engine::{Context, Counter, Gauge, Histogram};
use gale_model::value::Value;

use crate::protocol::Raw;

const MAX_NAMES: usize = 100;
const KINDS: [&str; 3] = ["counter", "gauge", "histogram"];

#[derive(Default)]
pub struct Metrics {
    by_name: HashMap<String, Metric>,
}

enum Metric {
    Counter(Counter),
    Gauge(Gauge),
    Histogram(Histogram),
}

impl Metrics {
    /// A name keeps the kind of its first report.
    pub fn report(&mut self, context: &Context, name: &str, params: Option<Raw>) -> Result<()> {
        let (kind, number) = read(params)?;
        if !self.by_name.contains_key(name) {
            ensure!(self.by_name.len() < MAX_NAMES, "a task may have at most {MAX_NAMES} metrics");
            let metric = match kind {
                "counter" => Metric::Counter(context.counter(name)),
                "gauge" => Metric::Gauge(context.gauge(name)),
                _ => Metric::Histogram(context.histogram(name)),
            };
            self.by_name.insert(name.to_owned(), metric);
        }
        match &self.by_name[name] {
            Metric::Counter(counter) => counter.add(number.read().context("it is a counter")?),
            Metric::Gauge(gauge) => gauge.set(number.read()?),
            Metric::Histogram(histogram) => histogram.record(number.read()?),
        }
        Ok(())
    }
}

/// The kind of metric that `params` asks for, and its number.
fn read(params: Option<Raw<'_>>) -> Result<(&'static str, Value<'_>)> {
    let Some(params) = params else { return Ok(("counter", Value::Integer(1))) };
    let mut found = match params.scalar() {
        Some(count @ (Value::Integer(0..) | Value::BigInteger(_))) => Some(("counter", count)),
        Some(level @ (Value::Integer(_) | Value::Float(_))) => Some(("gauge", level)),
        _ => None,
    };
    if params.is_map() {
        let kind_of = |key: &[u8]| KINDS.into_iter().find(|kind| kind.as_bytes() == key);
        params.each_entry(|key, number| found = kind_of(key).zip(number.scalar()))?;
    }
    found.with_context(|| {
        format!("{params} is neither a number nor a map from `counter`, `gauge` or `histogram` to one")
    })
}
