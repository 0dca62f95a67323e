//! A child process that can be stopped and started again, and never outlives its test.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::{wait_for, wait_until};

/// Signals a process that the test has started, directly or through a daemon.
pub fn send(pid: u32, signal: Signal) {
    let _ = kill_process(Pid::from_raw(pid as i32).expect("a pid is positive"), signal);
}

/// Whether a process exists and is no zombie.
pub fn is_alive(pid: u32) -> bool {
    fs::read_link(format!("/proc/{pid}/cwd")).is_ok()
}

/// The processes that work in this folder or below it.
pub fn processes_in(folder: &Path) -> Vec<u32> {
    let entries = fs::read_dir("/proc").expect("/proc is mounted").flatten();
    let inside = entries
        .filter(|entry| fs::read_link(entry.path().join("cwd")).is_ok_and(|cwd| cwd.starts_with(folder)));
    inside.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// A command, and its process while it has one.
pub struct Process {
    /// What the next start runs.
    pub command: Command,
    /// Its output goes to this path with the extensions `out` and `err`.
    output: PathBuf,
    child: Option<Child>,
}

/// How a process ended, and what it printed.
#[derive(Debug)]
pub struct Outcome {
    /// Its exit status.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Process {
    /// A process that has not been started.
    pub fn new(command: Command, output: PathBuf) -> Self {
        Self { command, output, child: None }
    }

    /// Starts it, unless it runs.
    pub fn start(&mut self) {
        if self.is_running() {
            return;
        }
        let append =
            |extension| File::options().create(true).append(true).open(self.output.with_extension(extension));
        let [out, err] = ["out", "err"].map(|extension| append(extension).unwrap());
        let child = self.command.stdin(Stdio::null()).stdout(out).stderr(err).spawn();
        self.child = Some(child.unwrap_or_else(|error| panic!("cannot run {:?}: {error}", self.command)));
    }

    /// Whether it has been started and has not exited.
    pub fn is_running(&mut self) -> bool {
        self.child.as_mut().is_some_and(|child| child.try_wait().unwrap().is_none())
    }

    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.child.as_ref().expect("it has been started").id()
    }

    /// Signals it, if it runs.
    pub fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            send(self.pid(), signal);
        }
    }

    /// Waits for its exit.
    #[track_caller]
    pub fn finish(&mut self) -> Outcome {
        let child = self.child.as_mut().expect("it has been started");
        let status = wait_for(&format!("the exit of {:?}", self.command), || child.try_wait().unwrap());
        Outcome { status, stdout: self.read("out"), stderr: self.stderr() }
    }

    /// Signals it and waits for its exit.
    #[track_caller]
    pub fn stop(&mut self, signal: Signal) -> Outcome {
        self.signal(signal);
        self.finish()
    }

    /// Ends it as a crash would.
    pub fn kill(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill();
            let _ = child.wait();
        }
    }

    /// What all of its runs have written to standard output.
    pub fn stdout(&self) -> String {
        self.read("out")
    }

    /// What all of its runs have written to standard error.
    pub fn stderr(&self) -> String {
        self.read("err")
    }

    /// Waits until it has written this to standard error.
    #[track_caller]
    pub fn wait_for_line(&self, text: &str) {
        wait_until(&format!("`{text}` from {:?}", self.command), || self.stderr().contains(text));
    }

    fn read(&self, extension: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.output.with_extension(extension)).unwrap_or_default())
            .into_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Outcome {
    /// Asserts success, and returns the standard output.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.status.success(), "{self:#?}");
        self.stdout
    }

    /// Asserts a failure with exactly one error message, which says `expected`.
    #[track_caller]
    pub fn refused(&self, expected: &str) {
        let errors: Vec<_> = self.stderr.lines().filter(|line| line.starts_with("error: ")).collect();
        let one_clear_message = matches!(errors[..], [only] if only.contains(expected));
        assert!(self.status.code() == Some(1) && one_clear_message, "expected `{expected}` in {self:#?}");
    }
}
