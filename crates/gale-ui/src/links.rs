//! Links to logs, on the origin that the caller used.

use std::convert::Infallible;
use std::fmt::Display;

use axum::extract::FromRequestParts;
use axum::http::header::HOST;
use axum::http::request::Parts;
use gale_cluster::entry::Peer;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Text as one part of a path or query.
pub fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub fn log_query(source: &str, file: &str) -> String {
    let given = [("file", file), ("source", source)].into_iter().filter(|(_, value)| !value.is_empty());
    Vec::from_iter(given.map(|(name, value)| format!("{name}={}", encoded(value)))).join("&")
}

pub struct Links {
    pub scheme: &'static str,
    host: String,
}

impl Links {
    /// With no file, the source's own log.
    pub fn log(&self, source: &str, file: &str) -> String {
        let path = if file.contains('/') { "log" } else { "daemonlog" };
        format!("{}://{}/api/v1/{path}?{}", self.scheme, self.host, log_query(source, file))
    }

    pub fn worker_log(&self, supervisor_id: &str, topology_id: &str, port: impl Display) -> String {
        self.log(supervisor_id, &format!("{topology_id}/{port}/worker.log"))
    }
}

impl<S: Sync> FromRequestParts<S> for Links {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let host = parts.headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or("localhost");
        let scheme = if parts.extensions.get() == Some(&Peer::Secured) { "https" } else { "http" };
        Ok(Self { scheme, host: host.to_owned() })
    }
}
