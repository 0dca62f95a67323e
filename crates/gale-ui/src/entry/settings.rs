//! The keys of the two web servers.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use gale_cluster::settings::{CREDENTIALS_FILE, DaemonSettings};
use gale_model::config::Config;
use serde_json::Value;

const ANONYMOUS: &str = "gale.ui.anonymous.read";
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
    /// A folder of `cert.pem` and `key.pem`, shown instead of the credentials' certificate.
    pub tls_dir: Option<PathBuf>,
    pub anonymous_read: bool,
    /// `ui.actions.enabled`.
    pub actions: bool,
}

impl WebSettings {
    pub fn of_ui(config: &Config) -> Result<Self> {
        let mut settings = Self::read(config, "ui.port", 8080)?;
        let expected = || "an IP address of this host, or localhost".to_owned();
        if let Some(host) = config.read("ui.host", expected, listen_address)? {
            ensure!(
                host.is_loopback() || settings.credentials.is_some(),
                "ui.host is {host}, but without credentials Gale keeps to loopback; make them with `gale init` and \
                 set {CREDENTIALS_FILE}"
            );
            settings.address.set_ip(host);
            if !host.is_unspecified() {
                settings.hostname = host.to_string();
            }
        }
        Ok(settings)
    }

    fn read(config: &Config, port_key: &'static str, default_port: u32) -> Result<Self> {
        let DaemonSettings { hostname, listen, credentials, .. } = DaemonSettings::read(config)?;
        let port = config.integer(port_key, 1..=u16::MAX.into())?.unwrap_or(default_port) as u16;
        let tls_dir =
            config.read(TLS_DIR, || "a folder".to_owned(), |value| value.as_str().map(PathBuf::from))?;
        ensure!(
            tls_dir.is_none() || credentials.is_some(),
            "{TLS_DIR} is set, but without {CREDENTIALS_FILE} there is no TLS; see `gale init`"
        );
        Ok(Self {
            address: SocketAddr::new(listen, port),
            port_key,
            hostname,
            credentials,
            tls_dir,
            anonymous_read: config.flag(ANONYMOUS)?.unwrap_or(false),
            actions: config.flag("ui.actions.enabled")?.unwrap_or(true),
        })
    }

    pub fn scheme(&self) -> &'static str {
        if self.credentials.is_some() { "https" } else { "http" }
    }
}

fn listen_address(value: &Value) -> Option<IpAddr> {
    let host = value.as_str()?.trim().trim_matches(['[', ']']);
    if host.eq_ignore_ascii_case("localhost") { Some(Ipv4Addr::LOCALHOST.into()) } else { host.parse().ok() }
}
