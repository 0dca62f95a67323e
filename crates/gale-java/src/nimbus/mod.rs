//! Storm's Nimbus service, over a cluster or over the topologies of this process.

mod graph;
mod shapes;
mod value;

use anyhow::{Context, Result, bail, ensure};
use gale_model::config::Config;
use gale_model::manifest::Description;
use gale_proto::v1::{ExecutorMetrics, RebalanceTopologyRequest, SupervisorSummary, TopologySummary};

use self::value::Thrift::{self, Struct};

/// `TopologyInitialStatus.INACTIVE`.
const INACTIVE: u32 = 2;
/// The ids of a reply's fields. The first exception is `AlreadyAlive` for a submit, and `NotAlive` for the rest.
const SUCCESS: u16 = 0;
const WRONG_NAME: u16 = 1;
const INVALID_TOPOLOGY: u16 = 2;

/// What a jar's calls reach. Each call blocks.
pub trait Cluster: Send + Sync {
    /// Starts a topology.
    fn submit(&self, submission: Submission) -> Result<()>;

    /// Whether a submit takes the place of a topology of the same name.
    fn replaces(&self) -> bool {
        false
    }

    /// Changes a topology that runs.
    fn change(&self, name: &str, change: Change) -> Result<()>;

    /// The topologies that run.
    fn topologies(&self) -> Result<Vec<TopologySummary>>;

    /// The hosts.
    fn supervisors(&self) -> Result<Vec<SupervisorSummary>>;

    /// The settings of a topology, or else of the cluster.
    fn config(&self, topology: Option<&str>) -> Result<Config>;

    /// The totals of a topology's executors.
    fn executors(&self, name: &str) -> Result<Vec<ExecutorMetrics>>;
}

/// A topology that a jar has submitted.
pub struct Submission {
    /// Its name, graph and settings.
    pub description: Description,
    /// Storm's `StormTopology`, which has the serialised components.
    pub topology: Vec<u8>,
    /// Whether it starts with its spouts paused.
    pub is_inactive: bool,
    /// Whether it takes calls from a DRPC server.
    pub has_drpc_spout: bool,
}

/// What can be done to a topology that runs.
pub enum Change {
    /// Lets its spouts run.
    Activate,
    /// Pauses its spouts.
    Deactivate,
    /// Drains and removes it.
    Kill {
        /// The longest time to drain, if not the message timeout.
        wait_ms: Option<u64>,
    },
    /// Starts it again with other workers, executors or settings.
    Rebalance(RebalanceTopologyRequest),
}

pub struct Service(Box<dyn Cluster>);

impl Service {
    pub fn new(cluster: impl Cluster + 'static) -> Self {
        Self(Box::new(cluster))
    }

    /// The struct of a method's result, for the struct of its arguments.
    pub fn answer(&self, method: &str, arguments: &[u8]) -> Result<Vec<u8>> {
        let arguments = Thrift::decode(arguments).context("the arguments are malformed")?;
        let (cluster, first) = (&self.0, arguments.field(1).and_then(Thrift::text).unwrap_or_default());
        let reply = match method {
            // The jar is on this host already, so its upload is not kept.
            "beginFileUpload" => success(Thrift::string("")),
            "uploadChunk" | "finishFileUpload" => Struct(Vec::new()),
            "isTopologyNameAllowed" => success(Thrift::Bool(!self.is_taken(first)?)),
            "submitTopology" | "submitTopologyWithOpts" => self.submit(first, &arguments)?,
            "getNimbusConf" => success(Thrift::string(&serde_json::to_string(&cluster.config(None)?)?)),
            "getClusterInfo" => success(shapes::cluster(&cluster.supervisors()?, &cluster.topologies()?)),
            "getTopologySummaries" => success(shapes::summaries(&cluster.topologies()?)),
            _ => self.about_topology(method, first, &arguments)?,
        };
        Ok(reply.encode())
    }

    fn is_taken(&self, name: &str) -> Result<bool> {
        Ok(!self.0.replaces() && self.0.topologies()?.iter().any(|topology| topology.name == name))
    }

