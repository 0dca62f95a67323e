//! The `gale` command: its verbs, and which module does each.

mod absent;
mod changes;
mod code;
mod config;
mod daemons;
mod dead_letters;
mod drpc;
mod events;
mod features;
mod follow;
mod health;
mod hosts;
mod init;
mod manage;
mod node;
#[cfg(feature = "kafka")]
mod offsets;
mod settings;
mod show;
mod state;
mod terminal;
mod web;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser};
use gale_cluster::storm_yaml::Owner;
use gale_supervisor::{WORKER_NAME, log_writer};

#[cfg(not(feature = "kafka"))]
use crate::features::offsets;
use crate::settings::{Settings, SettingsArguments};

/// The verbs that read the cluster's storm.yaml sooner than the user's.
const CLUSTER_VERBS: &str = "dev nimbus supervisor ui logviewer drpc health init config remoteconfvalue kill_workers node-health-check";

/// Runs stream-processing topologies on a cluster.
#[derive(Parser)]
#[command(name = "gale", version, propagate_version = true)]
enum Verb {
    /// Run a whole cluster in this process, with no etcd, until Ctrl-C
    #[command(visible_alias = "dev-zookeeper")]
    Dev,
    /// Run the daemon that accepts topologies and decides where they run
    Nimbus,
    /// Run the daemon that starts this host's workers
    Supervisor,
    /// Run the daemon that serves the web UI, the REST API and Prometheus metrics
    Ui,
    /// Run the daemon that serves this host's logs at Storm's paths. The UI does not need it
    Logviewer,
    /// Run the daemon that hands DRPC calls to topologies
    Drpc,
    /// Say whether a daemon on this host is ready, and fail if it is not
    Health(health::Health),
    /// Call a DRPC function
    #[command(alias = "drpc_client")]
    DrpcClient(drpc::Client),
    /// Print a token for signing in to the UI, or for a script or scraper
    Token(web::Token),
    /// Make or renew the credentials that a cluster on a network needs
    Init(init::Init),
    #[command(flatten)]
    Code(code::Verb),
    /// List the topologies
    List(manage::List),
    /// List the supervisors, and how much of each is in use
    Hosts(hosts::Hosts),
    /// Print what has happened to a topology or the cluster, and why
    Events(events::Events),
    /// Forget why a topology's results may be incomplete
    ClearLosses(manage::Named),
    /// Let a topology's spouts run again
    Activate(manage::Named),
    /// Pause a topology's spouts
    Deactivate(manage::Named),
    /// Drain topologies and remove them
    Kill(manage::Kill),
    /// Drain a topology and start it again, with other workers, executors or settings
    Rebalance(changes::Rebalance),
    /// Put back the code that `submit --replace` replaced
    Rollback(changes::Rollback),
    /// Move every worker off a host, and keep new ones off it
    Drain(hosts::Drain),
    /// Print each component's latest error, as JSON
    #[command(alias = "get_errors")]
    GetErrors(manage::Named),
    /// Print the logs of a topology's workers, or a daemon's
    Logs(web::Logs),
    #[command(flatten)]
    Terminal(terminal::Verb),
    #[command(flatten)]
    Offsets(offsets::Verb),
    /// List, save, restore or discard the checkpoints in gale.state.store
    #[command(subcommand)]
    State(state::Verb),
    /// Count, print or clear the records that a topology has set aside in gale.state.store
    #[command(subcommand)]
    DeadLetters(dead_letters::Verb),
    /// Stop this host's workers. A supervisor that runs starts them again
    #[command(name = "kill_workers", alias = "kill-workers")]
    KillWorkers,
    /// Run this host's health checks, the executables in storm.health.check.dir
    #[command(alias = "node_health_check")]
    NodeHealthCheck(node::HealthCheck),
    /// Look over a storm.yaml
    #[command(subcommand)]
    Config(config::Verb),
    /// Print a setting as commands on this host read it
    Localconfvalue(config::ConfValue),
    /// Print a setting as daemons on this host read it
    Remoteconfvalue(config::ConfValue),
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the version
    Version,
}

