//! Write a Gale topology: spouts that emit tuples, bolts that process them, and the groupings between.
//!
//! A topology is an ordinary program. `cargo run` runs it in one process, and `gale submit` runs the same
//! executable on a cluster.
//!
//! ```
//! use gale::prelude::*;
//!
//! struct Numbers(std::ops::Range<u32>);
//!
//! impl Spout for Numbers {
//!     type Id = u32;
//!
//!     fn declare(&self, streams: &mut Streams) {
//!         streams.declare(["n"]);
//!     }
//!
//!     fn next_tuple(&mut self, out: &mut SpoutCollector<u32>) -> Result<()> {
//!         match self.0.next() {
//!             Some(n) => out.emit_with_id((n,), n),
//!             None => out.finish(),
//!         }
//!         Ok(())
//!     }
//!
//!     fn fail(&mut self, n: u32, out: &mut SpoutCollector<u32>) -> Result<()> {
//!         out.emit_with_id((n,), n);
//!         Ok(())
//!     }
//! }
//!
//! struct Print;
//!
//! impl Bolt for Print {
//!     fn execute(&mut self, input: &Tuple, _: &mut Collector) -> Result<()> {
//!         println!("{}", input.get::<u32>("n")?);
//!         Ok(())
//!     }
//! }
//!
//! fn main() -> Result<()> {
//!     let mut topology = TopologyBuilder::new("numbers");
//!     topology.spout("numbers", || Numbers(0..10));
//!     topology.bolt("print", || Print).parallelism(2).shuffle_grouping("numbers");
//!     gale::run(topology)
//! }
//! ```
//!
//! # Where things are
//!
//! | To | Start at |
//! |---|---|
//! | Wire a topology, and run it | [`TopologyBuilder`], [`run`] |
//! | Bring tuples in | [`Spout`], [`SpoutCollector`] |
//! | Process them | [`Bolt`], [`Tuple`], [`Collector`]; [`Held`] to ack one later |
//! | Read settings, and keep metrics | [`Context`] |
//! | Keep state that survives a crash | [`state`] |
//! | Sum up windows, or join streams | [`windows`] |
//! | Read and write files, Redis, SQL or HBase, or call a service | [`connectors`] |
//! | Count exactly once in a database | [`trident`] |
//! | Answer calls | [`drpc`] |
//! | Use components in other languages | [`multilang`] |
//! | Load a topology from YAML | [`flux`] |
//! | Test one component, or a whole topology | [`testkit`], [`LocalCluster`] |
//!
//! The manual, with a tutorial, is in `docs/` of Gale's source.
//!
//! # Features
//!
//! None is on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `kafka` | The module `kafka`. Its build needs a C compiler, OpenSSL and zlib. |
//! | `redis` | `connectors::redis`, and Redis as a store for state |
//! | `sql` | `connectors::sql`, and PostgreSQL and MySQL as stores for state |
//! | `hbase` | `connectors::hbase` |
//! | `s3`, `hdfs` | `s3://` and `hdfs://` URLs, for files and state |

mod interrupt;
#[doc(hidden)]
pub mod local;
#[cfg(doctest)]
mod manual;
mod run;

pub use gale_engine::{
    Bolt, BoltDeclarer, BoltHandle, Collector, ComponentReport, Context, Counter, Counts, CustomGrouping,
    Emit, Ending, Error, Failure, Field, Gauge, Held, Histogram, Receipt, RecordedError, Report, Restart,
    Result, Spout, SpoutCollector, SpoutDeclarer, SpoutHandle, StreamId, Streams, TopologyBuilder, Tuple,
    Wiring, testkit,
};
pub use gale_model::assignment::TaskId;
pub use gale_model::config::{Config, ConfigError};
pub use gale_model::value::{OwnedRow, Row, RowWriter, Value, ValueError, Values};
pub use gale_worker::{LocalCluster, drpc};
pub use run::{run, submit_dir};

