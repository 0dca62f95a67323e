//! An operator's changes to what a running topology runs: rebalance, replace and roll back.

use gale_cluster::records::{ClusterState, Purpose, Release, TopologyRecord, Transition};
use gale_model::checkpoints::DROP_COMPONENTS;
use gale_model::manifest::Description;
use gale_model::settings::ComponentSettings;
use gale_model::validate::listed;
use gale_proto::v1::{RebalanceTopologyRequest, RollbackTopologyRequest};
use tonic::Status;

use super::admission::{check_record, invalid, overrides, stamp};
use super::commands::{drain_deadline, find_alive};
use super::scheduler::{Demand, place_anew};
use super::{Edit, Now};

/// Starts the drain after which `next` runs, unless `next` cannot run or another change is under way.
pub fn begin(
    state: &ClusterState,
    record: &TopologyRecord,
    (mut next, purpose): (Release, Purpose),
    wait_ms: Option<u64>,
    now: Now,
) -> Result<Edit, Status> {
    let name = record.name();
    if record.transition.is_some() {
        let busy = format!("`{name}` is being rebalanced or replaced; try again when that is done");
        return Err(Status::failed_precondition(busy));
    }
    stamp(state, &mut next, name, &record.id);
    let deadline_unix_ms = drain_deadline(record, wait_ms, now);
    let transition = Some(Transition::Draining { deadline_unix_ms, next: Some((next.clone(), purpose)) });
    let changed = TopologyRecord { transition, undone: None, shunned: Default::default(), ..record.clone() };
    check_record(&changed, &next).map_err(invalid)?;
    let asked = Demand::of(&next).map_err(invalid)?.resources;
    let has_room = place_anew(state, &TopologyRecord { release: next, ..changed.clone() }).is_some();
    if !has_room && !record.workers().is_empty() {
        let cause =
            format!("no supervisors have room for what `{name}` would need ({asked}); see `gale hosts`");
        return Err(Status::failed_precondition(cause));
    }
    Ok(Edit::Update(changed))
}

pub fn rebalance(state: &ClusterState, request: &RebalanceTopologyRequest, now: Now) -> Result<Edit, Status> {
    let record = find_alive(state, &request.name)?;
    let mut next = record.release.clone();
    let topology = &mut next.topology;
    topology.config = topology.config.merged(&overrides(&request.config_json)?);
    // Storm's own components, such as `__acker`, need no executors here.
    let named = request.executors.keys().chain(request.component_config_json.keys());
    if let Some(unknown) =
        named.filter(|id| !id.starts_with("__")).find(|id| topology.graph.component(id).is_none())
    {
        let known = listed(topology.graph.components.iter().map(|component| &component.id));
        return Err(invalid(format!("`{}` has no component `{unknown}` (known: {known})", request.name)));
    }
    for component in &mut topology.graph.components {
        if let Some(json) = request.component_config_json.get(&component.id) {
            component.config = component.config.merged(&overrides(json)?);
        }
        let Some(&executors) = request.executors.get(&component.id) else { continue };
        let settings =
            ComponentSettings::read(&topology.config.merged(&component.config)).map_err(invalid)?;
        let limits = [
            ("topology.tasks", settings.tasks),
            ("topology.max.task.parallelism", settings.max_task_parallelism),
        ];
        if let Some((key, Some(tasks))) =
            limits.into_iter().find(|(_, tasks)| tasks.is_some_and(|tasks| tasks < executors))
        {
            let id = &component.id;
            return Err(invalid(format!(
                "`{id}` cannot have {executors} executors, since {key} gives it {tasks} tasks"
            )));
        }
        component.parallelism = executors;
    }
    begin(state, record, (next, Purpose::Rebalance), request.wait_ms, now)
}

/// What a rebalance asks for. Only the keys of settings are named, since their values may be secrets.
pub fn in_words(request: &RebalanceTopologyRequest) -> String {
    let config = overrides(&request.config_json).unwrap_or_default();
    let settings = config.iter().map(|(key, value)| match key {
        "topology.workers" => format!("{value} workers"),
        _ => format!("a new {key}"),
    });
    let mut changes = Vec::from_iter(request.executors.iter().map(|(id, count)| format!("`{id}` × {count}")));
    changes.sort();
    changes.splice(..0, settings);
    if changes.is_empty() {
        "rebalancing".to_owned()
    } else {
        format!("rebalancing, to {}", changes.join(", "))
    }
}

/// Goes back to the release before the last replacement. A second rollback goes forward again.
pub fn rollback(state: &ClusterState, request: &RollbackTopologyRequest, now: Now) -> Result<Edit, Status> {
    let (name, record) = (&request.name, find_alive(state, &request.name)?);
    let never = || {
        Status::failed_precondition(format!("`{name}` has never been replaced, so it has no earlier code"))
    };
    let mut next = record.previous.clone().ok_or_else(never)?;
    let Description { graph, config, .. } = &mut next.topology;
    // To undo the adding of a component is to give up its state.
    let ids = record.release.topology.graph.components.iter().map(|component| &component.id);
    config.set(DROP_COMPONENTS, Vec::from_iter(ids.filter(|id| graph.component(id).is_none()).cloned()));
    *config = config.merged(&overrides(&request.config_json)?);
    begin(state, record, (next, Purpose::Replace), request.wait_ms, now)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::samples::{apply, running};

    fn request(component: &str, executors: u32, config_json: &str) -> RebalanceTopologyRequest {
        let executors = [(component.to_owned(), executors)].into();
        let config_json = config_json.into();
        RebalanceTopologyRequest { name: "t".into(), executors, config_json, ..Default::default() }
    }

    /// STORM-3666 and STORM-2286.
    #[test]
    fn a_rebalance_that_could_not_do_what_it_asks_is_refused() {
        let mut state = running(&[2], 2);
        let cases = [
            (request("c9", 2, ""), "no component `c9` (known: `c0`)"),
            (request("c0", 8, r#"{"topology.tasks": 2}"#), "since topology.tasks gives it 2 tasks"),
            (request("c0", 0, ""), "at least 1"),
            (request("c0", 2, r#"{"topology.workers": -1}"#), "`topology.workers` must be"),
            (request("c0", 2, r#"{"topology.component.cpu.pcore.percent": 9000}"#), "18000% CPU"),
        ];
        for (request, expected) in cases {
            let refusal = rebalance(&state, &request, Now::read()).unwrap_err();
            assert!(refusal.message().contains(expected), "{refusal}");
        }
        let refusal = rollback(
            &state,
            &RollbackTopologyRequest { name: "t".into(), ..Default::default() },
            Now::read(),
        )
        .unwrap_err();
        assert!(refusal.message().contains("never been replaced"));
        let accepted = rebalance(&state, &request("c0", 8, ""), Now::read()).unwrap();
        apply(&mut state, accepted);
        let refusal = rebalance(&state, &request("c0", 8, ""), Now::read()).unwrap_err();
        assert!(refusal.message().contains("try again"));
    }
}
