//! Where the cluster's parts are, and the rule that only credentials take Gale beyond this host.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use gale_model::config::{Config, ConfigError, items};
use gale_model::keys::{ETCD_ENDPOINTS, ZOOKEEPER_SERVERS};
use gale_rpc::credentials::{Credentials, Identity};

use super::nimbus_port;
use crate::server::host_and_port;

/// The key that names a credentials file.
pub const CREDENTIALS_FILE: &str = "gale.credentials.file";

const LOOPBACK: &str = "127.0.0.1";
const ETCD_PORT: u16 = 2379;
/// Below the home folder, since all of a user's daemons need the same key, whatever their `storm.local.dir`.
const KEY_FILE: &str = ".local/state/gale/etcd-key";

/// `gale.credentials.file`, made absolute.
pub fn credentials_file(config: &Config) -> Result<Option<PathBuf>> {
    Ok(config.text(CREDENTIALS_FILE)?.map(std::path::absolute).transpose()?)
}

/// The same for a daemon, having checked that the file can be read and is a daemon's.
pub(super) fn daemon_credentials_file(config: &Config) -> Result<Option<PathBuf>> {
    let Some(file) = credentials_file(config)? else { return Ok(None) };
    ensure!(
        Credentials::read(&file)?.worker_issuer.is_some(),
        "{} is not for daemons; set {CREDENTIALS_FILE} to the file `daemon` that `gale init` made",
        file.display()
    );
    Ok(Some(file))
}

/// Decided from the name alone, so that a storm.yaml is refused without any of its hosts being looked up.
fn loopback(host: &str) -> Option<IpAddr> {
    let address = if host.eq_ignore_ascii_case("localhost") { LOOPBACK } else { host };
    address.parse().ok().filter(IpAddr::is_loopback)
}

pub(super) fn check_reach<'a>(
    config: &Config,
    key: &str,
    hosts: impl IntoIterator<Item = &'a str>,
) -> Result<()> {
    if let Some(remote) = hosts.into_iter().find(|host| loopback(host).is_none()) {
        ensure!(
            config.raw(CREDENTIALS_FILE).is_some(),
            "{} names `{remote}`, but without credentials Gale keeps to loopback; make them with `gale init` \
             and set {CREDENTIALS_FILE}",
            config.given_name(key)
        );
    }
    Ok(())
}

/// `storm.local.hostname`, and the address to listen on. Under any name but a loopback one, that is every
/// address, since behind a NAT or a container's port mapping the name is not this host's own.
pub(super) fn hostname_and_listen_address(config: &Config) -> Result<(String, IpAddr)> {
    const KEY: &str = "storm.local.hostname";
    let hostname = match config.text(KEY)? {
        Some(hostname) => hostname,
        None if config.raw(CREDENTIALS_FILE).is_none() => LOOPBACK.to_owned(),
        None => {
            let own = std::fs::read_to_string("/proc/sys/kernel/hostname");
            own.with_context(|| format!("cannot tell this host's name; set {KEY}"))?.trim().to_owned()
        }
    };
    check_reach(config, KEY, [&*hostname])?;
    let every =
        if hostname.contains(':') { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::UNSPECIFIED.into() };
    let listen = loopback(&hostname).unwrap_or(every);
    Ok((hostname, listen))
}

/// `nimbus.seeds`, each as `host:port`. A seed without a port of its own has `nimbus.thrift.port`.
pub fn nimbus_seeds(config: &Config) -> Result<Vec<String>> {
    const KEY: &str = "nimbus.seeds";
    let seeds = addresses(config, KEY, nimbus_port(config)?)?;
    check_reach(config, KEY, seeds.iter().map(|seed| host_of(seed)))?;
    Ok(seeds)
}

/// `gale.etcd.endpoints`, or else the hosts of `storm.zookeeper.servers` on etcd's port, each as `host:port`.
pub fn etcd_endpoints(config: &Config) -> Result<Vec<String>, ConfigError> {
    let key = etcd_key(config);
    let endpoints = addresses(config, key, ETCD_PORT)?;
    if key == ETCD_ENDPOINTS {
        return Ok(endpoints);
    }
    // Any port that a server has there is ZooKeeper's, and several on one host differ in nothing else.
    let mut hosts = Vec::from_iter(endpoints.iter().map(|server| host_and_port(host_of(server), ETCD_PORT)));
    hosts.dedup();
    Ok(hosts)
}

/// The key from which [`etcd_endpoints`] takes its hosts.
pub fn etcd_key(config: &Config) -> &'static str {
    match (config.raw(ETCD_ENDPOINTS), config.raw(ZOOKEEPER_SERVERS)) {
        (None, Some(_)) => ZOOKEEPER_SERVERS,
        _ => ETCD_ENDPOINTS,
    }
}

/// The host of a `host:port`, without the brackets of an IPv6 address.
pub fn host_of(address: &str) -> &str {
    address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']'])
}

/// Where etcd is, and how to be let in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EtcdSettings {
    /// See [`etcd_endpoints`].
    pub endpoints: Vec<String>,
    /// `gale.etcd.root`: the prefix of this cluster's keys.
    pub root: String,
    /// `gale.etcd.tls.dir`: a folder of `ca.pem`, `cert.pem` and `key.pem`, for an etcd with its own authority.
    tls_dir: Option<PathBuf>,
    credentials: Option<PathBuf>,
    /// `gale.etcd.user` and `gale.etcd.password`.
    pub login: Option<(String, String)>,
    /// `gale.etcd.key.file`: the key that signs records. With TLS there is none, since only daemons reach etcd.
    pub key_file: Option<PathBuf>,
}

