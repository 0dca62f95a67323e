//! What an operator may read of a topology's settings, and change in order to look inside it.

use std::collections::BTreeMap;

use gale_cluster::records::{ClusterState, LoggerLevel, TopologyRecord};
use gale_cluster::server::host_and_port;
use gale_model::assignment::WorkerSpec;
use gale_model::keys::masked;
use gale_model::manifest::Description;
use gale_model::validate::listed;
use gale_proto::v1::{
    LogLevel, NimbusSummary, RestartWorkerRequest, SetLogLevelsRequest, TapOrder, TapRequest,
};
use tonic::Status;

use super::admission::invalid;
use super::commands::{LONGEST_WAIT, find_alive};
use super::{Edit, Now};

const LEVELS: [&str; 8] = ["ALL", "TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF"];
const ROOT: &str = "ROOT";
const MAX_LOGGERS: usize = 100;
const MAX_LOGGER_BYTES: usize = 200;
const DEFAULT_TAP_RATE: u32 = 10;
const MAX_TAP_RATE: u32 = 1000;
const TAPPED_REPORTS_PER_SECOND: u32 = 4;

pub fn description(record: &TopologyRecord) -> Description {
    let mut topology = record.release.topology.clone();
    topology.config = masked(&topology.config);
    topology.graph.components.iter_mut().for_each(|component| component.config = masked(&component.config));
    topology
}

pub fn nimbuses(state: &ClusterState, now: Now) -> Vec<NimbusSummary> {
    let mut all = Vec::from_iter(state.nimbuses.values().map(|nimbus| NimbusSummary {
        address: nimbus.address.clone(),
        leading: state.leader.as_ref().is_some_and(|leader| leader.id == nimbus.id),
        version: nimbus.about.version.clone(),
        uptime_secs: nimbus.about.uptime_secs(now.unix_ms),
    }));
    all.sort_by(|a, b| a.address.cmp(&b.address));
    all
}

/// Those that have not run out.
pub fn log_levels(levels: &BTreeMap<String, LoggerLevel>, now: Now) -> Vec<LogLevel> {
    let current = levels.iter().filter(|(_, set)| holds(set, now));
    Vec::from_iter(current.map(|(logger, set)| LogLevel {
        logger: logger.clone(),
        level: set.level.clone(),
        timeout_ms: set.until_unix_ms.map_or(0, |until| until - now.unix_ms),
    }))
}

fn holds(set: &LoggerLevel, now: Now) -> bool {
    set.until_unix_ms.is_none_or(|until| until > now.unix_ms)
}

fn same_logger(given: &str, known: &str) -> bool {
    given == known || known == ROOT && given.eq_ignore_ascii_case(ROOT)
}

/// Which modules a program has is not known, so any path is taken, unless it looks like a component's id.
fn known_logger(given: &str, record: &TopologyRecord) -> Result<String, Status> {
    let graph = &record.release.topology.graph;
    if graph.component(given).is_some() {
        return Ok(given.to_owned());
    }
    if same_logger(given, ROOT) {
        return Ok(ROOT.to_owned());
    }
    let ids = || graph.components.iter().map(|component| &*component.id);
    let is_path = given.chars().all(|it| it.is_alphanumeric() || "_:.".contains(it))
        && !ids().any(|id| id.eq_ignore_ascii_case(given))
        // The only modules of a YAML topology are Gale's own and its libraries'.
        && (record.release.program.is_some() || given.starts_with("gale") || given.contains([':', '.', '_']));
    is_path.then(|| given.to_owned()).ok_or_else(|| {
        invalid(format!(
            "`{given}` is neither {ROOT}, a module's path nor a component (components: {})",
            listed(ids())
        ))
    })
}

