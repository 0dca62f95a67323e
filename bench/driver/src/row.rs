//! A line of the table: a figure of Gale's, what it is held against, and the target.

use crate::measure::Metric;
use crate::results::Results;
use crate::trial::Trial;

/// A bound on the ratio to the baseline, or on the figure itself where a row has no baseline.
#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Met,
    /// It is missed, but the row that may stand in for it is met.
    MetOtherwise,
    Missed,
    /// A run crashed, hung or gave wrong results.
    Failed,
    /// An engine that the row needs was left out.
    NotRun,
    /// The row has no target, and the other engine is ahead.
    PeerWins,
    NoTarget,
}

pub struct Row {
    pub id: String,
    pub title: String,
    pub metric: Metric,
    pub subject: Trial,
    pub baseline: Option<Trial>,
    pub target: Option<Target>,
    /// A row whose target is enough in place of this one's.
    pub alternative: Option<Box<Row>>,
    /// Left out of a quick run.
    pub detail: bool,
}

impl Row {
    pub fn new(id: impl Into<String>, title: impl Into<String>, metric: Metric, subject: Trial) -> Self {
        Self {
            id: id.into(),
            title: title.into(),
            metric,
            subject,
            baseline: None,
            target: None,
            alternative: None,
            detail: false,
        }
    }

    pub fn against(self, baseline: Trial) -> Self {
        Self { baseline: Some(baseline), ..self }
    }

    pub fn at_least(self, bound: f64) -> Self {
        Self { target: Some(Target::AtLeast(bound)), ..self }
    }

    pub fn at_most(self, bound: f64) -> Self {
        Self { target: Some(Target::AtMost(bound)), ..self }
    }

    pub fn or(self, alternative: Self) -> Self {
        Self { alternative: Some(Box::new(alternative)), ..self }
    }

    pub fn detail(self) -> Self {
        Self { detail: true, ..self }
    }

    pub fn matches(&self, pattern: &str) -> bool {
        pattern.strip_suffix('*').map_or(self.id == pattern, |prefix| self.id.starts_with(prefix))
    }

    pub fn trials(&self) -> impl Iterator<Item = Trial> + use<> {
        [self.subject].into_iter().chain(self.baseline)
    }

    /// The number that the target bounds.
    pub fn score(&self, results: &Results) -> Option<f64> {
        let median = |trial| Some(results.summary(trial, self.metric)?.median);
        Some(median(self.subject)? / self.baseline.map_or(Some(1.0), median)?)
    }

    pub fn verdict(&self, results: &Results) -> Verdict {
        if self.trials().any(|trial| results.failed(trial, self.metric)) {
            return Verdict::Failed;
        }
        let is_met = |row: &Self| row.verdict(results) == Verdict::Met;
        match self.score(results).map_or(Verdict::NotRun, |score| self.judge(score)) {
            Verdict::Missed if self.alternative.as_deref().is_some_and(is_met) => Verdict::MetOtherwise,
            verdict => verdict,
        }
    }

    fn judge(&self, score: f64) -> Verdict {
        let against_peer = self.baseline.is_some_and(|baseline| baseline.engine != self.subject.engine);
        match self.target {
            Some(Target::AtLeast(bound)) if score >= bound => Verdict::Met,
            Some(Target::AtMost(bound)) if score <= bound => Verdict::Met,
            Some(_) => Verdict::Missed,
            None if against_peer && (score < 1.0) == self.metric.higher_is_better() => Verdict::PeerWins,
            None => Verdict::NoTarget,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inputs::Input;
    use crate::trial::Engine;

    fn row(metric: Metric) -> Row {
        let gale = Trial::gale(Input::Dictionary);
        Row::new("id", "title", metric, gale).against(gale.on(Engine::Storm))
    }

    #[test]
    fn scores_are_judged_in_the_direction_of_the_metric() {
        assert_eq!(row(Metric::Throughput).at_least(20.0).judge(20.0), Verdict::Met);
        assert_eq!(row(Metric::Throughput).at_least(20.0).judge(19.9), Verdict::Missed);
        assert_eq!(row(Metric::P99).at_most(0.2).judge(0.3), Verdict::Missed);
        assert_eq!(row(Metric::Throughput).judge(0.5), Verdict::PeerWins);
        assert_eq!(row(Metric::P99).judge(0.5), Verdict::NoTarget);
    }

    #[test]
    fn a_failed_run_fails_its_row_but_an_absent_one_does_not() {
        let (row, mut results) = (row(Metric::Throughput), Results::default());
        assert_eq!(row.verdict(&results), Verdict::NotRun);
        results.record(row.subject, None);
        assert_eq!(row.verdict(&results), Verdict::Failed);
    }
}
