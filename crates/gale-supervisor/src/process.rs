//! A worker's process and its descendants, whether this supervisor started it or adopted it.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use gale_model::launch::LAUNCH_VARIABLE;
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde::{Deserialize, Serialize};
use tokio::process::{Child, Command};

/// Only a parent is told of an exit, so an adopted worker is looked at this often.
const ADOPTED_POLL: Duration = Duration::from_millis(100);

/// Tells one process from any later one with the same pid.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    pid: u32,
    start_ticks: u64,
    boot: String,
}

/// The leader of a process group, which its children share.
pub struct Process {
    fingerprint: Fingerprint,
    child: Option<Child>,
}

/// What `/proc/<pid>/stat` says.
struct Stat {
    exited: bool,
    parent: u32,
    group: u32,
    start_ticks: u64,
    resident_pages: u64,
}

impl Stat {
    fn read(pid: u32) -> Option<Self> {
        let text = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The program's name comes first, and may hold anything.
        let name_end = text.iter().rposition(|&byte| byte == b')')?;
        let fields: Vec<_> = str::from_utf8(&text[name_end + 1..]).ok()?.split_whitespace().collect();
        let number = |index: usize| fields.get(index)?.parse::<u64>().ok();
        // The first thread is a zombie already while the others still hold the port.
        let exited = matches!(*fields.first()?, "Z" | "X") && number(17)? <= 1;
        let (parent, group) = (number(1)? as u32, number(2)? as u32);
        Some(Self { exited, parent, group, start_ticks: number(19)?, resident_pages: number(21)? })
    }
}

fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned()
}

fn as_pid(pid: u32) -> Option<Pid> {
    // As a group, 1 would mean every process.
    Pid::from_raw(i32::try_from(pid).ok().filter(|&pid| pid > 1)?)
}

fn processes() -> impl Iterator<Item = (u32, Stat)> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter_map(|pid| Some((pid, Stat::read(pid)?)))
}

fn members(group: u32) -> impl Iterator<Item = (u32, Stat)> {
    processes().filter(move |(_, stat)| stat.group == group)
}

/// The memory of a worker and its children together. A multilang child is in a group of its own.
pub fn resident_bytes(worker: u32) -> u64 {
    let all: Vec<Stat> = processes().map(|(_, stat)| stat).collect();
    let children = all.iter().filter(|stat| stat.parent == worker);
    let groups: BTreeSet<u32> = children.map(|stat| stat.group).chain([worker]).collect();
    let own = all.iter().filter(|stat| groups.contains(&stat.group));
    own.map(|stat| stat.resident_pages).sum::<u64>() * rustix::param::page_size() as u64
}

/// Kills the processes that were started with this launch file, and returns their number. Another container may have a
/// file at the same path, but then it has a network of its own.
pub fn kill_launched_with(launch_file: &Path) -> usize {
    let variable = [LAUNCH_VARIABLE.as_bytes(), b"=", launch_file.as_os_str().as_encoded_bytes()].concat();
    let network = |pid| fs::read_link(format!("/proc/{pid}/ns/net")).ok();
    let is_launched = |&pid: &u32| {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|it| it == variable)
            && network(pid) == network(std::process::id())
    };
    let launched = processes().map(|(pid, _)| pid).filter(is_launched).filter_map(as_pid);
    launched.filter(|&pid| kill_process(pid, Signal::KILL).is_ok()).count()
}

impl Fingerprint {
    fn is_running(&self) -> bool {
        Stat::read(self.pid).is_some_and(|stat| !stat.exited && stat.start_ticks == self.start_ticks)
    }

    /// Kills the children of a worker that died unwatched. Its group's number may have been reused since, so
    /// only those that work in its folder are taken for its own.
    pub fn kill_leftovers(&self, folder: &Path) {
        let Ok(folder) = folder.canonicalize() else { return };
        let works_there =
            |pid| fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|cwd| cwd.starts_with(&folder));
        for pid in members(self.pid).map(|(pid, _)| pid).filter(|&pid| works_there(pid)).filter_map(as_pid) {
            let _ = kill_process(pid, Signal::KILL);
        }
    }
}

