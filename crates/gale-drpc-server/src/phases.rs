//! Asks nimbus why a function takes no requests. A spout cannot tell a deactivation or a kill, which should fail
//! them at once, from a rebalance. Without nimbus they wait as for a rebalance.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use anyhow::Result;
use gale_cluster::client::{self, Nimbus};
use gale_cluster::outage::Outage;
use gale_drpc::exchange::{SWEEP_INTERVAL, TopologyPhase};
use gale_proto::v1::{ListTopologiesResponse, TopologyStatus, WorkerPhase};

use crate::dispatcher::Dispatcher;

const REFRESH: Duration = Duration::from_secs(1);

pub async fn follow(dispatcher: &Dispatcher) -> Infallible {
    let (mut nimbus, mut outage) = (None, Outage::default());
    let (mut known, mut refresh_at) = (BTreeSet::new(), Instant::now());
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let absent = dispatcher.exchange.lock().absent_topologies();
        if !absent.is_empty() && (absent != known || Instant::now() >= refresh_at) {
            match list(dispatcher, &mut nimbus).await {
                Ok(list) => {
                    outage.end();
                    let mut exchange = dispatcher.exchange.lock();
                    absent.iter().for_each(|id| exchange.learn(id, phase(&list, id), Instant::now()));
                }
                Err(error) => {
                    outage.failed(format!("cannot ask nimbus why a function is away: {error:#}")).await
                }
            }
            refresh_at = Instant::now() + REFRESH;
        }
        known = absent;
    }
}

async fn list(dispatcher: &Dispatcher, kept: &mut Option<Nimbus>) -> Result<ListTopologiesResponse> {
    let credentials = dispatcher.settings.daemon.credentials.as_deref();
    let mut nimbus = match kept.take() {
        Some(nimbus) => nimbus,
        None => client::find_leader(&dispatcher.settings.nimbus_seeds, credentials).await?,
    };
    let list = client::list_topologies(&mut nimbus).await?;
    *kept = Some(nimbus);
    Ok(list)
}

fn phase(list: &ListTopologiesResponse, id: &str) -> TopologyPhase {
    let Some(topology) = list.topologies.iter().find(|topology| topology.id == id) else {
        return TopologyPhase::Gone;
    };
    let workers = &topology.workers;
    let are_up = !workers.is_empty() && workers.iter().all(|worker| worker.phase() == WorkerPhase::Running);
    match topology.status() {
        TopologyStatus::Killed => TopologyPhase::Gone,
        TopologyStatus::Inactive => TopologyPhase::Deactivated,
        TopologyStatus::Active if are_up && topology.problems.is_empty() => TopologyPhase::Running,
        _ => TopologyPhase::Starting,
    }
}
