//! What every connector measures.

use std::time::Duration;

use gale_engine::{Context, Counter, Gauge, Histogram, Outages};

/// One task's standard metrics.
#[derive(Clone)]
pub struct Metrics {
    /// `connector_records`: records read, written or looked up.
    pub records: Counter,
    /// `connector_bytes`: their size.
    pub bytes: Counter,
    /// `connector_bad_records`: records that were refused.
    pub bad_records: Counter,
    /// `connector_retries`: attempts that met an outage.
    pub retries: Counter,
    /// `connector_outage`: 1 during an outage, and otherwise 0.
    pub outage: Gauge,
    /// `connector_pending`: records under way.
    pub pending: Gauge,
    /// `connector_batch_records`: the size of each batch.
    pub batch_records: Histogram,
    /// `connector_request_ms`: how long the service took for each request.
    pub request_ms: Histogram,
    pub(crate) outages: Outages,
}

impl Metrics {
    /// Registers the metrics for this task.
    pub fn new(context: &Context) -> Self {
        Self {
            records: context.counter("connector_records"),
            bytes: context.counter("connector_bytes"),
            bad_records: context.counter("connector_bad_records"),
            retries: context.counter("connector_retries"),
            outage: context.gauge("connector_outage"),
            pending: context.gauge("connector_pending"),
            batch_records: context.histogram("connector_batch_records"),
            request_ms: context.histogram("connector_request_ms"),
            outages: context.outages().clone(),
        }
    }

    /// Notes how long a request took.
    pub fn request_took(&self, time: Duration) {
        self.request_ms.record(time.as_secs_f64() * 1000.0);
    }
}
