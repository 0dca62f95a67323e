//! A child's process: its directory, its environment and its end.

use std::env;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use gale_model::config::Config;
use gale_model::launch::{self, LAUNCH_VARIABLE};
use rustix::process::{Pid, Signal, kill_process};

use super::Group;
use crate::{Shell, python};

const RESOURCES: &str = "resources";
pub const EXIT_POLL: Duration = Duration::from_millis(2);

pub struct Process {
    pub child: Child,
    pub group: Group,
}

impl Process {
    /// Starts the child, with a pipe for each of its standard streams.
    pub fn spawn(shell: &Shell, config: &Config) -> Result<Self> {
        let (program, arguments) = shell.argv.split_first().context("its command is empty")?;
        let resources = env::current_dir().context("the working directory is gone")?.join(RESOURCES);
        let variables = launch::environment(config)?;
        let mut path = variables.get("PATH").map(OsString::from).or(env::var_os("PATH")).unwrap_or_default();
        if let Some(appended) = shell.environment.get("PATH") {
            path = joined(path, appended);
        }
        let environment = python::environment(&resources, &path)?;
        if let Some(environment) = &environment {
            path = joined(environment.join("bin"), path);
        }
        let group = Group::new()?;
        let spawn = |program: &str| {
            let mut command = Command::new(program);
            command.args(arguments).env_remove(LAUNCH_VARIABLE).envs(&variables).envs(&shell.environment);
            command.envs((!path.is_empty()).then_some(("PATH", &path)));
            command.envs(environment.iter().map(|environment| ("VIRTUAL_ENV", environment)));
            if shell.in_resources && resources.is_dir() {
                command.current_dir(&resources);
            }
            group.spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))
        };
        let child = spawn(program).or_else(|error| match error.kind() {
            // Storm's examples say `python`, which many hosts have only by its longer name.
            ErrorKind::NotFound if program == "python" => spawn("python3"),
            _ => Err(error),
        });
        Ok(Self { child: child.map_err(|error| unstartable(program, &error))?, group })
    }

    /// Asks the child to stop.
    pub fn terminate(&mut self) {
        if self.exit_within(Duration::ZERO).is_none() {
            _ = kill_process(Pid::from_child(&self.child), Signal::TERM);
        }
    }

    pub fn exit_within(&mut self, patience: Duration) -> Option<ExitStatus> {
        let deadline = Instant::now() + patience;
        loop {
            match self.child.try_wait() {
                Ok(None) if Instant::now() < deadline => std::thread::sleep(EXIT_POLL),
                status => return status.ok().flatten(),
            }
        }
    }

    pub fn kill(&mut self) {
        self.group.kill();
        // The child may have left its process group.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// An empty entry of a PATH would mean the working directory.
fn joined(first: impl Into<OsString>, second: impl Into<OsString>) -> OsString {
    let parts: Vec<_> = [first.into(), second.into()].into_iter().filter(|part| !part.is_empty()).collect();
    parts.join(":".as_ref())
}

fn unstartable(program: &str, error: &io::Error) -> anyhow::Error {
    let hint = match error.kind() {
        ErrorKind::NotFound if program.contains(' ') => "; give each argument as an item of its own",
        ErrorKind::NotFound if program.contains('/') => {
            "; check the file and the interpreter on its first line"
        }
        ErrorKind::NotFound => "; it is not on the PATH of this host's workers",
        _ => "",
    };
    anyhow!("cannot run `{program}`: {error}{hint}")
}
