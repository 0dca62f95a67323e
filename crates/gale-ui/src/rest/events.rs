//! The timeline, which Storm does not have.

use axum::Json;
use axum::extract::{Query, State};
use serde::Deserialize;
use serde_json::{Value, json};

use super::shapes;
use crate::{Answer, App};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    topology: String,
    limit: u32,
}

pub async fn timeline(State(app): State<App>, Query(Wanted { topology, limit }): Query<Wanted>) -> Answer {
    let timeline = app.timeline(&topology, limit).await?;
    Ok(Json(json!({
        "events": Value::from_iter(timeline.events.iter().map(shapes::event)),
        "ended": Value::from_iter(timeline.endings.iter().map(shapes::ending)),
    })))
}