    fn submit(&self, name: &str, arguments: &Thrift) -> Result<Thrift> {
        if self.is_taken(name)? {
            return Ok(exception(WRONG_NAME, &format!("{name} is already running")));
        }
        let topology = arguments.field(4).context("there is no topology")?;
        let config_json = arguments.field(3).and_then(Thrift::text).unwrap_or("{}");
        let submitted =
            graph::describe(name, config_json, topology, &self.0.config(None)?).and_then(|description| {
                let credentials = arguments.field(5).and_then(|options| options.field(2));
                ensure!(
                    credentials.is_none_or(|it| it.entries(1).is_empty()),
                    "Gale hands no credentials to workers"
                );
                self.0.submit(Submission {
                    description,
                    topology: topology.encode(),
                    is_inactive: arguments.field(5).and_then(|options| options.field(1)?.count())
                        == Some(INACTIVE),
                    has_drpc_spout: graph::has_spout_of_class(topology, "org.apache.storm.drpc.DRPCSpout"),
                })
            });
        Ok(submitted
            .map_or_else(|error| exception(INVALID_TOPOLOGY, &format!("{error:#}")), |()| Struct(Vec::new())))
    }

    /// The calls that start with a topology's name or id.
    fn about_topology(&self, method: &str, name_or_id: &str, arguments: &Thrift) -> Result<Thrift> {
        let (cluster, options) = (&self.0, arguments.field(2));
        let wait_ms =
            options.and_then(|options| options.field(1)?.count()).map(|secs| u64::from(secs) * 1000);
        let change =
            |it: &TopologySummary, change| cluster.change(&it.name, change).map(|()| Struct(Vec::new()));
        let answer: &dyn Fn(&TopologySummary) -> Result<Thrift> = match method {
            "activate" => &|it| change(it, Change::Activate),
            "deactivate" => &|it| change(it, Change::Deactivate),
            "killTopology" | "killTopologyWithOpts" => &|it| change(it, Change::Kill { wait_ms }),
            "rebalance" => &|it| {
                let request = rebalance(options.context("there are no options")?)?;
                change(
                    it,
                    Change::Rebalance(RebalanceTopologyRequest { name: it.name.clone(), wait_ms, ..request }),
                )
            },
            "getTopologySummary" | "getTopologySummaryByName" => &|it| Ok(success(shapes::summary(it))),
            "getTopologyInfo"
            | "getTopologyInfoByName"
            | "getTopologyInfoWithOpts"
            | "getTopologyInfoByNameWithOpts" => {
                &|it| Ok(success(shapes::info(it, &cluster.executors(&it.name)?)))
            }
            "getTopologyPageInfo" => &|it| Ok(success(shapes::page(it, &cluster.executors(&it.name)?))),
            "getTopologyConf" => {
                &|it| Ok(success(Thrift::string(&serde_json::to_string(&cluster.config(Some(&it.name))?)?)))
            }
            _ => bail!("Gale does not answer nimbus's {method}"),
        };
        let topologies = cluster.topologies()?;
        let topology = topologies.iter().find(|it| it.id == name_or_id || it.name == name_or_id);
        topology.map_or_else(|| Ok(exception(WRONG_NAME, &format!("{name_or_id} is not alive"))), answer)
    }
}

/// Reads `RebalanceOptions`. Gale has none of Storm's own components to resize.
fn rebalance(options: &Thrift) -> Result<RebalanceTopologyRequest> {
    let mut config: Config = serde_json::from_str(options.field(5).and_then(Thrift::text).unwrap_or("{}"))?;
    if let Some(workers) = options.field(2).and_then(Thrift::count) {
        config.set("topology.workers", workers);
    }
    let executors =
        options.entries(3).iter().filter_map(|(id, count)| Some((id.text()?.to_owned(), count.count()?)));
    let executors = executors.filter(|(id, _)| !id.starts_with("__")).collect();
    Ok(RebalanceTopologyRequest {
        config_json: serde_json::to_string(&config)?,
        executors,
        ..Default::default()
    })
}

fn success(value: Thrift) -> Thrift {
    Struct(vec![(SUCCESS, value)])
}

fn exception(id: u16, message: &str) -> Thrift {
    Struct(vec![(id, Thrift::numbered([Thrift::string(message)]))])
}
