//! A topology inside one process.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use gale_engine::{Engine, OpenFailure, Placement, Report, TopologyBuilder};
use gale_model::launch::{CLEANUP_TIME, Status};
use gale_model::manifest::Description;
use gale_model::settings::TopologySettings;
use parking_lot::Mutex;

use gale_worker::{Network, Node, PeerAddress, RESTARTED};

/// While waiting for one worker, how often to look whether another has given up.
const FAILURE_POLL: Duration = Duration::from_millis(50);

/// Runs a topology inside this process, for tests.
///
/// It is the engine that a cluster runs. With `topology.workers` above 1, the workers pass tuples over
/// loopback TCP. Dropping it halts the topology.
pub struct LocalCluster {
    topology: TopologyBuilder,
    description: Description,
    placement: Placement,
    /// Empty for a lone worker. They are kept so that a restarted worker has its port again.
    listeners: Vec<TcpListener>,
    state: Mutex<State>,
}

struct State {
    status: Status,
    /// By worker; `None` while it is stopped.
    nodes: Vec<Option<Node>>,
}

impl LocalCluster {
    /// Checks, starts and activates a topology.
    pub fn start(topology: &TopologyBuilder) -> Result<Self> {
        Self::start_on(topology, TopologySettings::read(&topology.description().config)?.workers as usize)
    }

    /// As [`start`](Self::start), on this many workers whatever `topology.workers` says.
    pub fn start_on(topology: &TopologyBuilder, workers: usize) -> Result<Self> {
        Self::start_from(topology, workers, Path::new(""))
    }

