//! Which worker to move when workers that nimbus hears cannot hear each other.

use std::time::Duration;

use super::timers::Condition;
use super::{Planner, Step};

/// How long a worker stays cut off before it is moved, on top of the 10 s before it reports that. A move costs a
/// worker its memory, and networks often heal.
pub const CUT_OFF_AFTER: Duration = Duration::from_secs(20);
/// If a move did not help, the fault is not the slot's, and trying slot after slot would only do harm.
pub const CUT_OFF_REST: Duration = Duration::from_secs(3600);

impl Planner<'_> {
    /// The workers that have long lacked the most connections, of which one should move. Among equals a higher
    /// index comes first: that worker is the one dialled, so a closed port would be its own.
    pub(super) fn cut_off_workers(&mut self) -> Vec<usize> {
        let cuts = Vec::from_iter(self.workers().map(|worker| self.cuts(worker)));
        let most = cuts.iter().copied().max().filter(|&most| most > 0);
        let worst = self.workers().rev().filter(|&worker| Some(cuts[worker]) == most);
        worst.filter(|&worker| self.has_waited(worker)).collect()
    }

    /// A YAML topology's worker is its supervisor's program. So after an upgrade, one that has restarted may be of a later
    /// release than its peers, and unable to talk to them.
    pub(super) fn restart_outdated_worker(&self) -> Option<Step> {
        let report = |worker: usize| self.observed.attached(self.record, worker);
        let outdated = self.workers().find(|&worker| {
            report(worker).is_some_and(|own| {
                let mut peers = own.unreachable_peers.iter().filter_map(|&peer| report(peer as usize));
                peers.any(|peer| peer.wire_version > own.wire_version)
            })
        })?;
        let mut record = self.record.clone();
        record.assignment.workers[outdated].epoch += 1;
        record.successors.insert(outdated);
        Some(Step::update(record, format!("restarted worker {outdated}, since a peer is of a later release")))
    }

    /// Counts the worker's broken connections that both ends report. A peer that is down reports nothing, and is
    /// handled as lost instead.
    fn cuts(&self, worker: usize) -> usize {
        let unreachable = |from: usize| {
            self.observed.attached(self.record, from).map_or(&[][..], |report| &report.unreachable_peers)
        };
        let is_mutual = |peer: &&u32| unreachable(**peer as usize).contains(&(worker as u32));
        unreachable(worker).iter().filter(is_mutual).count()
    }

    fn has_waited(&mut self, worker: usize) -> bool {
        let last_move = self.record.cut_off_unix_ms.get(&worker);
        self.has_lasted(Condition::CutOff(worker, self.record.workers()[worker].epoch), CUT_OFF_AFTER)
            && last_move.is_none_or(|moved| self.has_passed(moved + CUT_OFF_REST.as_millis() as u64))
    }
}
