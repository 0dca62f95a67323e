//! Gale's gRPC clients and servers, generated from `proto/`; credentials; and the one place that opens a channel.

pub mod credentials;
pub mod local;

use std::path::Path;
use std::time::Duration;

use tonic::transport::{Channel, Endpoint};

use crate::credentials::{Credentials, CredentialsError, Role};

/// The clients and servers of package `gale.v1`.
#[allow(missing_docs, reason = "the .proto files are the documentation")]
pub mod v1 {
    include!("../generated/clients.rs");
    #[cfg(feature = "server")]
    include!("../generated/servers.rs");
}

/// The encoded descriptors of every file, for the reflection service.
pub const DESCRIPTORS: &[u8] = include_bytes!("../generated/descriptors.bin");

/// Why no channel was opened.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// The caller's own credentials are unusable.
    #[error(transparent)]
    Credentials(#[from] CredentialsError),
    /// The daemon was not reached, or is not one of this cluster's.
    #[error(transparent)]
    Transport(#[from] tonic::transport::Error),
}

/// Connects to a daemon at `host:port`, over TLS if there is a credentials file, with the timeouts and pings that
/// notice a frozen peer.
pub async fn connect(address: &str, credentials: Option<&Path>) -> Result<Channel, ConnectError> {
    const PATIENCE: Duration = Duration::from_secs(2);
    let endpoint = match credentials.map(Credentials::read).transpose()? {
        Some(credentials) => {
            let tls = credentials.identity.grpc_config().domain_name(Role::Daemon.name()).timeout(PATIENCE);
            Endpoint::from_shared(format!("https://{address}"))?.tls_config(tls)?
        }
        None => Endpoint::from_shared(format!("http://{address}"))?,
    };
    let endpoint = endpoint.connect_timeout(PATIENCE).http2_keep_alive_interval(PATIENCE);
    Ok(endpoint.keep_alive_timeout(2 * PATIENCE).connect().await?)
}
