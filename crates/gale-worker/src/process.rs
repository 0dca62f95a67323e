//! A worker process, from its launch file to its exit.

use std::net::TcpListener;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use gale_engine::state::OpenStore;
use gale_engine::{Engine, OpenFailure, Placement, TopologyBuilder};
use gale_model::launch::{CLEANUP_TIME, Launch, Status};
use gale_proto::v1::{WorkerDirective, WorkerPhase, WorkerStatus};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, watch};

use crate::logging::Levels;
use crate::nimbus;
use crate::node::Node;
use crate::transport::{Network, PeerAddress};

/// The loss that a worker records when it takes the place of an earlier one.
pub const RESTARTED: &str = "a worker was restarted, and its tasks lost their memory";
/// How often a starting worker looks whether it has reached its peers.
const START_POLL: Duration = Duration::from_millis(5);
const LAST_REPORT_TIME: Duration = Duration::from_secs(1);

/// Runs the worker that `launch` describes until it is signalled or dismissed.
pub fn run_worker(topology: &TopologyBuilder, launch: &Launch, open_store: OpenStore) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        // Handlers come first, so that even an early signal lets tasks clean up.
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let node = start(topology, launch, open_store)?;
        let (phase, phases) = watch::channel(WorkerPhase::Starting);
        let (directions, directives) = mpsc::channel(8);
        let (leave, leaving) = watch::channel(false);
        let mut attached = pin!(nimbus::stay_attached(launch, &node, phases, directions, leaving));
        let result = tokio::select! {
            result = obey(&node, &phase, directives) => result,
            () = &mut attached => unreachable!("the worker is not leaving yet"),
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
        };
        node.engine().halt();
        if !node.engine().wait(Some(Instant::now() + CLEANUP_TIME)) {
            tracing::warn!("a task did not return within {CLEANUP_TIME:?}, so it is not cleaned up");
        }
        // Without a last report, the counts since the one before would be missing for good.
        leave.send_replace(true);
        _ = tokio::time::timeout(LAST_REPORT_TIME, attached).await;
        result
    })
}

fn start(topology: &TopologyBuilder, launch: &Launch, open_store: OpenStore) -> Result<Node> {
    let workers = &launch.assignment.workers;
    let own = workers.get(launch.worker).context("the launch file names a worker that is not assigned")?;
    let listener = TcpListener::bind((launch.listen_host.as_str(), own.port))
        .with_context(|| format!("cannot listen on {}:{}", launch.listen_host, own.port))?;
    let placement = Placement {
        topology_id: launch.topology_id.clone(),
        workers: workers.iter().map(|worker| worker.executors.clone()).collect(),
        worker: launch.worker,
        submit_dir: launch.submit_dir.clone(),
    };
    let engine = Engine::start(topology, &launch.topology, &placement, OpenFailure::Retry, open_store)?;
    if launch.has_checkpoint {
        engine.expect_checkpoint();
    }
    engine.known_keys().extend(launch.known_keys.iter().cloned());
    if launch.follows_drain {
        engine.record_lost_memory();
    } else if launch.restarted {
        engine.record_possible_loss(RESTARTED.to_owned());
    }
    let network = Network {
        listener,
        generation: launch.assignment.generation,
        addresses: workers.iter().map(PeerAddress::of).collect(),
        credentials_file: launch.credentials_file.clone(),
    };
    let node = Node::start(engine, &placement, Some(network))?;
    node.set_status(launch.status);
    tracing::info!("worker {} of {} started on port {}", launch.worker, launch.topology_id, own.port);
    Ok(node)
}

/// Follows nimbus and publishes the worker's phase. It returns when the worker should exit.
async fn obey(
    node: &Node,
    phase: &watch::Sender<WorkerPhase>,
    mut directives: mpsc::Receiver<WorkerDirective>,
) -> Result<()> {
    let (ending, mut ended) = mpsc::channel(1);
    let engine = Arc::clone(node.engine());
    std::thread::Builder::new().name("end".into()).spawn(move || ending.blocking_send(engine.wait(None)))?;
    let (mut deadline, mut is_halted) = (None::<Instant>, false);
    let mut levels = Levels::default();
    loop {
        let current = *phase.borrow();
        let expiry = tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now).into());
        tokio::select! {
            Some(directive) = directives.recv() => {
                if directive.dismissed {
                    tracing::info!("nimbus has dismissed this worker");
                    return Ok(());
                }
                levels.follow(&directive.log_levels);
                let wait = apply(node, &directive);
                deadline = if is_halted { deadline } else { wait.map(|wait| Instant::now() + wait) };
            }
            () = tokio::time::sleep(START_POLL), if current == WorkerPhase::Starting => {
                if node.has_reached_peers() {
                    phase.send_replace(WorkerPhase::Running);
                }
            }
            () = expiry, if deadline.is_some() && current != WorkerPhase::Done => {
                if std::mem::replace(&mut is_halted, true) {
                    // A task is stuck in a call, and only the end of the process will stop it.
                    phase.send_replace(WorkerPhase::Done);
                } else {
                    node.engine().cut_short();
                    deadline = Some(Instant::now() + CLEANUP_TIME);
                }
            }
            () = levels.expire_next() => {}
            Some(_) = ended.recv() => {
                if let Some(failure) = node.engine().failure() {
                    bail!(failure);
                }
                tracing::info!("done: {}", node.engine().report());
                phase.send_replace(WorkerPhase::Done);
            }
        }
    }
}

/// Returns how long the worker may take to drain, if it is to.
fn apply(node: &Node, directive: &WorkerDirective) -> Option<Duration> {
    let addresses = (directive.peers.iter()).map(|peer| PeerAddress {
        host: peer.host.clone(),
        port: peer.port as u16,
        epoch: peer.epoch,
    });
    node.follow(&addresses.collect::<Vec<_>>());
    let status = match directive.status() {
        WorkerStatus::Active => Status::Active,
        WorkerStatus::Inactive => Status::Inactive,
        WorkerStatus::Draining => Status::Draining,
        WorkerStatus::Unspecified => return None,
    };
    node.set_status(status);
    (status == Status::Draining).then(|| Duration::from_millis(directive.drain_ms))
}
