//! Prometheus's text format. Every name is Gale's own, and users' text appears only in labels' values.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use gale_proto::v1::Histogram;

/// A metric's name, and its help text.
pub type Metric = (&'static str, &'static str);

/// The value of each counter in the last answer, by topology id and series.
pub type Counts = HashMap<String, f64>;

/// A series' labels, as they are written.
#[derive(Clone, Default)]
pub struct Labels(String);

impl Labels {
    pub fn with(&self, name: &str, value: &str) -> Self {
        let value = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        Self(format!("{}{}{name}=\"{value}\"", self.0, if self.0.is_empty() { "" } else { "," }))
    }
}

#[derive(Default)]
pub struct Exposition {
    /// The format wants each metric's lines together.
    families: BTreeMap<&'static str, String>,
    /// The id of the topology whose counters are being written.
    pub scope: String,
    earlier: Counts,
    counts: Counts,
}

impl Exposition {
    pub fn after(earlier: Counts) -> Self {
        Self { earlier, ..Default::default() }
    }

    pub fn gauge(&mut self, metric: Metric, labels: &Labels, value: f64) {
        self.sample(metric, "gauge", "", labels, value);
    }

    /// Writes several gauges with the same labels, each from its name, help text and value.
    pub fn gauges(&mut self, labels: &Labels) -> impl FnMut(&'static str, &'static str, f64) {
        move |name, help, value| self.gauge((name, help), labels, value)
    }

    pub fn counter(&mut self, metric: Metric, labels: &Labels, value: f64) {
        self.count(metric, "counter", "", labels, value);
    }

    /// A counter that starts again with the worker that keeps it.
    pub fn worker_counter(&mut self, metric: Metric, labels: &Labels, value: f64) {
        self.sample(metric, "counter", "", labels, value);
    }

    /// Each of `buckets` is the last of Gale's fine buckets that goes into one of Prometheus's.
    pub fn histogram(
        &mut self,
        metric: Metric,
        labels: &Labels,
        values: &Histogram,
        buckets: impl Iterator<Item = i32>,
    ) {
        for bucket in buckets {
            let count: u64 = values.buckets.range(..=bucket).map(|(_, count)| count).sum();
            let labels = labels.with("le", &Histogram::upper_bound(bucket).to_string());
            self.count(metric, "histogram", "_bucket", &labels, count as f64);
        }
        self.count(metric, "histogram", "_bucket", &labels.with("le", "+Inf"), values.count as f64);
        self.count(metric, "histogram", "_count", labels, values.count as f64);
        match values.buckets.first_key_value() {
            // It may hold values below zero, which make a sum fall.
            Some((&lowest, _)) if Histogram::upper_bound(lowest) < 1e-18 => {
                self.sample(metric, "histogram", "_sum", labels, values.sum);
            }
            _ => self.count(metric, "histogram", "_sum", labels, values.sum),
        }
    }

    /// A new leader's totals are some seconds behind until the workers have found it. Prometheus would take that
    /// dip for a restart from zero, and count everything twice.
    fn count(&mut self, metric: Metric, kind: &str, suffix: &str, labels: &Labels, value: f64) {
        let key = format!("{}\n{}{suffix}{}", self.scope, metric.0, labels.0);
        let value = self.earlier.get(&key).map_or(value, |earlier| earlier.max(value));
        self.counts.insert(key, value);
        self.sample(metric, kind, suffix, labels, value);
    }

    fn sample(&mut self, metric: Metric, kind: &str, suffix: &str, Labels(labels): &Labels, value: f64) {
        let (name, help) = metric;
        let heading = || format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
        let text = self.families.entry(name).or_insert_with(heading);
        let _ = match labels.is_empty() {
            true => writeln!(text, "{name}{suffix} {value}"),
            false => writeln!(text, "{name}{suffix}{{{labels}}} {value}"),
        };
    }

    pub fn finish(self) -> (String, Counts) {
        (self.families.into_values().collect(), self.counts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_falls_only_with_a_new_topology() {
        let mut counts = Counts::new();
        for (id, value, shown) in [("t-1", 10.0, 10), ("t-1", 8.0, 10), ("t-1", 11.0, 11), ("t-2", 1.0, 1)] {
            let mut exposition = Exposition { scope: id.to_owned(), ..Exposition::after(counts) };
            exposition.counter(("n_total", "N."), &Labels::default().with("name", "a\"\\\n"), value);
            let text;
            (text, counts) = exposition.finish();
            assert_eq!(text.lines().last().unwrap(), format!(r#"n_total{{name="a\"\\\n"}} {shown}"#));
        }
    }
}
