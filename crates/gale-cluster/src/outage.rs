//! Retrying with backoff, while telling the log of an outage once instead of at every attempt.

use std::fmt::Display;
use std::time::Duration;

use gale_model::backoff::Backoff;

const PAUSES: Backoff = Backoff::new(Duration::from_millis(25), Duration::from_secs(1));

/// The failures in a row of one recurring operation.
#[derive(Default)]
pub struct Outage {
    failures: u32,
    logged: bool,
}

impl Outage {
    /// Waits before the next attempt, longer each time.
    pub async fn pause(&mut self) {
        let delay = PAUSES.after(self.failures);
        self.failures = self.failures.saturating_add(1);
        // Jitter keeps a whole cluster from coming back in step.
        tokio::time::sleep(delay.mul_f32(0.5 + fastrand::f32() / 2.0)).await;
    }

    /// Logs the cause if it is this outage's first, then pauses.
    pub async fn failed(&mut self, cause: impl Display) {
        if !std::mem::replace(&mut self.logged, true) {
            tracing::warn!("{cause} (retrying)");
        }
        self.pause().await;
    }

    /// Ends the outage, and says whether one had been logged.
    pub fn end(&mut self) -> bool {
        std::mem::take(self).logged
    }
}
