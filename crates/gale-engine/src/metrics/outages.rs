//! Which of an executor's connectors cannot reach their services.

use std::sync::{Arc, Weak};
use std::time::SystemTime;

use parking_lot::Mutex;

/// Since when, and the latest cause.
type Current = Mutex<Option<(SystemTime, String)>>;

/// The outages of one executor's tasks.
#[derive(Clone, Default)]
pub struct Outages(Arc<Mutex<Vec<Weak<Current>>>>);

/// Where a connector says that its service is down. Dropping it ends the outage.
pub struct OutageReport(Arc<Current>);

impl Outages {
    /// Starts with the service up.
    pub fn new_report(&self) -> OutageReport {
        let (report, mut all) = (OutageReport(Arc::default()), self.0.lock());
        all.retain(|earlier| earlier.strong_count() > 0);
        all.push(Arc::downgrade(&report.0));
        report
    }

    pub(crate) fn longest(&self) -> Option<(SystemTime, String)> {
        self.0.lock().iter().filter_map(|report| report.upgrade()?.lock().clone()).min()
    }
}

impl OutageReport {
    /// The service is down, or still is.
    pub fn failed(&self, cause: &str) {
        let mut current = self.0.lock();
        *current = Some((current.as_ref().map_or_else(SystemTime::now, |known| known.0), cause.to_owned()));
    }

    /// The service has answered.
    pub fn recovered(&self) {
        *self.0.lock() = None;
    }
}
