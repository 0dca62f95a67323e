//! The verbs that take a topology's code.

mod packaging;
mod submit;
mod worker;

use anyhow::Result;
use clap::Subcommand;

use crate::settings::Settings;

pub use worker::worker;

#[derive(Subcommand)]
pub enum Verb {
    /// Upload a topology and start it
    Submit(submit::Submit),
    /// Make a package, to submit later or elsewhere
    Package(packaging::Package),
}

impl Verb {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        match self {
            Self::Submit(submit) => submit.run(settings).await,
            Self::Package(package) => package.run(settings).await,
        }
    }
}
