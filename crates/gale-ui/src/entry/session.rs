//! Signing in. A browser's session is its token in a cookie, so any UI of the cluster honours it.

use std::sync::Arc;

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

use super::{Caller, WebSettings};
use crate::WebError;

pub const PATH: &str = "/api/session";
/// The prefix keeps other hosts of the domain from setting it.
const COOKIE: &str = "__Host-gale";

type Settings = State<Arc<WebSettings>>;

pub fn routes() -> Router<Arc<WebSettings>> {
    Router::new().route(PATH, get(show).post(sign_in).delete(sign_out)).layer(DefaultBodyLimit::max(8 << 10))
}

pub fn not_signed_in() -> WebError {
    let message = "sign in, or send `Authorization: Bearer TOKEN`; `gale token` prints a token";
    WebError::new(StatusCode::UNAUTHORIZED, message)
}

/// The role of a caller over TLS. A script's wrong token is an error, while a lapsed session is only over.
pub fn identify(settings: &WebSettings, headers: &HeaderMap) -> Result<Caller, WebError> {
    if let Some(token) = token_in(headers) {
        return check(settings, &token).map(bearer);
    }
    let anonymous = settings.anonymous_read.then_some(Caller::Reader);
    session(settings, headers).or(anonymous).ok_or_else(not_signed_in)
}

fn bearer(grant: Grant) -> Caller {
    if grant.is_admin { Caller::Admin } else { Caller::Reader }
}

fn session(settings: &WebSettings, headers: &HeaderMap) -> Option<Caller> {
    let mut cookies = text(headers, "cookie")?.split(';').filter_map(|cookie| cookie.trim().split_once('='));
    let (_, token) = cookies.find(|&(name, _)| name == COOKIE)?;
    check(settings, token).ok().map(bearer)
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

fn cookie(token: &str, seconds: u64) -> [(header::HeaderName, String); 1] {
    let value = format!("{COOKIE}={token}; Max-Age={seconds}; Path=/; Secure; HttpOnly; SameSite=Strict");
    [(header::SET_COOKIE, value)]
}

async fn show(
    State(settings): Settings,
    caller: Result<Caller, WebError>,
    headers: HeaderMap,
) -> Json<Value> {
    describe(&settings, caller.ok(), session(&settings, &headers).is_some())
}

#[derive(Deserialize)]
struct SignIn {
    token: String,
}

async fn sign_in(
    State(settings): Settings,
    Json(SignIn { token }): Json<SignIn>,
) -> Result<Response, WebError> {
    let token = token::tidy(&token);
    let grant = check(&settings, &token)?;
    let cookie = cookie(&token, grant.expires_unix_secs.saturating_sub(now_secs()));
    Ok((cookie, describe(&settings, Some(bearer(grant)), true)).into_response())
}

async fn sign_out(State(settings): Settings) -> Response {
    (cookie("", 0), describe(&settings, settings.anonymous_read.then_some(Caller::Reader), false))
        .into_response()
}
