//! The stream of a running probe topology, as its folder shows it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use bench_common::job::now_us;
use bench_common::probe::{ACK_LOG, SINKS, TICK_US, read_acks};
use bench_common::report;

use crate::process::{PATIENCE, wait_for};

/// Tuples from this long before and after a fault count as hit by it.
const MARGIN_US: u64 = 500_000;

pub struct Stream<'a> {
    folder: &'a Path,
    /// The worker that has a sink but not the spout, which must outlive the fault to time it.
    pub victim: u32,
}

impl<'a> Stream<'a> {
    /// Waits until the topology runs, and has caught up with the clock.
    pub fn steady(folder: &'a Path) -> Result<Self> {
        let pid = |task: &str| report::read::<u32>(&folder.join(format!("{task}.pid"))).ok();
        let victim = || {
            let source = pid("source")?;
            (0..SINKS).filter_map(|sink| pid(&format!("sink-{sink}"))).find(|&sink| sink != source)
        };
        wait_for("the tasks to start", PATIENCE, || Ok(victim().is_some() && folder.join(ACK_LOG).exists()))?;
        let stream = Self { folder, victim: victim().context("a worker has gone")? };
        stream.longest_delay_secs(now_us()..now_us() + 2 * MARGIN_US)?;
        Ok(stream)
    }

    /// Causes a fault, and returns the longest that a tuple of that time took from being due to being acked.
    pub fn delay_through(&self, fault: impl FnOnce() -> Result<()>) -> Result<f64> {
        let from_us = now_us() - MARGIN_US;
        fault()?;
        self.longest_delay_secs(from_us..now_us() + MARGIN_US)
    }

    fn longest_delay_secs(&self, due_us: Range<u64>) -> Result<f64> {
        let mut longest_us = None;
        wait_for("every tuple to be acked", 2 * PATIENCE, || {
            longest_us = longest_delay_us(&read_acks(self.folder)?, &due_us);
            Ok(longest_us.is_some())
        })?;
        Ok(Duration::from_micros(longest_us.unwrap_or_default()).as_secs_f64())
    }
}

/// Nothing while a tick of that time has no ack.
fn longest_delay_us(acks: &BTreeMap<u64, u64>, due_us: &Range<u64>) -> Option<u64> {
    let mut ticks = due_us.start.div_ceil(TICK_US)..due_us.end.div_ceil(TICK_US);
    ticks.try_fold(0, |longest, tick| Some(acks.get(&tick)?.saturating_sub(tick * TICK_US).max(longest)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_is_the_slowest_ticks_and_unknown_while_one_is_missing() {
        let acks = [(1, 900), (2, 70), (3, 10), (5, 10)].map(|(tick, delay)| (tick, tick * TICK_US + delay));
        let until = |tick| longest_delay_us(&acks.into(), &(2 * TICK_US..tick * TICK_US));
        assert_eq!([until(4), until(6)], [Some(70), None]);
    }
}
