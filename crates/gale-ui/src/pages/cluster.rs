//! The cluster's daemons, and the health of each topology.

use axum::Json;
use axum::extract::State;
use futures_util::{StreamExt, stream};
use gale_cluster::client::{Nimbus, list_topologies};
use gale_cluster::records::topology_name;
use gale_proto::v1::{SupervisorSummary, TopologySummary};
use serde_json::{Value, json};

use super::{figures, stats, topology};
use crate::rest::shapes::{self, merged};
use crate::{Answer, App, StateFigures};

const CALLS_AT_ONCE: usize = 8;

pub async fn show(State(app): State<App>) -> Answer {
    let mut nimbus = app.nimbus().await?;
    let (info, supervisors) = (app.cluster().await?, app.supervisors().await?);
    let listed = list_topologies(&mut nimbus).await?;
    let topologies = stream::iter(listed.topologies).map(|summary| with_pulse(nimbus.clone(), summary));
    let topologies: Vec<_> = topologies.buffered(CALLS_AT_ONCE).collect().await;
    let nimbuses = info.nimbuses.iter().map(|one| {
        json!({"address": one.address, "isLeader": one.leading, "version": one.version, "uptimeSecs": one.uptime_secs})
    });
    Ok(Json(json!({
        "nimbuses": Value::from_iter(nimbuses),
        "supervisors": Value::from_iter(supervisors.supervisors.iter().chain(&supervisors.down).map(supervisor)),
        "topologies": topologies,
        "health": shapes::problems(&listed.health),
        "config": serde_json::from_str::<Value>(&info.config_json)?,
    })))
}

/// A topology that has just ended has none.
async fn with_pulse(nimbus: Nimbus, summary: TopologySummary) -> Value {
    let pulse = figures::present(&nimbus, &summary.name).await.ok().map(|present| {
        json!({
            "bottleneck": stats::bottleneck(&present),
            "spanSecs": stats::span_secs(&present),
            "total": stats::stats(&stats::whole(&present)),
            "checkpointed": StateFigures::of(&present.executors).checkpointed,
        })
    });
    merged([topology::summary(&summary), json!({"pulse": pulse})])
}

fn supervisor(supervisor: &SupervisorSummary) -> Value {
    let former = supervisor.former_workers.iter();
    let former = former
        .map(|it| json!({"topology": topology_name(&it.topology_id), "port": it.port, "fate": it.fate}));
    json!({
        "id": supervisor.id,
        "host": supervisor.host,
        "port": supervisor.port,
        "platform": supervisor.platform,
        "slots": supervisor.slots,
        "workers": supervisor.workers,
        "freeSlots": supervisor.free_slots,
        "downSinceUnixMs": supervisor.down_since_unix_ms,
        "formerWorkers": Value::from_iter(former),
        "isDrained": supervisor.drained,
        "cpuPercent": supervisor.cpu_percent,
        "cpuPercentRequested": supervisor.cpu_percent_requested,
        "memoryMb": supervisor.memory_mb,
        "memoryMbRequested": supervisor.memory_mb_requested,
        "version": supervisor.version,
        "uptimeSecs": supervisor.uptime_secs,
    })
}
