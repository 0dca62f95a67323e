//! Where the DRPC daemons are.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};

use anyhow::{Result, ensure};
use gale_model::config::{Config, ConfigError, items};
use serde_json::Value;
use tonic::codegen::http::uri::Authority;

/// The key that lists the daemons' hosts.
pub const SERVERS: &str = "drpc.servers";
/// The key of the port on which a daemon speaks gRPC.
pub const INVOCATIONS_PORT: &str = "drpc.invocations.port";

/// One daemon's gRPC port. It is shown as `host:port`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Server {
    /// A name or an address, without brackets.
    pub host: String,
    /// Its own, or `drpc.invocations.port`.
    pub port: u16,
}

/// `drpc.invocations.port`.
pub fn invocations_port(config: &Config) -> Result<u16, ConfigError> {
    Ok(config.port(INVOCATIONS_PORT)?.unwrap_or(3773))
}

impl Server {
    /// Each of `drpc.servers` once, or this host if it is unset. Only credentials reach beyond this host.
    pub fn all(config: &Config, has_credentials: bool) -> Result<Vec<Self>> {
        let port = invocations_port(config)?;
        let list = |value: &Value| {
            let servers = items(value).into_iter().map(|item| Self::parse(item.as_str()?.trim(), port));
            servers.collect::<Option<Vec<_>>>().filter(|servers| !servers.is_empty())
        };
        let servers = config.read(SERVERS, || "a list of `host` or `host:port`".to_owned(), list)?;
        let mut servers = servers.unwrap_or_else(|| vec![Self { host: "127.0.0.1".to_owned(), port }]);
        for Self { host, .. } in &servers {
            let is_loopback = host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
            ensure!(
                has_credentials || is_loopback || host.eq_ignore_ascii_case("localhost"),
                "{SERVERS} names `{host}`, but without credentials Gale keeps to loopback; see `gale init`"
            );
        }
        servers.sort();
        servers.dedup();
        Ok(servers)
    }

    fn parse(text: &str, default_port: u16) -> Option<Self> {
        if text.parse::<Ipv6Addr>().is_ok() {
            return Some(Self { host: text.to_owned(), port: default_port });
        }
        let authority = text.parse::<Authority>().ok().filter(|_| !text.contains('@'))?;
        let port = if authority.host() == text { default_port } else { authority.port_u16()? };
        let host = authority.host().trim_matches(['[', ']']);
        (!host.is_empty()).then(|| Self { host: host.to_owned(), port })
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn servers(value: Value, has_credentials: bool) -> Result<String> {
        let servers = Server::all(&Config::from_iter([(SERVERS, value)]), has_credentials)?;
        Ok(Vec::from_iter(servers.iter().map(Server::to_string)).join(" "))
    }

    #[test]
    fn servers_are_read_as_people_type_them() {
        for (value, expected) in [
            (Value::Null, "127.0.0.1:3773"),
            (json!(["b", "a:1", "b"]), "a:1 b:3773"),
            (json!("[a, b]"), "a:3773 b:3773"),
            (json!(["::1", "[::2]:9"]), "[::1]:3773 [::2]:9"),
        ] {
            assert_eq!(servers(value, true).unwrap(), expected);
        }
        for wrong in [json!([]), json!("a:x"), json!("a\"b"), json!(["u@a"]), json!(7)] {
            assert!(servers(wrong, true).unwrap_err().to_string().contains(SERVERS));
        }
        assert!(servers(json!("a"), false).unwrap_err().to_string().contains("loopback"));
    }
}
