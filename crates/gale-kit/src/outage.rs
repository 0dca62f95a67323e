//! Backing off while a service is down, and saying so.

use std::fmt::Display;
use std::time::{Duration, Instant};

use anyhow::{Error, anyhow};
use gale_engine::{Backoff, OutageReport};

use super::Metrics;

const PAUSES: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(2));
/// An unchanged cause is reported this often, so that it stays among the component's latest errors.
const REMINDER: Duration = Duration::from_secs(10);

/// Follows one task's outages. It does no I/O: the caller waits, and reports.
pub struct Outage {
    metrics: Metrics,
    health: OutageReport,
    pauses: Backoff,
    current: Option<Current>,
}

struct Current {
    since: Instant,
    cause: String,
    reported: Instant,
}

impl Outage {
    /// Starts with the service up.
    pub fn new(metrics: &Metrics) -> Self {
        metrics.outage.set(0.0);
        Self { metrics: metrics.clone(), health: metrics.outages.new_report(), pauses: PAUSES, current: None }
    }

    /// Notes a failed attempt, and returns the pause before the next. It calls `report` if the cause is new
    /// or has not been reported for a while.
    pub fn failed(&mut self, cause: impl Display, report: impl FnOnce(Error)) -> Duration {
        let (now, cause) = (Instant::now(), format!("{cause:#}"));
        self.metrics.retries.add(1);
        self.metrics.outage.set(1.0);
        self.health.failed(&cause);
        let is_news = |known: &Current| known.cause != cause || now - known.reported >= REMINDER;
        if self.current.as_ref().is_none_or(is_news) {
            let since = self.current.as_ref().map_or(now, |known| known.since);
            report(match (now - since).as_secs() {
                0 => anyhow!("will try again: {cause}"),
                secs => anyhow!("still trying after {secs} s: {cause}"),
            });
            self.current = Some(Current { since, cause, reported: now });
        }
        // Jitter keeps tasks from all returning to a recovering server at once.
        self.pauses.step().mul_f64(0.5 + fastrand::f64() / 2.0)
    }

    /// Notes that the service has answered.
    pub fn recovered(&mut self) {
        if let Some(ended) = self.current.take() {
            tracing::info!("recovered after {:.1?} from: {}", ended.since.elapsed(), ended.cause);
            self.metrics.outage.set(0.0);
            self.health.recovered();
            self.pauses.reset();
        }
    }
}
