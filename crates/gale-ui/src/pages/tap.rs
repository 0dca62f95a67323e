//! A tap, as one JSON array of tuples on each line. It closes when the browser leaves.

use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use futures_util::TryStreamExt;
use gale_proto::v1::{TapRequest, TappedTuple};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{App, Caller, WebError};

#[derive(Deserialize)]
pub struct TapQuery {
    name: String,
    component: String,
    #[serde(default)]
    stream: String,
    #[serde(default)]
    containing: String,
}

pub async fn follow(
    State(app): State<App>,
    caller: Caller,
    Query(TapQuery { name, component, stream, containing }): Query<TapQuery>,
) -> Result<impl IntoResponse, WebError> {
    caller.require_admin()?;
    let tapped =
        app.nimbus().await?.tap(TapRequest { name, component, stream, containing, per_second: 0 }).await?;
    let lines = tapped.into_inner().map_ok(|batch| {
        let tuples = batch.tuples.into_iter().map(|TappedTuple { unix_ms, task, stream, fields, values, .. }| {
            json!({"unixMs": unix_ms, "task": task, "stream": stream, "fields": fields, "values": values})
        });
        format!("{}\n", Value::from_iter(tuples))
    });
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)))
}
