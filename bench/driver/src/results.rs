//! The outcomes of all rounds.

use crate::measure::{Metric, Outcome};
use crate::trial::Trial;

#[derive(Debug, PartialEq)]
pub struct Summary {
    pub median: f64,
    /// Half the distance from the lowest to the highest, as a share of the median. One run has none.
    pub spread: Option<f64>,
}

impl Summary {
    fn of(mut values: Vec<f64>) -> Option<Self> {
        values.sort_by(f64::total_cmp);
        let range = values.last()? - values.first()?;
        let median = f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2]);
        Some(Self { median, spread: (values.len() > 1 && median > 0.0).then(|| range / 2.0 / median) })
    }
}

/// Each run in order, with no outcome if it failed.
#[derive(Default)]
pub struct Results(Vec<(Trial, Option<Outcome>)>);

impl Results {
    pub fn record(&mut self, trial: Trial, outcome: Option<Outcome>) {
        self.0.push((trial, outcome));
    }

    /// Each trial that was run, once.
    pub fn trials(&self) -> impl Iterator<Item = Trial> {
        let is_first = |index: usize, trial: &Trial| self.0[..index].iter().all(|run| run.0 != *trial);
        self.0.iter().enumerate().filter_map(move |(index, run)| is_first(index, &run.0).then_some(run.0))
    }

    pub fn summary(&self, trial: Trial, metric: Metric) -> Option<Summary> {
        Summary::of(self.values(trial, metric).flatten().collect())
    }

    /// The highest figure of any run.
    pub fn highest(&self, metric: Metric) -> Option<f64> {
        self.0.iter().filter_map(|(_, outcome)| outcome.as_ref()?.get(metric)).reduce(f64::max)
    }

    /// Whether some run of the trial ended without this figure.
    pub fn failed(&self, trial: Trial, metric: Metric) -> bool {
        self.values(trial, metric).any(|value| value.is_none())
    }

    fn values(&self, trial: Trial, metric: Metric) -> impl Iterator<Item = Option<f64>> {
        let runs = self.0.iter().filter(move |run| run.0 == trial);
        runs.map(move |(_, outcome)| outcome.as_ref()?.get(metric))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn summary_has_the_median_and_half_the_range() {
        assert_eq!(Summary::of(vec![]), None);
        assert_eq!(Summary::of(vec![3.0]), Some(Summary { median: 3.0, spread: None }));
        assert_eq!(Summary::of(vec![9.0, 1.0, 5.0, 3.0]), Some(Summary { median: 4.0, spread: Some(1.0) }));
    }
}
