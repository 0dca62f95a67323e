//! Spouts and bolts that run as child processes and speak Storm's multilang protocol.
//!
//! ```
//! # use gale_engine::TopologyBuilder;
//! # use gale_multilang::Shell;
//! let lines = Shell::new(["python3", "lines.py"]).fields(["line"]);
//! let split = Shell::new(["node", "split.js"]).fields(["word"]);
//!
//! let mut topology = TopologyBuilder::new("words");
//! topology.spout("lines", move || lines.spout());
//! topology.bolt("split", move || split.bolt()).parallelism(2).shuffle_grouping("lines");
//! ```
//!
//! A task reads and writes its child's pipes on its own thread, many messages at a time.

mod bolt;
mod child;
mod metrics;
mod protocol;
mod python;
mod settings;
mod shell;
mod spout;

pub use bolt::ShellBolt;
#[doc(hidden)]
pub use settings::check as check_settings;
pub use shell::Shell;
pub use spout::ShellSpout;
