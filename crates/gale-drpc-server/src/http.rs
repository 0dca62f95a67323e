//! Storm's HTTP paths: `POST /drpc/FUNCTION`, `GET /drpc/FUNCTION/ARGS` and `GET /drpc/FUNCTION`.

use std::borrow::Cow;
use std::convert::Infallible;
use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::http::header::{self, HeaderValue};
use axum::http::{HeaderMap, Method, Request, StatusCode};
use axum::response::Response;
use gale_cluster::entry::http::{self, Incoming, OWN_USER_ONLY, TLS_ONLY};
use gale_cluster::entry::token::{self, Grant};
use gale_cluster::entry::{Connection, Peer, Port};
use gale_drpc::DrpcError;
use gale_rpc::credentials::{Credentials, Role};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde_json::json;
use tokio_stream::StreamExt;

use crate::dispatcher::Dispatcher;
use crate::settings::{Callers, Settings};
use crate::{MAX_CONNECTIONS, TRANSFER_TIMEOUT};

const USAGE: &str =
    "use POST /drpc/FUNCTION, or GET /drpc/FUNCTION/ARGS with any slash in ARGS written as %2F";

pub async fn serve(port: Port, dispatcher: &Arc<Dispatcher>) -> Infallible {
    let shared = Arc::clone(dispatcher);
    let speak = move |connection: Connection| async move {
        let client = Client { dispatcher: shared, peer: connection.peer, verified: Mutex::new(None) };
        http::speak(connection, |request| client.answer(request)).await
    };
    port.serve(MAX_CONNECTIONS, || dispatcher.settings.tls.config(), speak).await
}

/// A status, a name for programs and a message for people.
struct Failure(StatusCode, &'static str, String);

impl Failure {
    fn bad_request(message: &str) -> Self {
        Self(StatusCode::BAD_REQUEST, "BAD_REQUEST", message.to_owned())
    }

    fn forbidden(message: &str) -> Self {
        Self(StatusCode::FORBIDDEN, "FORBIDDEN", message.to_owned())
    }

    fn unauthorized(message: &str) -> Self {
        Self(StatusCode::UNAUTHORIZED, "UNAUTHORIZED", message.to_owned())
    }
}

impl From<DrpcError> for Failure {
    fn from(error: DrpcError) -> Self {
        let (status, name) = match error {
            DrpcError::UnknownFunction(_) => (StatusCode::NOT_FOUND, "UNKNOWN_FUNCTION"),
            DrpcError::Deactivated | DrpcError::Killed | DrpcError::NoWorker => {
                (StatusCode::SERVICE_UNAVAILABLE, "UNAVAILABLE")
            }
            DrpcError::Overloaded => (StatusCode::TOO_MANY_REQUESTS, "OVERLOADED"),
            DrpcError::ArgsTooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, "TOO_LARGE"),
            DrpcError::ResultTooLarge => (StatusCode::INTERNAL_SERVER_ERROR, "INTERNAL_ERROR"),
            DrpcError::Failed => (StatusCode::BAD_REQUEST, "FAILED_REQUEST"),
            DrpcError::Lost => (StatusCode::BAD_GATEWAY, "LOST_REQUEST"),
            DrpcError::TimedOut => (StatusCode::GATEWAY_TIMEOUT, "SERVER_TIMEOUT"),
            DrpcError::ShuttingDown => (StatusCode::SERVICE_UNAVAILABLE, "SERVER_SHUTDOWN"),
        };
        Self(status, name, error.to_string())
    }
}

/// One connection.
struct Client {
    dispatcher: Arc<Dispatcher>,
    peer: Peer,
    /// Its latest token, since checking one takes far longer than a call.
    verified: Mutex<Option<(String, Grant)>>,
}

