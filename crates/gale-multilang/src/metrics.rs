//! A child's `metrics` messages, as metrics of its task.

use anyhow::{Context as _, Result, bail, ensure};
use foldhash::HashMap;
use gale_engine::{Context, Counter, Gauge, Histogram};
use gale_model::value::Value;

use crate::protocol::Raw;

const MAX_NAMES: usize = 100;

pub struct Metrics {
    context: Context,
    by_name: HashMap<String, Metric>,
}

enum Metric {
    Counter(Counter),
    Gauge(Gauge),
    Histogram(Histogram),
}

impl Metrics {
    pub fn new(context: Context) -> Self {
        Self { context, by_name: HashMap::default() }
    }

    /// A name keeps the kind of its first report.
    pub fn report(&mut self, name: &str, params: Option<Raw>) -> Result<()> {
        let (kind, number) = read(params)?;
        if !self.by_name.contains_key(name) {
            ensure!(self.by_name.len() < MAX_NAMES, "a task may have at most {MAX_NAMES} metrics");
            let metric = match kind {
                "counter" => Metric::Counter(self.context.counter(name)),
                "gauge" => Metric::Gauge(self.context.gauge(name)),
                _ => Metric::Histogram(self.context.histogram(name)),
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
        params.each_entry(|key, number| {
            found = ["counter", "gauge", "histogram"]
                .into_iter()
                .find(|&kind| kind.as_bytes() == key)
                .zip(number.scalar());
        })?;
    }
    let Some(found) = found else {
        bail!("{params} is neither a number nor a map from `counter`, `gauge` or `histogram` to one");
    };
    Ok(found)
}
