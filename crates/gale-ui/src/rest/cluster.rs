//! What Storm says of the cluster as a whole.

use std::collections::BTreeSet;

use axum::Json;
use axum::extract::{Path, Query, State};
use gale_cluster::client::{list_topologies, request};
use gale_cluster::logs::LogName;
use gale_cluster::settings::host_of;
use gale_proto::v1::{GetMetricsRequest, ListSupervisorsResponse, SupervisorSummary, TopologySummary};
use serde::Deserialize;
use serde_json::{Value, json};

use super::shapes::{self, VERSION, decimal, merged};
use crate::links::Links;
use crate::logs::Logs;
use crate::{Answer, App, WebError};

pub async fn configuration(State(app): State<App>) -> Answer {
    let own: Value = serde_json::from_str(&app.cluster().await?.config_json)?;
    Ok(Json(merged([json!(gale_cluster::storm_yaml::defaults()), own])))
}

pub async fn summary(State(app): State<App>) -> Answer {
    let (ListSupervisorsResponse { supervisors, down }, listed) =
        (app.supervisors().await?, list_topologies(&mut app.nimbus().await?).await?);
    let topologies = listed.topologies;
    let sum = |amount: fn(&SupervisorSummary) -> u64| supervisors.iter().map(amount).sum::<u64>();
    // Workers run on while their supervisor is down.
    let in_use = |amount: fn(&SupervisorSummary) -> u64| sum(amount) + down.iter().map(amount).sum::<u64>();
    let percent =
        |part, all| if all == 0 { "0.0".to_owned() } else { decimal(100.0 * part as f64 / all as f64) };
    let [used, used_memory, used_cpu] = [
        in_use(|it| it.workers.into()),
        in_use(|it| it.memory_mb_requested),
        in_use(|it| it.cpu_percent_requested),
    ];
    let slots = sum(|it| it.slots.len() as u64) + used - sum(|it| it.workers.into());
    let memory = sum(|it| it.memory_mb) + used_memory - sum(|it| it.memory_mb_requested);
    let cpu = sum(|it| it.cpu_percent) + used_cpu - sum(|it| it.cpu_percent_requested);
    Ok(Json(json!({
        "stormVersion": VERSION, "stormVersionInfo": {"version": VERSION}, "user": null,
        "supervisors": supervisors.len(), "topologies": topologies.len(),
        "slotsTotal": slots, "slotsUsed": used, "slotsFree": sum(|it| it.free_slots.into()),
        "health": shapes::problems(&listed.health),
        "executorsTotal": topologies.iter().map(|it| it.executors).sum::<u32>(),
        "tasksTotal": topologies.iter().map(|it| it.tasks).sum::<u32>(),
        "totalMem": memory as f64, "availMem": sum(free_memory) as f64,
        "totalCpu": cpu as f64, "availCpu": sum(free_cpu) as f64,
        "memAssignedPercentUtil": percent(used_memory, memory), "cpuAssignedPercentUtil": percent(used_cpu, cpu),
        "fragmentedMem": 0.0, "fragmentedCpu": 0.0, "totalGenerics": "", "availGenerics": "",
        "schedulerDisplayResource": true,
    })))
}

fn free_memory(it: &SupervisorSummary) -> u64 {
    if it.drained { 0 } else { it.memory_mb.saturating_sub(it.memory_mb_requested) }
}

fn free_cpu(it: &SupervisorSummary) -> u64 {
    if it.drained { 0 } else { it.cpu_percent.saturating_sub(it.cpu_percent_requested) }
}

pub async fn nimbuses(State(app): State<App>, links: Links) -> Answer {
    let running = app.cluster().await?.nimbuses;
    let port =
        |address: &str| address.rsplit(':').next().and_then(|port| port.parse::<u16>().ok()).unwrap_or(0);
    let listed = running.iter().map(|it| {
        json!({
            "host": host_of(&it.address), "port": port(&it.address), "version": it.version,
            "status": if it.leading { "Leader" } else { "Not a Leader" }, "nimbusLogLink": links.log(&it.address, ""),
            "nimbusUpTime": shapes::duration(it.uptime_secs), "nimbusUpTimeSeconds": it.uptime_secs,
        })
    });
    let plain = |address: &str| address.to_lowercase().replace("localhost:", "127.0.0.1:");
    let offline =
        app.seeds().iter().filter(|seed| running.iter().all(|it| plain(&it.address) != plain(seed)));
    let offline = offline.map(|seed| {
        json!({
            "host": host_of(seed), "port": port(seed).to_string(), "version": "Not applicable", "status": "Offline",
            "nimbusLogLink": links.log(seed, ""), "nimbusUpTime": "Not applicable", "nimbusUpTimeSeconds": "Not applicable",
        })
    });
    Ok(Json(json!({"nimbuses": Value::from_iter(listed.chain(offline))})))
}