impl Verb {
    async fn run(self, settings: &Settings) -> Result<()> {
        match self {
            Self::Dev => daemons::dev(&settings.all).await,
            Self::Nimbus => daemons::nimbus(&settings.all).await,
            Self::Supervisor => daemons::supervisor(&settings.all).await,
            #[cfg(feature = "ui")]
            Self::Ui => daemons::web::ui(&settings.all).await,
            #[cfg(feature = "ui")]
            Self::Logviewer => daemons::web::logviewer(&settings.all).await,
            #[cfg(not(feature = "ui"))]
            Self::Ui | Self::Logviewer => Err(features::missing("ui")),
            Self::Drpc => daemons::drpc(&settings.all).await,
            Self::Health(health) => health.run(&settings.all).await,
            Self::DrpcClient(client) => client.run(settings).await,
            Self::Token(token) => token.run(settings),
            Self::Logs(logs) => logs.run(settings).await,
            Self::Init(init) => init.run(settings),
            Self::Code(verb) => verb.run(settings).await,
            Self::Terminal(verb) => verb.run(settings).await,
            Self::Offsets(verb) => verb.run(settings).await,
            Self::State(verb) => verb.run(settings),
            Self::DeadLetters(verb) => verb.run(settings),
            Self::List(list) => list.run(settings).await,
            Self::Hosts(hosts) => hosts.run(settings).await,
            Self::Events(events) => events.run(settings).await,
            Self::ClearLosses(topology) => topology.clear_losses(settings).await,
            Self::Activate(topology) => topology.activate(settings).await,
            Self::Deactivate(topology) => topology.deactivate(settings).await,
            Self::Kill(kill) => kill.run(settings).await,
            Self::Rebalance(rebalance) => rebalance.run(settings).await,
            Self::Rollback(rollback) => rollback.run(settings).await,
            Self::Drain(drain) => drain.run(settings).await,
            Self::GetErrors(topology) => topology.errors(settings).await,
            Self::KillWorkers => node::kill_workers(&settings.all).await,
            Self::NodeHealthCheck(check) => check.run(&settings.all).await,
            Self::Config(verb) => verb.run(settings),
            Self::Localconfvalue(value) | Self::Remoteconfvalue(value) => value.run(settings),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut command(), "gale", &mut script);
                show::say(String::from_utf8(script)?.trim_end());
                Ok(())
            }
            Self::Version => {
                show::say(format!("Gale {}", env!("CARGO_PKG_VERSION")));
                Ok(())
            }
        }
    }
}

/// Runs the command line. Started under a daemon's name, as through a link, it is that daemon.
pub fn main() -> ExitCode {
    gale::local::raise_open_file_limit();
    let started_as = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let verb = match started_as.file_name().and_then(|name| name.to_str()) {
        Some("gale-nimbus") => Some("nimbus"),
        Some("gale-supervisor") => Some("supervisor"),
        Some(WORKER_NAME) => return code::worker(),
        Some(log_writer::NAME) => return show::exit_code(log_writer::run()),
        _ => None,
    };
    let arguments = ["gale"].into_iter().chain(verb).map(OsString::from).chain(std::env::args_os().skip(1));
    show::exit_code(match command().try_get_matches_from(code::separated(arguments.collect())) {
        Ok(matches) => run(&matches),
        Err(usage) => Err(anyhow!(absent::explain(&usage).unwrap_or_else(|| usage.exit()))),
    })
}

/// Every verb with its arguments.
pub fn command() -> clap::Command {
    with_settings(Verb::command())
}

/// Settings may stand before and after each verb. As global arguments, the later would drop all the earlier.
fn with_settings(command: clap::Command) -> clap::Command {
    SettingsArguments::augment_args(command).mut_subcommands(with_settings)
}

fn run(matches: &ArgMatches) -> Result<()> {
    let places = std::iter::successors(Some(matches), |place| Some(place.subcommand()?.1));
    let arguments = places.map(SettingsArguments::from_arg_matches).collect::<Result<_, _>>()?;
    let is_clusters = CLUSTER_VERBS.split(' ').any(|verb| matches.subcommand_name() == Some(verb));
    let owner = if is_clusters { Owner::Cluster } else { Owner::User };
    let verb = Verb::from_arg_matches(matches)?;
    let settings = match &verb {
        Verb::Completions { .. } | Verb::Version => Settings::default(),
        Verb::Config(check) => Settings::load(arguments, check.file(), owner)?,
        _ => Settings::load(arguments, None, owner)
            .inspect(|settings| settings.warn_of_misspelt_keys(owner))?,
    };
    // The control plane mostly waits, so one thread does, and keeps an idle daemon small.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(verb.run(&settings))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_arguments_are_consistent() {
        super::command().debug_assert();
    }
}
