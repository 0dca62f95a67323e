//! Sums, differences and summaries of [`Figures`].

use std::collections::BTreeMap;

use crate::v1::{Figures, Histogram, InputFigures, Mean, OutputFigures};

const BUCKETS_PER_DOUBLING: f64 = 8.0;
const LAST_BUCKET: i32 = 512;

/// Figures that add up over executors, and whose difference is what happened between two moments.
pub trait Additive: Default {
    /// Adds `other`, or takes it away without going below zero.
    fn combine(&mut self, other: &Self, is_added: bool);

    /// Adds `other`.
    fn add(&mut self, other: &Self) {
        self.combine(other, true);
    }

    /// Leaves what has happened since `earlier`.
    fn subtract(&mut self, earlier: &Self) {
        self.combine(earlier, false);
    }
}

impl Additive for u64 {
    #[inline]
    fn combine(&mut self, other: &Self, is_added: bool) {
        *self = if is_added { self.saturating_add(*other) } else { self.saturating_sub(*other) };
    }
}

impl Additive for f64 {
    #[inline]
    fn combine(&mut self, other: &Self, is_added: bool) {
        *self += if is_added { *other } else { -*other };
    }
}

impl<T: Additive> Additive for Option<T> {
    #[inline]
    fn combine(&mut self, other: &Self, is_added: bool) {
        if let Some(other) = other {
            self.get_or_insert_default().combine(other, is_added);
        }
    }
}

impl<K: Ord + Clone, V: Additive> Additive for BTreeMap<K, V> {
    fn combine(&mut self, other: &Self, is_added: bool) {
        for (key, theirs) in other {
            match self.get_mut(key) {
                Some(ours) => ours.combine(theirs, is_added),
                None if is_added => self.entry(key.clone()).or_default().add(theirs),
                None => {}
            }
        }
    }
}

macro_rules! by_field {
    ($($message:ty { $($field:ident),* })*) => {$(
        impl Additive for $message {
            #[inline]
            fn combine(&mut self, other: &Self, is_added: bool) {
                $(self.$field.combine(&other.$field, is_added);)*
            }
        }
    )*};
}

by_field! {
    Mean { seconds, count }
    Histogram { count, sum, buckets }
    InputFigures { executed, acked, failed, execute, process }
    OutputFigures { emitted, transferred, acked, failed, complete }
}

impl Additive for Figures {
    fn combine(&mut self, other: &Self, is_added: bool) {
        self.elapsed_ns.combine(&other.elapsed_ns, is_added);
        self.busy_ns.combine(&other.busy_ns, is_added);
        self.blocked_ns.combine(&other.blocked_ns, is_added);
        self.timed_out.combine(&other.timed_out, is_added);
        self.lost.combine(&other.lost, is_added);
        self.latency.combine(&other.latency, is_added);
        self.counters.combine(&other.counters, is_added);
        self.histograms.combine(&other.histograms, is_added);
        if is_added {
            self.gauges.add(&other.gauges);
        }
        let same_input =
            |a: &InputFigures, b: &InputFigures| (&a.component, &a.stream) == (&b.component, &b.stream);
        combine_streams(&mut self.inputs, &other.inputs, is_added, same_input);
        combine_streams(&mut self.outputs, &other.outputs, is_added, |a, b| a.stream == b.stream);
    }
}

fn combine_streams<T: Additive + Clone>(
    ours: &mut Vec<T>,
    theirs: &[T],
    is_added: bool,
    same: fn(&T, &T) -> bool,
) {
    for (position, stream) in theirs.iter().enumerate() {
        // Both lists have one order, unless the topology's code was replaced.
        let aligned = ours.get(position).is_some_and(|own| same(own, stream)).then_some(position);
        match aligned.or_else(|| ours.iter().position(|own| same(own, stream))) {
            Some(found) => ours[found].combine(stream, is_added),
            None if is_added => ours.push(stream.clone()),
            None => {}
        }
    }
}

impl Figures {
    /// All inputs together.
    pub fn input(&self) -> InputFigures {
        sum(&self.inputs)
    }

    /// All outputs together.
    pub fn output(&self) -> OutputFigures {
        sum(&self.outputs)
    }

    /// A spout's trees, or a bolt's inputs, that were acked.
    pub fn acked(&self) -> u64 {
        self.input().acked.saturating_add(self.output().acked)
    }

    /// Those that failed.
    pub fn failed(&self) -> u64 {
        self.input().failed.saturating_add(self.output().failed)
    }

