//! Times a bolt's calls of `execute` by the slice, since most are shorter than a look at the clock.

use std::time::Duration;

use gale_proto::figures::Additive;
use gale_proto::v1::Mean;

use crate::emit::bolt::Outcomes;
use crate::metrics::Tally;

/// Calls that take this long on average are worth timing one by one.
const SLOW_CALL_SECS: f64 = 20e-6;

pub struct Stopwatch {
    /// The outcomes of this slice, by input.
    outcomes: Vec<Outcomes>,
    /// In a fast bolt, the first call's time stands for the slice's calls in the percentiles.
    first_call: Option<Duration>,
    is_slow: bool,
}

impl Stopwatch {
    pub fn new(inputs: usize) -> Self {
        Self { outcomes: vec![Outcomes::default(); inputs], first_call: None, is_slow: true }
    }

    /// Whether the next call should be timed by itself.
    #[inline]
    pub fn wants_call(&self) -> bool {
        self.first_call.is_none()
    }

    pub fn note_call(&mut self, took: Duration, tally: &mut Tally) {
        if self.is_slow {
            tally.latencies.push((took.as_secs_f64(), 1));
        } else {
            self.first_call = Some(took);
        }
    }

    #[inline]
    pub fn note_run(&mut self, input: usize, run: Outcomes) {
        let total = &mut self.outcomes[input];
        total.executed += run.executed;
        total.held += run.held;
        total.failed += run.failed;
    }

    /// A slice comes from one component. If it mixes streams, each tuple gets an equal share of the time. There is
    /// no time if a child process executes the tuples.
    pub fn end_slice(&mut self, took: Option<Duration>, tally: &mut Tally) {
        let calls: u64 = self.outcomes.iter().map(|outcomes| outcomes.executed).sum();
        let each = took.unwrap_or_default().as_secs_f64() / calls.max(1) as f64;
        for (outcomes, input) in self.outcomes.iter_mut().zip(&mut tally.inputs) {
            let Outcomes { executed, held, failed, .. } = std::mem::take(outcomes);
            let acked = executed - held - failed;
            input.executed += executed;
            input.acked += acked;
            input.failed += failed;
            input.execute.add(&took.map(|_| Mean::of(each, executed)));
            input.process.add(&Some(Mean::of(each, acked)));
        }
        tally.latencies.extend(self.first_call.take().map(|took| (took.as_secs_f64(), calls)));
        self.is_slow = each >= SLOW_CALL_SECS;
    }
}