fn supervisor_list(app: &App, supervisors: &[SupervisorSummary], links: &Links) -> Value {
    let supervisors = supervisors.iter().map(|it| {
        let own = json!({
            "id": it.id, "host": it.host, "version": it.version, "blacklisted": it.drained, "logLink": links.log(&it.id, ""),
            "slotsTotal": it.slots.len(), "slotsUsed": it.workers, "slotsFree": it.free_slots,
            "totalMem": it.memory_mb as f64, "usedMem": it.memory_mb_requested as f64,
            "availMem": free_memory(it) as f64,
            "totalCpu": it.cpu_percent as f64, "usedCpu": it.cpu_percent_requested as f64,
            "availCpu": free_cpu(it) as f64,
        });
        merged([own, shapes::uptime(it.uptime_secs)])
    });
    json!({
        "supervisors": Value::from_iter(supervisors), "schedulerDisplayResource": true,
        "logviewerPort": app.logviewer_port(), "logviewerScheme": links.scheme,
    })
}

pub async fn supervisors(State(app): State<App>, links: Links) -> Answer {
    Ok(Json(supervisor_list(&app, &app.supervisors().await?.supervisors, &links)))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SupervisorQuery {
    id: String,
    host: String,
}

pub async fn supervisor(
    State(app): State<App>,
    Query(SupervisorQuery { id, host }): Query<SupervisorQuery>,
    links: Links,
) -> Answer {
    if id.is_empty() && host.is_empty() {
        return Err(WebError::bad_request("give a supervisor's `id` or `host`"));
    }
    let mut supervisors = app.supervisors().await?.supervisors;
    supervisors.retain(|it| if id.is_empty() { it.host == host } else { it.id == id });
    if supervisors.is_empty() {
        return Err(WebError::not_found("no such supervisor is running"));
    }
    let is_here = |id: &str| supervisors.iter().any(|supervisor| supervisor.id == id);
    let (mut nimbus, mut workers) = (app.nimbus().await?, Vec::new());
    let runs_here =
        |topology: &&TopologySummary| topology.workers.iter().any(|it| is_here(&it.supervisor_id));
    for topology in app.topologies().await?.iter().filter(runs_here) {
        let wanted = GetMetricsRequest { name: topology.name.clone(), ..Default::default() };
        let metrics = nimbus.get_metrics(request(wanted)).await;
        let Some(metrics) = crate::app::unless_ended(metrics)? else { continue };
        let all = shapes::workers(topology, &metrics.executors, &links).into_iter().zip(&topology.workers);
        workers.extend(all.filter(|(_, worker)| is_here(&worker.supervisor_id)).map(|(fields, _)| fields));
    }
    Ok(Json(merged([supervisor_list(&app, &supervisors, &links), json!({"workers": workers})])))
}

pub async fn topologies(State(app): State<App>) -> Answer {
    let (all, nimbuses) = (app.topologies().await?, app.cluster().await?.nimbuses.len());
    let topologies = Value::from_iter(all.iter().map(|it| shapes::topology(it, nimbuses)));
    Ok(Json(json!({"topologies": topologies, "schedulerDisplayResource": true})))
}

/// Those that run, and those whose logs are still kept.
pub async fn history(State(app): State<App>) -> Answer {
    let (running, logs) = (app.topologies().await?, Logs::Cluster(app).survey("", "").await?);
    let ended = logs.files.iter().filter_map(|(_, file)| Some(LogName::parse(&file.name)?.worker?.0));
    Ok(Json(json!({"topo-history": BTreeSet::from_iter(running.iter().map(|it| &*it.id).chain(ended))})))
}

fn owner_totals(owner: &str, all: &[TopologySummary]) -> Value {
    let sum = |amount: fn(&TopologySummary) -> u64| {
        all.iter().filter(|it| it.owner == owner).map(amount).sum::<u64>()
    };
    json!({
        "owner": owner, "totalTopologies": sum(|_| 1), "totalWorkers": sum(|it| it.workers.len() as u64),
        "totalExecutors": sum(|it| it.executors.into()), "totalTasks": sum(|it| it.tasks.into()),
        "totalMemoryUsage": sum(|it| shapes::resources(it).0 as u64) as f64,
        "totalCpuUsage": sum(|it| shapes::resources(it).1 as u64) as f64,
        "memoryGuarantee": "N/A", "cpuGuarantee": "N/A", "memoryGuaranteeRemaining": "N/A", "cpuGuaranteeRemaining": "N/A",
        "isolatedNodes": "N/A",
    })
}

pub async fn owners(State(app): State<App>) -> Answer {
    let all = app.topologies().await?;
    let names = BTreeSet::from_iter(all.iter().map(|it| &it.owner));
    let owners = names.into_iter().map(|owner| owner_totals(owner, &all));
    Ok(Json(json!({"owners": Value::from_iter(owners), "schedulerDisplayResource": true})))
}

pub async fn owner(State(app): State<App>, Path(owner): Path<String>) -> Answer {
    let (all, nimbuses) = (app.topologies().await?, app.cluster().await?.nimbuses.len());
    let own =
        Value::from_iter(all.iter().filter(|it| it.owner == owner).map(|it| shapes::topology(it, nimbuses)));
    let listed = json!({"topologies": own, "schedulerDisplayResource": true});
    Ok(Json(merged([owner_totals(&owner, &all), listed])))
}
