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
//! Test a topology with [`LocalCluster`], and one component with the [`testkit`].

mod interrupt;
#[doc(hidden)]
pub mod local;
mod run;

pub use gale_connectors as connectors;
pub use gale_engine::{
    Bolt, BoltDeclarer, BoltHandle, Collector, ComponentReport, Context, Counter, Counts, CustomGrouping,
    Emit, Ending, Error, Failure, Field, Gauge, Held, Histogram, Receipt, RecordedError, Report, Restart,
    Result, Spout, SpoutCollector, SpoutDeclarer, SpoutHandle, StreamId, Streams, TopologyBuilder, Tuple,
    testkit,
};
pub use gale_flux as flux;
#[cfg(feature = "kafka")]
pub use gale_kafka as kafka;
pub use gale_model::assignment::TaskId;
pub use gale_model::config::{Config, ConfigError};
pub use gale_model::value::{OwnedRow, Row, RowWriter, Value, ValueError, Values};
pub use gale_multilang as multilang;
pub use gale_trident as trident;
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

#[cfg(doctest)]
#[doc = include_str!("../../../docs/topologies.md")]
struct Guide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/flux.md")]
struct FluxGuide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/from-storm.md")]
struct PortingGuide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/monitoring.md")]
struct MonitoringGuide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/async-bolts.md")]
struct AsyncGuide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/multilang.md")]
struct MultilangGuide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/drpc.md")]
struct DrpcGuide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/exactly-once.md")]
struct ExactlyOnceGuide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/windows.md")]
struct WindowsGuide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/state-and-windows.md")]
struct StateGuide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/joins.md")]
struct JoinsGuide;

/// The program that `gale new` writes.
#[cfg(doctest)]
#[doc = concat!("```\n", include_str!("../../gale-cli/templates/rust/src/main.rs"), "```")]
struct Template;
