//! A spout's clock for message timeouts.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use gale_model::settings::TopologySettings;

use crate::ledger::EPOCHS_PER_TIMEOUT;

pub struct Timeouts {
    enabled: bool,
    timeout: Duration,
    epoch: u32,
    next_epoch: Instant,
    /// The longest queue that each bolt has reported lately, and when the last report came.
    delays: HashMap<usize, Duration>,
    last_delay: Instant,
}

impl Timeouts {
    pub fn new(settings: &TopologySettings, now: Instant) -> Self {
        let (enabled, timeout) = (settings.timeouts_enabled, settings.message_timeout);
        Self { enabled, timeout, epoch: 0, next_epoch: now, delays: HashMap::default(), last_delay: now }
    }

    pub fn next_epoch(&self) -> Option<Instant> {
        self.enabled.then_some(self.next_epoch)
    }

    pub fn note_delay(&mut self, component: usize, waited: Duration, now: Instant) {
        let longest = self.delays.entry(component).or_default();
        *longest = waited.max(*longest);
        self.last_delay = now;
    }

    /// If a new epoch has begun, its number and the epochs of grace that queues have earned.
    pub fn advance(&mut self, now: Instant) -> Option<(u32, u32)> {
        let length = self.timeout / EPOCHS_PER_TIMEOUT;
        let passed = 1 + now.checked_duration_since(self.next_epoch()?)?.div_duration_f64(length) as u32;
        self.epoch = self.epoch.wrapping_add(passed);
        self.next_epoch += length * passed;
        if now - self.last_delay > self.timeout {
            self.delays.clear();
        }
        let grace = self.delays.values().fold(Duration::ZERO, |sum, &waited| sum.saturating_add(waited));
        Some((self.epoch, grace.div_duration_f64(length).ceil() as u32))
    }
}

#[cfg(test)]
mod tests {
    use gale_model::config::Config;

    use super::*;

    #[test]
    fn queues_earn_grace_until_a_timeout_passes_without_a_report() {
        let config = Config::from_iter([("topology.message.timeout.secs", 16)]);
        let start = Instant::now();
        let at = |millis| start + Duration::from_millis(millis);
        let mut timeouts = Timeouts::new(&TopologySettings::read(&config).unwrap(), start);
        assert_eq!([0, 900, 3100].map(|now| timeouts.advance(at(now))), [Some((1, 0)), None, Some((4, 0))]);
        for (component, secs) in [(1, 5), (1, 3), (2, 4)] {
            timeouts.note_delay(component, Duration::from_secs(secs), at(4000));
        }
        assert_eq!([20_000, 21_000].map(|now| timeouts.advance(at(now))), [Some((21, 9)), Some((22, 0))]);
    }
}
