//! What the package of a Java topology holds beside its manifest and resources.

use gale_model::format::Versioned;
use serde::{Deserialize, Serialize};

/// The paths of a Java topology's files in its package.
#[derive(Serialize, Deserialize)]
pub struct Definition {
    /// Storm's `StormTopology`, in Thrift's binary protocol.
    pub topology: String,
    /// The user's jars, in the order of the class path.
    pub jars: Vec<String>,
}

impl Versioned for Definition {
    const KIND: &'static str = "gale-java";
    const VERSION: u32 = 1;
}