    /// As [`start_on`](Self::start_on), as if it had been submitted in this directory.
    pub fn start_from(topology: &TopologyBuilder, workers: usize, submit_dir: &Path) -> Result<Self> {
        ensure!(workers > 0, "a topology needs at least one worker");
        topology.check_new()?;
        let mut description = topology.description().clone();
        description.name = description.running_name();
        let mut placement = Placement::local(&description, workers)?;
        placement.submit_dir.extend(submit_dir);
        description.config.set("topology.name", &*description.name).set("storm.id", &*placement.topology_id);
        let workers = placement.workers.len();
        let ports = if workers > 1 { workers } else { 0 };
        let cluster = Self {
            topology: topology.clone(),
            description,
            placement,
            listeners: (0..ports)
                .map(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))
                .collect::<Result<_, _>>()?,
            state: Mutex::new(State { status: Status::Active, nodes: Vec::new() }),
        };
        cluster.state.lock().nodes =
            (0..workers).map(|worker| cluster.node(worker).map(Some)).collect::<Result<_>>()?;
        cluster.activate();
        Ok(cluster)
    }

    /// Runs a topology until its spouts finish, as [`start`](Self::start) and [`wait`](Self::wait).
    pub fn run(topology: &TopologyBuilder, timeout: Duration) -> Result<Report> {
        Self::start(topology)?.wait(timeout)
    }

    fn node(&self, worker: usize) -> Result<Node> {
        let placement = Placement { worker, ..self.placement.clone() };
        let engine = Engine::start(
            &self.topology,
            &self.description,
            &placement,
            OpenFailure::GiveUp,
            gale_stores::open,
        )?;
        let Some(listener) = self.listeners.get(worker) else { return Node::start(engine, &placement, None) };
        let address = |listener: &TcpListener| {
            listener.local_addr().map(|at| PeerAddress {
                host: at.ip().to_string(),
                port: at.port(),
                epoch: 0,
            })
        };
        let addresses = self.listeners.iter().map(address).collect::<Result<_, _>>()?;
        Node::start(
            engine,
            &placement,
            Some(Network {
                listener: listener.try_clone()?,
                generation: 0,
                addresses,
                credentials_file: None,
            }),
        )
    }

    fn engines(&self) -> Vec<Arc<Engine>> {
        self.state.lock().nodes.iter().flatten().map(|node| Arc::clone(node.engine())).collect()
    }

    fn set_status(&self, status: Status) {
        let mut state = self.state.lock();
        if state.status != Status::Draining {
            state.status = status;
            state.nodes.iter().flatten().for_each(|node| node.set_status(status));
        }
    }

    /// Lets spouts be polled again.
    pub fn activate(&self) {
        self.set_status(Status::Active);
    }

    /// Stops polling spouts. They still get acks and fails.
    pub fn deactivate(&self) {
        self.set_status(Status::Inactive);
    }

    /// The counts, errors and losses of the running workers.
    pub fn report(&self) -> Report {
        let mut report = Report::default();
        self.engines().iter().for_each(|engine| report.merge(engine.report()));
        report
    }

    /// The figures of each running executor.
    #[doc(hidden)]
    pub fn metrics(&self) -> Vec<gale_engine::ExecutorMetrics> {
        self.engines().iter().flat_map(|engine| engine.metrics()).collect()
    }

    /// The topology's id.
    #[doc(hidden)]
    pub fn topology_id(&self) -> &str {
        &self.placement.topology_id
    }

    /// Waits for the topology to end. It is an error if a task could not start, if the time runs out, or if
    /// results may be incomplete, as after a panic.
    pub fn wait(&self, timeout: Duration) -> Result<Report> {
        ensure!(self.ends_within(timeout), "the topology did not end within {timeout:?}: {}", self.report());
        self.outcome()
    }

    fn outcome(&self) -> Result<Report> {
        if let Some(failure) = self.failure() {
            bail!(failure);
        }
        let report = self.report();
        ensure!(report.losses.is_empty(), "results may be incomplete: {}", report.losses.join("; "));
        Ok(report)
    }

    /// Drains the topology, and then ends as [`wait`](Self::wait). Trees still open after `wait` fail.
    pub fn kill(&self, wait: Duration) -> Result<Report> {
        self.set_status(Status::Draining);
        if !self.ends_within(wait) {
            self.engines().iter().for_each(|engine| engine.cut_short());
            // A task that is stuck in a call cannot be stopped, and the losses name it.
            self.ends_within(CLEANUP_TIME);
        }
        self.outcome()
    }

    /// Cuts a worker off and halts it, as if its process had died, except that its tasks are cleaned up.
    pub fn stop_worker(&self, worker: usize) {
        let node = self.state.lock().nodes[worker].take();
        let engine = node.map(|node| Arc::clone(node.engine()));
        engine.inspect(|engine| _ = engine.wait(Some(Instant::now() + CLEANUP_TIME)));
    }

    /// Stops a worker if it runs, and starts it again with new tasks.
    pub fn restart_worker(&self, worker: usize) -> Result<()> {
        self.stop_worker(worker);
        let node = self.node(worker)?;
        node.engine().record_possible_loss(RESTARTED.to_owned());
        let mut state = self.state.lock();
        node.set_status(state.status);
        state.nodes[worker] = Some(node);
        Ok(())
    }

    fn failure(&self) -> Option<String> {
        self.engines().iter().find_map(|engine| engine.failure())
    }

    /// Waits for the topology to end, and says whether it did in time.
    pub fn ends_within(&self, timeout: Duration) -> bool {
        let started = Instant::now();
        loop {
            let engines = self.engines();
            if self.failure().is_some() {
                engines.iter().for_each(|engine| engine.halt());
            }
            let deadline = Instant::now() + timeout.saturating_sub(started.elapsed()).min(FAILURE_POLL);
            let has_ended = engines.iter().all(|engine| engine.wait(Some(deadline)));
            if has_ended || started.elapsed() >= timeout {
                return has_ended;
            }
        }
    }
}

impl Drop for LocalCluster {
    fn drop(&mut self) {
        let engines = self.engines();
        engines.iter().for_each(|engine| engine.halt());
        let deadline = Instant::now() + CLEANUP_TIME;
        engines.iter().for_each(|engine| _ = engine.wait(Some(deadline)));
    }
}
