//! A server that keeps its port and its data through restarts.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::{Process, Signal, wait_until};

/// A server on a loopback port, with its data in a temporary folder. Dropping it stops it.
pub struct Server {
    /// Where it listens.
    pub port: u16,
    process: Process,
    probe: Command,
    crash: Signal,
    folder: TempDir,
}

impl Server {
    /// Starts `command`, which serves once `probe` succeeds, and which the signal `crash` ends abruptly.
    pub fn launch(folder: TempDir, port: u16, mut command: Command, probe: Command, crash: Signal) -> Self {
        command.current_dir(&folder);
        let process = Process::new(command, folder.path().join("server"));
        let mut server = Self { port, process, probe, crash, folder };
        server.start();
        server
    }

    /// Starts it unless it runs, and waits until it serves.
    pub fn start(&mut self) {
        self.process.start();
        wait_until(&format!("the success of {:?}", self.probe), || {
            assert!(self.process.is_running(), "the server has exited: {:#?}", self.process.finish());
            self.probe.output().expect("the client is installed").status.success()
        });
    }

    /// Ends it as a crash would.
    pub fn stop(&mut self) {
        self.process.signal(Signal::CONT);
        self.process.stop(self.crash);
    }

    /// Crashes it, and starts it again.
    pub fn restart(&mut self) {
        self.stop();
        self.start();
    }

    /// Signals it, for instance to freeze it.
    pub fn signal(&mut self, signal: Signal) {
        self.process.signal(signal);
    }

    /// Its folder.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Runs a command that must succeed, and returns its lines of output.
#[track_caller]
pub(super) fn lines_of(command: &mut Command) -> Vec<String> {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?} failed: {stdout}{stderr}");
    stdout.lines().map(str::to_owned).collect()
}
