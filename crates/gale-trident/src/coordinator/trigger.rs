//! Windows close in commits, so they need a batch when time passes or the input ends, even one with no tuples.

use gale_engine::Result;
use gale_windows::logic::Assigner;

use crate::batch::CommitTime;

pub struct WindowTrigger {
    windows: Vec<Assigner>,
    /// The time of the latest commit that was ordered. If that commit fails, its replay overwrites this.
    latest: Option<CommitTime>,
}

impl WindowTrigger {
    pub fn new(windows: Vec<Assigner>) -> Self {
        Self { windows, latest: None }
    }

    /// Whether to start an empty batch. The coordinator asks when there is no input and no open batch.
    pub fn needs_batch(&self, now: i64, has_ended: bool) -> bool {
        let Some(latest) = self.latest else { return !self.windows.is_empty() };
        if has_ended {
            return !latest.is_last;
        }
        let mut ticks = self.windows.iter().filter_map(Assigner::tick_ms);
        ticks.any(|tick_ms| now.div_euclid(tick_ms) > latest.unix_ms.div_euclid(tick_ms))
    }

    /// Records a commit's time, and returns it as the note of the commit's mark.
    pub fn commit(&mut self, commit_time: CommitTime) -> Result<String> {
        if self.windows.is_empty() {
            return Ok(String::new());
        }
        self.latest = Some(commit_time);
        Ok(serde_json::to_string(&commit_time)?)
    }
}
