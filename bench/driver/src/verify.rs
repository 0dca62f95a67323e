//! Checks a run's results against a plain count of exactly the records that its sources emitted.

use anyhow::{Result, ensure};
use bench_common::records::Records;
use bench_common::report::Totals;
use bench_common::{Job, Shape, Tally, work};

use crate::watch::Observed;

pub fn check(job: &Job, observed: &Observed) -> Result<()> {
    let failed: u64 = observed.sources.iter().map(|source| source.failed).sum();
    ensure!(failed == 0, "{failed} tuples failed");

    let (mut tally, mut tuples) = (Tally::default(), 0);
    for (path, source) in job.inputs.iter().zip(&observed.sources) {
        tuples += count(job.shape, Records::open(path)?, source.emitted, &mut tally)?;
    }
    let mut expected = tally.totals(tuples);
    let counted: Totals = observed.sinks.iter().map(|sink| sink.totals).sum();
    if job.shape == Shape::PassThrough {
        // Its one key is shuffled, so any number of sinks may have it.
        expected.keys = counted.keys;
    }
    ensure!(counted == expected, "wrong results: {counted:?} instead of {expected:?}");
    Ok(())
}

/// Tallies the first `emitted` records of an endless replay, and returns how many tuples they make.
fn count(shape: Shape, mut records: Records, emitted: u64, tally: &mut Tally) -> Result<u64> {
    let mut length = 0;
    while !records.at_end()? {
        records.read()?;
        length += 1;
    }
    let mut tuples = 0;
    for position in 0..length.min(emitted) {
        let times = (emitted - position).div_ceil(length);
        work::apply(shape, records.read()?, |key, amount| {
            tally.add(key, amount.wrapping_mul(times));
            tuples += times;
        })?;
    }
    Ok(tuples)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weighing_one_pass_equals_replaying_them_all() -> Result<()> {
        let lines = ["a b", "", "b c c"];
        let mut file = tempfile::NamedTempFile::new()?;
        lines.iter().try_for_each(|line| bench_common::records::write(&mut file, line))?;
        for emitted in 0..10 {
            let mut weighed = Tally::default();
            let tuples = count(Shape::Words, Records::open(file.path())?, emitted as u64, &mut weighed)?;
            let mut replayed = Tally::default();
            let words = lines.into_iter().cycle().take(emitted).flat_map(work::words);
            let total = words.map(|word| replayed.add(word, 1)).count();
            assert_eq!(weighed.totals(tuples), replayed.totals(total as u64));
        }
        Ok(())
    }
}
