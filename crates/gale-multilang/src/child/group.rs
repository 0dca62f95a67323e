//! A process group that cannot outlive this process.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

/// Only this process holds the other end of the guard's input, so `read` returns when it dies, however it does.
const GUARD: &str = r#"trap '' HUP INT TERM; read -r _; /bin/rm -rf -- "$1"; kill -s KILL 0"#;

/// Its members and their descendants are killed when it is dropped, and a terminal's Ctrl-C passes them by.
pub struct Group {
    guard: Child,
    /// A folder for the members, which goes when they do.
    pub scratch: TempDir,
}

impl Group {
    pub fn new() -> Result<Self> {
        let scratch = TempDir::with_prefix("gale-child-").context("cannot make a temporary folder")?;
        let mut guard = Command::new("/bin/sh");
        guard.args(["-c", GUARD, "gale-guard"]).arg(scratch.path()).env_clear().process_group(0);
        guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { guard: guard.spawn().context("cannot run /bin/sh")?, scratch })
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        command.process_group(self.guard.id() as i32).spawn()
    }

    /// The guard is reaped only on drop, so until then the group's number cannot go to another.
    pub fn kill(&self) {
        _ = kill_process_group(Pid::from_child(&self.guard), Signal::KILL);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
        _ = self.guard.wait();
    }
}
