//! Gale's data plane: spouts and bolts, the threads that run them, and the batches, credit and acks that
//! pass between those. It opens no socket; a transport carries [`wire`] frames between engines.

mod api;
pub mod checkpoint;
pub mod dead_letters;
mod emit;
mod engine;
mod executor;
mod flow;
#[doc(hidden)]
pub mod foreign;
mod health;
mod journal;
mod keyed;
mod known_keys;
mod ledger;
mod metrics;
mod origin;
mod plan;
mod shared;
pub mod state;
pub mod testkit;
mod time;
pub mod wire;

pub use anyhow::{Error, Result};
pub use gale_model::backoff::Backoff;
pub use gale_model::time::EventTime;
#[doc(hidden)]
pub use gale_proto::{health::LATE_TUPLES, v1::ExecutorMetrics};

pub use api::builder::{BoltDeclarer, SpoutDeclarer, StreamId, TopologyBuilder};
pub use api::component::{Bolt, CustomGrouping, Ending, Failure, Restart, Spout, Streams};
pub use api::context::Context;
pub use api::tuple::{Field, Shape, Tuple};
pub use api::wiring::Wiring;
pub use checkpoint::Checkpoint;
pub use emit::Emit;
pub use emit::bolt::Collector;
pub use emit::bolt_handle::BoltHandle;
pub use emit::dead_letters::{BadRecord, brief};
#[doc(hidden)]
pub use emit::failed_inputs::fingerprint;
pub use emit::held::Held;
pub use emit::receipt::Receipt;
pub use emit::spout::SpoutCollector;
pub use emit::spout_handle::SpoutHandle;
pub use engine::{Engine, OpenFailure};
pub use executor::with_prompt_threads;
pub use health::{Health, LongCall};
pub use journal::{ComponentReport, Counts, RecordedError, Report};
pub use keyed::{Backlog, BacklogRow, Clock, Contents, Key, Keyed, List, Map, RowBucket, States, Timer};
#[doc(hidden)]
pub use metrics::outages::{OutageReport, Outages};
pub use metrics::own::{Counter, Gauge, Histogram};
pub use origin::{Origin, OriginId, OriginRange};
pub use plan::Placement;
pub use time::spout::Partition;
