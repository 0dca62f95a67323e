//! What an operator's commands do to a topology's record.

use std::time::Duration;

use gale_cluster::records::{ClusterState, Release, TopologyRecord, TopologyState, topology_key};
use gale_cluster::settings::WorkerSettings;
use gale_model::settings::TopologySettings;
use gale_model::validate::listed;
use tonic::Status;

use super::{Edit, Now};

/// Keeps deadlines far from overflow.
pub const LONGEST_WAIT: Duration = Duration::from_secs(365 * 86_400);

pub fn find<'a>(state: &'a ClusterState, name: &str) -> Result<&'a TopologyRecord, Status> {
    if let Some(cause) = state.unreadable.get(&topology_key(name)) {
        return Err(Status::failed_precondition(format!("the record of `{name}` cannot be read: {cause}")));
    }
    state.topologies.get(name).map(|record| &**record).ok_or_else(|| {
        let running = listed(state.topologies.keys());
        Status::not_found(format!("no topology is named `{name}` (running: {running})"))
    })
}

/// Refuses a command that was meant for an earlier topology of this name. An empty id means any.
pub fn check_id(state: &ClusterState, name: &str, id: &str) -> Result<(), Status> {
    match state.topologies.get(name).map(|record| &record.id).filter(|&other| !id.is_empty() && other != id) {
        Some(other) => Err(Status::failed_precondition(format!(
            "`{id}` has ended, and the name `{name}` now belongs to `{other}`; nothing was changed"
        ))),
        None => Ok(()),
    }
}

pub fn find_alive<'a>(state: &'a ClusterState, name: &str) -> Result<&'a TopologyRecord, Status> {
    let record = find(state, name)?;
    match record.state {
        TopologyState::Killed { .. } => Err(Status::failed_precondition(format!("`{name}` has been killed"))),
        _ => Ok(record),
    }
}

/// When a drain that starts now is given up. By default, that is once its trees would have timed out.
pub fn drain_deadline(record: &TopologyRecord, wait_ms: Option<u64>, now: Now) -> u64 {
    let timeout = || TopologySettings::read(&record.release.topology.config).ok().map(|s| s.message_timeout);
    let wait = wait_ms.map(Duration::from_millis).or_else(timeout).unwrap_or_default();
    now.unix_ms + wait.min(LONGEST_WAIT).as_millis() as u64
}

/// When the tasks of a release that starts now must have opened.
pub fn opening_deadline(release: &Release, now: Now) -> u64 {
    let limit = WorkerSettings::read(&release.topology.config).map(|settings| settings.start_limit);
    now.unix_ms + limit.unwrap_or_default().as_millis() as u64
}

/// Keeps workers off a host, or lets them back.
pub fn drain(state: &ClusterState, host: &str, undo: bool) -> Result<Option<Edit>, Status> {
    let mut drained = state.drained.clone();
    if undo {
        if !drained.0.remove(host) {
            let known = listed(&drained.0);
            return Err(Status::not_found(format!("`{host}` is not drained (drained: {known})")));
        }
    } else if drained.0.insert(host.to_owned())
        && !state.supervisors.values().any(|known| known.goes_by(host))
    {
        let known = listed(state.supervisors.values().map(|supervisor| supervisor.address()));
        return Err(Status::not_found(format!("no supervisor is on `{host}` (running: {known})")));
    }
    Ok((drained != state.drained).then_some(Edit::Drain(drained)))
}

/// Activates or deactivates. Repeating either changes nothing.
pub fn switch(state: &ClusterState, name: &str, wanted: TopologyState) -> Result<Option<Edit>, Status> {
    let record = find_alive(state, name)?;
    Ok((record.state != wanted).then(|| Edit::Update(TopologyRecord { state: wanted, ..record.clone() })))
}

/// Forgets why the last change was undone.
pub fn dismiss_undone(state: &ClusterState, name: &str) -> Result<Option<Edit>, Status> {
    let record = find(state, name)?;
    Ok(record.undone.is_some().then(|| Edit::Update(TopologyRecord { undone: None, ..record.clone() })))
}

/// Starts a topology's last drain, or brings its deadline forward. A record that cannot be read just goes.
pub fn kill(
    state: &ClusterState,
    name: &str,
    wait_ms: Option<u64>,
    now: Now,
) -> Result<Option<Edit>, Status> {
    if state.unreadable.contains_key(&topology_key(name)) {
        return Ok(Some(Edit::Remove(name.to_owned())));
    }
    let record = find(state, name)?;
    let deadline_unix_ms =
        drain_deadline(record, wait_ms, now).min(record.drain_deadline().unwrap_or(u64::MAX));
    let killed = TopologyState::Killed { deadline_unix_ms };
    Ok((record.state != killed)
        .then(|| Edit::Update(TopologyRecord { state: killed, transition: None, ..record.clone() })))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::samples::{apply, cluster, topology};

    #[test]
    fn a_second_kill_can_only_shorten_the_wait_and_nothing_revives() {
        let (mut state, now) = (cluster(&[]), Now { unix_ms: 0, ..Now::read() });
        apply(&mut state, Edit::Update(topology("t", &[1], 1)));
        for (wait_ms, deadline_unix_ms) in [(None, 30_000), (Some(u64::MAX), 30_000), (Some(5), 5)] {
            if let Some(edit) = kill(&state, "t", wait_ms, now).unwrap() {
                apply(&mut state, edit);
            }
            assert_eq!(state.topologies["t"].state, TopologyState::Killed { deadline_unix_ms });
        }
        assert!(switch(&state, "t", TopologyState::Active).unwrap_err().message().contains("killed"));
        assert!(kill(&state, "u", None, now).unwrap_err().message().contains("no topology is named `u`"));
    }
}
