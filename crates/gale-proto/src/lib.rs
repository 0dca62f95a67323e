//! The messages of Gale's gRPC API, generated from `proto/`. Their transport is in `gale-rpc`.

pub mod figures;
pub mod health;

impl v1::TopologyName {
    /// Whichever topology has this name.
    pub fn any(name: &str) -> Self {
        Self { name: name.to_owned(), id: String::new() }
    }
}

/// The messages of package `gale.v1`.
#[allow(missing_docs, reason = "the .proto files are the documentation")]
pub mod v1 {
    include!("../generated/messages.rs");
}
