//! The worker for a YAML or Java topology, which has no program of its own.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use gale::local::LOCAL_VARIABLE;
use gale_cluster::package::DEFINITION_ENTRY;
use gale_model::launch::LAUNCH_VARIABLE;

use super::{java, yaml};
use crate::show;

/// Runs a YAML or Java topology. A supervisor or `gale local` starts it; there is no need to.
#[derive(Parser)]
#[command(name = "gale-worker", version)]
struct Arguments {
    #[arg(hide = true, default_value = DEFINITION_ENTRY)]
    definition: PathBuf,
}

/// Runs the package in the working directory, as its launch file says.
pub fn worker() -> ExitCode {
    show::exit_code(run(&Arguments::parse()))
}

fn run(arguments: &Arguments) -> Result<()> {
    ensure!(
        [LAUNCH_VARIABLE, LOCAL_VARIABLE].into_iter().any(|variable| std::env::var_os(variable).is_some()),
        "gale-worker is started by a supervisor; run a topology with `gale submit`"
    );
    java::run_worker_if_java()?;
    gale::run(yaml::build(&arguments.definition)?)
}