pub fn set_log_levels(
    state: &ClusterState,
    request: &SetLogLevelsRequest,
    now: Now,
) -> Result<Option<Edit>, Status> {
    let mut record = find_alive(state, &request.name)?.clone();
    record
        .log_levels
        .retain(|logger, set| holds(set, now) && !request.reset.iter().any(|it| same_logger(it, logger)));
    for LogLevel { logger, level, timeout_ms } in &request.set {
        if logger.is_empty() || logger.len() > MAX_LOGGER_BYTES {
            return Err(invalid(format!("a logger's name must have 1 to {MAX_LOGGER_BYTES} bytes")));
        }
        let logger = known_logger(logger, &record)?;
        let level = (LEVELS.iter().find(|known| known.eq_ignore_ascii_case(level))).ok_or_else(|| {
            invalid(format!("`{level}` is not a log level (levels: {})", LEVELS.join(", ")))
        })?;
        let until_unix_ms =
            (*timeout_ms > 0).then(|| now.unix_ms + (*timeout_ms).min(LONGEST_WAIT.as_millis() as u64));
        record.log_levels.insert(logger, LoggerLevel { level: (*level).to_owned(), until_unix_ms });
    }
    if record.log_levels.len() > MAX_LOGGERS {
        return Err(invalid(format!("at most {MAX_LOGGERS} loggers can have a level; reset some")));
    }
    Ok(Some(Edit::Update(record)))
}

/// A new epoch makes the supervisor replace the process, even a frozen one.
pub fn restart_worker(state: &ClusterState, request: &RestartWorkerRequest) -> Result<Option<Edit>, Status> {
    let (RestartWorkerRequest { name, host, port, .. }, mut record) =
        (request, find_alive(state, &request.name)?.clone());
    if record.transition.is_some() {
        return Err(Status::failed_precondition(format!(
            "`{name}` is being changed, which replaces its workers"
        )));
    }
    let is_named = |worker: &WorkerSpec| worker.host == *host && u32::from(worker.port) == *port;
    let Some(index) = record.workers().iter().position(is_named) else {
        let workers = listed(record.workers().iter().map(|worker| host_and_port(&worker.host, worker.port)));
        return Err(Status::not_found(format!(
            "`{name}` has no worker at {host}:{port} (workers: {workers})"
        )));
    };
    record.assignment.workers[index].epoch += 1;
    record.successors.insert(index);
    Ok(Some(Edit::Update(record)))
}

/// The order for each worker, and the most tuples a second from all of them.
pub fn tap_order(record: &TopologyRecord, request: &TapRequest, id: u64) -> Result<(TapOrder, u32), Status> {
    let (TapRequest { name, component, stream, per_second, containing }, graph) =
        (request.clone(), &record.release.topology.graph);
    let Some(found) = graph.component(&component) else {
        let known = listed(graph.components.iter().map(|known| &known.id));
        return Err(Status::not_found(format!(
            "`{name}` has no component `{component}` (components: {known})"
        )));
    };
    if found.streams.is_empty() {
        let sources = listed(found.inputs.iter().map(|input| &input.component));
        return Err(Status::not_found(format!(
            "`{component}` emits nothing; to see its input, tap {sources}"
        )));
    }
    if !stream.is_empty() && found.stream(&stream).is_none() {
        let known = listed(found.streams.iter().map(|known| &known.id));
        return Err(Status::not_found(format!("`{component}` has no stream `{stream}` (streams: {known})")));
    }
    let rate = match per_second {
        0 => DEFAULT_TAP_RATE,
        1..=MAX_TAP_RATE => per_second,
        _ => return Err(invalid(format!("a tap shows at most {MAX_TAP_RATE} tuples a second"))),
    };
    let runs_it = |worker: &&WorkerSpec| worker.executors.iter().any(|spec| spec.component == component);
    let workers = record.workers().iter().filter(runs_it);
    let per_report = rate.div_ceil(TAPPED_REPORTS_PER_SECOND * workers.count().max(1) as u32);
    Ok((TapOrder { id, component, stream, per_report, containing }, rate))
}