impl Process {
    /// Starts a process in a group of its own, where the supervisor's Ctrl-C does not reach it.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        command.process_group(0);
        let mut attempts = 0;
        let mut child = loop {
            attempts += 1;
            match command.spawn() {
                // Another slot's child may, until its `exec`, hold the descriptor that wrote this executable.
                Err(error) if error.kind() == ErrorKind::ExecutableFileBusy && attempts < 20 => {
                    std::thread::sleep(Duration::from_millis(1));
                }
                other => break other?,
            }
        };
        let Some((pid, stat)) = child.id().and_then(|pid| Some((pid, Stat::read(pid)?))) else {
            child.start_kill()?;
            return Err(io::Error::other("/proc does not show the new process"));
        };
        let fingerprint = Fingerprint { pid, start_ticks: stat.start_ticks, boot: boot_id() };
        Ok(Self { fingerprint, child: Some(child) })
    }

    /// That very process, if it still runs.
    pub fn adopt(fingerprint: &Fingerprint) -> Option<Self> {
        let alive = fingerprint.boot == boot_id() && fingerprint.is_running();
        alive.then(|| Self { fingerprint: fingerprint.clone(), child: None })
    }

    pub fn fingerprint(&self) -> &Fingerprint {
        &self.fingerprint
    }

    pub fn pid(&self) -> u32 {
        self.fingerprint.pid
    }

    pub fn is_running(&self) -> bool {
        self.fingerprint.is_running()
    }

    /// The reading end of its standard error, if that is a pipe.
    pub fn output_pipe(&self) -> Option<fs::File> {
        let path = format!("/proc/{}/fd/2", self.pid());
        // Opened so, a pipe whose writer has just gone does not wait for another.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let pipe = fs::File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
        rustix::fs::fcntl_setfl(&pipe, OFlags::empty()).ok()?;
        pipe.metadata().ok()?.file_type().is_fifo().then_some(pipe)
    }

    /// Asks the worker to stop. It stops its own children.
    pub fn terminate(&self) {
        if let Some(pid) = as_pid(self.pid()).filter(|_| self.fingerprint.is_running()) {
            let _ = kill_process(pid, Signal::TERM);
        }
    }

    /// Kills the worker and its children, unless its pid has gone to another process.
    pub fn kill(&self) {
        let reused =
            Stat::read(self.pid()).is_some_and(|stat| stat.start_ticks != self.fingerprint.start_ticks);
        if let Some(group) = as_pid(self.pid()).filter(|_| !reused) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }

    /// Waits for the exit, and kills what the worker leaves behind. An adopted worker's status is unknown.
    pub async fn exited(&mut self) -> Option<ExitStatus> {
        let status = match &mut self.child {
            Some(child) => child.wait().await.ok(),
            None => {
                while self.fingerprint.is_running() {
                    tokio::time::sleep(ADOPTED_POLL).await;
                }
                None
            }
        };
        self.kill();
        status
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_the_very_same_process_is_adopted_and_its_children_go_with_it() {
        let mut parent = Process::spawn(Command::new("sh").args(["-c", "sleep 60 & wait"])).unwrap();
        let (fingerprint, group) = (parent.fingerprint().clone(), parent.pid());
        let alive = || members(group).filter(|(_, stat)| !stat.exited).count();
        let until = async |count| {
            while alive() != count {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        until(2).await;
        assert!(Process::adopt(&Fingerprint { start_ticks: 1, ..fingerprint.clone() }).is_none());
        assert!(Process::adopt(&Fingerprint { boot: "another".into(), ..fingerprint.clone() }).is_none());

        let mut adopted = Process::adopt(&fingerprint).unwrap();
        adopted.terminate();
        assert_eq!(adopted.exited().await, None);
        tokio::time::timeout(Duration::from_secs(30), until(0)).await.expect("the child must be killed");
        assert!(!parent.exited().await.unwrap().success());
    }
}
