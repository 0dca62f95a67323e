//! Whether a submitted topology may run, and the record that it then gets.

use std::collections::BTreeSet;
use std::sync::Arc;

use gale_cluster::package::{Digest, this_platform};
use gale_cluster::records::{
    ClusterState, Purpose, Release, SubmitCounter, TopologyRecord, TopologyState, Transition, topology_key,
};
use gale_cluster::settings::{CREDENTIALS_FILE, WorkerSettings};
use gale_cluster::store::MAX_VALUE_BYTES;
use gale_model::checkpoints::is_checkpointed;
use gale_model::config::{Config, ConfigError};
use gale_model::format::Versioned;
use gale_model::graph::Component;
use gale_model::manifest::{Description, Manifest};
use gale_model::settings::{ComponentSettings, STATE_STORE, STORE_IN_USE, TopologySettings};
use gale_model::validate::{self, Invalid, listed};
use gale_proto::v1::SubmitHeader;
use tonic::Status;

use super::commands::opening_deadline;
use super::scheduler::Demand;
use super::{Edit, Now, changes};

const NAME_KEY: &str = "topology.name";
const ID_KEY: &str = "storm.id";
/// These can hold the daemons' secrets, or say where those are.
const DAEMONS_OWN: [&str; 5] =
    [CREDENTIALS_FILE, "gale.etcd.", "gale.ui.", "gale.drpc.", "gale.kafka.clusters"];
const MAX_OWNER_CHARS: usize = 64;
/// Room in an assignment for one worker's supervisor id, port, epoch and the longest host name.
const WORKER_BYTES: usize = 400;

pub fn invalid(error: impl ToString) -> Status {
    Status::invalid_argument(error.to_string())
}

/// The part of nimbus's own settings that topologies inherit, checked now rather than at the first submit.
pub fn defaults(config: &Config) -> Result<Config, ConfigError> {
    TopologySettings::read(config)?;
    ComponentSettings::read(config)?;
    WorkerSettings::read(config)?;
    let is_daemons = |key: &str| DAEMONS_OWN.iter().any(|start| key.starts_with(start));
    let inherited = |key: &str| key != NAME_KEY && !is_daemons(key);
    Ok(config.iter().filter(|(key, _)| inherited(key)).map(|(key, value)| (key, value.clone())).collect())
}

/// Settings that a caller sent as a JSON object, or as nothing.
pub fn overrides(json: &str) -> Result<Config, Status> {
    if json.is_empty() {
        return Ok(Config::new());
    }
    serde_json::from_str(json)
        .map_err(|error| invalid(format!("the settings are not a JSON object: {error}")))
}

/// Merges the layers of a topology's settings, weakest first: nimbus's, the code's, the submitter's.
pub fn release(
    defaults: &Config,
    Manifest { topology, program }: Manifest,
    header: &SubmitHeader,
    package: Digest,
) -> Result<Release, Status> {
    let config = defaults.merged(&topology.config).merged(&overrides(&header.config_json)?);
    let mut topology = Description { config, ..topology };
    topology.name = topology.running_name();
    validate::check_name(&topology.name).map_err(invalid)?;
    Ok(Release { topology, package, program, submit_dir: header.submit_dir.clone().into() })
}

/// Sets the keys that are nimbus's to set, whatever a user gave.
pub fn stamp(state: &ClusterState, release: &mut Release, name: &str, id: &str) {
    if let Some(used) = release.state_directory().filter(|it| state.cluster.used_stores.contains(it)) {
        release.topology.config.set(STORE_IN_USE, used);
    }
    release.topology.config.set(NAME_KEY, name).set(ID_KEY, id);
}

/// The record of a new or replaced topology, unless it cannot run in this cluster.
pub fn admit(
    state: &ClusterState,
    release: &Release,
    header: &SubmitHeader,
    now: Now,
) -> Result<Edit, Status> {
    let name = &release.topology.name;
    check_platform(state, release)?;
    if header.inactive && header.replace {
        return Err(invalid("a replacement must open its tasks, so it cannot start inactive"));
    }
    let replaceable = |record: &&Arc<TopologyRecord>| {
        header.replace && !matches!(record.state, TopologyState::Killed { .. })
    };
    if let Some(record) = state.topologies.get(name).filter(replaceable) {
        return changes::begin(state, record, (release.clone(), Purpose::Replace), header.wait_ms, now);
    }
    check_name_is_free(state, name)?;
    let counter = SubmitCounter(state.submissions.0 + 1);
    let id = format!("{name}-{}-{}", counter.0, now.unix_ms / 1000);
    let mut record = TopologyRecord::new(id, release.clone(), owner(header), now.unix_ms);
    stamp(state, &mut record.release, name, &record.id);
    if header.inactive {
        record.state = TopologyState::Inactive;
    }
    if header.replace {
        let deadline_unix_ms = opening_deadline(release, now);
        record.transition = Some(Transition::Proving { deadline_unix_ms, fallback: None });
    }
    check_record(&record, &record.release).map_err(invalid)?;
    Ok(Edit::Submit(record, counter))
}

pub fn owner(header: &SubmitHeader) -> String {
    header.owner.chars().filter(|c| !c.is_control()).take(MAX_OWNER_CHARS).collect()
}

/// All that [`admit`] checks which does not depend on what the cluster holds.
pub fn check_alone(nimbus: &Config, manifest: Manifest) -> Result<(), Status> {
    let package = Digest::try_from("0".repeat(64)).map_err(invalid)?;
    let release = release(&defaults(nimbus).map_err(invalid)?, manifest, &SubmitHeader::default(), package)?;
    let record = TopologyRecord::new(String::new(), release, String::new(), 0);
    check_record(&record, &record.release).map_err(invalid)
}

