//! A source that gives the same events however often it is read, and what counting and windowing them must give.

use std::collections::BTreeMap;
use std::path::Path;

use gale::state::Clock;

/// How many partitions the source has.
pub const PARTITIONS: u64 = 8;
/// No event is further than this behind an earlier one of its partition.
pub const DISORDER_MS: u64 = 300;
/// The length of a window.
pub const WINDOW_MS: u64 = 500;
/// Each partition gets an event this often.
const STEP_MS: u64 = 10;

/// A user's visit to a page.
pub struct Event {
    /// One of many.
    pub user: u64,
    /// One of a few.
    pub page: u64,
    /// When it was.
    pub ts: i64,
    /// What it was worth.
    pub amount: u64,
}

impl Event {
    /// The event at this place, in a source that began at this time.
    pub fn new(start_ms: i64, partition: u64, index: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(index * PARTITIONS + partition);
        let ts = start_ms + (index * STEP_MS) as i64 - random.u64(..DISORDER_MS) as i64;
        Self { user: random.u64(..20_000), page: random.u64(..20), ts, amount: random.u64(..1000) }
    }
}

/// How many events each partition has by now.
pub fn available(start_ms: i64) -> u64 {
    (Clock::now() - start_ms).max(0) as u64 / STEP_MS
}

/// The sorted results for so many events of each partition, worked out without the engine.
pub fn model(start_ms: i64, length: u64) -> Vec<String> {
    let (mut visits, mut windows) = (BTreeMap::<_, u64>::new(), BTreeMap::<_, (u64, u64)>::new());
    let events = (0..PARTITIONS).flat_map(|partition| (0..length).map(move |index| (partition, index)));
    for Event { user, page, ts, amount } in
        events.map(|(partition, index)| Event::new(start_ms, partition, index))
    {
        *visits.entry(user).or_default() += 1;
        let (count, sum) = windows.entry((page, ts - ts % WINDOW_MS as i64)).or_default();
        (*count, *sum) = (*count + 1, *sum + amount);
    }
    let visits = visits.iter().map(|(user, count)| format!("visits [{user}, {count}]"));
    let windows = windows.iter().map(|((page, start), (count, sum))| {
        let end = start + WINDOW_MS as i64;
        format!("windows [{page}, {count}, {sum}, {start}, {end}, {}]", end - 1)
    });
    crate::sorted(visits.chain(windows))
}

/// Writes a file so that no reader sees a part of it.
pub fn publish(path: &Path, text: &str) -> anyhow::Result<()> {
    let draft = path.with_extension(std::process::id().to_string());
    std::fs::write(&draft, text)?;
    Ok(std::fs::rename(draft, path)?)
}
