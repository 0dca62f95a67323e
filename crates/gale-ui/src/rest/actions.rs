//! Storm's POSTs. The guard lets only admins reach them.

use std::collections::{BTreeMap, HashMap};

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, State};
use gale_cluster::client::request;
use gale_cluster::settings::host_of;
use gale_model::config::unquoted;
use gale_proto::v1::{
    KillTopologyRequest, LogLevel, RebalanceTopologyRequest, RestartWorkerRequest, SetLogLevelsRequest,
    TopologyName, TopologySummary,
};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Answer, App, WebError};

/// With the id, so that nimbus refuses the command if another topology takes the name meanwhile.
async fn target(app: &App, id_or_name: &str) -> Result<TopologyName, WebError> {
    let TopologySummary { name, id, .. } = app.topology(id_or_name).await?.summary.unwrap_or_default();
    Ok(TopologyName { name, id })
}

fn done(operation: &str, id: &str) -> Answer {
    Ok(Json(json!({"topologyOperation": operation, "topologyId": id, "status": "success"})))
}

/// Whatever the Content-Type, which scripts often leave as curl sets it.
fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, WebError> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii();
    serde_json::from_slice(if body.is_empty() { b"{}" } else { body })
        .map_err(|error| WebError::bad_request(format!("the body is not as expected: {error}")))
}

fn whole_number(what: &str, value: &Value) -> Result<u32, WebError> {
    unquoted(value)
        .ok_or_else(|| WebError::bad_request(format!("{what} must be a whole number, not {value}")))
}

fn wait_ms(seconds: String) -> Result<Option<u64>, WebError> {
    Ok(Some(u64::from(whole_number("the wait, in seconds,", &seconds.into())?) * 1000))
}

pub async fn activate(State(app): State<App>, Path(id): Path<String>) -> Answer {
    app.nimbus().await?.activate_topology(request(target(&app, &id).await?)).await?;
    done("activate", &id)
}

pub async fn deactivate(State(app): State<App>, Path(id): Path<String>) -> Answer {
    app.nimbus().await?.deactivate_topology(request(target(&app, &id).await?)).await?;
    done("deactivate", &id)
}

pub async fn kill(State(app): State<App>, Path((id, wait)): Path<(String, String)>) -> Answer {
    let (wait_ms, TopologyName { name, id: found }) = (wait_ms(wait)?, target(&app, &id).await?);
    app.nimbus().await?.kill_topology(request(KillTopologyRequest { name, wait_ms, id: found })).await?;
    done("kill", &id)
}

/// A misspelt field would otherwise drain the topology and change nothing.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Rebalance {
    rebalance_options: RebalanceOptions,
    /// It is in the example in Storm's manual.
    #[serde(rename = "callback")]
    _callback: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct RebalanceOptions {
    num_workers: Option<Value>,
    executors: HashMap<String, Value>,
}

pub async fn rebalance(
    State(app): State<App>,
    Path((id, wait)): Path<(String, String)>,
    body: Bytes,
) -> Answer {
    let RebalanceOptions { num_workers, executors } = parse::<Rebalance>(&body)?.rebalance_options;
    let workers = num_workers.map(|count| whole_number("numWorkers", &count)).transpose()?;
    let executors =
        executors.into_iter().map(|(id, count)| Ok((id, whole_number("a count of executors", &count)?)));
    let (wait_ms, executors) = (wait_ms(wait)?, executors.collect::<Result<_, WebError>>()?);
    let TopologyName { name, id: found } = target(&app, &id).await?;
    let change = RebalanceTopologyRequest {
        wait_ms,
        config_json: workers.map(|count| json!({"topology.workers": count}).to_string()).unwrap_or_default(),
        executors,
        name,
        id: found,
        ..Default::default()
    };
    app.nimbus().await?.rebalance_topology(request(change)).await?;
    done("rebalance", &id)
}

pub async fn restart_worker(State(app): State<App>, Path((id, worker)): Path<(String, String)>) -> Answer {
    let port = worker.rsplit_once(':').and_then(|(_, port)| port.parse().ok());
    let port =
        port.ok_or_else(|| WebError::bad_request(format!("`{worker}` is not a worker's host:port")))?;
    let TopologyName { name, id } = target(&app, &id).await?;
    let restart = RestartWorkerRequest { name, id, host: host_of(&worker).to_owned(), port };
    app.nimbus().await?.restart_worker(request(restart)).await?;
    Ok(Json(json!({"status": "ok", "id": worker})))
}

pub async fn log_levels(State(app): State<App>, Path(id): Path<String>) -> Answer {
    let levels = app.topology(&id).await?.log_levels.into_iter().map(|LogLevel { logger, level, timeout_ms }| {
        let (timeout, epoch) = (timeout_ms.div_ceil(1000), if timeout_ms == 0 { 0 } else { gale_cluster::unix_ms() + timeout_ms });
        (logger, json!({"target_level": level, "reset_level": "INFO", "timeout": timeout, "timeout_epoch": epoch}))
    });
    Ok(Json(json!({"namedLoggerLevels": Value::from_iter(levels)})))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LogConfig {
    named_logger_levels: BTreeMap<String, LoggerLevel>,
}

#[derive(Deserialize)]
struct LoggerLevel {
    target_level: Option<String>,
    #[serde(default)]
    timeout: Value,
}

pub async fn set_log_levels(State(app): State<App>, Path(id): Path<String>, body: Bytes) -> Answer {
    let TopologyName { name, id: found } = target(&app, &id).await?;
    let mut change = SetLogLevelsRequest { name, id: found, ..Default::default() };
    for (logger, LoggerLevel { target_level, timeout }) in parse::<LogConfig>(&body)?.named_logger_levels {
        match target_level {
            Some(level) => {
                let timeout_ms = u64::from(whole_number("`timeout`, in seconds,", &timeout)?) * 1000;
                change.set.push(LogLevel { logger, level, timeout_ms });
            }
            None => change.reset.push(logger),
        }
    }
    app.nimbus().await?.set_log_levels(request(change)).await?;
    log_levels(State(app), Path(id)).await
}
