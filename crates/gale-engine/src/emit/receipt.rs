//! The duty to ack or fail an input after the call that delivered it.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use gale_model::assignment::TaskId;
use gale_model::value::Values;
use gale_proto::figures::Additive;
use gale_proto::v1::{InputFigures, Mean};
use smallvec::SmallVec;

use super::outlet::{Address, Link, Outlet};
use crate::Result;
use crate::executor::TaskEnvironment;
use crate::flow::record::{Ack, Verdict};
use crate::metrics::sampler::Timer;

/// Nearly every tuple is in one tree or none.
pub(super) type Links = SmallVec<[Link; 1]>;
pub(super) type Anchors<'a> = SmallVec<[&'a Receipt; 1]>;

/// Keeps an input's trees open until it is acked or failed. Dropping it fails it.
///
/// It may be sent to another thread. On the bolt's own thread, [`Collector::ack`](crate::Collector::ack)
/// is faster than [`ack`](Self::ack), because it sends acks in batches.
#[must_use = "dropping a receipt fails its tuple"]
pub struct Receipt {
    links: Links,
    env: Arc<TaskEnvironment>,
    pub(super) queued: Instant,
    /// Its stream's position among the bolt's inputs. A tick has none.
    pub(super) input: Option<u32>,
    timer: Timer,
    is_settled: bool,
}

impl Receipt {
    pub(super) fn new(
        links: Links,
        queued: Instant,
        input: Option<u32>,
        timer: Timer,
        env: Arc<TaskEnvironment>,
    ) -> Self {
        env.held().fetch_add(1, SeqCst);
        Self { links, env, queued, input, timer, is_settled: false }
    }

    /// Acks the tuple, from any thread.
    pub fn ack(mut self) {
        // What a bolt has handed to other threads is a queue like any other.
        self.env.note_wait(self.queued, Instant::now());
        self.settle_now(Verdict::Progress);
    }

    /// Fails the tuple, from any thread.
    pub fn fail(self) {}

    /// Starts the message timeout of the tuple's trees again.
    pub fn reset_timeout(&self) {
        self.post(Verdict::ResetTimeout);
    }

    pub(super) fn is_tracked(&self) -> bool {
        !self.links.is_empty()
    }

    fn post(&self, verdict: Verdict) {
        self.links.iter().for_each(|link| self.env.shared.post_ack(link.report(verdict)));
    }

    pub(super) fn settle(&mut self, verdict: Verdict, send: impl FnMut(Ack)) {
        self.is_settled = true;
        if verdict == Verdict::Fail && !self.is_tracked() {
            self.env.record_untracked_failure();
        }
        self.links.iter().map(|link| link.report(verdict)).for_each(send);
    }

    #[inline]
    pub(super) fn count(&self, verdict: Verdict, input: &mut InputFigures) {
        if verdict == Verdict::Fail {
            input.failed += 1;
        } else {
            input.acked += 1;
            input.process.add(&self.timer.stop().map(|(seconds, weight)| Mean::of(seconds, weight)));
        }
    }

    fn settle_now(&mut self, verdict: Verdict) {
        let env = Arc::clone(&self.env);
        if let Some(input) = self.input {
            env.meter().update_input(input as usize, |input| self.count(verdict, input));
        }
        self.settle(verdict, |ack| env.shared.post_ack(ack));
    }
}

impl AsRef<Self> for Receipt {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        if !self.is_settled {
            self.settle_now(Verdict::Fail);
        }
        self.env.held().fetch_sub(1, SeqCst);
    }
}

/// Emits a tuple that joins the trees of `input` and of all `anchors`, each tree once.
pub(super) fn emit_anchored(
    outlet: &mut Outlet,
    from: TaskId,
    to: Address,
    (input, anchors): (&[Link], &[&Receipt]),
    values: impl Values,
) -> Result<()> {
    let result = match (input, anchors) {
        (links, []) => outlet.emit(from, to, links, values),
        ([], [only]) => outlet.emit(from, to, &only.links, values),
        _ => {
            let mut parents: Vec<&Link> = anchors.iter().flat_map(|held| &held.links).chain(input).collect();
            parents.sort_by_key(|link| link.root);
            parents.dedup_by_key(|link| link.root);
            let links: Links = parents.iter().map(|parent| Link::new(parent.root, 0)).collect();
            let result = outlet.emit(from, to, &links, values);
            parents.iter().zip(&links).for_each(|(parent, link)| parent.add(link.edges.get()));
            result
        }
    };
    // The anchors must not be acked as if their child had been processed.
    result.map(drop).inspect_err(|_| anchors.iter().for_each(|held| held.post(Verdict::Fail)))
}
