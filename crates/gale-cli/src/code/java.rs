//! `gale jar X.jar CLASS`: runs the class's `main`, and passes its calls of nimbus on to the cluster.

use std::fs::{self, File};
use std::io::{BufWriter, Seek};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use gale_cluster::client::{self, answer, request};
use gale_cluster::home::read_document;
use gale_cluster::package::{self, JAVA_ENTRY};
use gale_java::{Change, Cluster, Definition, Main, Submission};
use gale_model::config::Config;
use gale_model::format::Versioned;
use gale_model::launch::LAUNCH_VARIABLE;
use gale_model::manifest::{Description, Manifest};
use gale_proto::v1::{
    ExecutorMetrics, GetClusterInfoRequest, GetMetricsRequest, KillTopologyRequest, ListSupervisorsRequest,
    SupervisorSummary, TopologyName, TopologySummary,
};
use tokio::runtime::Handle;

use super::contents::{Contents, RESOURCES, check_topology, private_folder};
use super::jar;
use super::submit::Delivery;
use crate::settings::{Settings, topology_defaults};

/// Runs the program, and ends the process with it. With `local_ttl`, its topologies run in this process.
pub async fn run(
    (contents, mut arguments): (&Contents, Vec<String>),
    delivery: Delivery,
    local_ttl: Option<Duration>,
    settings: &Settings,
) -> Result<()> {
    ensure!(
        contents.flux.artifacts.is_empty(),
        "Gale does not fetch --artifacts; give the files with --jars"
    );
    gale_java::check_installed()?;
    let jars = [&contents.path].into_iter().chain(&contents.flux.jars);
    let jars = jars.map(|jar| jar.canonicalize().with_context(|| format!("cannot read {}", jar.display())));
    let (jars, scratch) = (jars.collect::<Result<Vec<_>>>()?, private_folder()?);
    jar::unpack_resources(&jars[0], scratch.path())
        .with_context(|| format!("cannot read {}", contents.path.display()))?;
    let cluster = Remote {
        runtime: Handle::current(),
        settings: Settings {
            all: settings.all.clone(),
            overrides: settings.overrides.clone(),
            ..Settings::default()
        },
        delivery,
        jars: jars.clone(),
        resources: scratch.path().join(RESOURCES),
    };
    let main = Main {
        jars,
        class: arguments.remove(0),
        arguments,
        config: topology_defaults(&settings.file.config),
        overrides: settings.overrides.clone(),
        local_ttl,
        scratch,
    };
    gale::local::start_logging();
    match tokio::task::spawn_blocking(move || main.run(cluster)).await?? {}
}

/// Runs the package in the working directory, if it is a Java topology's.
pub fn run_worker_if_java() -> Result<()> {
    let Some(launch) = std::env::var_os(LAUNCH_VARIABLE) else { return Ok(()) };
    let Some(definition) = read_document(Path::new(JAVA_ENTRY))? else { return Ok(()) };
    match gale_java::run_worker(
        definition,
        read_document(launch.as_ref())?.context("the launch file is missing")?,
    )? {}
}

struct Remote {
    runtime: Handle,
    settings: Settings,
    delivery: Delivery,
    jars: Vec<PathBuf>,
    resources: PathBuf,
}

impl Remote {
    fn ask<T>(&self, question: impl AsyncFnOnce(client::Nimbus) -> Result<T>) -> Result<T> {
        self.runtime.block_on(async { question(self.settings.leader().await?).await })
    }

    fn pack(&self, description: Description, topology: &[u8]) -> Result<File> {
        let jars = Vec::from_iter((0..self.jars.len()).map(|index| format!("java/{index}.jar")));
        let (definition, folder) =
            (Definition { topology: "java/topology".to_owned(), jars }, private_folder()?);
        let [definition_file, topology_file] = [JAVA_ENTRY, "topology"].map(|name| folder.path().join(name));
        fs::write(&definition_file, definition.encode())?;
        fs::write(&topology_file, topology)?;
        let own = [
            (&*definition_file, JAVA_ENTRY),
            (&topology_file, &definition.topology),
            (&self.resources, RESOURCES),
        ];
        let jars = self.jars.iter().zip(&definition.jars).map(|(jar, entry)| (&**jar, &**entry));
        let mut file = tempfile::tempfile().context("cannot make a temporary file for the package")?;
        let manifest = Manifest { topology: description, program: None };
        package::write_entries(BufWriter::new(&file), &manifest, own.into_iter().chain(jars))?;
        file.rewind()?;
        Ok(file)
    }
}

impl Cluster for Remote {
    fn submit(
        &self,
        Submission { mut description, topology, is_inactive, has_drpc_spout }: Submission,
    ) -> Result<()> {
        ensure!(!has_drpc_spout, "a Java topology can serve DRPC only under `gale local` or `LocalCluster`");
        check_topology(&mut description, &self.settings.overrides)?;
        gale_model::jvm::JvmSettings::read(&description.config)?;
        let delivery = Delivery { inactive: self.delivery.inactive || is_inactive, ..self.delivery };
        self.runtime.block_on(delivery.send(self.pack(description, &topology)?, &self.settings))
    }

    fn replaces(&self) -> bool {
        self.delivery.replace
    }

    fn change(&self, name: &str, change: Change) -> Result<()> {
        let named = || request(TopologyName::any(name));
        self.ask(async |mut nimbus| match change {
            Change::Activate => answer(nimbus.activate_topology(named()).await).map(drop),
            Change::Deactivate => answer(nimbus.deactivate_topology(named()).await).map(drop),
            Change::Kill { wait_ms } => {
                let kill = KillTopologyRequest { name: name.to_owned(), wait_ms, id: String::new() };
                answer(nimbus.kill_topology(request(kill)).await).map(drop)
            }
            Change::Rebalance(rebalance) => {
                answer(nimbus.rebalance_topology(request(rebalance)).await).map(drop)
            }
        })
    }

    fn topologies(&self) -> Result<Vec<TopologySummary>> {
        self.ask(async |mut nimbus| Ok(client::list_topologies(&mut nimbus).await?.topologies))
    }

    fn supervisors(&self) -> Result<Vec<SupervisorSummary>> {
        let list = request(ListSupervisorsRequest::default());
        self.ask(async |mut nimbus| Ok(answer(nimbus.list_supervisors(list).await)?.supervisors))
    }

    fn config(&self, topology: Option<&str>) -> Result<Config> {
        self.ask(async |mut nimbus| {
            let Some(name) = topology else {
                let info = answer(nimbus.get_cluster_info(request(GetClusterInfoRequest {})).await)?;
                return Ok(serde_json::from_str(&info.config_json)?);
            };
            let info = answer(nimbus.get_topology_info(request(TopologyName::any(name))).await)?;
            Ok(serde_json::from_str::<Description>(&info.description_json)?.config)
        })
    }

    fn executors(&self, name: &str) -> Result<Vec<ExecutorMetrics>> {
        let all_time = request(GetMetricsRequest { name: name.to_owned(), ..Default::default() });
        self.ask(async |mut nimbus| Ok(answer(nimbus.get_metrics(all_time).await)?.executors))
    }
}
