//! Kills the largest worker when a container's memory is nearly used up. Under Kubernetes, the kernel would kill the
//! supervisor and all its workers.

use std::convert::Infallible;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Shared;
use crate::process::resident_bytes;

/// Faster than a worker fills the memory that is left.
const FILL_BYTES_PER_MS: u64 = 4 << 20;
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The supervisor's memory cgroup.
struct Cgroup {
    folder: PathBuf,
    limit_file: &'static str,
    /// The lines of `memory.stat` with what the kernel cannot reclaim.
    counted: [&'static str; 2],
}

impl Cgroup {
    /// In a container, the cgroup's folder may be the root of the mount.
    fn find() -> Option<Self> {
        let own = fs::read_to_string("/proc/self/cgroup").ok()?;
        let versions = [
            (":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", ["total_rss", "total_shmem"]),
            ("0::", "/sys/fs/cgroup", "memory.max", ["anon", "shmem"]),
        ];
        versions.into_iter().find_map(|(mark, root, limit_file, counted)| {
            let path = own.lines().find_map(|line| Some(line.split_once(mark)?.1)).unwrap_or_default();
            let folders = [Path::new(root).join(path.trim_start_matches('/')), root.into()];
            Some(Self {
                folder: folders.into_iter().find(|it| it.join(limit_file).exists())?,
                limit_file,
                counted,
            })
        })
    }

    /// The bytes in use and the limit, if there is one.
    fn read(&self) -> Option<(u64, u64)> {
        let limit = fs::read_to_string(self.folder.join(self.limit_file)).ok()?.trim().parse().ok()?;
        let stat = fs::read_to_string(self.folder.join("memory.stat")).ok()?;
        let counted = stat
            .lines()
            .filter_map(|line| line.split_once(' '))
            .filter(|(name, _)| self.counted.contains(name));
        Some((counted.filter_map(|(_, bytes)| bytes.parse::<u64>().ok()).sum(), limit))
    }
}

pub async fn guard(shared: &Shared) -> Infallible {
    let Some(cgroup) = Cgroup::find() else { return std::future::pending().await };
    loop {
        let mut pause = LONGEST_PAUSE;
        let pids =
            Vec::from_iter(shared.slots.borrow().values().map(|slot| slot.pid).filter(|&pid| pid != 0));
        if let Some((used, limit)) = (!pids.is_empty()).then(|| cgroup.read()).flatten() {
            let room = (limit - limit / 10).saturating_sub(used);
            if room > 0 {
                pause = Duration::from_millis(room / FILL_BYTES_PER_MS).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            } else if let Some((bytes, pid)) =
                culprit(pids.iter().map(|&pid| (resident_bytes(pid), pid)), used)
            {
                let (mb, limit_mb) = (bytes >> 20, limit >> 20);
                let verdict = format!(
                    "used {mb} MB, the most of any worker, when its host's {limit_mb} MB were nearly used up"
                );
                shared.too_large.send_replace((pid, verdict));
                pause = LONGEST_PAUSE / 4;
            }
        }
        tokio::time::sleep(pause).await;
    }
}

/// The largest worker's bytes and pid, unless most of the memory is other programs'.
fn culprit(workers: impl Iterator<Item = (u64, u32)>, used: u64) -> Option<(u64, u32)> {
    let workers = Vec::from_iter(workers);
    let total: u64 = workers.iter().map(|(bytes, _)| bytes).sum();
    workers.into_iter().max().filter(|_| total > used / 2)
}