impl Client {
    async fn answer(&self, request: Request<Incoming>) -> Result<Response, Infallible> {
        let (status, kind, body) = match self.call(request).await {
            Ok(result) => (StatusCode::OK, "text/plain; charset=utf-8", result),
            Err(Failure(status, name, message)) => {
                (status, "application/json", json!({"error": name, "errorMessage": message}).to_string())
            }
        };
        let mut response = Response::new(Body::from(body));
        *response.status_mut() = status;
        let always = [
            (header::CONTENT_TYPE, kind),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "no-store"),
        ];
        let hint = match status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::METHOD_NOT_ALLOWED => Some((header::ALLOW, "GET, POST")),
            _ => None,
        };
        let headers =
            always.into_iter().chain(hint).map(|(name, value)| (name, HeaderValue::from_static(value)));
        response.headers_mut().extend(headers);
        Ok(response)
    }

    async fn call(&self, request: Request<Incoming>) -> Result<String, Failure> {
        let (request, body) = request.into_parts();
        self.admit(&request.headers)?;
        let path = split(request.uri.path());
        let (function, args) =
            path.ok_or_else(|| Failure(StatusCode::NOT_FOUND, "NOT_FOUND", USAGE.to_owned()))?;
        let args = match request.method {
            Method::GET => decode(args)?.into_owned(),
            Method::POST if args.is_empty() => self.receive(body).await?,
            _ => return Err(Failure(StatusCode::METHOD_NOT_ALLOWED, "METHOD_NOT_ALLOWED", USAGE.to_owned())),
        };
        Ok(self.dispatcher.execute(&decode(function)?, args).await?)
    }

    fn admit(&self, headers: &HeaderMap) -> Result<(), Failure> {
        let callers = self.dispatcher.settings.callers;
        // Even a GET runs the function, so another site may not link here.
        http::check_site(false, headers).map_err(Failure::forbidden)?;
        match (self.peer, callers) {
            (Peer::OwnUser, _) | (Peer::OtherUser, Callers::Anyone) => {
                http::check_host(headers).map_err(Failure::forbidden)
            }
            (_, Callers::Anyone) => Ok(()),
            (Peer::OtherUser, _) => Err(Failure::forbidden(OWN_USER_ONLY)),
            (Peer::WithoutTls, _) => Err(Failure::bad_request(TLS_ONLY)),
            (Peer::Secured, _) => {
                let role = if self.grant(headers)?.is_admin { Role::Admin } else { Role::Reader };
                callers.admit(Some(&role)).map_err(Failure::forbidden)
            }
        }
    }

    fn grant(&self, headers: &HeaderMap) -> Result<Grant, Failure> {
        let missing =
            || Failure::unauthorized("send `Authorization: Bearer TOKEN`; `gale token` prints a token");
        let (token, now) = (http::token_in(headers).ok_or_else(missing)?, gale_cluster::unix_ms() / 1000);
        let mut verified = self.verified.lock();
        if let Some((_, grant)) =
            verified.as_ref().filter(|(known, grant)| *known == token && now < grant.expires_unix_secs)
        {
            return Ok(*grant);
        }
        let grant = token::verify(&token, &authority(&self.dispatcher.settings)?, now)
            .map_err(Failure::unauthorized)?;
        // A token also ends with its credentials, so it is checked again each minute.
        *verified =
            Some((token, Grant { expires_unix_secs: grant.expires_unix_secs.min(now + 60), ..grant }));
        Ok(grant)
    }

    async fn receive(&self, body: Incoming) -> Result<String, Failure> {
        let most = body.size_hint().exact().map_or(self.dispatcher.message_bytes(), |bytes| bytes as usize);
        let _room = self.dispatcher.make_room(most)?;
        let gather = async {
            let (mut chunks, mut bytes) = (Body::new(body).into_data_stream(), Vec::with_capacity(most));
            while let Some(chunk) = chunks.next().await {
                let chunk = chunk.map_err(|_| Failure::bad_request("the body breaks off"))?;
                if bytes.len() + chunk.len() > most {
                    return Err(self.dispatcher.too_large().into());
                }
                bytes.extend_from_slice(&chunk);
            }
            bytes.shrink_to_fit();
            String::from_utf8(bytes).map_err(|_| Failure::bad_request("the body is not UTF-8 text"))
        };
        let late =
            |_| Failure(StatusCode::REQUEST_TIMEOUT, "BAD_REQUEST", "the body came too slowly".to_owned());
        tokio::time::timeout(TRANSFER_TIMEOUT, gather).await.map_err(late)?
    }
}

fn authority(settings: &Settings) -> Result<String, Failure> {
    let credentials = settings.daemon.credentials.as_deref().and_then(|file| Credentials::read(file).ok());
    let unreadable = "the daemon cannot read its credentials".to_owned();
    let failure = Failure(StatusCode::INTERNAL_SERVER_ERROR, "INTERNAL_ERROR", unreadable);
    credentials.map(|credentials| credentials.identity.authority).ok_or(failure)
}

/// The function and its arguments, still encoded.
fn split(path: &str) -> Option<(&str, &str)> {
    let rest = path.strip_prefix("/drpc/")?;
    let rest = rest.strip_suffix('/').unwrap_or(rest);
    let (function, args) = rest.split_once('/').unwrap_or((rest, ""));
    (!function.is_empty() && !args.contains('/')).then_some((function, args))
}

fn decode(segment: &str) -> Result<Cow<'_, str>, Failure> {
    percent_decode_str(segment).decode_utf8().map_err(|_| Failure::bad_request("the path is not UTF-8 text"))
}
