//! The log viewer's two plain pages.

use axum::extract::{Query, State};
use axum::response::Html;
use gale_cluster::logs::MAX_CHUNK_BYTES;
use gale_proto::v1::{LogChunk, ReadLogRequest};
use serde::Deserialize;

use super::{Logs, PAGE_BYTES};
use crate::WebError;
use crate::links::log_query;

const MAX_PAGE_BYTES: u64 = 10 << 20;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Parameters {
    source: String,
    file: String,
    start: Option<u64>,
    length: Option<u64>,
    grep: String,
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn link(text: &str, target: &str) -> String {
    format!("<a href=\"{}\">{}</a>", escaped(target), escaped(text))
}

fn document(title: &str, body: &str) -> Html<String> {
    let title = escaped(title);
    Html(format!(
        "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"color-scheme\" content=\"light dark\">\
         <title>{title} · Gale</title>\n<h1>{title}</h1>\n{body}\n</html>\n"
    ))
}

pub async fn index(State(logs): State<Logs>) -> Result<Html<String>, WebError> {
    let files = logs.survey("", "").await?.files;
    let items = files.iter().map(|(_, file)| {
        let target = format!("/api/v1/log?{}", log_query("", &file.name));
        format!("<li>{} ({} bytes)\n", link(&file.name, &target), file.bytes)
    });
    Ok(document("Logs on this host", &format!("<ul>\n{}</ul>", String::from_iter(items))))
}

pub async fn page(
    State(logs): State<Logs>,
    Query(wanted): Query<Parameters>,
) -> Result<Html<String>, WebError> {
    let Parameters { source, file, start, length, grep } = wanted;
    let (location, length) =
        (logs.location(&source, &file).await?, length.unwrap_or(PAGE_BYTES).min(MAX_PAGE_BYTES));
    let LogChunk { file, size, .. } = location.read(ReadLogRequest { file, ..Default::default() }).await?;
    let start = start.unwrap_or(size.saturating_sub(length)).min(size);
    let (end, mut bytes) = (size.min(start + length), Vec::new());
    for from in (start..end).step_by(MAX_CHUNK_BYTES as usize) {
        let (file, length) = (file.clone(), end - from);
        let part = ReadLogRequest { file, start: Some(from), length, ..Default::default() };
        bytes.extend(location.read(part).await?.data);
    }
    let text = String::from_utf8_lossy(&bytes);
    let text = String::from_iter(text.split_inclusive('\n').filter(|line| line.contains(&grep)));

    let query = log_query(&source, &file);
    let previous = start.saturating_sub(length);
    let steps = [("First", Some(0)), ("Previous", Some(previous)), ("Next", Some(end)), ("Last", None)];
    let steps = steps.map(|(text, start)| {
        let start = start.map(|start| format!("&start={start}")).unwrap_or_default();
        link(text, &format!("?{query}{start}&length={length}"))
    });
    let kept = [
        ("source", source),
        ("file", file.clone()),
        ("start", start.to_string()),
        ("length", length.to_string()),
    ];
    let kept = kept.map(|(name, value)| {
        format!("<input type=\"hidden\" name=\"{name}\" value=\"{}\">", escaped(&value))
    });
    let body = format!(
        "<p>Bytes {start} to {end} of {size}. {} · {}\n<form>{}<label>Lines of this page that contain \
         <input name=\"grep\" value=\"{}\"></label> <button>Filter</button></form>\n<pre id=\"logContent\">{}</pre>",
        steps.join(" · "),
        link("Download", &format!("/api/v1/download?{query}")),
        kept.concat(),
        escaped(&grep),
        escaped(&text)
    );
    Ok(document(&file, &body))
}
