//! The `gale` command: its verbs, and which module does each.

mod changes;
mod code;
mod daemons;
mod follow;
mod hosts;
mod init;
mod manage;
mod observe;
mod offsets;
mod settings;
mod show;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser};
use gale_supervisor::WORKER_NAME;

use crate::settings::{Settings, SettingsArguments};

/// Runs stream-processing topologies on a cluster.
#[derive(Parser)]
#[command(name = "gale", version, propagate_version = true)]
enum Verb {
    /// Run a whole cluster in this process, with no etcd, until Ctrl-C
    Dev,
    /// Run the daemon that accepts topologies and decides where they run
    Nimbus,
    /// Run the daemon that starts this host's workers
    Supervisor,
    /// Make or renew the credentials that a cluster on a network needs
    Init(init::Init),
    #[command(flatten)]
    Code(code::Verb),
    /// List the topologies
    List(manage::List),
    /// List the supervisors, and how much of each is in use
    Hosts(hosts::Hosts),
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
    GetErrors(manage::Named),
    #[command(flatten)]
    Observe(observe::Verb),
    #[command(flatten)]
    Offsets(offsets::Verb),
    /// Print the version
    Version,
}

impl Verb {
    async fn run(self, settings: &Settings) -> Result<()> {
        match self {
            Self::Dev => daemons::dev(&settings.all).await,
            Self::Nimbus => daemons::nimbus(&settings.all).await,
            Self::Supervisor => daemons::supervisor(&settings.all).await,
            Self::Init(init) => init.run(settings),
            Self::Code(verb) => verb.run(settings).await,
            Self::Observe(verb) => verb.run(settings).await,
            Self::Offsets(verb) => verb.run(settings).await,
            Self::List(list) => list.run(settings).await,
            Self::Hosts(hosts) => hosts.run(settings).await,
            Self::Activate(topology) => topology.activate(settings).await,
            Self::Deactivate(topology) => topology.deactivate(settings).await,
            Self::Kill(kill) => kill.run(settings).await,
            Self::Rebalance(rebalance) => rebalance.run(settings).await,
            Self::Rollback(rollback) => rollback.run(settings).await,
            Self::Drain(drain) => drain.run(settings).await,
            Self::GetErrors(topology) => topology.errors(settings).await,
            Self::Version => {
                show::say(format!("Gale {}", env!("CARGO_PKG_VERSION")));
                Ok(())
            }
        }
    }
}

pub use code::worker;

/// Runs the command line. A binary that stands for one verb gives it as `verb`.
pub fn main(verb: Option<&str>) -> ExitCode {
    if std::env::args_os().next().is_some_and(|name| name == WORKER_NAME) {
        return code::worker();
    }
    let arguments = ["gale"].into_iter().chain(verb).map(OsString::from).chain(std::env::args_os().skip(1));
    match run(&command().get_matches_from(arguments)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            show::remark(format!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

/// Settings may stand before and after the verb. As global arguments, the later would drop all the earlier.
fn command() -> clap::Command {
    SettingsArguments::augment_args(Verb::command()).mut_subcommands(SettingsArguments::augment_args)
}

fn run(matches: &ArgMatches) -> Result<()> {
    let places = [matches].into_iter().chain(matches.subcommand().map(|(_, after)| after));
    let settings =
        Settings::load(places.map(SettingsArguments::from_arg_matches).collect::<Result<_, _>>()?)?;
    // The control plane mostly waits, so one thread does, and keeps an idle daemon small.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(Verb::from_arg_matches(matches)?.run(&settings))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_arguments_are_consistent() {
        super::command().debug_assert();
    }
}
