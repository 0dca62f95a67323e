//! Who may ask for what. Every request passes through here.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use gale_cluster::entry::Peer;
use gale_cluster::entry::http::{OWN_USER_ONLY, TLS_ONLY, check_host, check_site};
use serde::Serialize;

use super::{Entry, sign_in};
use crate::WebError;

/// How long an answer may take to start. A stream may then last as long as it likes.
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
        parts.extensions.get().copied().ok_or_else(sign_in::not_signed_in)
    }
}

pub async fn guard(State(entry): State<Arc<Entry>>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let mut response = match admit(&entry, &mut parts) {
        Ok(()) => {
            let answer =
                tokio::time::timeout(REQUEST_TIMEOUT, next.run(Request::from_parts(parts, body))).await;
            answer.map_err(|_| WebError::new(StatusCode::GATEWAY_TIMEOUT, "it took too long")).into_response()
        }
        Err(refusal) => refusal.into_response(),
    };
    let (status, headers) = (response.status(), response.headers_mut());
    if status == StatusCode::UNAUTHORIZED {
        headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static(entry.settings.challenge()));
    }
    for (name, value) in HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

fn admit(entry: &Entry, request: &mut Parts) -> Result<(), WebError> {
    let caller = match request.extensions.get() {
        Some(Peer::Secured) => sign_in::identify(entry, &request.headers),
        Some(Peer::OwnUser) => {
            Ok(check_host(&request.headers).map(|()| Caller::Admin).map_err(WebError::forbidden)?)
        }
        Some(Peer::WithoutTls) => return Err(WebError::bad_request(TLS_ONLY)),
        Some(Peer::OtherUser) | None => return Err(WebError::forbidden(OWN_USER_ONLY)),
    };
    let only_reads = matches!(request.method, Method::GET | Method::HEAD);
    check_site(only_reads, &request.headers).map_err(WebError::forbidden)?;
    if let Ok(caller) = caller {
        request.extensions.insert(caller);
    }
    match request.uri.path() {
        sign_in::PATH => Ok(()),
        _ if !only_reads => caller?.require_admin().and_then(|()| match entry.settings.actions {
            true => Ok(()),
            false => Err(WebError::forbidden("ui.actions.enabled is false")),
        }),
        path if path.starts_with("/api/") || path == "/metrics" => caller.map(drop),
        _ => Ok(()),
    }
}
