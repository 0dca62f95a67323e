//! The worker for a package that has no program of its own.

use std::process::ExitCode;

use clap::Parser;
use gale_model::launch::LAUNCH_VARIABLE;

/// Runs a topology that has no program of its own. A supervisor starts it; there is no need to.
#[derive(Parser)]
#[command(name = "gale-worker", version)]
struct Arguments {}

/// Runs the worker that the launch file describes.
pub fn worker() -> ExitCode {
    Arguments::parse();
    if std::env::var_os(LAUNCH_VARIABLE).is_some() {
        eprintln!(
            "error: this package has no program, and this Gale has no built-in components to run instead"
        );
    } else {
        eprintln!("error: gale-worker is started by a supervisor; run a topology with `gale submit`");
    }
    ExitCode::FAILURE
}
