//! A request's failure, in the shape that Storm's REST API gives it.

use std::fmt::Display;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use gale_cluster::status_cause;
use serde_json::json;
use tonic::{Code, Status};

/// An HTTP status, and a message that is written for the user.
#[derive(Clone, Debug)]
pub struct WebError {
    /// The answer's status.
    pub status: StatusCode,
    /// What went wrong.
    pub message: String,
}

impl WebError {
    /// A failure with any status.
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    /// 400.
    pub fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    /// 403.
    pub fn forbidden(message: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    /// 404.
    pub fn not_found(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }
}

impl From<Status> for WebError {
    fn from(status: Status) -> Self {
        let cause = status_cause(&status);
        if status.code() == Code::Cancelled || std::error::Error::source(&status).is_some() {
            let message = format!("the cluster did not answer: {cause}");
            return Self::new(StatusCode::SERVICE_UNAVAILABLE, message);
        }
        let status = match status.code() {
            Code::InvalidArgument | Code::OutOfRange => StatusCode::BAD_REQUEST,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::AlreadyExists | Code::FailedPrecondition | Code::Aborted => StatusCode::CONFLICT,
            Code::PermissionDenied | Code::Unauthenticated => StatusCode::FORBIDDEN,
            Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Code::DeadlineExceeded => StatusCode::GATEWAY_TIMEOUT,
            Code::Unimplemented => StatusCode::NOT_IMPLEMENTED,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, cause)
    }
}

/// The cluster's client reports in this way that it found no leader, or lost it.
impl From<anyhow::Error> for WebError {
    fn from(error: anyhow::Error) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}"))
    }
}

impl From<serde_json::Error> for WebError {
    fn from(error: serde_json::Error) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, format!("cannot read what nimbus sent: {error}"))
    }
}

impl IntoResponse for WebError {
    fn into_response(self) -> Response {
        let body = Json(json!({"error": self.status.to_string(), "errorMessage": self.message}));
        (self.status, body).into_response()
    }
}
