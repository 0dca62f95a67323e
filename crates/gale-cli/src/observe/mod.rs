//! The verbs that look inside a running topology.

use anyhow::Result;
use clap::Subcommand;

use crate::settings::Settings;

#[derive(Subcommand)]
pub enum Verb {}

impl Verb {
    pub async fn run(self, _: &Settings) -> Result<()> {
        match self {}
    }
}
