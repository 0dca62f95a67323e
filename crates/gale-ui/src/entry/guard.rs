//! Who may ask for what. Every request passes through here.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use super::{WebSettings, session};
use crate::WebError;

/// Until an answer starts. A stream may then last as long as it likes.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(90);
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

/// What a connection has shown about its other end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    OwnUser,
    OtherUser,
    Secured,
    /// It speaks plain HTTP to a server that wants TLS.
    WithoutTls,
}

/// The role of whoever is asking, as a handler's argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Caller {
    /// May see figures, settings and errors.
    Reader,
    /// May also read logs, tap streams and change topologies.
    Admin,
}

impl Caller {
    /// Refuses a reader. A GET that shows tuples or logs must call this.
    pub fn require_admin(self) -> Result<(), WebError> {
        match self {
            Self::Admin => Ok(()),
            Self::Reader => {
                Err(WebError::forbidden("this needs an admin's token; `gale token --admin` prints one"))
            }
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = WebError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, WebError> {
        parts.extensions.get().copied().ok_or_else(session::not_signed_in)
    }
}

pub async fn guard(State(settings): State<Arc<WebSettings>>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let mut response = match admit(&settings, &mut parts) {
        Ok(()) => {
            let answer =
                tokio::time::timeout(REQUEST_TIMEOUT, next.run(Request::from_parts(parts, body))).await;
            answer.map_err(|_| WebError::new(StatusCode::GATEWAY_TIMEOUT, "it took too long")).into_response()
        }
        Err(refusal) => refusal.into_response(),
    };
    if response.status() == StatusCode::UNAUTHORIZED {
        response
            .headers_mut()
            .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static(settings.challenge()));
    }
    let headers = response.headers_mut();
    for (name, value) in HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

fn admit(settings: &WebSettings, request: &mut Parts) -> Result<(), WebError> {
    let caller = match request.extensions.get() {
        Some(Peer::Secured) => session::identify(settings, &request.headers),
        Some(Peer::OwnUser) => Ok(check_host(&request.headers).map(|()| Caller::Admin)?),
        Some(Peer::WithoutTls) => return Err(WebError::bad_request("this port speaks TLS; use https://")),
        Some(Peer::OtherUser) | None => {
            return Err(WebError::forbidden(
                "this cluster has no credentials, so it serves only the user who started it; see `gale init`",
            ));
        }
    };
    let only_reads = matches!(request.method, Method::GET | Method::HEAD);
    check_site(only_reads, &request.headers)?;
    if let Ok(caller) = caller {
        request.extensions.insert(caller);
    }
    match request.uri.path() {
        session::PATH => Ok(()),
        _ if !only_reads => caller?.require_admin().and_then(|()| match settings.actions {
            true => Ok(()),
            false => Err(WebError::forbidden("ui.actions.enabled is false")),
        }),
        path if path.starts_with("/api/") || path == "/metrics" => caller.map(drop),
        _ => Ok(()),
    }
}

pub(super) fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Another site can point a name of its own at loopback, and its pages then count as this server's.
fn check_host(headers: &HeaderMap) -> Result<(), WebError> {
    let is_fixed = |host: &str| {
        host.eq_ignore_ascii_case("localhost") || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    };
    match text(headers, "host").map(str::parse::<Authority>) {
        None => Ok(()),
        Some(Ok(authority)) if is_fixed(authority.host()) => Ok(()),
        Some(_) => {
            Err(WebError::forbidden("without credentials, Gale answers only to localhost or an IP address"))
        }
    }
}

/// Another site may link here, and no more. A caller that sends neither header is no browser.
fn check_site(only_reads: bool, headers: &HeaderMap) -> Result<(), WebError> {
    let is_allowed = match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some("same-origin" | "none"), _) | (None, None) => true,
        (Some(_), _) => only_reads && text(headers, "sec-fetch-dest") == Some("document"),
        (None, Some(origin)) => {
            origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(headers, "host"))
        }
    };
    is_allowed.then_some(()).ok_or_else(|| WebError::forbidden("the request comes from another site's page"))
}
