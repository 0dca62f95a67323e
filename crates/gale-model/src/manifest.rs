//! What a topology's program says about itself, and what its package says about the program.

use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::format::Versioned;
use crate::graph::Graph;

/// When this variable names a file, `gale::run` writes a [`Description`] there and exits without running.
pub const DESCRIBE_VARIABLE: &str = "GALE_DESCRIBE";

/// A topology as its program built it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Description {
    /// The topology's name.
    pub name: String,
    /// Its components and wiring.
    pub graph: Graph,
    /// The settings given in code.
    pub config: Config,
}

impl Description {
    /// The name under which it runs: its own, unless `topology.name` gives another.
    pub fn running_name(&self) -> String {
        // `-c topology.name=2024` arrives as a number.
        let text = |name: &serde_json::Value| name.as_str().map_or_else(|| name.to_string(), str::to_owned);
        self.config.raw("topology.name").map_or_else(|| self.name.clone(), text)
    }
}

impl Versioned for Description {
    const KIND: &'static str = "gale-description";
    const VERSION: u32 = 1;
}

/// The first entry of a package.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// The topology.
    pub topology: Description,
    /// The program that each worker runs; without one, `gale-worker` runs the topology.
    pub program: Option<Program>,
}

/// The executable in a package.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    /// Its file name in the unpacked package.
    pub file: String,
    /// The arguments with which it was described, and with which each worker starts.
    pub arguments: Vec<String>,
    /// What it runs on, as `<architecture>-<system>` in Rust's names, such as `x86_64-linux`.
    pub platform: String,
}

impl Versioned for Manifest {
    const KIND: &'static str = "gale-manifest";
    const VERSION: u32 = 1;
}
