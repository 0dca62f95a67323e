//! Checks a run's results against plain loops over exactly the records that its sources emitted.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use bench_common::records::Records;
use bench_common::report::{SinkReport, SourceReport, Totals};
use bench_common::state::{self, Digest, Workload, event_time, text_hash};
use bench_common::{Job, work};

pub fn check(job: &Job, sources: &[SourceReport], sinks: &[SinkReport]) -> Result<()> {
    let stateful = job.stateful.context("the job keeps no state")?;
    let emitted = Vec::from_iter(sources.iter().map(|source| source.emitted));
    let Digest(expected) = match stateful.workload {
        Workload::Count => count(stateful.keys, &emitted),
        Workload::Ads => {
            let windows = Windows { length: state::ADS_WINDOW_MS, slide: state::ADS_WINDOW_MS };
            windows.leaders(&keys_of(job, work::viewed_campaign)?, &emitted, usize::MAX)
        }
        Workload::Top => {
            let windows = Windows { length: state::TOP_WINDOW_MS, slide: state::TOP_SLIDE_MS };
            windows.leaders(&keys_of(job, |key| Ok(Some(key)))?, &emitted, state::TOP_KEYS)
        }
        Workload::Join => join(emitted[0], emitted[1]),
    };
    let found: Totals = sinks.iter().map(|sink| sink.totals).sum();
    ensure!(expected.tuples > 0 && found == expected, "wrong results: {found:?} instead of {expected:?}");
    Ok(())
}

fn count(keys: u64, emitted: &[u64]) -> Digest {
    let mut counts = vec![0_u32; keys as usize];
    for (source, &records) in (0..).zip(emitted) {
        for position in 0..records {
            counts[state::counted_key(keys, emitted.len() as u64, source, position) as usize] += 1;
        }
    }
    let mut digest = Digest::default();
    (0..).zip(counts).for_each(|(key, count)| digest.add([key, 0, count.into()]));
    digest
}

fn join(orders: u64, payments: u64) -> Digest {
    let window = |position| event_time(position) / state::JOIN_WINDOW_MS;
    let mut digest = Digest::default();
    for position in 0..payments {
        let (order, cents) = state::payment(position);
        if order < orders && window(order) == window(position) {
            digest.add([order, state::customer(order), cents]);
        }
    }
    digest
}

/// The keys of the input files.
struct Keys {
    /// In ascending order.
    names: Vec<String>,
    /// For each record of each source, its key's place among the names, if it has a key.
    places: Vec<Vec<Option<usize>>>,
}

fn keys_of(job: &Job, key_of: fn(&str) -> Result<Option<&str>>) -> Result<Keys> {
    let mut files = Vec::new();
    for path in &job.inputs {
        let (mut records, mut keys) = (Records::open(path)?, Vec::new());
        while !records.at_end()? {
            keys.push(key_of(records.read()?)?.map(String::from));
        }
        files.push(keys);
    }
    let mut names = Vec::from_iter(files.iter().flatten().flatten().cloned());
    names.sort_unstable();
    names.dedup();
    let place = |key: &Option<String>| names.binary_search(key.as_ref()?).ok();
    Ok(Keys { places: files.iter().map(|keys| keys.iter().map(place).collect()).collect(), names })
}

struct Windows {
    length: u64,
    slide: u64,
}

impl Windows {
    /// The most frequent keys of each window. Of two with one count, the lesser key leads.
    fn leaders(&self, keys: &Keys, emitted: &[u64], most: usize) -> Digest {
        let per_slide = self.slide * state::RECORDS_PER_MS;
        let slides = emitted.iter().max().map_or(0, |records| records.div_ceil(per_slide));
        let (mut open, mut digest) = (BTreeMap::new(), Digest::default());
        for slide in 0..slides + self.length / self.slide {
            let mut counts = vec![0_u64; keys.names.len()];
            for (places, &records) in keys.places.iter().zip(emitted) {
                let positions = slide * per_slide..records.min((slide + 1) * per_slide);
                let found = positions.filter_map(|position| places[position as usize % places.len()]);
                found.for_each(|place| counts[place] += 1);
            }
            let end = (slide + 1) * self.slide;
            open.insert(end, counts);
            open.retain(|&slide_end, _| slide_end + self.length > end);

            let total = |place: usize| open.values().map(|counts| counts[place]).sum::<u64>();
            let totals = (0..keys.names.len()).map(|place| (Reverse(total(place)), place));
            let mut ranked = Vec::from_iter(totals.filter(|(total, _)| total.0 > 0));
            if ranked.len() > most {
                ranked.select_nth_unstable(most);
            }
            for &(Reverse(total), place) in ranked.iter().take(most) {
                digest.add([text_hash(&keys.names[place]), end, total]);
            }
        }
        digest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_counts_in_every_window_that_covers_it() {
        let keys =
            Keys { names: vec!["a".into(), "b".into()], places: vec![vec![Some(1), Some(0), None, Some(1)]] };
        // The first millisecond has 50 of `b` and 25 of `a`, and the second has one of each.
        let found = Windows { length: 2, slide: 1 }.leaders(&keys, &[102], 1);
        let mut expected = Digest::default();
        for (key, end, count) in [("b", 1, 50), ("b", 2, 51), ("a", 3, 1)] {
            expected.add([text_hash(key), end, count]);
        }
        assert_eq!(found.0, expected.0);
    }
}
