//! The log endpoints of the UI's own pages.

use axum::extract::{Query, State};
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use gale_cluster::logs::LogListing;
use gale_proto::v1::{LocateLogRequest, LogMatch, LogMatches, LogPlace, ReadLogRequest, SearchLogRequest};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Logs, PAGE_BYTES};
use crate::{Answer, WebError};

const USUAL_MATCHES: u32 = 100;

pub fn routes() -> Router<Logs> {
    Router::new()
        .route("/api/logs/files", get(files))
        .route("/api/logs/read", get(read))
        .route("/api/logs/locate", get(locate))
        .route("/api/logs/search", get(search))
        .route("/api/logs/download", get(download))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Parameters {
    source: String,
    topology: String,
    file: String,
    start: Option<u64>,
    length: Option<u64>,
    mark: Option<u32>,
    backward: bool,
    offset: u64,
    /// In milliseconds since 1970.
    at: u64,
    text: String,
    limit: Option<u32>,
}

async fn files(State(logs): State<Logs>, Query(wanted): Query<Parameters>) -> Answer {
    let LogListing { files, problems } = logs.survey(&wanted.source, &wanted.topology).await?;
    let files = files.iter().map(|(source, file)| {
        json!({
            "source": source.id, "host": source.host(), "file": file.name, "bytes": file.bytes,
            "modified_ms": file.modified_unix_ms,
        })
    });
    Ok(Json(json!({"files": Value::from_iter(files), "problems": problems})))
}

async fn read(State(logs): State<Logs>, Query(wanted): Query<Parameters>) -> Answer {
    let Parameters { source, file, start, length, mark, backward, .. } = wanted;
    let (location, length, mark) =
        (logs.location(&source, &file).await?, length.unwrap_or(PAGE_BYTES), mark.unwrap_or(0));
    let chunk = location.read(ReadLogRequest { file, start, length, mark, as_text: true, backward }).await?;
    Ok(Json(json!({
        "file": chunk.file, "start": chunk.start, "end": chunk.start + chunk.data.len() as u64, "size": chunk.size,
        "text": String::from_utf8_lossy(&chunk.data), "mark": chunk.mark, "rotated": chunk.rotated,
        "is_mid_line": chunk.is_mid_line,
    })))
}

async fn locate(State(logs): State<Logs>, Query(wanted): Query<Parameters>) -> Answer {
    let Parameters { source, file, offset, mark, at, text, .. } = wanted;
    let location = logs.location(&source, &file).await?;
    let LogPlace { file, offset, length, line_offset } = location
        .locate(LocateLogRequest { file, offset, mark: mark.unwrap_or(0), unix_ms: at, text })
        .await?;
    Ok(Json(json!({"file": file, "offset": offset, "length": length, "line_offset": line_offset})))
}

async fn search(State(logs): State<Logs>, Query(wanted): Query<Parameters>) -> Answer {
    let Parameters { source, file, text, start, limit, .. } = wanted;
    let (location, start, limit) =
        (logs.location(&source, &file).await?, start.unwrap_or(0), limit.unwrap_or(USUAL_MATCHES));
    let LogMatches { matches, next } =
        location.search(SearchLogRequest { file, text: text.clone(), start, limit }).await?;
    let matches = matches.iter().map(|LogMatch { offset, before, after, mark }| {
        json!({
            "offset": offset, "end": offset + text.len() as u64, "mark": mark, "before": before.rsplit('\n').next(),
            "matched": text, "after": after.split('\n').next(),
        })
    });
    Ok(Json(json!({"matches": Value::from_iter(matches), "next": next})))
}

pub async fn download(
    State(logs): State<Logs>,
    Query(wanted): Query<Parameters>,
) -> Result<Response, WebError> {
    logs.location(&wanted.source, &wanted.file).await?.download(wanted.file).await
}
