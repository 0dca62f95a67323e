//! Accepts connections, secures them, and learns who is at their other end.

use std::convert::Infallible;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use gale_model::config::Config;
use gale_rpc::credentials::{Credentials, Role};
use gale_rpc::local::is_own_user;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_stream::StreamExt;
use tonic::transport::server::TcpIncoming;

use crate::outage::Outage;
use crate::settings::CREDENTIALS_FILE;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// Frees the connections of hosts that have vanished.
const KEEPALIVE: Duration = Duration::from_secs(60);
/// The first byte that a TLS client sends.
const TLS_HANDSHAKE: u8 = 0x16;

/// What a connection has shown about its other end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    /// There are no credentials, and it is the daemon's own user or root.
    OwnUser,
    /// There are no credentials, and it is anyone else.
    OtherUser,
    /// It speaks TLS.
    Secured,
    /// It speaks in the clear to a port that has TLS.
    WithoutTls,
}

/// A stream with or without TLS.
pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// A connection that is ready for its first request.
pub struct Connection {
    /// Its bytes.
    pub stream: Box<dyn Duplex>,
    /// Its other end.
    pub peer: Peer,
    /// What that end's certificate names, if the port asks for one.
    pub role: Option<Role>,
}

/// Binds the port that the setting `key` gave.
pub(crate) fn listen(address: SocketAddr, key: &str) -> Result<TcpIncoming> {
    let incoming = TcpIncoming::bind(address).map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => anyhow!(
            "port {} is already in use; stop what listens on it, or choose another with -c {key}=PORT",
            address.port()
        ),
        _ => anyhow!("cannot listen on {address} (see {key}): {error}"),
    })?;
    Ok(incoming.with_nodelay(Some(true)))
}

/// A bound port that is not being served yet.
pub struct Port {
    incoming: TcpIncoming,
    /// The address that was bound.
    pub address: SocketAddr,
}

impl Port {
    /// Binds the port that the setting `key` gave.
    pub fn bind(address: SocketAddr, key: &str) -> Result<Self> {
        let incoming = listen(address, key)?.with_keepalive(Some(KEEPALIVE));
        Ok(Self { address: incoming.local_addr()?, incoming })
    }

    /// Gives `speak` at most so many connections at a time, and leaves others in the kernel's queue. `tls` is
    /// asked for each, so that a renewed certificate needs no restart.
    pub async fn serve<F: Future<Output = Result<()>> + Send>(
        mut self,
        most: usize,
        tls: impl Fn() -> Result<Option<ServerConfig>>,
        speak: impl FnOnce(Connection) -> F + Clone + Send + 'static,
    ) -> Infallible {
        let (mut connections, mut outage) = (JoinSet::new(), Outage::default());
        loop {
            tokio::select! {
                Some(accepted) = self.incoming.next(), if connections.len() < most => {
                    match accepted.map_err(anyhow::Error::from).and_then(|stream| Ok((stream, tls()?))) {
                        Ok((stream, tls)) => {
                            outage.end();
                            let speak = speak.clone();
                            connections.spawn(async move {
                                let connection = greet(stream, tls).await?;
                                speak(connection).await
                            });
                        }
                        Err(error) => outage.failed(format!("cannot accept a connection: {error:#}")).await,
                    }
                }
                // Logging why a connection failed would let anyone fill the disk.
                Some(_) = connections.join_next() => {}
            }
        }
    }
}

async fn greet(stream: TcpStream, tls: Option<ServerConfig>) -> Result<Connection> {
    let plain = |stream, peer| Ok(Connection { stream: Box::new(stream), peer, role: None });
    let Some(tls) = tls else {
        let (local, remote) = (stream.local_addr()?, stream.peer_addr()?);
        let is_own = crate::blocking(move || is_own_user(local, remote)).await;
        return plain(stream, if is_own { Peer::OwnUser } else { Peer::OtherUser });
    };
    let mut first = [0];
    timeout(HANDSHAKE_TIMEOUT, stream.peek(&mut first)).await??;
    if first != [TLS_HANDSHAKE] {
        return plain(stream, Peer::WithoutTls);
    }
    let stream = timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(Arc::new(tls)).accept(stream)).await??;
    let role = stream.get_ref().1.peer_certificates().and_then(Role::of);
    Ok(Connection { stream: Box::new(stream), peer: Peer::Secured, role })
}

/// TLS that asks callers for no certificate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicTls {
    credentials: Option<PathBuf>,
    /// A folder of `cert.pem` and `key.pem`, shown instead of the credentials' certificate.
    folder: Option<PathBuf>,
    folder_key: &'static str,
}

impl PublicTls {
    /// There is TLS only with credentials.
    pub fn read(config: &Config, folder_key: &'static str, credentials: Option<&Path>) -> Result<Self> {
        let folder = config.text(folder_key)?.map(PathBuf::from);
        ensure!(
            folder.is_none() || credentials.is_some(),
            "{folder_key} is set, but without {CREDENTIALS_FILE} there is no TLS; see `gale init`"
        );
        Ok(Self { credentials: credentials.map(Path::to_owned), folder, folder_key })
    }

    /// As the files have it now.
    pub fn config(&self) -> Result<Option<ServerConfig>> {
        let Some(credentials) = &self.credentials else { return Ok(None) };
        let Some(folder) = &self.folder else {
            let identity = Credentials::read(credentials)?.identity;
            return tls_config(identity.certificate.as_bytes(), identity.key.as_bytes()).map(Some);
        };
        let read = |name| std::fs::read(folder.join(name)).context(name);
        let config = read("cert.pem").and_then(|chain| tls_config(&chain, &read("key.pem")?));
        config.map(Some).with_context(|| format!("cannot use {} (see {})", folder.display(), self.folder_key))
    }
}

#[allow(deprecated, reason = "ring, without post-quantum key exchange, is what all of Gale uses")]
fn tls_config(chain: &[u8], key: &[u8]) -> Result<ServerConfig> {
    let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>().context("cert.pem")?;
    let key = PrivateKeyDer::from_pem_slice(key).context("key.pem")?;
    let builder = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let builder = builder.with_protocol_versions(&[&rustls::version::TLS13])?;
    let mut config = builder.with_no_client_auth().with_single_cert(chain, key)?;
    config.send_tls13_tickets = 0;
    Ok(config)
}
