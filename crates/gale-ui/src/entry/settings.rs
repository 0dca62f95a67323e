//! The keys of the two web servers.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use gale_cluster::entry::PublicTls;
use gale_cluster::settings::{CREDENTIALS_FILE, DaemonSettings};
use gale_model::config::Config;

const ANONYMOUS: &str = "gale.ui.anonymous.read";
const HOST: &str = "ui.host";
const LOGVIEWER_PORT: &str = "logviewer.port";
const UI_PORT: &str = "ui.port";
const TLS_DIR: &str = "gale.ui.tls.dir";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WebSettings {
    pub address: SocketAddr,
    /// The key that gave the port.
    pub port_key: &'static str,
    /// The name by which browsers reach this host.
    pub hostname: String,
    /// With credentials there are TLS and tokens. Without, there are only loopback and the daemon's own user.
    pub credentials: Option<PathBuf>,
    pub tls: PublicTls,
    pub anonymous_read: bool,
    /// `ui.actions.enabled`.
    pub actions: bool,
}

impl WebSettings {
    pub fn of_ui(config: &Config) -> Result<Self> {
        let mut settings = Self::read(config, UI_PORT, 8080)?;
        let host = config.text(HOST)?;
        if let Some(host) = host.as_deref().map(|host| host.trim().trim_matches(['[', ']'])) {
            settings.address.set_ip(settings.listen_address(host)?);
            if !settings.address.ip().is_unspecified() {
                settings.hostname = host.to_owned();
            }
        }
        Ok(settings)
    }

    /// A storm.yaml that was written for a network does not keep `gale dev` from starting on loopback.
    pub fn of_dev(config: &Config) -> Result<Self> {
        let settings = Self::read(config, UI_PORT, 8080)?;
        if settings.credentials.is_some() { Self::of_ui(config) } else { Ok(settings) }
    }

    pub fn of_logviewer(config: &Config) -> Result<Self> {
        Self::read(config, LOGVIEWER_PORT, 8000)
    }

    fn listen_address(&self, host: &str) -> Result<IpAddr> {
        let is_localhost = host.eq_ignore_ascii_case("localhost");
        let given = if is_localhost { Some(Ipv4Addr::LOCALHOST.into()) } else { host.parse().ok() };
        if let Some(loopback) = given.filter(IpAddr::is_loopback) {
            return Ok(loopback);
        }
        ensure!(
            self.credentials.is_some(),
            "{HOST} is `{host}`, but without credentials Gale keeps to loopback; make them with `gale init` and set \
             {CREDENTIALS_FILE}"
        );
        let found = (host, 0).to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
        Ok(found.with_context(|| format!("{HOST} is `{host}`, which has no address"))?.ip())
    }

    /// The log viewer has no page for signing in, so it has browsers ask for the token as a password.
    pub fn challenge(&self) -> &'static str {
        if self.port_key == LOGVIEWER_PORT { "Basic realm=\"Gale\"" } else { "Bearer" }
    }

    fn read(config: &Config, port_key: &'static str, default_port: u16) -> Result<Self> {
        let DaemonSettings { hostname, listen, credentials, .. } = DaemonSettings::read(config)?;
        let port = config.port(port_key)?.unwrap_or(default_port);
        let tls = PublicTls::read(config, TLS_DIR, credentials.as_deref())?;
        Ok(Self {
            address: SocketAddr::new(listen, port),
            port_key,
            hostname,
            credentials,
            tls,
            anonymous_read: config.flag(ANONYMOUS)?.unwrap_or(false),
            actions: config.flag("ui.actions.enabled")?.unwrap_or(true),
        })
    }

    pub fn scheme(&self) -> &'static str {
        if self.credentials.is_some() { "https" } else { "http" }
    }
}
