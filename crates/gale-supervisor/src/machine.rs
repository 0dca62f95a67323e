//! A slot as a state machine, with no processes, files or clocks in it.

use std::time::{Duration, Instant};

use gale_model::backoff::Backoff;
use gale_proto::v1::SlotState;

use crate::job::{Job, Wanted};

/// A worker that has run for this long is no longer in a crash loop.
const STABLE_AFTER: Duration = Duration::from_secs(10);
/// How long a failure stays on show after the worker has come back.
const FAILURE_SHOWN: Duration = Duration::from_secs(60);
const RESTART_PAUSES: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(10));

/// Why a worker is not running.
#[derive(Debug)]
pub struct Failure {
    /// Completes the sentence "the worker …".
    pub message: String,
    /// Whether another host might do better.
    pub host_at_fault: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Down { retry_at: Option<Instant> },
    Running { since: Instant },
    Stopping { kill_at: Option<Instant> },
}

/// What the slot's task must do next.
#[derive(Debug, PartialEq)]
pub enum Action {
    /// Start the job's worker, then report `started` or `failed`. With `unpack`, its files are made anew first.
    Start {
        unpack: bool,
    },
    Terminate,
    Kill,
    /// Delete the slot's files.
    Clear,
    /// Nothing is due before this time, unless the process exits or the records change.
    Wait(Option<Instant>),
}

pub struct Machine {
    job: Option<Job>,
    phase: Phase,
    /// Processes started for this job, by this supervisor and those before it.
    starts: u32,
    failures_in_a_row: u32,
    failure: Option<Failure>,
    /// Whether the job came from disk without a live process, and so may be long out of date.
    unconfirmed: bool,
    shutdown_grace: Duration,
}

impl Machine {
    pub fn new(shutdown_grace: Duration) -> Self {
        let phase = Phase::Down { retry_at: None };
        Self {
            job: None,
            phase,
            starts: 0,
            failures_in_a_row: 0,
            failure: None,
            unconfirmed: false,
            shutdown_grace,
        }
    }

    /// Takes over what an earlier supervisor left.
    pub fn inherit(&mut self, job: Job, starts: u32, alive: bool, now: Instant) {
        (self.job, self.starts, self.unconfirmed) = (Some(job), starts, !alive);
        if alive {
            self.phase = Phase::Running { since: now };
        }
    }

    pub fn job(&self) -> Option<&Job> {
        self.job.as_ref()
    }

    pub fn starts(&self) -> u32 {
        self.starts
    }

    pub fn next(&mut self, wanted: Wanted, now: Instant) -> Action {
        let outdated = self.job.as_ref().is_some_and(|job| !wanted.allows(job));
        if let (Wanted::Run(latest), false) = (wanted, outdated) {
            (self.job, self.unconfirmed) = (Some(latest), false);
        }
        match self.phase {
            Phase::Running { .. } if outdated => {
                self.phase = Phase::Stopping { kill_at: Some(now + self.shutdown_grace) };
                Action::Terminate
            }
            Phase::Running { since } => {
                if now >= since + STABLE_AFTER {
                    self.failures_in_a_row = 0;
                }
                if now >= since + FAILURE_SHOWN {
                    self.failure = None;
                }
                let due = if self.failures_in_a_row > 0 { STABLE_AFTER } else { FAILURE_SHOWN };
                Action::Wait(self.failure.as_ref().map(|_| since + due))
            }
            Phase::Stopping { kill_at: Some(kill_at) } if now >= kill_at => {
                self.phase = Phase::Stopping { kill_at: None };
                Action::Kill
            }
            Phase::Stopping { kill_at } => Action::Wait(kill_at),
            Phase::Down { .. } if outdated => {
                *self = Self::new(self.shutdown_grace);
                Action::Clear
            }
            Phase::Down { .. } if self.job.is_none() || self.unconfirmed => Action::Wait(None),
            Phase::Down { retry_at: Some(retry_at) } if now < retry_at => Action::Wait(Some(retry_at)),
            // Only one crash of a sound worker keeps its files, for speed; otherwise they may be what is wrong.
            Phase::Down { .. } => Action::Start { unpack: self.failures_in_a_row != 1 || self.starts == 0 },
        }
    }

    pub fn started(&mut self, now: Instant) {
        self.starts += 1;
        self.phase = Phase::Running { since: now };
    }

    /// The process has exited, or could not be started. Returns the failure unless the exit was asked for.
    pub fn failed(&mut self, failure: Failure, now: Instant) -> Option<&Failure> {
        if matches!(self.phase, Phase::Stopping { .. }) {
            self.phase = Phase::Down { retry_at: None };
            return None;
        }
        let backoff = self.failures_in_a_row.checked_sub(1).map(|pauses| RESTART_PAUSES.after(pauses));
        self.phase = Phase::Down { retry_at: backoff.map(|backoff| now + backoff) };
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        Some(self.failure.insert(failure))
    }