impl EtcdSettings {
    /// Reads and checks the settings.
    pub fn read(config: &Config) -> Result<Self> {
        let endpoints = etcd_endpoints(config)?;
        check_reach(config, etcd_key(config), endpoints.iter().map(|endpoint| host_of(endpoint)))?;
        let (user, password) = (config.text("gale.etcd.user")?, config.text("gale.etcd.password")?);
        ensure!(user.is_some() == password.is_some(), "gale.etcd.user and gale.etcd.password go together");
        let tls_dir = config.text("gale.etcd.tls.dir")?.map(PathBuf::from);
        let credentials = daemon_credentials_file(config)?;
        let key_file = match config.text("gale.etcd.key.file")? {
            _ if tls_dir.is_some() || credentials.is_some() => None,
            Some(file) => Some(std::path::absolute(file)?),
            None => Some(std::env::home_dir().context("set gale.etcd.key.file, or HOME")?.join(KEY_FILE)),
        };
        let root = config.text("gale.etcd.root")?.unwrap_or_else(|| "/gale".to_owned());
        Ok(Self { endpoints, root, tls_dir, credentials, login: user.zip(password), key_file })
    }

    /// What to show to etcd, as the files have it now; `None` for a connection without TLS.
    pub fn identity(&self) -> Result<Option<Identity>> {
        match (&self.tls_dir, &self.credentials) {
            (Some(folder), _) => {
                let read = |name| {
                    let cannot =
                        || format!("cannot read {name} in {} (see gale.etcd.tls.dir)", folder.display());
                    std::fs::read_to_string(folder.join(name)).with_context(cannot)
                };
                let authority = read("ca.pem")?;
                Ok(Some(Identity { authority, certificate: read("cert.pem")?, key: read("key.pem")? }))
            }
            (None, Some(file)) => {
                Credentials::read(file)?.etcd.context("the credentials are not a daemon's").map(Some)
            }
            (None, None) => Ok(None),
        }
    }
}

fn addresses(config: &Config, key: &str, default_port: u16) -> Result<Vec<String>, ConfigError> {
    let expected = || "a list of `host` or `host:port`".to_owned();
    let addresses = config.read(key, expected, |value| {
        let addresses = items(value).into_iter().map(|item| address(item.as_str()?, default_port));
        addresses.collect::<Option<Vec<_>>>().filter(|addresses| !addresses.is_empty())
    })?;
    Ok(addresses.unwrap_or_else(|| vec![host_and_port(LOOPBACK, default_port)]))
}

/// A URL's scheme is let through but has no say: credentials decide whether there is TLS.
fn address(text: &str, default_port: u16) -> Option<String> {
    let text = text.trim().trim_start_matches("http://").trim_start_matches("https://").trim_end_matches('/');
    if text.parse::<IpAddr>().is_ok() {
        return Some(host_and_port(text, default_port));
    }
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) => (host, port.parse().ok()?),
        None => (text, default_port),
    };
    // `-host` is an item of a YAML list that lacks its space.
    let is_host = !host.is_empty()
        && !host.starts_with('-')
        && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._[]:".contains(c));
    is_host.then(|| format!("{host}:{port}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seeds_take_the_common_port_unless_they_have_their_own() {
        for seeds in [r#"["a","b:2","::1"]"#, "[a, b:2, ::1]", "a,b:2,::1"] {
            let mut config = Config::from_iter([("nimbus.thrift.port", "9"), (CREDENTIALS_FILE, "admin")]);
            config.set_from_argument(&format!("nimbus.seeds={seeds}")).unwrap();
            assert_eq!(nimbus_seeds(&config).unwrap(), ["a:9", "b:2", "[::1]:9"]);
        }
    }

    #[test]
    fn zookeepers_hosts_stand_in_for_etcds() {
        let mut config = Config::from_iter([(ZOOKEEPER_SERVERS, ["a", "b:2181", "b:2182", "::1"])]);
        assert_eq!(etcd_endpoints(&config).unwrap(), ["a:2379", "b:2379", "[::1]:2379"]);
        assert_eq!(etcd_endpoints(config.set(ETCD_ENDPOINTS, "c:1")).unwrap(), ["c:1"]);
    }

    #[test]
    fn only_credentials_open_a_daemon_to_the_network() {
        let listen = |host, credentials: Option<&str>| {
            let config =
                Config::from_iter([("storm.local.hostname", Some(host)), (CREDENTIALS_FILE, credentials)]);
            hostname_and_listen_address(&config).map(|(_, listen)| listen.to_string())
        };
        assert_eq!(listen("localhost", None).unwrap(), "127.0.0.1");
        assert_eq!(listen("127.0.0.2", Some("daemon")).unwrap(), "127.0.0.2");
        assert_eq!(listen("node", Some("daemon")).unwrap(), "0.0.0.0");
        assert!(listen("node", None).unwrap_err().to_string().contains("`gale init`"));
    }
}
