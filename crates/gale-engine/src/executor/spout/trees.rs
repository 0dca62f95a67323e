//! How a spout's executor settles trees, and tells its tasks of them.

use std::time::Instant;

use gale_model::launch::Status;

use super::Executor;
use crate::flow::record::Ack;
use crate::ledger::{Ledger, Outcome, Tree};
use crate::metrics::activity::Call;
use crate::{Failure, Spout, SpoutCollector};

impl<S: Spout> Executor<'_, S> {
    #[inline]
    pub(super) fn apply(&mut self, ack: Ack) {
        if let Some((tree, outcome)) = self.out.apply(ack) {
            self.deliver(tree, (outcome == Outcome::Failed).then_some(Failure::Failed));
        }
    }

    pub(super) fn fail_trees(
        &mut self,
        why: Failure,
        select: impl Fn(&mut Ledger<S::Id>, &mut dyn FnMut(Tree<S::Id>)),
    ) {
        self.settle_trees(Some(why), select);
    }

    pub(super) fn settle_trees(
        &mut self,
        failure: Option<Failure>,
        select: impl Fn(&mut Ledger<S::Id>, &mut dyn FnMut(Tree<S::Id>)),
    ) {
        let SpoutCollector { ledger, settled, gate, .. } = &mut self.out;
        let mut settle = |tree| settled.push_back((tree, failure));
        select(ledger, &mut settle);
        gate.update(|gate| select(&mut gate.ledger, &mut settle));
    }

    /// Those that these calls add wait for the next time, so that a replay that keeps failing cannot trap us.
    #[inline]
    pub(super) fn deliver_settled(&mut self) {
        for _ in 0..self.out.settled.len() {
            if let Some((tree, failure)) = self.out.settled.pop_front() {
                self.deliver(tree, failure);
            }
        }
    }

    #[inline]
    fn deliver(&mut self, tree: Tree<S::Id>, failure: Option<Failure>) {
        let (place, slot) = (usize::from(tree.task), &mut self.slots[usize::from(tree.task)]);
        if slot.task.life != tree.life {
            return;
        }
        if self.debug {
            log_outcome(slot.task.id, failure);
        }
        if let Some(failure) = failure {
            self.out.failure = failure;
            self.out.outlet.tally().tree_failed(tree.stream, failure);
            slot.may_replay = true;
            // A replay may end up held, so it needs a flush of its own.
            self.flush_pauses.reset();
            self.next_flush = self.next_flush.min(Instant::now() + self.flush_pauses.step());
            self.call(place, Call::Fail, |spout, out| spout.fail(tree.id, out));
        } else {
            self.out.outlet.tally().tree_acked(tree.stream, tree.timer);
            self.call(place, Call::Ack, |spout, out| spout.ack(tree.id, out));
        }
    }

    /// Whether every tree is settled, in which case handles can open no more.
    pub(super) fn close_if_settled(&mut self) -> bool {
        self.out.ledger.open_trees() == 0
            && self.out.settled.is_empty()
            && self.out.gate.update(|gate| {
                let is_settled = gate.ledger.open_trees() == 0;
                gate.status = if is_settled { Status::Draining } else { gate.status };
                is_settled
            })
    }
}

#[cold]
fn log_outcome(task: u32, failure: Option<Failure>) {
    tracing::info!(task, "{}", if failure.is_none() { "ack" } else { "fail" });
}
