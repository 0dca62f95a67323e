//! The paths of Storm's log viewer.

use axum::extract::{Path, Query, State};
use axum::routing::get;
use axum::{Json, Router};
use gale_cluster::logs::LogName;
use gale_proto::v1::{LogMatch, SearchLogRequest};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{LogLocation, Logs, PAGE_BYTES, html, json};
use crate::links::Links;
use crate::{Answer, WebError};

const MAX_MATCHES: u32 = 10_000;

pub fn routes() -> Router<Logs> {
    Router::new()
        .route("/api/v1/log", get(html::page))
        .route("/api/v1/daemonlog", get(html::page))
        .route("/api/v1/download", get(json::download))
        .route("/api/v1/daemondownload", get(json::download))
        .route("/api/v1/listLogs", get(list))
        .route("/api/v1/searchLogs", get(list))
        .route("/api/v1/search", get(search))
        .route("/api/v1/deepSearch/{id}", get(deep_search))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Parameters {
    source: String,
    file: String,
    #[serde(rename = "topoId")]
    topology: String,
    /// Storm's pages send `*` for all.
    port: String,
    search_string: String,
    num_matches: Option<u32>,
    start_byte_offset: u64,
    start_file_offset: usize,
    search_archived: String,
}

impl Parameters {
    /// The slot and age of a worker's log, if it is of a slot that is asked for.
    fn slot_and_age(&self, file: &str) -> Option<(u16, u16)> {
        let LogName { worker: Some((_, port)), age, .. } = LogName::parse(file)? else { return None };
        (["", "*"].contains(&&*self.port) || self.port == port.to_string()).then_some((port, age))
    }

    fn matches_wanted(&self, usual: u32) -> Result<u32, WebError> {
        let count = Some(self.num_matches.unwrap_or(usual)).filter(|count| (1..=MAX_MATCHES).contains(count));
        count.ok_or_else(|| WebError::bad_request(format!("num-matches must be from 1 to {MAX_MATCHES}")))
    }
}

async fn list(State(logs): State<Logs>, Query(wanted): Query<Parameters>) -> Answer {
    let files = logs.survey(&wanted.source, &wanted.topology).await?.files;
    let mut names = Vec::from_iter(files.into_iter().map(|(_, file)| file.name));
    names.retain(|name| wanted.slot_and_age(name).is_some());
    names.sort();
    names.dedup();
    Ok(Json(names.into()))
}

async fn search(State(logs): State<Logs>, links: Links, Query(wanted): Query<Parameters>) -> Answer {
    let (start, limit) = (wanted.start_byte_offset, wanted.matches_wanted(10)?);
    let location = logs.location(&wanted.source, &wanted.file).await?;
    let request = SearchLogRequest { file: wanted.file, text: wanted.search_string, start, limit };
    Ok(Json(search_file(&location, &links, request).await?))
}

async fn search_file(
    location: &LogLocation,
    links: &Links,
    request: SearchLogRequest,
) -> Result<Value, WebError> {
    let (mut matches, mut next) = (Vec::new(), Some(request.start));
    while let (Some(start), limit @ 1..) = (next, request.limit.saturating_sub(matches.len() as u32)) {
        let found = location.search(SearchLogRequest { start, limit, ..request.clone() }).await?;
        matches.extend(found.matches);
        next = found.next;
    }
    let source = if let LogLocation::There { source, .. } = location { source } else { "" };
    let matches = matches.iter().map(|LogMatch { offset, before, after, .. }| {
        let link =
            format!("{}&start={}", links.log(source, &request.file), offset.saturating_sub(PAGE_BYTES / 2));
        json!({
            "byteOffset": offset, "beforeString": before, "matchString": request.text, "afterString": after,
            "logviewerURL": link,
        })
    });
    let mut result = json!({
        "searchString": request.text, "startByteOffset": request.start, "matches": Value::from_iter(matches),
        "isDaemon": if request.file.contains('/') { "no" } else { "yes" },
    });
    if let Some(next) = next {
        result["nextByteOffset"] = next.into();
    }
    Ok(result)
}

/// One result for each worker, whose `matches` has an entry for each file, from the newest. With one `port`, Storm
/// gives that result alone.
async fn deep_search(
    State(logs): State<Logs>,
    links: Links,
    Path(topology): Path<String>,
    Query(wanted): Query<Parameters>,
) -> Answer {
    let (limit, with_older) = (wanted.matches_wanted(1)?, ["on", "true"].contains(&&*wanted.search_archived));
    let files = logs.survey(&wanted.source, &topology).await?.files.into_iter();
    let mut files = Vec::from_iter(
        files.filter_map(|(source, file)| Some((source, wanted.slot_and_age(&file.name)?, file))),
    );
    files.retain(|&(_, (_, age), _)| with_older || age == 0);
    files.sort_by_key(|(source, slot_and_age, _)| (source.id.clone(), *slot_and_age));
    let mut results = Vec::new();
    for of_worker in files.chunk_by(|a, b| (&a.0, a.1.0) == (&b.0, b.1.0)) {
        let (mut by_file, mut limit, mut start) = (Vec::new(), limit, wanted.start_byte_offset);
        let mut file_offset = wanted.start_file_offset;
        while let (Some((source, (port, _), file)), 1..) = (of_worker.get(file_offset), limit) {
            let text = wanted.search_string.clone();
            let request = SearchLogRequest { file: file.name.clone(), text, start, limit };
            let mut found =
                search_file(&logs.location(&source.id, &file.name).await?, &links, request).await?;
            let count = found["matches"].as_array().map_or(0, Vec::len) as u32;
            (limit, start) = (limit.saturating_sub(count), 0);
            file_offset += usize::from(limit > 0);
            (found["fileName"], found["port"]) = (json!(file.name), json!(port.to_string()));
            by_file.extend((count > 0).then_some(found));
        }
        results.push(
            json!({"fileOffset": file_offset, "searchString": wanted.search_string, "matches": by_file}),
        );
    }
    let is_one_port = wanted.port.parse::<u16>().is_ok();
    Ok(Json(if is_one_port && results.len() == 1 { results.remove(0) } else { results.into() }))
}
