//! The verbs that act on the host where they run.

use anyhow::{Result, ensure};
use clap::Args;
use gale_cluster::settings::{HealthCheckSettings, local_dir, shutdown_grace};
use gale_model::config::Config;
use gale_supervisor::Evicted;
use gale_supervisor::health::{self, Check, CheckResult};

use crate::show;

pub async fn kill_workers(config: &Config) -> Result<()> {
    let folder = local_dir(config)?;
    let evicted = gale_supervisor::kill_workers(&folder, shutdown_grace(config)?).await?;
    if evicted.is_empty() {
        show::say(format!("No workers running in {}.", folder.display()));
    }
    for Evicted { port, topology_id, pid } in evicted {
        show::say(format!("Killed the worker of {topology_id} on port {port} (pid {pid})."));
    }
    Ok(())
}

#[derive(Args)]
pub struct HealthCheck {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

impl HealthCheck {
    pub async fn run(self, config: &Config) -> Result<()> {
        let settings = HealthCheckSettings::read(config)?;
        let checks = health::check(&settings).await?;
        if self.json {
            show::say(serde_json::to_string_pretty(&checks)?);
        } else if checks.is_empty() {
            show::say(format!("No health checks in {}.", settings.folder.display()));
        } else {
            checks.iter().map(line).for_each(show::say);
        }
        let fails = |check: &&Check| match check.status {
            CheckResult::Success => false,
            CheckResult::Failed => true,
            CheckResult::Timeout => settings.timeouts_fail,
        };
        let failures = checks.iter().filter(fails).count();
        ensure!(failures == 0, "{failures} of {} health checks failed", checks.len());
        Ok(())
    }
}

fn line(Check { script, status, output }: &Check) -> String {
    let detail = if *status == CheckResult::Success { "" } else { output };
    show::about(&script.display().to_string(), format!("{}\n{detail}", show::label(status)).trim_end())
}
