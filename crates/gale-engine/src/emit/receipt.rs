//! The duty to ack or fail an input after the call that delivered it.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use gale_model::assignment::TaskId;
use gale_model::graph::DEAD_LETTER_STREAM;
use gale_model::value::Values;
use gale_proto::figures::Additive;
use gale_proto::v1::{InputFigures, Mean};
use smallvec::SmallVec;

use super::dead_letters::letter;
use super::held::OwnedTuple;
use super::outlet::{Address, Link, Outlet};
use crate::executor::TaskEnvironment;
use crate::flow::record::{Ack, Root, Verdict};
use crate::metrics::sampler::Timer;
use crate::origin::OriginId;
use crate::{Error, Result};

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
    pub(super) env: Arc<TaskEnvironment>,
    pub(super) origin: OriginId,
    pub(super) queued: Instant,
    /// Its stream's position among the bolt's inputs. A tick has none.
    pub(super) input: Option<u32>,
    timer: Timer,
    /// Where it counts among the held tuples.
    group: bool,
    is_settled: bool,
    /// Only a bolt that keeps its inputs pays for this copy.
    pub(super) kept: Option<Box<KeptInput>>,
}

/// What it takes to make a dead letter of a deferred input.
pub(super) struct KeptInput {
    pub input: OwnedTuple,
    pub task: TaskId,
    /// Why an emit that was anchored to it was refused. Its ack then makes a dead letter.
    pub refusal: OnceCell<String>,
}

/// The error of a dead letter whose bolt gave none.
pub(super) const NO_CAUSE: &str = "the bolt failed it";

impl Receipt {
    pub(super) fn new(
        links: Links,
        queued: Instant,
        input: Option<u32>,
        timer: Timer,
        env: Arc<TaskEnvironment>,
    ) -> Self {
        let (group, origin) = (env.held().add(), OriginId::default());
        Self { links, env, origin, queued, input, timer, group, is_settled: false, kept: None }
    }

    /// Acks the tuple, from any thread.
    pub fn ack(mut self) {
        if let Some(refusal) = self.refusal() {
            return self.fail_now(&refusal);
        }
        // What a bolt has handed to other threads is a queue like any other.
        self.env.note_wait(self.queued, Instant::now());
        self.settle_now(Verdict::Progress);
    }

    /// Fails the tuple, from any thread.
    pub fn fail(self) {
        self.fail_now(NO_CAUSE);
    }

    fn fail_now(mut self, cause: &str) {
        let Some(kept) = self.kept.take().filter(|_| self.env.component().settings.has_dead_letters) else {
            self.env.blame(self.origin);
            return self.settle_now(Verdict::Fail);
        };
        let (input, error) = (kept.input.tuple(), self.env.with_origin(cause, self.origin));
        let to = Address { stream: Some(DEAD_LETTER_STREAM), task: None };
        let emit = |outlet: &mut Outlet| {
            emit_anchored(outlet, kept.task, to, (None, &[&self]), letter(&input, &error))
        };
        let is_emitted =
            self.env.component().has_dead_letter_reader && self.env.emit_for_handle(emit).is_ok();
        if let Some(mut receipt) = if is_emitted { Some(self) } else { self.keep_in_store(&input, cause) } {
            receipt.settle_now(Verdict::Progress);
        }
    }

    pub(super) fn only_root(&self) -> Option<Root> {
        if let [only] = &self.links[..] { Some(only.root) } else { None }
    }

    #[inline]
    pub(super) fn refusal(&self) -> Option<String> {
        self.kept.as_ref()?.refusal.get().cloned()
    }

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
        if verdict != Verdict::Progress && !self.is_tracked() {
            self.env.record_untracked_failure();
        }
        self.links.iter().map(|link| link.report(verdict)).for_each(send);
    }

    #[inline]
    pub(super) fn count(&self, verdict: Verdict, input: &mut InputFigures) {
        if verdict != Verdict::Progress {
            // What a bolt holds when its worker is stopped is not the bolt's failure.
            input.failed += u64::from(!self.env.shared.is_halted());
        } else {
            input.acked += 1;
            input.process.add(&self.timer.stop().map(|(seconds, weight)| Mean::of(seconds, weight)));
        }
    }

    pub(crate) fn settle_now(&mut self, verdict: Verdict) {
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
            let is_bystander = self.env.is_unwinding_from_input.load(SeqCst);
            self.settle_now(if is_bystander { Verdict::Release } else { Verdict::Fail });
        }
        self.env.held().remove(self.group);
    }
}

/// Emits a tuple that joins the trees of `input` and of all `anchors`, each tree once.
pub(super) fn emit_anchored(
    outlet: &mut Outlet,
    from: TaskId,
    to: Address,
    (input, anchors): (Option<&[Link]>, &[&Receipt]),
    values: impl Values,
) -> Result<()> {
    let current = outlet.origin();
    let inherited = anchors.first().map(|held| held.origin);
    outlet.set_origin(inherited.or(input.map(|_| current)).unwrap_or_default());
    let input = input.unwrap_or_default();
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
    outlet.set_origin(current);
    result.map(drop)
}

/// Keeps the anchors of a refused emit from being acked as if their child had been processed.
pub(super) fn fail_anchors(anchors: &[&Receipt], error: &Error) {
    for held in anchors {
        match &held.kept {
            Some(kept) => _ = kept.refusal.set(format!("{error:#}")),
            None => held.post(Verdict::Fail),
        }
    }
}
