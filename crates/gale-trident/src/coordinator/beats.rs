//! Windows close in commits, so they need a batch when time passes or the input ends, even one with no tuples.

use gale_engine::Result;
use gale_windows::logic::Cut;

use crate::batch::Moment;

pub struct Beats {
    windows: Vec<Cut>,
    /// That of the latest commit to be ordered. If it fails, its replay takes its place.
    latest: Option<Moment>,
}

impl Beats {
    pub fn new(windows: Vec<Cut>) -> Self {
        Self { windows, latest: None }
    }

    /// Asked when there is no input, and no batch is open.
    pub fn needs_batch(&self, now: i64, has_ended: bool) -> bool {
        let Some(latest) = self.latest else { return !self.windows.is_empty() };
        if has_ended {
            return !latest.is_last;
        }
        let mut beats = self.windows.iter().filter_map(Cut::beat);
        beats.any(|beat| now.div_euclid(beat) > latest.unix_ms.div_euclid(beat))
    }

    /// The note of a commit that is ordered now.
    pub fn commit(&mut self, moment: Moment) -> Result<String> {
        if self.windows.is_empty() {
            return Ok(String::new());
        }
        self.latest = Some(moment);
        Ok(serde_json::to_string(&moment)?)
    }
}
