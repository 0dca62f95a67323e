//! The `gale` command. Started under a daemon's name, as through a link, it is that daemon.

use std::path::PathBuf;
use std::process::ExitCode;

fn main() -> ExitCode {
    let started_as = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    match started_as.file_name().and_then(|name| name.to_str()) {
        Some("gale-nimbus") => gale_cli::main(Some("nimbus")),
        Some("gale-supervisor") => gale_cli::main(Some("supervisor")),
        Some("gale-worker") => gale_cli::worker(),
        _ => gale_cli::main(None),
    }
}
