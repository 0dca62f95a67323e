//! When so much is set aside that a job should wait.

use super::{BatchKey, Kind};

const FEWEST_REFUSALS: u64 = 1000;
const NEARLY_ALL_PERCENT: u64 = 95;
/// Counts are halved beyond so many inputs, so that a long healthy past does not hide a change for ever.
const REMEMBERED_INPUTS: u64 = 100_000;

/// The records that one component has refused.
#[derive(Default)]
pub struct Refusals {
    pub total: u64,
    unjudged: u64,
    example: String,
    rate: RefusalRate,
}

impl Refusals {
    pub fn note(&mut self, cause: &str) {
        if self.unjudged == 0 {
            cause.clone_into(&mut self.example);
        }
        (self.total, self.unjudged) = (self.total + 1, self.unjudged + 1);
    }

    /// Given all the inputs that there have been, the cause of one refusal if nearly all are refused.
    pub fn judge(&mut self, total_inputs: u64) -> Option<&str> {
        let new = std::mem::take(&mut self.unjudged);
        (new > 0 && self.rate.note(new, total_inputs)).then_some(&self.example)
    }
}

/// The share of its recent inputs that a component has refused.
#[derive(Default)]
struct RefusalRate {
    total_inputs: u64,
    inputs: u64,
    refused: u64,
}

impl RefusalRate {
    /// Notes new refusals, with all the inputs that there have been, and says whether nearly all are refused.
    fn note(&mut self, refusals: u64, total_inputs: u64) -> bool {
        self.inputs += total_inputs.saturating_sub(self.total_inputs);
        (self.total_inputs, self.refused) = (total_inputs, self.refused + refusals);
        while self.inputs > REMEMBERED_INPUTS {
            (self.inputs, self.refused) = (self.inputs / 2, self.refused / 2);
        }
        let is_nearly_all =
            self.refused >= FEWEST_REFUSALS && self.refused * 100 >= self.inputs * NEARLY_ALL_PERCENT;
        if is_nearly_all {
            (self.inputs, self.refused) = (0, 0);
        }
        is_nearly_all
    }
}

/// How many letters of each kind, and their bytes.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Totals {
    pub counts: [u64; 2],
    pub bytes: [u64; 2],
}

impl Totals {
    pub fn of<'a>(batches: impl IntoIterator<Item = &'a BatchKey>) -> Self {
        let mut totals = Self::default();
        batches.into_iter().for_each(|batch| totals.add(batch));
        totals
    }

    pub fn add(&mut self, batch: &BatchKey) {
        self.counts[batch.kind as usize] += batch.count;
        self.bytes[batch.kind as usize] += batch.bytes;
    }
}

/// What one worker knows of the topology's kept letters.
#[derive(Default)]
pub struct Kept {
    pub totals: Totals,
    /// Those that this run has set aside, cleared or not.
    pub of_run: Totals,
    /// Whether this process has stored a refused record. Earlier ones alone stop nothing.
    has_stored: bool,
    /// Who refuses nearly everything, and why.
    pub nearly_all: Option<String>,
}

impl Kept {
    pub fn note_stored(&mut self, batch: &BatchKey) {
        self.totals.add(batch);
        self.of_run.add(batch);
        self.has_stored |= batch.kind == Kind::Refused;
    }

    /// Fewer than before means that an admin has cleared them, which lets the job go on.
    pub fn note_listed(&mut self, totals: Totals) {
        let refused = Kind::Refused as usize;
        self.nearly_all.take_if(|_| totals.counts[refused] < self.totals.counts[refused]);
        self.totals = totals;
    }

    /// Why the spouts must wait, if they must.
    pub fn reason_to_wait(&self, limit_bytes: u64) -> Option<String> {
        let is_full = self.has_stored && self.totals.bytes[Kind::Refused as usize] > limit_bytes;
        let full =
            || format!("its dead letters take over {} MiB (gale.dead.letters.limit.mb)", limit_bytes >> 20);
        self.nearly_all.clone().or(is_full.then(full))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first input at which the rate says that nearly all are refused.
    fn first_alarm(inputs: u64, mut is_refused: impl FnMut(u64) -> bool) -> Option<u64> {
        let mut rate = RefusalRate::default();
        (1..=inputs).find(|&input| is_refused(input) && rate.note(1, input))
    }

    #[test]
    fn only_nearly_everything_is_nearly_everything() {
        let mut random = fastrand::Rng::with_seed(1);
        assert_eq!(first_alarm(5000, |_| true), Some(1000));
        assert_eq!(first_alarm(999, |_| true), None);
        assert_eq!(first_alarm(500_000, |_| random.u8(..100) < 90), None);
        assert_eq!(first_alarm(500_000, |input| (200_000..250_000).contains(&input)), None);
        assert!(first_alarm(2_000_000, |input| input > 1_000_000).is_some_and(|input| input < 1_400_000));
    }
}
