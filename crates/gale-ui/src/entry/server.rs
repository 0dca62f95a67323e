//! Accepts connections, secures them, and speaks HTTP on them.

use std::convert::Infallible;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use axum::http::{Request, Uri};
use axum::{Router, middleware};
use gale_cluster::outage::Outage;
use gale_cluster::server::host_and_port;
use gale_proto::credentials::Credentials;
use gale_proto::local::is_own_user;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::guard::{self, Peer};
use super::{WebSettings, session};
use crate::WebError;

/// Callers cannot use up the process's descriptors. More of them wait in the kernel's queue.
const MAX_CONNECTIONS: usize = 512;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// Also how long an idle connection is kept.
const HEADER_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_HEADER_BYTES: usize = 64 << 10;
/// The first byte that a TLS client sends.
const TLS_HANDSHAKE: u8 = 0x16;

/// A bound port that is not being served yet.
pub struct Server {
    listener: TcpListener,
    settings: Arc<WebSettings>,
}

impl Server {
    pub async fn bind(mut settings: WebSettings) -> Result<Self> {
        acceptor(&settings)?;
        let (address, key) = (settings.address, settings.port_key);
        let listener = TcpListener::bind(address).await.map_err(|error| match error.kind() {
            ErrorKind::AddrInUse => anyhow!(
                "port {} is already in use; stop what listens on it, or choose another with -c {key}=PORT",
                address.port()
            ),
            _ => anyhow!("cannot listen on {address} (see {key}): {error}"),
        })?;
        settings.address = listener.local_addr()?;
        Ok(Self { listener, settings: settings.into() })
    }

    pub fn url(&self) -> String {
        let WebSettings { hostname, address, .. } = &*self.settings;
        format!("{}://{}/", self.settings.scheme(), host_and_port(hostname, address.port()))
    }

    /// Serves `routes` and sign-in, behind the guard.
    pub async fn serve(self, routes: Router) -> Infallible {
        let routes = routes
            .fallback(async |uri: Uri| WebError::not_found(format!("there is nothing at {}", uri.path())))
            .merge(session::routes().with_state(self.settings.clone()))
            .layer(middleware::from_fn_with_state(self.settings.clone(), guard::guard));
        let (mut connections, mut outage) = (JoinSet::new(), Outage::default());
        loop {
            tokio::select! {
                accepted = self.listener.accept(), if connections.len() < MAX_CONNECTIONS => {
                    match accepted.map_err(anyhow::Error::from).and_then(|(stream, _)| Ok((stream, acceptor(&self.settings)?))) {
                        Ok((stream, tls)) => {
                            outage.end();
                            connections.spawn(connection(stream, tls, routes.clone()));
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

/// Read for each connection, so that a renewed certificate needs no restart.
fn acceptor(settings: &WebSettings) -> Result<Option<TlsAcceptor>> {
    let Some(credentials) = &settings.credentials else { return Ok(None) };
    let config = match &settings.tls_dir {
        Some(folder) => {
            let read = |name| std::fs::read(folder.join(name)).context(name);
            let config = read("cert.pem").and_then(|chain| tls_config(&chain, &read("key.pem")?));
            config.with_context(|| format!("cannot use {} (see gale.ui.tls.dir)", folder.display()))?
        }
        None => {
            let identity = Credentials::read(credentials)?.identity;
            tls_config(identity.certificate.as_bytes(), identity.key.as_bytes())?
        }
    };
    Ok(Some(Arc::new(config).into()))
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

async fn connection(stream: TcpStream, tls: Option<TlsAcceptor>, routes: Router) -> Result<()> {
    stream.set_nodelay(true)?;
    let Some(tls) = tls else {
        let (local, remote) = (stream.local_addr()?, stream.peer_addr()?);
        let is_own = gale_cluster::blocking(move || is_own_user(local, remote)).await;
        return speak(stream, if is_own { Peer::OwnUser } else { Peer::OtherUser }, routes).await;
    };
    let mut first = [0];
    timeout(HANDSHAKE_TIMEOUT, stream.peek(&mut first)).await??;
    if first != [TLS_HANDSHAKE] {
        return speak(stream, Peer::WithoutTls, routes).await;
    }
    speak(timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await??, Peer::Secured, routes).await
}

async fn speak(stream: impl AsyncRead + AsyncWrite + Unpin, peer: Peer, routes: Router) -> Result<()> {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |mut request: Request<_>| {
        request.extensions_mut().insert(peer);
        routes.call(request)
    });
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(MAX_HEADER_BYTES);
    Ok(http.serve_connection(TokioIo::new(stream), service).await?)
}
