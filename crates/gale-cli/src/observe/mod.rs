//! The verbs that look inside a running topology.

#[path = "../web/mod.rs"]
mod web;

use anyhow::Result;
use clap::Subcommand;

use crate::settings::Settings;

#[derive(Subcommand)]
pub enum Verb {
    #[command(flatten)]
    Web(web::Verb),
}

impl Verb {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        match self {
            Self::Web(verb) => verb.run(settings).await,
        }
    }
}
