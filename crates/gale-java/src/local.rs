//! The topologies that a jar runs in its own JVM, through `LocalCluster` or under `gale local`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use gale::LocalCluster;
use gale_model::config::Config;
use gale_model::settings::{STATE_STORE, TopologySettings};
use gale_proto::v1::{ExecutorMetrics, SupervisorSummary, TopologyStatus, TopologySummary, WorkerSummary};
use parking_lot::Mutex;

use crate::nimbus::{Change, Cluster, Submission};
use crate::worker::JavaWorker;

pub struct LocalTopologies {
    folder: PathBuf,
    defaults: Config,
    overrides: Config,
    running: Mutex<BTreeMap<String, Running>>,
}

#[derive(Clone)]
struct Running {
    cluster: Arc<LocalCluster>,
    config: Config,
    status: TopologyStatus,
    started: Instant,
}

impl LocalTopologies {
    /// As under Storm, Trident's progress lasts only as long as the process, unless `overrides` name a store.
    pub fn new(folder: &Path, defaults: &Config, overrides: Config) -> Self {
        let mut defaults = defaults.clone();
        defaults.set(STATE_STORE, folder.join("state").to_string_lossy());
        Self { folder: folder.to_owned(), defaults, overrides, running: Mutex::default() }
    }

    fn find(&self, name: &str) -> Result<Running> {
        self.running.lock().get(name).cloned().with_context(|| format!("no topology {name} is running"))
    }

    fn set_status(&self, name: &str, status: TopologyStatus) {
        self.running.lock().entry(name.to_owned()).and_modify(|running| running.status = status);
    }
}

impl Cluster for LocalTopologies {
    fn submit(&self, Submission { mut description, topology, is_inactive, .. }: Submission) -> Result<()> {
        description.config = self.defaults.merged(&description.config).merged(&self.overrides);
        let (name, config) = (description.name.clone(), description.config.clone());
        let builder = JavaWorker::topology(description, topology, &self.folder, None);
        let cluster = Arc::new(LocalCluster::start_on(&builder, 1)?);
        let running = Running { cluster, config, status: TopologyStatus::Active, started: Instant::now() };
        self.running.lock().insert(name.clone(), running);
        if is_inactive { self.change(&name, Change::Deactivate) } else { Ok(()) }
    }

    fn change(&self, name: &str, change: Change) -> Result<()> {
        let Running { cluster, config, .. } = self.find(name)?;
        match change {
            Change::Activate => {
                cluster.activate();
                self.set_status(name, TopologyStatus::Active);
            }
            Change::Deactivate => {
                cluster.deactivate();
                self.set_status(name, TopologyStatus::Inactive);
            }
            Change::Kill { wait_ms } => {
                self.set_status(name, TopologyStatus::Killed);
                let wait =
                    wait_ms.map_or(TopologySettings::read(&config)?.message_timeout, Duration::from_millis);
                match cluster.kill(wait) {
                    Ok(report) => tracing::info!("killed {name}: {report}"),
                    Err(error) => tracing::warn!("killed {name}: {error:#}"),
                }
                self.running.lock().remove(name);
            }
            Change::Rebalance(_) => bail!("a local topology cannot be rebalanced"),
        }
        Ok(())
    }

    fn topologies(&self) -> Result<Vec<TopologySummary>> {
        let summarise = |(name, running): (&String, &Running)| {
            let executors = running.cluster.metrics();
            TopologySummary {
                id: running.cluster.topology_id().to_owned(),
                name: name.clone(),
                status: running.status.into(),
                uptime_secs: running.started.elapsed().as_secs(),
                tasks: executors.iter().map(|executor| executor.last_task).max().unwrap_or(0),
                executors: executors.len() as u32,
                workers: vec![WorkerSummary { host: "localhost".to_owned(), ..Default::default() }],
                ..Default::default()
            }
        };
        Ok(self.running.lock().iter().map(summarise).collect())
    }

    fn supervisors(&self) -> Result<Vec<SupervisorSummary>> {
        Ok(Vec::new())
    }

    fn config(&self, topology: Option<&str>) -> Result<Config> {
        topology.map_or_else(|| Ok(self.defaults.merged(&self.overrides)), |name| Ok(self.find(name)?.config))
    }

    fn executors(&self, name: &str) -> Result<Vec<ExecutorMetrics>> {
        let running = self.find(name)?;
        let uptime_secs = running.started.elapsed().as_secs();
        Ok(running.cluster.metrics().into_iter().map(|it| ExecutorMetrics { uptime_secs, ..it }).collect())
    }
}