    /// A bolt's inputs, or a spout's emits.
    pub fn handled(&self) -> u64 {
        if self.inputs.is_empty() { self.output().emitted } else { self.input().executed }
    }

    /// The share of the time spent inside calls.
    pub fn busy(&self) -> f64 {
        self.share(self.busy_ns)
    }

    /// The share of the time spent waiting for subscribers or open trees.
    pub fn blocked(&self) -> f64 {
        self.share(self.blocked_ns)
    }

    fn share(&self, nanoseconds: u64) -> f64 {
        (nanoseconds as f64 / self.elapsed_ns.max(1) as f64).min(1.0)
    }

    /// The latency in seconds below which this share of the tuples lay, if any was timed.
    pub fn latency_quantile(&self, share: f64) -> Option<f64> {
        self.latency.as_ref()?.quantile(share)
    }
}

/// Any number of figures together.
pub fn sum<'a, T: Additive + 'a>(parts: impl IntoIterator<Item = &'a T>) -> T {
    let mut total = T::default();
    parts.into_iter().for_each(|part| total.add(part));
    total
}

/// A latency in its handiest unit, such as `12.3 ms`.
pub fn duration_text(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (size, unit) = units.into_iter().find(|&(size, _)| seconds >= size).unwrap_or((1e-9, "ns"));
    let decimals = usize::from(seconds / size < 100.0);
    format!("{:.decimals$} {unit}", seconds / size)
}

impl Mean {
    /// `count` tuples that each took this long.
    #[inline]
    pub fn of(seconds_each: f64, count: u64) -> Self {
        Self { seconds: seconds_each * count as f64, count }
    }

    /// In seconds, if anything was timed.
    pub fn get(self) -> Option<f64> {
        (self.count > 0).then(|| self.seconds.max(0.0) / self.count as f64)
    }
}

impl Histogram {
    /// Counts a value this many times. One that is not finite is ignored.
    pub fn record(&mut self, value: f64, times: u64) {
        if value.is_finite() && times > 0 {
            let bucket = (value.max(0.0).log2() * BUCKETS_PER_DOUBLING).floor() as i32;
            self.buckets.entry(bucket.clamp(-LAST_BUCKET, LAST_BUCKET)).or_default().add(&times);
            self.count.add(&times);
            self.sum += value * times as f64;
        }
    }

    /// The value that all of a bucket's lie below.
    pub fn upper_bound(bucket: i32) -> f64 {
        ((f64::from(bucket) + 1.0) / BUCKETS_PER_DOUBLING).exp2()
    }

    /// The value below which this share of all lie, to within 5%. Values below zero count as zero.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        let (wanted, mut seen) = ((self.count as f64 * share).ceil().max(1.0) as u64, 0);
        let (&bucket, _) = self.buckets.iter().find(|(_, count)| {
            seen.add(count);
            seen >= wanted
        })?;
        Some(if bucket == -LAST_BUCKET {
            0.0
        } else {
            ((f64::from(bucket) + 0.5) / BUCKETS_PER_DOUBLING).exp2()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_within_five_percent_at_every_scale() {
        for scale in [1e-9, 1e-3, 1.0, 1e12] {
            let mut histogram = Histogram::default();
            (1..=1000).for_each(|step| histogram.record(f64::from(step) * scale, 2));
            histogram.record(f64::NAN, 1);
            for share in [0.001, 0.5, 0.99, 1.0] {
                let ratio = histogram.quantile(share).unwrap() / (share * 1000.0 * scale);
                assert!((0.95..1.05).contains(&ratio), "{share} at {scale}: {ratio}");
            }
        }
        assert_eq!(Histogram::default().quantile(0.5), None);
    }

    #[test]
    fn a_difference_undoes_a_sum_but_keeps_gauges() {
        let figures = |streams: &[(&str, u64)], gauge| Figures {
            outputs: Vec::from_iter(streams.iter().map(|&(stream, emitted)| OutputFigures {
                stream: stream.into(),
                emitted,
                ..Default::default()
            })),
            gauges: [("depth".to_owned(), gauge)].into(),
            ..Default::default()
        };
        let (earlier, more) = (figures(&[("a", 1), ("b", 2)], 1.0), figures(&[("b", 5), ("c", 7)], 2.0));
        let mut total = sum([&earlier, &more]);
        assert_eq!(total, figures(&[("a", 1), ("b", 7), ("c", 7)], 3.0));
        total.subtract(&earlier);
        assert_eq!(total, figures(&[("a", 0), ("b", 5), ("c", 7)], 3.0));
    }
}
