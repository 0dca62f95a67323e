//! What all connectors share, so that they behave alike when a record is bad or a service is down.
//!
//! A spout implements [`Source`](source::Source). A sink or lookup implements [`Connector`], and [`Batched`] makes it a
//! bolt. One whose client library batches by itself uses [`Fault`], [`Outage`], [`Metrics`] and [`Backpressure`] directly.

mod async_bolt;
mod background;
mod backpressure;
mod batch;
mod batched;
mod connector;
mod fault;
mod fields;
mod lifecycle;
mod metrics;
mod outage;
mod secret;
pub mod source;
mod text;

pub use async_bolt::{Async, AsyncBolt, Emits};
pub use backpressure::Backpressure;
pub use batch::{Batch, BatchOptions};
pub use batched::Batched;
pub use connector::Connector;
pub use fault::{Fault, FaultKind, unless_missing};
pub use fields::{check_distinct, input_fields, record_shape};
pub use gale_engine::with_prompt_threads;
pub use lifecycle::{opened, prepared};
pub use metrics::Metrics;
pub use outage::Outage;
pub use secret::{Secret, check_url};
pub use text::write_text;
