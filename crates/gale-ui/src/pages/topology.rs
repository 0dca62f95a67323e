//! One topology as it is now.

use axum::Json;
use axum::extract::{Query, State};
use gale_proto::v1::{ComponentError, TopologySummary, WorkerPhase, WorkerSummary};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{figures, stats};
use crate::rest::shapes;
use crate::{Answer, App, SpoutLag, WebError};

#[derive(Deserialize)]
pub struct Named {
    name: String,
}

pub async fn show(State(app): State<App>, Query(Named { name }): Query<Named>) -> Answer {
    let info = app.topology(&name).await?;
    let own = info.summary.unwrap_or_default();
    let present = figures::present(&app.nimbus().await?, &own.name).await?;
    let description: Value = serde_json::from_str(&info.description_json)?;
    let levels = (info.log_levels.iter())
        .map(|set| json!({"logger": set.logger, "level": set.level, "timeoutMs": set.timeout_ms}));
    Ok(Json(json!({
        "summary": summary(&own),
        "config": description["config"],
        "components": description["graph"]["components"],
        "errors": Value::from_iter(own.errors.iter().map(error)),
        "logLevels": Value::from_iter(levels),
        "bottleneck": stats::bottleneck(&present),
        "present": stats::components(&present),
    })))
}

pub async fn lag(
    State(app): State<App>,
    Query(Named { name }): Query<Named>,
) -> Result<Json<Vec<SpoutLag>>, WebError> {
    Ok(Json(app.lag(&app.topology(&name).await?).await))
}

/// The last topology that had this name, once it has ended.
pub async fn ended(State(app): State<App>, Query(Named { name }): Query<Named>) -> Answer {
    let last = app.timeline(&name, 1).await?.endings.pop();
    let last = last.ok_or_else(|| {
        WebError::not_found(format!("no topology `{name}` is running, or has ended lately"))
    })?;
    Ok(Json(shapes::merged([
        shapes::ending(&last),
        json!({"errors": Value::from_iter(last.errors.iter().map(error))}),
    ])))
}

fn error(error: &ComponentError) -> Value {
    json!({
        "component": error.component,
        "task": error.task,
        "unixMs": error.unix_ms,
        "isBadRecord": error.is_bad_record,
        "message": error.message,
        "inputSource": error.input_source,
        "inputValues": error.input_values,
        "worker": {"supervisorId": error.supervisor_id, "host": error.host, "port": error.port},
    })
}

pub fn summary(summary: &TopologySummary) -> Value {
    json!({
        "id": summary.id,
        "name": summary.name,
        "status": shapes::status(summary),
        "owner": summary.owner,
        "uptimeSecs": summary.uptime_secs,
        "tasks": summary.tasks,
        "executors": summary.executors,
        "workers": Value::from_iter(summary.workers.iter().map(worker)),
        "health": shapes::problems(&summary.health),
    })
}

fn worker(worker: &WorkerSummary) -> Value {
    let phase = match worker.phase() {
        WorkerPhase::Unspecified => "DOWN",
        WorkerPhase::Starting => "STARTING",
        WorkerPhase::Running => "RUNNING",
        WorkerPhase::Done => "DONE",
    };
    json!({
        "supervisorId": worker.supervisor_id,
        "host": worker.host,
        "port": worker.port,
        "executors": worker.executors,
        "pid": worker.pid,
        "phase": phase,
        "restarts": worker.restarts,
        "uptimeSecs": worker.uptime_secs,
        "cpuPercent": worker.cpu_percent,
        "memoryMb": worker.memory_mb,
    })
}
