//! What one pass over the records took.

use std::time::Instant;

use anyhow::{Context, Result};
use serde::Serialize;

/// Linux reports times in these, whatever its own tick.
const TICKS_PER_SEC: f64 = 100.0;

#[derive(Serialize)]
pub struct Pass {
    records: usize,
    secs: f64,
    /// Of all this process's threads, and none of the server's.
    cpu_secs: f64,
}

pub struct Stopwatch {
    began: Instant,
    cpu_secs: f64,
}

impl Stopwatch {
    pub fn start() -> Result<Self> {
        Ok(Self { cpu_secs: cpu_secs()?, began: Instant::now() })
    }

    pub fn stop(&self, records: usize) -> Result<Pass> {
        Ok(Pass { records, secs: self.began.elapsed().as_secs_f64(), cpu_secs: cpu_secs()? - self.cpu_secs })
    }
}

fn cpu_secs() -> Result<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat")?;
    let (_, after_name) = stat.rsplit_once(") ").context("/proc/self/stat names no program")?;
    let user_and_system = after_name.split(' ').skip(11).take(2);
    Ok(user_and_system.map(str::parse::<f64>).sum::<Result<f64, _>>()? / TICKS_PER_SEC)
}
