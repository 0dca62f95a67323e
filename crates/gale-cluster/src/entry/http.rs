//! HTTP/1 within limits, and what a request's headers say about who sent it.

use std::convert::Infallible;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::Result;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Request};
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
pub use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};

use super::{Connection, token};

/// Also how long an idle connection is kept.
const HEADER_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_HEADER_BYTES: usize = 64 << 10;

/// For [`Peer::OtherUser`](super::Peer::OtherUser).
pub const OWN_USER_ONLY: &str =
    "this cluster has no credentials, so it serves only the user who started it; see `gale init`";
/// For [`Peer::WithoutTls`](super::Peer::WithoutTls).
pub const TLS_ONLY: &str = "this port speaks TLS; use https://";

/// Answers a connection's requests until it closes. An answer is dropped if its caller goes away.
pub async fn speak<F: Future<Output = Result<Response, Infallible>>>(
    connection: Connection,
    answer: impl Fn(Request<Incoming>) -> F,
) -> Result<()> {
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(MAX_HEADER_BYTES);
    Ok(http.serve_connection(TokioIo::new(connection.stream), service_fn(answer)).await?)
}

/// A header's value. One that is not plain text counts as empty.
pub fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Another site can point a name of its own at loopback, and its pages then count as this server's.
pub fn check_host(headers: &HeaderMap) -> Result<(), &'static str> {
    let is_fixed = |host: &str| {
        host.eq_ignore_ascii_case("localhost") || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    };
    match text(headers, "host").map(str::parse::<Authority>) {
        None => Ok(()),
        Some(Ok(authority)) if is_fixed(authority.host()) => Ok(()),
        Some(_) => Err("without credentials, Gale answers only to localhost or an IP address"),
    }
}

/// Another site may link to what only reads, and no more. A caller that sends neither header is no browser.
pub fn check_site(only_reads: bool, headers: &HeaderMap) -> Result<(), &'static str> {
    let is_allowed = match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some("same-origin" | "none"), _) | (None, None) => true,
        (Some(_), _) => only_reads && text(headers, "sec-fetch-dest") == Some("document"),
        (None, Some(origin)) => {
            origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(headers, "host"))
        }
    };
    is_allowed.then_some(()).ok_or("the request comes from another site's page")
}

/// The token is a bearer's, or the password of any user. Another password may be meant for a proxy in front.
pub fn token_in(headers: &HeaderMap) -> Option<String> {
    let (scheme, value) = text(headers, "authorization")?.split_once(' ')?;
    match &*scheme.to_ascii_lowercase() {
        "bearer" => Some(value.to_owned()),
        "basic" => {
            let login = String::from_utf8(BASE64_STANDARD.decode(value.trim()).ok()?).ok()?;
            Some(token::tidy(login.split_once(':')?.1))
                .filter(|password| password.starts_with(token::VERSION))
        }
        _ => None,
    }
}
