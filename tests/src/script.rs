//! Servers that a script in `scripts/` runs, so that the benchmark can start the same ones.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::Signal;
use crate::stores::Server;

/// `scripts/NAME.sh`, for the tool that `make NAME` fetches.
pub fn command(name: &str, verb: &str) -> Command {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    assert!(root.join("target/tools").join(name).exists(), "this test needs `make {name}`");
    let mut command = Command::new(root.join(format!("scripts/{name}.sh")));
    command.arg(verb);
    command
}

/// Starts a server whose clients use the first port.
pub fn launch(folder: TempDir, name: &str, ports: &[u16]) -> Server {
    let [serve, ready] = ["serve", "ready"].map(|verb| {
        let mut command = command(name, verb);
        command.args(ports.iter().map(u16::to_string));
        command
    });
    Server::launch(folder, ports[0], serve, ready, Signal::KILL)
}
