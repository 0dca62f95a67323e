//! What a source's driver needs of a spout's collector to name origins and to set records aside.

use super::outlet::Link;
use crate::checkpoint::messages::Control;
use crate::dead_letters::writer::Waiter;
use crate::dead_letters::{DeadLetter, Kind};
use crate::flow::record::Verdict;
use crate::{Origin, OriginId, OriginRange, SpoutCollector};

#[doc(hidden)]
impl<Id> SpoutCollector<Id> {
    /// Tells every worker of the offsets from this one on.
    pub fn announce_origins(&mut self, start: Origin) -> OriginRange {
        self.output.ranges += 1;
        let (env, counter) = (&self.output.env, self.output.ranges);
        let range = OriginRange::new(env.executor, counter, start.clone());
        env.shared.tell_all(&Control::Origins { range: range.id, start });
        range
    }

    /// Gives the next emits an origin.
    #[inline]
    pub fn set_origin(&mut self, origin: OriginId) {
        self.output.outlet.set_origin(origin);
    }

    /// Inside [`fail`](crate::Spout::fail): why a bolt has refused the record for good, if one has.
    pub fn take_refusal(&mut self) -> Option<String> {
        self.output.refusal.take()
    }

    /// Keeps a dead letter in the state store, with the next checkpoint or else before `id` is acked.
    pub fn keep_dead_letter(&mut self, letter: &DeadLetter, id: Id) {
        let (env, output) = (std::sync::Arc::clone(&self.output.env), &mut self.output);
        output.attempts += 1;
        env.shared.dead_letters.note_refusal(env.component_index(), &letter.error);
        if env.shared.plan.is_checkpointed {
            return env.keep_with_checkpoint(Kind::Refused, letter);
        }
        let link = Link::new(self.ledger.reserve(), 1);
        self.ledger.open(
            link.root,
            1,
            output.caller.tree(id, u16::MAX, letter.values.as_row().as_bytes().len()),
        );
        env.shared.dead_letters.submit(letter, Waiter::Tree(link.report(Verdict::Progress)), &env.shared);
    }
}
