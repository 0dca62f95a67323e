//! A spout's open trees, as its executor sees them, whatever the type of their ids.

use gale_model::launch::Status;

use crate::emit::spout_handle::HandleTasks;
use crate::emit::spout_output::SpoutOutput;
use crate::ledger::Ledger;
use crate::{Failure, SpoutCollector};

/// Trees that are settled together.
#[derive(Clone, Copy)]
pub enum Settlement {
    /// Those that are over the timeout in this epoch, with so many epochs of grace, fail.
    TimedOut { epoch: u32, grace: u32 },
    /// All fail.
    Lost,
    /// Those before the latest barrier are acked.
    Committed,
}

pub trait Trees {
    fn output(&mut self) -> &mut SpoutOutput;

    /// Queues trees for their spouts to hear of.
    fn settle(&mut self, settlement: Settlement);

    /// Whether any settled trees are still queued for their spouts.
    fn has_settled(&self) -> bool;

    /// Whether any trees are open, not counting those that handles emitted.
    fn has_open(&self) -> bool;

    /// Marks the open trees as coming before the barrier that is about to be sent.
    fn seal(&mut self);

    /// Whether every tree is settled, in which case handles can open no more.
    fn close_if_settled(&mut self) -> bool;

    fn update_handles(&mut self, update: &mut dyn FnMut(&mut HandleTasks));
}

impl<Id> Trees for SpoutCollector<Id> {
    fn output(&mut self) -> &mut SpoutOutput {
        &mut self.output
    }

    fn settle(&mut self, settlement: Settlement) {
        let failure = match settlement {
            Settlement::TimedOut { .. } => Some(Failure::TimedOut),
            Settlement::Lost => Some(Failure::Lost),
            Settlement::Committed => None,
        };
        let mut queue = |tree| self.settled.push_back((tree, failure));
        let mut settle = |ledger: &mut Ledger<Id>| match settlement {
            Settlement::TimedOut { epoch, grace } => ledger.expire(epoch, grace, &mut queue),
            Settlement::Lost => ledger.fail_all(&mut queue),
            Settlement::Committed => ledger.remove_sealed(&mut queue),
        };
        settle(&mut self.ledger);
        self.gate.update(|gate| settle(&mut gate.ledger));
    }

    fn has_settled(&self) -> bool {
        !self.settled.is_empty()
    }

    fn has_open(&self) -> bool {
        self.ledger.open_trees() > 0
    }

    fn seal(&mut self) {
        self.ledger.seal();
        self.gate.update(|gate| gate.ledger.seal());
    }

    fn close_if_settled(&mut self) -> bool {
        !self.has_open()
            && !self.has_settled()
            && self.gate.update(|gate| {
                let is_settled = gate.ledger.open_trees() == 0;
                gate.tasks.status = if is_settled { Status::Draining } else { gate.tasks.status };
                is_settled
            })
    }

    fn update_handles(&mut self, update: &mut dyn FnMut(&mut HandleTasks)) {
        self.gate.update(|gate| update(&mut gate.tasks));
    }
}