    /// The slot as the API shows it.
    pub fn state(&self, port: u16, pid: Option<u32>) -> SlotState {
        let free = SlotState { port: port.into(), ..Default::default() };
        let Some(job) = &self.job else { return free };
        SlotState {
            topology_id: job.record.id.clone(),
            generation: job.record.generation(),
            epoch: job.epoch(),
            pid: pid.unwrap_or(0),
            started: self.starts > 0,
            restarts: self.starts.saturating_sub(1),
            failure: self.failure.as_ref().map(|failure| failure.message.clone()).unwrap_or_default(),
            failures_in_a_row: self.failures_in_a_row,
            host_at_fault: self.failure.as_ref().is_some_and(|failure| failure.host_at_fault),
            ..free
        }
    }
}

#[cfg(test)]
mod tests {
    use gale_cluster::records::TopologyRecord;
    use serde_json::json;

    use super::*;

    const GRACE: Duration = Duration::from_secs(3);

    fn job(epoch: u64) -> Job {
        let record: TopologyRecord = serde_json::from_value(json!({
            "id": "t-1-0", "owner": "", "submitted_unix_ms": 0, "state": "active",
            "successors": [], "shunned": [], "cut_off_unix_ms": {}, "log_levels": {}, "stored_keys": {},
            "release": {
                "topology": {"name": "t", "graph": {"components": []}, "config": {}},
                "package": "0".repeat(64), "submit_dir": "/",
            },
            "assignment": {
                "generation": 1,
                "workers": [{"supervisor": "s", "host": "h", "port": 1, "epoch": epoch, "executors": []}],
            },
        }))
        .unwrap();
        Job { record: record.into(), worker: 0 }
    }

    fn crash() -> Failure {
        Failure { message: "crashed".into(), host_at_fault: false }
    }

    fn running(now: Instant) -> Machine {
        let mut machine = Machine::new(GRACE);
        assert_eq!(machine.next(Wanted::Run(job(1)), now), Action::Start { unpack: true });
        machine.started(now);
        machine
    }

    #[test]
    fn the_first_restart_is_at_once_and_a_crash_loop_backs_off_until_the_worker_is_stable() {
        let mut now = Instant::now();
        let mut machine = running(now);
        machine.failed(crash(), now);
        assert_eq!(machine.next(Wanted::Run(job(1)), now), Action::Start { unpack: false });
        for millis in [100, 200, 400, 800, 1600, 3200, 6400, 10_000, 10_000] {
            machine.started(now);
            machine.failed(crash(), now);
            let retry_at = now + Duration::from_millis(millis);
            assert_eq!(machine.next(Wanted::Run(job(1)), now), Action::Wait(Some(retry_at)));
            now = retry_at;
            assert_eq!(machine.next(Wanted::Run(job(1)), now), Action::Start { unpack: true });
        }
        machine.started(now);
        now += STABLE_AFTER;
        machine.next(Wanted::Run(job(1)), now);
        machine.failed(crash(), now);
        assert_eq!(machine.next(Wanted::Run(job(1)), now), Action::Start { unpack: false });
    }

    #[test]
    fn a_replaced_worker_is_gone_before_its_successor_starts() {
        let now = Instant::now();
        let mut machine = running(now);
        assert_eq!(machine.next(Wanted::Run(job(2)), now), Action::Terminate);
        assert_eq!(machine.next(Wanted::Run(job(2)), now), Action::Wait(Some(now + GRACE)));
        assert_eq!(machine.next(Wanted::Run(job(2)), now + GRACE), Action::Kill);
        assert!(machine.failed(crash(), now).is_none());
        assert_eq!(machine.next(Wanted::Run(job(2)), now), Action::Clear);
        assert_eq!(machine.next(Wanted::Run(job(2)), now), Action::Start { unpack: true });
        assert_eq!(machine.starts(), 0);
    }

    #[test]
    fn without_the_records_only_a_worker_that_was_found_alive_is_restarted() {
        let now = Instant::now();
        let [mut alive, mut dead] = [(); 2].map(|()| Machine::new(GRACE));
        alive.inherit(job(1), 1, true, now);
        assert_eq!(alive.next(Wanted::Unknown, now), Action::Wait(None));
        alive.failed(crash(), now);
        assert_eq!(alive.next(Wanted::Unknown, now), Action::Start { unpack: false });

        dead.inherit(job(1), 1, false, now);
        assert_eq!(dead.next(Wanted::Unknown, now), Action::Wait(None));
        assert_eq!(dead.next(Wanted::Run(job(1)), now), Action::Start { unpack: true });
    }
}
