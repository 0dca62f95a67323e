//! Where Redis is, and how to sign in.

use std::path::PathBuf;

use anyhow::{Context as _, Result, anyhow, ensure};
use gale_kit::{Secret, check_url};
use redis::io::tcp::TcpSettings;
use redis::{Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, TlsCertificates};
use serde::Deserialize;

/// One of `url`, `cluster` and `sentinel`, with credentials. A URL is `redis://[user:password@]host[:port][/db]`,
/// or `rediss://` for TLS.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RedisServer {
    /// A single server.
    pub url: Option<Secret>,
    /// Some nodes of a Cluster. One that answers names the rest.
    pub cluster: Vec<Secret>,
    /// A master that sentinels watch.
    pub sentinel: Option<Sentinel>,
    /// The user on the servers that hold the data, in place of the URL's.
    pub username: Option<String>,
    /// That user's password.
    pub password: Option<Secret>,
    /// The number of the database.
    pub database: Option<u32>,
    /// Certificates for `rediss://`.
    pub tls: RedisTls,
}

/// Sentinels, and the master to ask them for.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sentinel {
    /// The master's name.
    pub master: String,
    /// The sentinels, with their own credentials. If they use TLS, so does the master.
    pub urls: Vec<Secret>,
}

/// PEM files for TLS.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RedisTls {
    /// The authorities to trust, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// The client's certificate.
    pub cert_file: Option<PathBuf>,
    /// Its key.
    pub key_file: Option<PathBuf>,
}

impl RedisServer {
    /// A single server.
    pub fn new(url: impl Into<Secret>) -> Self {
        Self { url: Some(url.into()), ..Self::default() }
    }

    /// A Cluster with these among its nodes.
    pub fn cluster(urls: impl IntoIterator<Item: Into<Secret>>) -> Self {
        Self { cluster: urls.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// The master that these sentinels know by this name.
    pub fn sentinel(master: impl Into<String>, urls: impl IntoIterator<Item: Into<Secret>>) -> Self {
        let sentinel = Sentinel { master: master.into(), urls: urls.into_iter().map(Into::into).collect() };
        Self { sentinel: Some(sentinel), ..Self::default() }
    }

    /// Checks what can be checked without I/O.
    pub fn check(&self) -> Result<()> {
        let given = [self.url.is_some(), !self.cluster.is_empty(), self.sentinel.is_some()];
        let count = given.iter().filter(|&&is_given| is_given).count();
        ensure!(count == 1, "`server` needs exactly one of `url`, `cluster` and `sentinel`");
        ensure!(self.urls().next().is_some(), "`server.sentinel.urls` is empty");
        let database = self.database.unwrap_or(0);
        ensure!(self.cluster.is_empty() || database == 0, "a Redis Cluster has only database 0");
        let is_paired = self.tls.cert_file.is_some() == self.tls.key_file.is_some();
        ensure!(is_paired, "`server.tls` needs both `cert_file` and `key_file`, or neither");
        self.urls().filter_map(Secret::as_literal).try_for_each(|url| self.parse(url).map(drop))
    }

    fn urls(&self) -> impl Iterator<Item = &Secret> {
        self.url.iter().chain(&self.cluster).chain(self.sentinel.iter().flat_map(|sentinel| &sentinel.urls))
    }

    fn parse(&self, url: &str) -> Result<ConnectionInfo> {
        check_url(url)?;
        let info = (url.into_connection_info())
            .map_err(|_| anyhow!("a Redis URL must be like redis://host:6379/0, or rediss:// for TLS"))?;
        ensure!(
            self.tls == RedisTls::default() || matches!(info.addr(), ConnectionAddr::TcpTls { .. }),
            "`server.tls` is set, so the URL must start with rediss://"
        );
        Ok(info.set_tcp_settings(TcpSettings::default().set_nodelay(true)))
    }

    /// The servers to ask first, with the credentials in their URLs.
    pub(super) fn seeds(&self) -> Result<Vec<ConnectionInfo>> {
        self.urls().map(|url| self.with_certificates(self.parse(&url.reveal()?)?)).collect()
    }

    /// How to sign in to a server that holds data, and was found through `seed`.
    pub(super) fn signed_in(&self, seed: &ConnectionInfo) -> Result<ConnectionInfo> {
        let mut settings =
            if self.sentinel.is_some() { Default::default() } else { seed.redis_settings().clone() };
        if let Some(username) = &self.username {
            settings = settings.set_username(username);
        }
        if let Some(password) = &self.password {
            settings = settings.set_password(password.reveal()?);
        }
        if let Some(database) = self.database {
            settings = settings.set_db(database.into());
        }
        Ok(seed.clone().set_redis_settings(settings))
    }

    fn with_certificates(&self, info: ConnectionInfo) -> Result<ConnectionInfo> {
        if !matches!(info.addr(), ConnectionAddr::TcpTls { .. }) {
            return Ok(info);
        }
        // The client takes the process's provider, and would panic in a program that links two.
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but is what Gale's own TLS uses"
        )]
        drop(rustls::crypto::ring::default_provider().install_default());
        let read = |path: &Option<PathBuf>| {
            let read = |path: &PathBuf| {
                std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
            };
            path.as_ref().map(read).transpose()
        };
        let client_tls = (read(&self.tls.cert_file)?.zip(read(&self.tls.key_file)?))
            .map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key });
        let certificates = TlsCertificates { client_tls, root_cert: read(&self.tls.ca_file)? };
        Ok(Client::build_with_tls(info, certificates)?.get_connection_info().clone())
    }
}
