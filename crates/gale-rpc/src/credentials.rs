//! What a process proves its role with, and the TLS settings that follow from that.
//!
//! Every certificate comes from the cluster's own authority and bears one name, which is a role and not a
//! host. So a daemon's credentials work on any host, behind any address.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use gale_model::format::Versioned;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::version::TLS13;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use serde::{Deserialize, Serialize};
use tonic::transport::{Certificate, ClientTlsConfig};

/// The domain of workers' names, outside which a daemon cannot issue any.
pub const WORKER_DOMAIN: &str = "worker.gale.invalid";

/// What the bearer of a certificate is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// May do everything that the `gale` command can.
    Admin,
    /// May look, but not change.
    Reader,
    /// A nimbus or supervisor.
    Daemon,
    /// A worker of one topology; see [`Role::worker`].
    Worker(String),
}

impl Role {
    /// The role of a topology's workers. The counter and time that end its id tell it from all others, and
    /// unlike its name they are always fit for a certificate.
    pub fn worker(topology_id: &str) -> Self {
        Self::Worker(Vec::from_iter(topology_id.rsplit('-').take(2)).join("-"))
    }

    /// The name in its certificate, which whoever connects to it must ask for.
    pub fn name(&self) -> String {
        match self {
            Self::Admin => "admin.gale.invalid".to_owned(),
            Self::Reader => "reader.gale.invalid".to_owned(),
            Self::Daemon => "daemon.gale.invalid".to_owned(),
            Self::Worker(topology) => format!("{topology}.{WORKER_DOMAIN}"),
        }
    }

    /// The role of a peer, from the chain that a handshake has verified.
    pub fn of(chain: &[CertificateDer]) -> Option<Self> {
        let certificate = webpki::EndEntityCert::try_from(chain.first()?).ok()?;
        let name = certificate.valid_dns_names().next()?;
        let worker = Self::Worker(name.split('.').next()?.to_owned());
        [Self::Admin, Self::Reader, Self::Daemon, worker].into_iter().find(|role| role.name() == name)
    }
}

/// A certificate with its key, and the authority that its peers must come from; all as PEM. It is not `Debug`,
/// so that no key ends up in a log.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// The root certificate.
    pub authority: String,
    /// The bearer's certificate, then any between it and the root.
    pub certificate: String,
    /// The bearer's private key.
    pub key: String,
}

/// A credentials file. It is read for each new connection, so replacing it needs no restart.
#[derive(Serialize, Deserialize)]
pub struct Credentials {
    /// What the bearer shows to Gale's other processes.
    #[serde(flatten)]
    pub identity: Identity,
    /// When it stops being accepted.
    pub expires_unix_secs: u64,
    /// A daemon's only: what it shows to etcd, which has an authority of its own so that it accepts no other role.
    pub etcd: Option<Identity>,
    /// A daemon's only: what it issues workers' certificates with.
    pub worker_issuer: Option<Identity>,
}

impl Versioned for Credentials {
    const KIND: &'static str = "gale-credentials";
    const VERSION: u32 = 1;
}

/// Why a credentials file cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot use the credentials in {}: {cause}", file.display())]
pub struct CredentialsError {
    file: PathBuf,
    cause: String,
}

/// Why PEM text does not make a TLS configuration.
pub type TlsError = Box<dyn std::error::Error + Send + Sync>;

impl Credentials {
    /// Reads a file that `gale init` or a supervisor has made, unless it has expired.
    pub fn read(file: &Path) -> Result<Self, CredentialsError> {
        let failed = |cause: String| CredentialsError { file: file.to_owned(), cause };
        let bytes = std::fs::read(file).map_err(|error| failed(error.to_string()))?;
        let credentials = Self::decode(&bytes).map_err(|error| failed(error.to_string()))?;
        match credentials.seconds_left() {
            0 => Err(failed("they have expired; renew them with `gale init`".to_owned())),
            _ => Ok(credentials),
        }
    }

    /// How long they remain valid.
    pub fn seconds_left(&self) -> u64 {
        self.expires_unix_secs.saturating_sub(UNIX_EPOCH.elapsed().unwrap_or_default().as_secs())
    }
}

impl Identity {
    /// For a gRPC client.
    pub fn grpc_config(&self) -> ClientTlsConfig {
        ClientTlsConfig::new()
            .ca_certificate(Certificate::from_pem(&self.authority))
            .identity(tonic::transport::Identity::from_pem(&self.certificate, &self.key))
    }

    /// For a listener that lets in any role of this cluster; [`Role::of`] then tells which has come.
    pub fn server_config(&self) -> Result<ServerConfig, TlsError> {
        let verifier = WebPkiClientVerifier::builder_with_provider(self.roots()?, provider()).build()?;
        let (chain, key) = self.chain_and_key()?;
        let builder = ServerConfig::builder_with_provider(provider()).with_protocol_versions(&[&TLS13])?;
        let mut config = builder.with_client_cert_verifier(verifier).with_single_cert(chain, key)?;
        // Each connection gets a configuration of its own, so no session could be resumed.
        config.send_tls13_tickets = 0;
        Ok(config)
    }

    /// For a plain TLS client, which must ask for the [`Role::name`] that it expects.
    pub fn client_config(&self) -> Result<ClientConfig, TlsError> {
        let (chain, key) = self.chain_and_key()?;
        let builder = ClientConfig::builder_with_provider(provider()).with_protocol_versions(&[&TLS13])?;
        Ok(builder.with_root_certificates(self.roots()?).with_client_auth_cert(chain, key)?)
    }

    fn roots(&self) -> Result<Arc<RootCertStore>, TlsError> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(self.authority.as_bytes())?)?;
        Ok(roots.into())
    }

    fn chain_and_key(&self) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>), TlsError> {
        let chain = CertificateDer::pem_slice_iter(self.certificate.as_bytes()).collect::<Result<_, _>>()?;
        Ok((chain, PrivateKeyDer::from_pem_slice(self.key.as_bytes())?))
    }
}

/// Named, because a topology's other dependencies may bring in a second one.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but keeps a topology quick to build")]
fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}
