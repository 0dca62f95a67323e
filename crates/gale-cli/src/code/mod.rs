//! The verbs that take a topology's code.

mod contents;
mod executable;
mod flux;
mod jar;
#[cfg(feature = "java")]
mod java;
mod java_arguments;
mod local;
mod new;
mod outline;
mod packaging;
mod sdk;
mod submit;
mod worker;
#[cfg(feature = "flux")]
mod yaml;

use anyhow::Result;
use clap::Subcommand;

#[cfg(not(feature = "java"))]
use crate::features::java;
#[cfg(not(feature = "flux"))]
use crate::features::yaml;
use crate::settings::Settings;

pub use java_arguments::separated;
pub use worker::worker;

#[derive(Subcommand)]
pub enum Verb {
    /// Make a project that runs at once
    New(new::New),
    /// Run a topology on this machine, without a cluster
    Local(local::Local),
    /// Upload a topology and start it
    #[command(visible_alias = "jar")]
    Submit(submit::Submit),
    /// Make a package, to submit later or elsewhere
    Package(packaging::Package),
}

impl Verb {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        match self {
            Self::New(new) => new.run(),
            Self::Local(local) => local.run(settings).await,
            Self::Submit(submit) => submit.run(settings).await,
            Self::Package(package) => package.run(settings).await,
        }
    }
}
