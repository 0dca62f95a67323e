//! Taking the lead when nobody has it, and giving it up when the lease may have run out.

use std::convert::Infallible;
use std::sync::Arc;

use gale_cluster::lease::Registration;
use gale_cluster::outage::Outage;
use gale_cluster::records::{ClusterState, LEADER_KEY};
use gale_cluster::server::Health;
use gale_cluster::store::{ABSENT, Revision, StoreError};
use gale_model::format::Versioned;
use gale_proto::v1::EventKind;

use crate::term::Term;
use crate::{STANDS_BY, Shared, reconcile};

/// Stands by, leads, and stands by again, for as long as the daemon runs.
pub async fn run(shared: &Shared, leadership: &Registration, health: Health) -> Infallible {
    let mut outage = Outage::default();
    loop {
        match campaign(shared, leadership).await {
            Ok(Some(fence)) => {
                outage.end();
                health.set(true).await;
                lead(shared, leadership, fence).await;
                health.set(false).await;
            }
            Ok(None) => {}
            Err(error) => {
                stand_by(shared, error.to_string());
                match error {
                    StoreError::Refused(_) => outage.failed(error).await,
                    // The mirror has told the log.
                    _ => outage.pause().await,
                }
            }
        }
    }
}

fn stand_by(shared: &Shared, reason: String) {
    shared.term.send_modify(|term| *term = Err(reason));
}

/// Whether the key is free, or was left by an earlier process with this id, which the home's lock proves dead.
fn may_claim(state: &ClusterState, id: &str) -> bool {
    state.revision_of(LEADER_KEY) == ABSENT || state.leader.as_ref().is_some_and(|leader| leader.id == id)
}

/// Tries for the lead, or waits until the leader changes. On winning, returns the leader key's revision.
async fn campaign(shared: &Shared, leadership: &Registration) -> Result<Option<Revision>, StoreError> {
    let state = shared.mirror.refresh().await?;
    if !may_claim(&state, &shared.me.id) {
        // A leader whose claim can be read has signed it, and has adopted the records.
        if let Some(Err(error)) = state.leader.is_some().then(|| shared.adoption.note_done()) {
            tracing::warn!("cannot note that the records are signed: {error:#}");
        }
        let leader = state.leader.as_ref().map_or("another one", |leader| &leader.address);
        tracing::info!("standing by, while {leader} leads");
        stand_by(shared, format!("{STANDS_BY}, and {leader} leads"));
        shared.mirror.wait_for(|now| now.revision_of(LEADER_KEY) != state.revision_of(LEADER_KEY)).await;
        return Ok(None);
    }
    let won = leadership.claim(&[state.unchanged(LEADER_KEY)], LEADER_KEY, shared.me.encode()).await?;
    if let Some(fence) = won {
        shared.mirror.catch_up(fence).await?;
    }
    Ok(won)
}

async fn lead(shared: &Shared, leadership: &Registration, fence: Revision) {
    if let Err(error) = shared.adoption.run(shared, fence).await {
        tracing::warn!(
            "cannot sign the records from before an upgrade, and will try at the next start: {error:#}"
        );
    }
    tracing::info!("this nimbus leads");
    shared.record(EventKind::Daemon, "", &format!("nimbus {} has taken the lead", shared.me.address));
    let term = Arc::new(Term::new(shared.store.clone(), shared.mirror.clone(), fence));
    shared.term.send_modify(|current| *current = Ok(term.clone()));
    let reason = tokio::select! {
        () = leadership.keep() => "its lease on etcd could not be renewed",
        _ = shared.mirror.wait_for(|state| state.revision_of(LEADER_KEY) != fence) => "its key in etcd is gone",
        never = reconcile::run(shared, &term) => match never {},
    };
    tracing::warn!("this nimbus no longer leads: {reason}");
    stand_by(shared, format!("this nimbus no longer leads: {reason}"));
    term.end();
}
