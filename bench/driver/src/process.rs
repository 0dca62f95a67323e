//! Child processes that do not outlive the driver, and waits that end.

use std::fs::File;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use procfs::process::Stat;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// How long any step of starting or stopping may take.
pub const PATIENCE: Duration = Duration::from_secs(90);
const POLL_GAP: Duration = Duration::from_millis(50);

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Turns a signal into an error from the next wait, so that children are stopped on the way out.
pub fn catch_interrupts() -> Result<()> {
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, INTERRUPTED.clone())?;
    }
    Ok(())
}

pub fn check_interrupt() -> Result<()> {
    ensure!(!INTERRUPTED.load(Ordering::Relaxed), "interrupted");
    Ok(())
}

pub fn wait_for(what: &str, limit: Duration, mut done: impl FnMut() -> Result<bool>) -> Result<()> {
    let began = Instant::now();
    while !done()? {
        check_interrupt()?;
        ensure!(began.elapsed() < limit, "waited {} s for {what}", limit.as_secs());
        std::thread::sleep(POLL_GAP);
    }
    Ok(())
}

/// Distinct loopback ports that nothing listens on.
pub fn free_ports<const N: usize>() -> Result<[u16; N]> {
    let listeners = [(); N].map(|()| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
    let mut ports = [0; N];
    for (port, listener) in ports.iter_mut().zip(listeners) {
        *port = listener?.local_addr()?.port();
    }
    Ok(ports)
}

/// The kernel's figures for a process, unless it has exited.
pub fn stat(pid: u32) -> Option<Stat> {
    let stat = procfs::process::Process::new(pid as i32).and_then(|process| process.stat());
    stat.ok().filter(|stat| stat.state != 'Z')
}

pub fn resident_bytes(stat: &Stat) -> u64 {
    stat.rss * procfs::page_size()
}

/// A child that is killed, with its descendants, when this is dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn spawn(command: &mut Command, log: &Path) -> Result<Self> {
        let output = File::options().create(true).append(true).open(log)?;
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        // In its own group it is spared Ctrl-C, which would orphan its descendants.
        let child = command.process_group(0).spawn();
        let child = child.with_context(|| format!("cannot start {}", command.get_program().display()))?;
        Ok(Self { child, log: log.to_owned() })
    }

    /// Whether it has exited. An exit with a failure is an error.
    pub fn exited(&mut self) -> Result<bool> {
        let Some(status) = self.child.try_wait()? else { return Ok(false) };
        ensure!(status.success(), "{status}; see {}", self.log.display());
        Ok(true)
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Kills it, but not its descendants.
    pub fn crash(&mut self) -> Result<()> {
        self.child.kill()?;
        Ok(self.child.wait().map(drop)?)
    }

    pub fn finish(mut self) -> Result<()> {
        wait_for("a command to end", PATIENCE, || self.exited())
    }

    pub fn wait_for_port(&mut self, port: u16) -> Result<()> {
        wait_for(&format!("port {port} to open"), PATIENCE, || {
            ensure!(!self.exited()?, "a daemon stopped; see {}", self.log.display());
            Ok(TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok())
        })
    }

    pub fn resident_bytes(&self) -> Result<u64> {
        let stat = stat(self.child.id());
        Ok(resident_bytes(&stat.with_context(|| format!("a daemon stopped; see {}", self.log.display()))?))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Once the child is reaped its id may be someone else's.
        if !matches!(self.child.try_wait(), Ok(None)) {
            return;
        }
        for pid in family(self.child.id() as i32).into_iter().filter_map(Pid::from_raw) {
            let _ = kill_process(pid, Signal::KILL);
        }
        let _ = self.child.wait();
    }
}

/// A process and its descendants, parents first.
pub fn family(root: i32) -> Vec<i32> {
    let all = procfs::process::all_processes().into_iter().flatten();
    let all: Vec<_> = all.filter_map(|process| process.ok()?.stat().ok()).collect();
    let mut family = vec![root];
    let mut visited = 0;
    while let Some(&parent) = family.get(visited) {
        family.extend(all.iter().filter(|stat| stat.ppid == parent).map(|stat| stat.pid));
        visited += 1;
    }
    family
}
