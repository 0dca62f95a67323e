//! The verb that shows and moves a Kafka spout's offsets.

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
