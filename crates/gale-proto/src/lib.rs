//! The messages of Gale's gRPC API, generated from `proto/`. Their transport is in `gale-rpc`.

pub mod figures;

/// The messages of package `gale.v1`.
#[allow(missing_docs, reason = "the .proto files are the documentation")]
pub mod v1 {
    include!("../generated/messages.rs");
}