fn check_name_is_free(state: &ClusterState, name: &str) -> Result<(), Status> {
    let cure = match state.topologies.get(name).map(|record| record.state) {
        Some(TopologyState::Killed { .. }) => {
            "it is still draining after a kill, which `gale kill -w 0` cuts short"
        }
        None if !state.unreadable.contains_key(&topology_key(name)) => return Ok(()),
        _ => "use --replace, kill it first, or choose another name with -c topology.name=NAME",
    };
    Err(Status::already_exists(format!("a topology named `{name}` already exists; {cure}")))
}

/// A worker's own directory does not last, so a cluster has no default.
fn check_state_store(Description { graph, config, .. }: &Description) -> Result<(), Invalid> {
    let needs_store = |component: &&Component| component.capabilities.needs_state_store;
    let need = match graph.components.iter().find(needs_store) {
        _ if is_checkpointed(graph, config) => "the topology keeps checkpoints".to_owned(),
        Some(Component { id, .. }) => format!("`{id}` keeps its progress"),
        None => return Ok(()),
    };
    match config.raw(STATE_STORE) {
        None => Err(Invalid(format!(
            "{need} in a state store; set {STATE_STORE} to the URL of an object store, Redis or a database, or to \
             a directory that every host shares"
        ))),
        Some(store)
            if store.as_str().is_some_and(|place| !place.starts_with('/') && !place.contains("://")) =>
        {
            Err(Invalid(format!("on a cluster, {STATE_STORE} must be a URL or an absolute path")))
        }
        Some(_) => Ok(()),
    }
}

/// Before any supervisor is up, nimbus's own platform stands in for theirs.
fn check_platform(state: &ClusterState, release: &Release) -> Result<(), Status> {
    let mut offered: BTreeSet<_> = state.supervisors.values().map(|host| host.platform.clone()).collect();
    if offered.is_empty() {
        offered.insert(this_platform());
    }
    match &release.program {
        Some(program) if !offered.contains(&program.platform) => Err(invalid(format!(
            "the package is for {}, but the cluster runs {}; build for that platform and give the result with \
             --program",
            program.platform,
            listed(offered)
        ))),
        _ => Ok(()),
    }
}

/// Checks that `release` can run, and that the record will still fit in the store once it is assigned.
pub fn check_record(record: &TopologyRecord, release: &Release) -> Result<(), Invalid> {
    let Description { graph, config, .. } = &release.topology;
    let executors = validate::check(graph, config)?;
    WorkerSettings::read(config)?;
    check_state_store(&release.topology)?;
    let workers = Demand::of(release)?.most_workers();
    let executor_bytes = serde_json::to_vec(&executors).map_or(0, |json| json.len());
    let bytes = record.encode().len() + executor_bytes + workers * WORKER_BYTES;
    if bytes > MAX_VALUE_BYTES {
        return Err(Invalid(format!(
            "the topology's graph, settings and assignment take {bytes} bytes, over the limit of \
             {MAX_VALUE_BYTES}; move large settings to resources/"
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::decide::samples::{cluster, topology};

    fn submit(state: &ClusterState, nimbus: &Config, code: Config, arguments: &str) -> Result<Edit, Status> {
        let Release { mut topology, package, program, .. } = topology("t", &[1, 1], 1).release;
        topology.config = code;
        let header = SubmitHeader { config_json: arguments.into(), ..Default::default() };
        let release = release(&defaults(nimbus).unwrap(), Manifest { topology, program }, &header, package)?;
        admit(state, &release, &header, Now { unix_ms: 7000, ..Now::read() })
    }

    #[test]
    fn settings_are_layered_and_nimbus_sets_the_name_and_id() {
        let daemons_own = [("gale.etcd.lease.secs", 9), ("gale.kafka.clusters", 9)];
        let nimbus = Config::from_iter([("a", 1), ("b", 1), ("c", 1)].into_iter().chain(daemons_own));
        let code = Config::from_iter([("b", 2), ("c", 2)]);
        let arguments = r#"{"c": 3, "topology.name": 2024, "storm.id": "mine"}"#;
        let Ok(Edit::Submit(record, _)) = submit(&cluster(&[]), &nimbus, code, arguments) else { panic!() };
        assert_eq!(
            json!(record.release.topology.config),
            json!({"a": 1, "b": 2, "c": 3, "topology.name": "2024", "storm.id": "2024-1-7"})
        );
    }

    #[test]
    fn refusals_name_the_cause() {
        let mut state = cluster(&[1]);
        state.topologies.insert("taken".into(), topology("taken", &[1], 1).into());
        let huge = json!({"big": "x".repeat(MAX_VALUE_BYTES)}).to_string();
        let cases = [
            (r#"{"topology.name": "taken"}"#, "`taken` already exists"),
            (r#"{"topology.name": "../up"}"#, "may not contain"),
            (r#"{"topology.workers": 0}"#, "`topology.workers` must be"),
            (r#"{"topology.environment": 1}"#, "`topology.environment` must be"),
            (r#"{"gale.checkpoints": true}"#, "keeps checkpoints in a state store; set gale.state.store"),
            (r#"{"gale.checkpoints": true, "gale.state.store": "state"}"#, "a URL or an absolute path"),
            ("[1]", "not a JSON object"),
            (&huge, "over the limit"),
        ];
        for (arguments, expected) in cases {
            let refusal = submit(&state, &Config::new(), Config::new(), arguments).unwrap_err();
            assert!(refusal.message().contains(expected), "{refusal}");
        }
    }
}