/// Files, JSON, Redis, SQL and HBase, stores for state, and async bolts for any other service.
///
/// Each connector has a struct of options, whose `spout()` or `bolt()` makes the component. Where an example in
/// these modules names `gale_connectors`, write `gale::connectors`.
///
/// ```
/// use gale::connectors::files::{FileSink, FileSource};
///
/// let (logs, archive) = (FileSource::new(["logs/*.log"]), FileSink::new("archive"));
/// let mut topology = gale::TopologyBuilder::new("archive");
/// topology.spout("read", move || logs.spout());
/// topology.bolt("write", move || archive.bolt()).shuffle_grouping("read");
/// ```
pub mod connectors {
    pub use gale_connectors::*;
}

/// Topologies in Flux's YAML.
///
/// A [`Registry`](flux::Registry) knows the built-in components, takes yours, and turns a file into a topology.
/// A [`Loader`](flux::Loader) fills in placeholders first.
pub mod flux {
    pub use gale_flux::*;
}

/// Reading and writing Kafka.
///
/// [`KafkaSpout`](kafka::KafkaSpout) and [`KafkaBolt`](kafka::KafkaBolt) are for ordinary topologies, and
/// [`KafkaBatchSpout`](kafka::KafkaBatchSpout) and [`KafkaSink`](kafka::KafkaSink) for [`trident`].
///
/// ```
/// use gale::kafka::{KafkaSpout, KafkaSpoutOptions};
///
/// let orders = KafkaSpoutOptions::new("localhost:9092", "my-group", ["orders"]);
/// gale::TopologyBuilder::new("shop").spout("orders", move || KafkaSpout::new(orders.clone()));
/// ```
#[cfg(feature = "kafka")]
pub mod kafka {
    pub use gale_kafka::*;
}

/// Spouts and bolts that are child processes, and speak Storm's multilang protocol.
///
/// ```
/// let split = gale::multilang::Shell::new(["python3", "split.py"]).fields(["word"]);
/// gale::TopologyBuilder::new("words").bolt("split", move || split.bolt()).shuffle_grouping("lines");
/// ```
pub mod multilang {
    pub use gale_multilang::*;
}

/// Exactly-once processing in numbered batches.
///
/// Start at [`Trident`](trident::Trident) for operations on streams, at
/// [`TransactionalTopology`](trident::TransactionalTopology) for bolts of your own, or at
/// [`LinearDrpc`](trident::LinearDrpc) for a batch of each call. Batches commit in order, and one that fails runs
/// again under the same number, by which state tells a replay from new input.
pub mod trident {
    pub use gale_trident::*;
}

/// Windows, rankings and joins, which are kept as [`state`].
///
/// A [`Window`](windows::Window) cuts a stream by time or count, and makes a bolt that sums up each window or sees
/// its tuples. [`TopN`](windows::TopN) ranks the results, and [`Join`](windows::Join) pairs two streams.
///
/// ```
/// use std::time::Duration;
///
/// use gale::windows::{Count, Window};
///
/// let each_minute = || Window::tumbling(Duration::from_secs(60)).per_key(["word"]).aggregate(Count);
/// gale::TopologyBuilder::new("words").bolt("count", each_minute).fields_grouping("split", ["word"]);
/// ```
pub mod windows {
    pub use gale_windows::*;
}

/// Keyed state, timers, event time and checkpoints.
///
/// A bolt keeps a [`Keyed`](state::Keyed) as a field, names it in [`Bolt::state`], and reads it by [`Tuple::key`].
/// Gale stores it at each checkpoint, and puts it back after a crash or a rebalance.
pub mod state {
    pub use gale_engine::{
        Checkpoint, Clock, Contents, EventTime, Key, Keyed, List, Map, Partition, States, Timer,
    };
    pub use gale_model::time::millis;
}

/// What nearly every topology needs.
pub mod prelude {
    pub use crate::{
        Bolt, Collector, Context, Ending, Held, Result, Spout, SpoutCollector, Streams, TopologyBuilder,
        Tuple,
    };
}
