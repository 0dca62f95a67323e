//! Topologies written in Flux's YAML, and the registry of components that they can name.
//!
//! A [`Loader`] reads a file with its includes and placeholders into a [`Definition`], which a [`Registry`]
//! turns into a topology.
//!
//! ```
//! let topology = gale_flux::Registry::new().parse(
//!     "name: names
//! spouts: [{id: words, className: org.apache.storm.testing.TestWordSpout}]
//! bolts: [{id: log, className: log-bolt, parallelism: 2}]
//! streams: [{from: words, to: log, grouping: {type: FIELDS, args: [word]}}]",
//! )?;
//! assert_eq!(topology.description().graph.components[1].parallelism, 2);
//! # anyhow::Ok(())
//! ```

mod assemble;
mod builtin;
mod calls;
mod definition;
mod loader;
mod placeholders;
mod preflight;
mod properties;
mod reader;
mod refusal;
mod registry;

pub use definition::Definition;
pub use loader::{Loaded, Loader};
pub use refusal::Refusal;
pub use registry::{Options, Registration, Registry};
