//! The steady stream that faults are measured on: one number for each tick of the wall clock.
//!
//! Its tasks share a folder with the driver. Each leaves its process id there, and the spout logs every ack.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Result;

pub const TICK_US: u64 = 5000;
pub const SINKS: usize = 2;
/// A line for each ack: the tick, and the time in microseconds.
pub const ACK_LOG: &str = "acks";
/// While this file exists, the sinks do not return from their call.
pub const HANG: &str = "hang";

/// When each tick was acked.
pub fn read_acks(folder: &Path) -> Result<BTreeMap<u64, u64>> {
    let log = fs::read_to_string(folder.join(ACK_LOG))?;
    // The last line may be half written.
    let lines = log.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')?.split_once(' '));
    lines.map(|(tick, at_us)| Ok((tick.parse()?, at_us.parse()?))).collect()
}
