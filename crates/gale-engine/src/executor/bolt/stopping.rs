//! How a bolt's executor flushes its tasks, waits for what they hold, and ends.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use super::Executor;
use crate::flow::mail::{Mail, Marker};
use crate::metrics::activity::Call;
use crate::{Bolt, Ending};

/// How often an ending bolt looks whether other threads have settled what it holds.
pub(super) const HELD_POLL: Duration = Duration::from_millis(2);

impl Executor<'_> {
    pub(super) fn flush(&mut self) {
        for place in 0..self.tasks.len() {
            self.call(place, Call::Flush, Bolt::flush);
            if self.is_started && self.out.ending.is_none() {
                self.ensure_running(place);
            }
        }
    }

    /// Whether anything but another input could make the bolt settle what it holds.
    fn may_settle_later(&self) -> bool {
        self.env.has_handle.load(SeqCst)
            || self.env.has_letter_to_store.load(SeqCst)
            || self.next_tick.is_some()
            || self.out.wakes.places() > 0
    }

    pub(super) fn warn_if_holding(&mut self) {
        let held = self.env.held().count();
        // Flushes come further and further apart, so this many have taken a few seconds.
        self.fruitless_flushes = if held > 0 { self.fruitless_flushes + 1 } else { 0 };
        if self.fruitless_flushes == 7 {
            let id = &self.env.component().id;
            tracing::warn!(
                "waiting for {held} tuples that `{id}` holds, until its work on them or its `flush` settles them"
            );
        }
    }

    pub(super) fn end(&mut self) {
        self.out.ending = Some(self.markers.ending());
        if !self.is_halted() {
            self.flush();
            self.wait_for_held();
        }
        let ending = if self.is_halted() { Ending::Halted } else { self.markers.ending() };
        self.clean_up(ending);
        if !self.is_halted() {
            self.out.outlet.output().broadcast(Marker::End(ending));
        }
        self.sender.activity.stop();
        self.env.mark_ended();
    }

    pub(super) fn clean_up(&mut self, ending: Ending) {
        self.out.ending = Some(ending);
        for place in 0..self.tasks.len() {
            self.call(place, Call::Cleanup, Bolt::cleanup);
            self.tasks[place].discard();
        }
        self.env.close_handles();
        self.out.outlet.ship();
    }

    /// Gives other threads, or ticks, the chance to settle what is held, for as long as they make progress.
    fn wait_for_held(&mut self) {
        let wait = |executor: &mut Self| {
            executor.step(Some(Instant::now() + HELD_POLL));
            executor.may_settle_later()
        };
        if self.may_settle_later()
            && let Some(held) = self.wait_while_held_falls(wait)
        {
            let id = &self.env.component().id;
            self.env.shared.journal.record_possible_loss(format!("`{id}` ended with {held} tuples held"));
        }
    }

    /// Returns how many tuples are still held, if that has not fallen for a whole message timeout.
    pub(super) fn wait_while_held_falls(&mut self, wait: impl Fn(&mut Self) -> bool) -> Option<usize> {
        let patience = self.env.shared.plan.settings.message_timeout;
        let (mut fewest, mut since) = (usize::MAX, Instant::now());
        while !self.is_halted() {
            match self.env.held().count() {
                0 => break,
                held if held < fewest => (fewest, since) = (held, Instant::now()),
                held if since.elapsed() > patience => return Some(held),
                _ if wait(self) => {}
                _ => break,
            }
        }
        None
    }

    /// An ended bolt still answers its senders, so that one that was restarted does not wait for credit for ever.
    pub(super) fn reject_late_mail(&mut self) {
        for envelope in self.queue.drain(..) {
            if let Mail::Tuples(batch) = envelope.mail {
                self.inputs.reject_late(&batch);
            }
        }
        if !self.is_halted() {
            self.env.inbox().wait(None);
            self.env.inbox().collect(&mut self.queue);
        }
    }
}
