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

#[doc(inline)]
pub use gale_connectors as connectors;
pub use gale_engine::{
    Bolt, BoltDeclarer, BoltHandle, Collector, ComponentReport, Context, Counter, Counts, CustomGrouping,
    Emit, Ending, Error, Failure, Field, Gauge, Held, Histogram, Receipt, RecordedError, Report, Restart,
    Result, Spout, SpoutCollector, SpoutDeclarer, SpoutHandle, StreamId, Streams, TopologyBuilder, Tuple,
    testkit,
};
#[doc(inline)]
pub use gale_flux as flux;
#[cfg(feature = "kafka")]
#[doc(inline)]
pub use gale_kafka as kafka;
pub use gale_model::assignment::TaskId;
pub use gale_model::config::{Config, ConfigError};
pub use gale_model::value::{OwnedRow, Row, RowWriter, Value, ValueError, Values};
#[doc(inline)]
pub use gale_multilang as multilang;
#[doc(inline)]
pub use gale_trident as trident;
#[doc(inline)]
pub use gale_windows as windows;
pub use gale_worker::{LocalCluster, drpc};
pub use run::{run, submit_dir};

/// Keyed state, timers, event time and checkpoints.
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
