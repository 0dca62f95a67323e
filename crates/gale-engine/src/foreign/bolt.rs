//! Hands a run of tuples to a foreign bolt in one call.

use std::time::{Duration, Instant};

use gale_model::assignment::TaskId;
use gale_model::value::Value;
use gale_proto::v1::ExecutorState::Blocked;

use crate::executor::bolt::Run;
use crate::flow::record::{ROOT_BYTES, Record, Run as Records, edge_at};
use crate::{Collector, Result};

/// How often a bolt that waits for credit looks whether it may now steer round its slow target.
const CREDIT_POLL: Duration = Duration::from_millis(50);

/// A bolt that takes its tuples in runs, and settles each through its [`ForeignTask`](super::ForeignTask).
pub trait ForeignBolt {
    /// Executes the first few of the tuples, at least one, and returns how many.
    fn execute_run(&mut self, run: ForeignRun, tuples: ForeignTuples) -> Result<usize>;
}

/// What the tuples of a run have in common.
pub struct ForeignRun {
    /// The stream's position among the bolt's inputs.
    pub input: u32,
    /// The task that sent them.
    pub source: TaskId,
    /// The stream's position among that task's.
    pub stream: usize,
}

/// One input.
pub struct ForeignTuple<'a> {
    /// Its edge, which is the same in each of its trees.
    pub edge: u64,
    /// Its trees, as little-endian numbers.
    pub roots: &'a [[u8; ROOT_BYTES]],
    /// Its values, if it is from another worker.
    pub payload: &'a [u8],
}

/// The tuples of a run.
#[derive(Clone)]
pub struct ForeignTuples<'a> {
    records: Records,
    bytes: &'a [u8],
    /// The channel's offset at the end of the bytes.
    end: u64,
}

impl<'a> Iterator for ForeignTuples<'a> {
    type Item = ForeignTuple<'a>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (record, rest) = Record::split(self.bytes).filter(|_| self.records.continues(self.bytes))?;
        self.bytes = rest;
        let payload = if let Some(Value::Bytes(bytes)) = record.row(1).get(0) { bytes } else { &[] };
        Some(ForeignTuple { edge: edge_at(self.end - rest.len() as u64), roots: record.roots, payload })
    }
}

pub fn execute_run(
    bolt: &mut dyn ForeignBolt,
    run: &Run,
    out: &mut Collector,
    bytes: &mut &[u8],
) -> Result<()> {
    wait_for_credit(out);
    let mut tuples = ForeignTuples { records: Records::at(bytes), bytes, end: run.end };
    let stream = Record::split(bytes).map_or(0, |(first, _)| first.stream);
    let common = ForeignRun { input: out.input.unwrap_or_default(), source: run.source_task, stream };
    let executed = bolt.execute_run(common, tuples.clone());
    let count = *executed.as_ref().unwrap_or(&1);
    tuples.nth(count - 1);
    *bytes = tuples.bytes;
    executed?;
    // Each is counted again when the bolt acks or fails it.
    out.outcomes.executed += count as u64;
    out.outcomes.held += count as u64;
    Ok(())
}

/// A foreign bolt's emits overdraw, since their callers may hold locks. So its input waits here instead.
fn wait_for_credit(out: &mut Collector) {
    let (env, now) = (&*out.env, out.now);
    loop {
        // The limits are read first, so that a grant which comes after the check ends the wait.
        let starved = env.with_foreign_outlet(|outlet| {
            outlet.publish_counts_if_stale(now);
            let output = outlet.output();
            let limits = output.may_be_exhausted.then(|| output.sender.total_limit())?;
            outlet.is_starved().then(|| outlet.ship())?;
            Some((limits, outlet.output().sender.clone()))
        });
        let (Some((limits, sender)), own) = (starved.flatten(), out.outlet.output()) else { return };
        if own.incarnation.is_void() {
            return;
        }
        let since = Instant::now();
        let has_changed = || sender.total_limit() != limits || own.incarnation.is_void();
        own.sender
            .activity
            .pausing(Blocked, || sender.wait_until(Blocked, Some(since + CREDIT_POLL), has_changed));
        let waited = since.elapsed();
        own.waited += waited;
        env.with_foreign_outlet(|outlet| outlet.output().waited += waited);
    }
}
