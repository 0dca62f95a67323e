//! What the pages' buttons do. The guard lets only an admin's request through.

use std::collections::HashMap;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use gale_cluster::client::request;
use gale_proto::v1::{
    KillTopologyRequest, LogLevel, RebalanceTopologyRequest, RestartWorkerRequest, SetLogLevelsRequest,
    TopologyName,
};
use serde::Deserialize;
use serde_json::json;

use crate::{App, WebError};

#[derive(Deserialize)]
pub struct Order {
    name: String,
    /// The topology that the page was showing. Another may have its name by now.
    id: String,
    #[serde(flatten)]
    action: Action,
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Action {
    Activate,
    Deactivate,
    ClearLosses,
    Kill { wait_secs: Option<u32> },
    Rebalance { wait_secs: Option<u32>, workers: Option<u32>, executors: HashMap<String, u32> },
    RestartWorker { host: String, port: u32 },
    SetLogLevel { logger: String, level: String, timeout_secs: u32 },
    ResetLogLevel { logger: String },
}

pub async fn perform(
    State(app): State<App>,
    Json(Order { name, id, action }): Json<Order>,
) -> Result<StatusCode, WebError> {
    let (mut nimbus, ms) = (app.nimbus().await?, |seconds: u32| u64::from(seconds) * 1000);
    match action {
        Action::Activate => _ = nimbus.activate_topology(request(TopologyName { name, id })).await?,
        Action::Deactivate => _ = nimbus.deactivate_topology(request(TopologyName { name, id })).await?,
        Action::ClearLosses => _ = nimbus.clear_losses(request(TopologyName { name, id })).await?,
        Action::Kill { wait_secs } => {
            nimbus
                .kill_topology(request(KillTopologyRequest { name, id, wait_ms: wait_secs.map(ms) }))
                .await?;
        }
        Action::Rebalance { wait_secs, workers, executors } => {
            let config_json =
                workers.map(|count| json!({"topology.workers": count}).to_string()).unwrap_or_default();
            let wait_ms = wait_secs.map(ms);
            let change =
                RebalanceTopologyRequest { name, id, wait_ms, config_json, executors, ..Default::default() };
            nimbus.rebalance_topology(request(change)).await?;
        }
        Action::RestartWorker { host, port } => {
            nimbus.restart_worker(request(RestartWorkerRequest { name, id, host, port })).await?;
        }
        Action::SetLogLevel { logger, level, timeout_secs } => {
            let set = vec![LogLevel { logger, level, timeout_ms: ms(timeout_secs) }];
            nimbus.set_log_levels(request(SetLogLevelsRequest { name, id, set, reset: Vec::new() })).await?;
        }
        Action::ResetLogLevel { logger } => {
            let reset = vec![logger];
            nimbus.set_log_levels(request(SetLogLevelsRequest { name, id, set: Vec::new(), reset })).await?;
        }
    }
    Ok(StatusCode::NO_CONTENT)
}
