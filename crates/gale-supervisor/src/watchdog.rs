//! Whether a running worker must be killed, judged from what the supervisor sees of it each second.

use std::time::{Duration, SystemTime};

use gale_cluster::settings::WorkerSettings;

pub const PERIOD: Duration = Duration::from_secs(1);

pub struct Watchdog {
    settings: WorkerSettings,
    last_heartbeat: Option<SystemTime>,
    /// Counted in checks and not on a clock, so that a pause of the whole host condemns nobody.
    silence: Duration,
}

impl Watchdog {
    pub fn new(settings: WorkerSettings) -> Self {
        Self { settings, last_heartbeat: None, silence: Duration::ZERO }
    }

    /// Takes in one period's facts, and returns why the worker must go, if it must. `heartbeat` is `None` until
    /// its first. Memory is measured only if there is a limit.
    pub fn verdict(
        &mut self,
        heartbeat: Option<SystemTime>,
        resident_mb: impl FnOnce() -> u64,
    ) -> Option<String> {
        let beat = heartbeat.is_some() && heartbeat != self.last_heartbeat;
        self.silence = if beat { Duration::ZERO } else { self.silence + PERIOD };
        self.last_heartbeat = heartbeat.or(self.last_heartbeat);
        let WorkerSettings { silence_limit, start_limit, .. } = self.settings;
        let (limit, symptom, key) = match self.last_heartbeat {
            Some(_) => (silence_limit, "was frozen", "supervisor.worker.timeout.secs"),
            None => (start_limit, "did not reach `gale::run`", "supervisor.worker.start.timeout.secs"),
        };
        if self.silence >= limit {
            return Some(format!("{symptom} for {limit:?} ({key})"));
        }
        let (limit, resident) = (self.settings.memory_limit_mb?, resident_mb());
        (resident > limit)
            .then(|| format!("used {resident} MB, over its {limit} MB (gale.worker.memory.limit.mb)"))
    }
}

#[cfg(test)]
mod tests {
    use gale_model::config::Config;

    use super::*;

    fn checks_until_verdict(heartbeat: impl Fn(u64) -> Option<u64>) -> Option<u64> {
        let mut watchdog = Watchdog::new(WorkerSettings::read(&Config::new()).unwrap());
        let time = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        (1..1000).find(|&check| watchdog.verdict(heartbeat(check).map(time), || u64::MAX).is_some())
    }

    #[test]
    fn silence_has_one_limit_before_the_first_heartbeat_and_another_after() {
        assert_eq!(checks_until_verdict(|_| None), Some(120));
        assert_eq!(checks_until_verdict(|check| Some(check.min(50))), Some(60));
        assert_eq!(checks_until_verdict(|check| Some(5000 - check / 3)), None, "the clock may go backwards");
    }
}
