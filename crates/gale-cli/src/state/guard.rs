//! What comes before a change to a topology's state.

use anyhow::{Result, bail};
use clap::Args;
use gale_cluster::client;
use gale_model::settings::STATE_STORE;

use crate::settings::Settings;
use crate::show;

#[derive(Args)]
pub struct Guard {
    /// Do not ask before changing state
    #[arg(short, long)]
    yes: bool,
    /// Do not ask nimbus whether the topology runs. Nothing may be using its state in this store
    #[arg(long)]
    offline: bool,
}

impl Guard {
    pub fn check_stopped(&self, name: &str, settings: &Settings) -> Result<()> {
        if self.offline {
            return Ok(());
        }
        let list = async { client::list_topologies(&mut settings.leader().await?).await };
        match tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(list) {
            Ok(list) if list.topologies.iter().any(|topology| topology.name == name) => {
                bail!("{name} runs on the cluster; stop it first with `gale kill`")
            }
            // Workers outlive their nimbus. Only those of `gale dev`, which do not, use the default store.
            Err(cause) if settings.all.raw(STATE_STORE).is_some() => {
                bail!("cannot tell whether {name} runs (if it does not, add --offline): {cause:#}")
            }
            _ => Ok(()),
        }
    }

    pub fn confirm(&self, question: &str, name: &str, settings: &Settings) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        show::ask(question)?;
        // The answer may have taken long.
        self.check_stopped(name, settings)
    }
}
