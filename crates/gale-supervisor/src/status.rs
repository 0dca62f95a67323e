//! Telling nimbus, and whoever asks, what the slots are doing.

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Result;
use gale_cluster::client;
use gale_cluster::outage::Outage;
use gale_cluster::records::LEADER_KEY;
use gale_proto::v1::{ListSlotsRequest, SupervisorSlots};
use gale_rpc::v1::supervisor_service_server::SupervisorService;
use tonic::{Request, Response, Status};

use crate::Shared;

pub struct Api(pub Arc<Shared>);

#[tonic::async_trait]
impl SupervisorService for Api {
    async fn list_slots(&self, _: Request<ListSlotsRequest>) -> Result<Response<SupervisorSlots>, Status> {
        Ok(Response::new(slots(&self.0)))
    }
}

fn slots(shared: &Shared) -> SupervisorSlots {
    let slots = shared.slots.borrow().values().cloned().collect();
    SupervisorSlots { supervisor_id: shared.home.id().to_owned(), slots }
}

/// Reports to the leader at the start of its term and on every change.
pub async fn report(shared: &Shared) -> Infallible {
    let mut outage = Outage::default();
    loop {
        let state = shared.mirror.wait_for(|state| state.leader.is_some()).await;
        let Some(leader) = &state.leader else { continue };
        let term = state.revision_of(LEADER_KEY);
        tokio::select! {
            // A leader that is gone is no news here: its lease will run out, or it will answer again.
            _ = report_to(shared, &leader.address, &mut outage) => outage.pause().await,
            _ = shared.mirror.wait_for(|state| state.revision_of(LEADER_KEY) != term) => drop(outage.end()),
        }
    }
}

async fn report_to(shared: &Shared, leader: &str, outage: &mut Outage) -> Result<Infallible> {
    let mut changes = shared.slots.subscribe();
    loop {
        // Changes are rare, and an idle connection would cost its pings.
        let mut nimbus = client::connect(leader, shared.daemon.credentials.as_deref()).await?;
        nimbus.report_slots(client::request(slots(shared))).await?;
        outage.end();
        changes.changed().await?;
    }
}
