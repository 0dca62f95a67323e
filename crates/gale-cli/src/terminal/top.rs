//! `gale top`.

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use gale_cluster::client;
use gale_cluster::state_figures::StateFigures;

use super::screen::Screen;
use super::{is_read, metrics};
use crate::settings::Settings;
use crate::show;

const HOME_AND_CLEAR: &str = "\x1b[H\x1b[J";

#[derive(Args)]
pub struct Top {
    /// The topology's name [default: all of them]
    name: Option<String>,
    /// The seconds that the figures cover; 0 for all time
    #[arg(short, long, value_name = "SECS", default_value_t = 10)]
    window: u64,
    /// The seconds between updates
    #[arg(short, long, value_name = "SECS", default_value_t = 2, value_parser = clap::value_parser!(u64).range(1..))]
    interval: u64,
    /// Print once and return, which is the default unless the output is a terminal
    #[arg(long)]
    once: bool,
    /// List every executor, and not just the twenty that have been in a call the longest
    #[arg(long)]
    all: bool,
    /// Print once, as a JSON array of topologies
    #[arg(long)]
    json: bool,
}

impl Top {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let mut text = self.frame(settings).await?;
        if self.once || self.json || !std::io::stdout().is_terminal() {
            show::say(text);
            return Ok(());
        }
        while is_read(format_args!("{HOME_AND_CLEAR}{text}")) {
            tokio::time::sleep(Duration::from_secs(self.interval)).await;
            // An election or a resubmit is worth watching through.
            text = self.frame(settings).await.unwrap_or_else(|error| format!("{error:#}"));
        }
        Ok(())
    }

    async fn frame(&self, settings: &Settings) -> Result<String> {
        let (mut nimbus, mut screens) = (settings.leader().await?, Vec::new());
        let mut topologies = client::list_topologies(&mut nimbus).await?.topologies;
        if let Some(name) = &self.name {
            topologies.retain(|topology| topology.name == *name);
            ensure!(
                !topologies.is_empty(),
                "no topology is named `{name}`; see `gale list`, or `gale events {name}` if it has ended"
            );
        }
        for summary in topologies {
            let metrics = metrics(&mut nimbus, &summary.name, self.window).await?;
            screens.push(Screen { summary, state: StateFigures::of(&metrics.executors), metrics });
        }
        Ok(match screens.is_empty() {
            _ if self.json => {
                serde_json::to_string_pretty(&Vec::from_iter(screens.iter().map(Screen::json)))?
            }
            true => show::topologies(&[]),
            false => Vec::from_iter(screens.iter().map(|screen| screen.text(self.all))).join("\n\n\n"),
        })
    }
}
