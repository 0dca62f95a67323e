//! Signing in. A browser trades its token for a session, whose cookie is worth nothing once that has ended.

use std::sync::Arc;

use axum::extract::rejection::JsonRejection;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use gale_cluster::entry::http::{text, token_in};
use gale_cluster::entry::token::{self, Grant};
use gale_rpc::credentials::Credentials;
use serde::Deserialize;
use serde_json::{Value, json};

use super::sessions::{LIFETIME_SECS, Session};
use super::{Caller, Entry, WebSettings};
use crate::WebError;

pub const PATH: &str = "/api/session";
/// The prefix keeps other hosts of the domain from setting it.
const COOKIE: &str = "__Host-gale";

pub fn routes() -> Router<Arc<Entry>> {
    Router::new().route(PATH, get(show).post(sign_in).delete(sign_out)).layer(DefaultBodyLimit::max(8 << 10))
}

pub fn not_signed_in() -> WebError {
    let message = "sign in, or send `Authorization: Bearer TOKEN`; `gale token` prints a token";
    WebError::new(StatusCode::UNAUTHORIZED, message)
}

/// The role of a caller over TLS. A script's wrong token is an error, while a lapsed session is only over.
pub fn identify(entry: &Entry, headers: &HeaderMap) -> Result<Caller, WebError> {
    if let Some(token) = token_in(headers) {
        return check(&entry.settings, &token).map(bearer);
    }
    let anonymous = entry.settings.anonymous_read.then_some(Caller::Reader);
    session(entry, headers).or(anonymous).ok_or_else(not_signed_in)
}

fn bearer(grant: Grant) -> Caller {
    if grant.is_admin { Caller::Admin } else { Caller::Reader }
}

fn session_id(headers: &HeaderMap) -> Option<&str> {
    let mut cookies = text(headers, "cookie")?.split(';').filter_map(|cookie| cookie.trim().split_once('='));
    cookies.find(|&(name, _)| name == COOKIE).map(|(_, id)| id)
}

fn session(entry: &Entry, headers: &HeaderMap) -> Option<Caller> {
    check(&entry.settings, &entry.sessions.token(session_id(headers)?, now_secs())?).ok().map(bearer)
}

fn check(settings: &WebSettings, token: &str) -> Result<Grant, WebError> {
    let file = settings.credentials.as_deref();
    let file =
        file.ok_or_else(|| WebError::bad_request("this cluster has no credentials, and needs no token"))?;
    let authority = Credentials::read(file).map_err(anyhow::Error::from)?.identity.authority;
    token::verify(token, &authority, now_secs()).map_err(|why| WebError::new(StatusCode::UNAUTHORIZED, why))
}

fn now_secs() -> u64 {
    gale_cluster::unix_ms() / 1000
}

fn describe(settings: &WebSettings, caller: Option<Caller>, signed_in: bool) -> Json<Value> {
    let actions = settings.actions && caller == Some(Caller::Admin);
    Json(
        json!({"role": caller, "sign_in": settings.credentials.is_some(), "signed_in": signed_in, "actions": actions}),
    )
}

fn cookie(id: &str, seconds: u64) -> [(header::HeaderName, String); 1] {
    let value = format!("{COOKIE}={id}; Max-Age={seconds}; Path=/; Secure; HttpOnly; SameSite=Strict");
    [(header::SET_COOKIE, value)]
}

async fn show(
    State(entry): State<Arc<Entry>>,
    caller: Result<Caller, WebError>,
    headers: HeaderMap,
) -> Json<Value> {
    describe(&entry.settings, caller.ok(), session(&entry, &headers).is_some())
}

#[derive(Deserialize)]
struct SignIn {
    token: String,
}

async fn sign_in(
    State(entry): State<Arc<Entry>>,
    headers: HeaderMap,
    body: Result<Json<SignIn>, JsonRejection>,
) -> Result<Response, WebError> {
    let body = body.map_err(|rejection| match rejection.status() {
        StatusCode::PAYLOAD_TOO_LARGE => {
            WebError::bad_request("that is too long to be a token; `gale token` prints one")
        }
        status => WebError::new(status, "send the token as JSON: {\"token\": \"...\"}"),
    })?;
    let token = token::tidy(&body.token);
    let grant = check(&entry.settings, &token)?;
    let (caller, ends_unix_secs) = (bearer(grant), grant.expires_unix_secs.min(now_secs() + LIFETIME_SECS));
    session_id(&headers).into_iter().for_each(|earlier| entry.sessions.end(earlier));
    let id = entry.sessions.begin(Session { token, caller, ends_unix_secs });
    let cookie = cookie(&id, ends_unix_secs.saturating_sub(now_secs()));
    Ok((cookie, describe(&entry.settings, Some(caller), true)).into_response())
}

async fn sign_out(State(entry): State<Arc<Entry>>, headers: HeaderMap) -> Response {
    session_id(&headers).into_iter().for_each(|id| entry.sessions.end(id));
    let caller = entry.settings.anonymous_read.then_some(Caller::Reader);
    (cookie("", 0), describe(&entry.settings, caller, false)).into_response()
}
