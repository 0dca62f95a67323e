//! Exactly-once processing in batches: [`Trident`], [`TransactionalTopology`], and [`LinearDrpc`].
//!
//! A coordinator cuts a spout's input into batches and numbers them. Batches are processed side by side, and then
//! committed one at a time, in order. After any failure a batch runs again under the same number, its txid, which is
//! how state tells a replay from new input.

mod aggregate;
mod batch;
mod coordinator;
mod emitter;
mod keys;
mod linear;
mod source;
mod state;
mod stream;
mod transactional;
mod window;

pub use aggregate::stock::{Count, Max, Min, Sum, Summable};
pub use aggregate::{Aggregation, Aggregator, Combiner, Reducer};
pub use batch::collector::BatchCollector;
pub use batch::partitioning::Partitioning;
pub use batch::{BatchBolt, BatchId};
pub use coordinator::check_settings;
pub use emitter::Emitter;
pub use gale_engine::state::{Fenced, Intent, MapEntry, MapStore, MapStoreFactory};
pub use linear::LinearDrpc;
pub use source::fixed::FixedBatchSpout;
pub use source::partitioned::{Partitioned, PartitionedSpout};
pub use source::{BatchSpout, Guarantee, Next};
pub use state::map::{Map, MapState, Storage};
pub use state::memory::Memory;
pub use state::{State, StateFactory};
pub use stream::join::Join;
pub use stream::persist::StateHandle;
pub use stream::{Grouped, Stream, Trident};
pub use transactional::{BatchDeclarer, TransactionalTopology};
pub use window::shard::WindowState;

fn names(fields: impl IntoIterator<Item: Into<String>>) -> Vec<String> {
    fields.into_iter().map(Into::into).collect()
}
