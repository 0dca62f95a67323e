//! The verbs that look inside a running topology from a terminal.

mod monitor;
mod screen;
mod state;
mod tap;
mod top;
mod workers;

use anyhow::Result;
use clap::Subcommand;
use gale_cluster::client::{Nimbus, answer, request};
use gale_proto::v1::{GetMetricsRequest, TopologyMetrics};

use crate::settings::Settings;
use crate::show::printable;

#[derive(Subcommand)]
pub enum Verb {
    /// Show each component's rates and load, the bottleneck, and the call that each executor is in
    Top(top::Top),
    /// Print some of the tuples that a component emits
    Tap(tap::Tap),
    /// Print a stream's throughput at intervals, as Storm does
    Monitor(monitor::Monitor),
    /// Change what a topology's workers log
    #[command(name = "set_log_level", alias = "set-log-level")]
    SetLogLevel(workers::SetLogLevel),
    /// Stop one worker without draining it, and start it again
    RestartWorker(workers::RestartWorker),
}

impl Verb {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        match self {
            Self::Top(top) => top.run(settings).await,
            Self::Tap(tap) => tap.run(settings).await,
            Self::Monitor(monitor) => monitor.run(settings).await,
            Self::SetLogLevel(levels) => levels.run(settings).await,
            Self::RestartWorker(restart) => restart.run(settings).await,
        }
    }
}

async fn metrics(nimbus: &mut Nimbus, name: &str, window_secs: u64) -> Result<TopologyMetrics> {
    let wanted = GetMetricsRequest { name: name.to_owned(), window_secs, ..Default::default() };
    answer(nimbus.get_metrics(request(wanted)).await)
}

/// Prints a line of an endless output, and says whether anyone still reads it.
fn is_read(line: impl std::fmt::Display) -> bool {
    use std::io::Write;
    writeln!(std::io::stdout(), "{line}").is_ok()
}
