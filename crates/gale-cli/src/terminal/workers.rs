//! The verbs that act on a topology's workers while it runs.

use anyhow::{Context, Result};
use clap::Args;
use gale_cluster::client::{answer, request};
use gale_proto::v1::{LogLevel, RestartWorkerRequest, SetLogLevelsRequest, TopologyName};

use crate::manage::milliseconds;
use crate::settings::Settings;
use crate::show;

#[derive(Args)]
pub struct SetLogLevel {
    /// The topology's name
    name: String,
    /// Set a level, for so many seconds or until it is reset. A logger is ROOT, a component, or the start of a module path
    #[arg(id = "level", short = 'l', long = "log-setting", value_name = "LOGGER=LEVEL[:SECS]", value_parser = log_level)]
    set: Vec<LogLevel>,
    /// Put a logger back to INFO
    #[arg(short = 'r', long = "remove-log-setting", value_name = "LOGGER")]
    reset: Vec<String>,
}

fn log_level(argument: &str) -> Result<LogLevel> {
    let (logger, setting) =
        argument.split_once('=').context("expected LOGGER=LEVEL[:SECS], such as ROOT=DEBUG:60")?;
    let (level, seconds) = setting.split_once(':').unwrap_or((setting, "0"));
    Ok(LogLevel { logger: logger.to_owned(), level: level.to_owned(), timeout_ms: milliseconds(seconds)? })
}

impl SetLogLevel {
    /// Ends by listing the levels, which is all that it does without options.
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let (Self { name, set, reset }, mut nimbus) = (self, settings.leader().await?);
        if !set.is_empty() || !reset.is_empty() {
            let change = SetLogLevelsRequest { name: name.clone(), set, reset, id: String::new() };
            answer(nimbus.set_log_levels(request(change)).await)?;
        }
        let levels = answer(nimbus.get_topology_info(request(TopologyName::any(&name))).await)?.log_levels;
        if levels.is_empty() {
            show::say("Every logger is at INFO.");
        }
        for LogLevel { logger, level, timeout_ms } in levels {
            let seconds = timeout_ms.div_ceil(1000);
            let until = if seconds == 0 { "until reset".to_owned() } else { format!("for {seconds} s") };
            show::say(format!("{logger} is at {level} {until}."));
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct RestartWorker {
    /// The topology's name
    name: String,
    /// The worker, as `gale top` shows it
    #[arg(value_name = "HOST:PORT")]
    worker: String,
}

impl RestartWorker {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let address = self.worker.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
        let (host, port) =
            address.with_context(|| format!("`{}` is not of the form HOST:PORT", self.worker))?;
        let host = host.trim_matches(['[', ']']).to_owned();
        let restart = RestartWorkerRequest { name: self.name, host, port, id: String::new() };
        answer(settings.leader().await?.restart_worker(request(restart)).await)?;
        show::say(format!("Restarting worker {}.", self.worker));
        Ok(())
    }
}
