//! Gale's gRPC API, generated from `proto/`, and the one place that opens a channel to it.

use std::time::Duration;

use tonic::transport::{Channel, Endpoint, Error};

/// The messages, clients and servers of package `gale.v1`.
#[allow(missing_docs, reason = "the .proto files are the documentation")]
pub mod v1 {
    tonic::include_proto!("gale.v1");
}

/// The encoded descriptors of every file, for the reflection service.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// Connects to `host:port`, with the timeouts and pings that notice a frozen peer.
pub async fn connect(address: &str) -> Result<Channel, Error> {
    Endpoint::from_shared(format!("http://{address}"))?
        .connect_timeout(Duration::from_secs(2))
        .http2_keep_alive_interval(Duration::from_secs(2))
        .keep_alive_timeout(Duration::from_secs(4))
        .connect()
        .await
}
