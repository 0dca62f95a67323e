//! What a foreign task calls, from any thread.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use gale_model::assignment::TaskId;
use gale_model::value::Values;
use gale_proto::figures::Additive;
use gale_proto::v1::Mean;
use smallvec::SmallVec;

use super::{ForeignEmit, Sent};
use crate::emit::outlet::Link;
use crate::executor::TaskEnvironment;
use crate::flow::record::{Ack, ROOT_BYTES, Root, Verdict};
use crate::{Collector, Error, Result, SpoutCollector, Tuple};

/// What a bolt says of an input.
#[derive(Clone, Copy, PartialEq)]
pub enum Settlement {
    /// It is done with, and so are the edges that come with this.
    Ack,
    /// Its trees fail.
    Fail,
    /// Its trees' timeout starts again.
    ResetTimeout,
}

/// One foreign task's way into the engine. Once the task has ended, its emits are dropped.
pub struct ForeignTask {
    env: Arc<TaskEnvironment>,
    task: TaskId,
}

impl ForeignTask {
    /// That of the bolt's task which is being called.
    pub fn of_bolt(out: &Collector) -> Self {
        Self { env: Arc::clone(&out.env), task: out.task }
    }

    /// That of the spout's task which is being called. A spout emits through its collector instead.
    pub fn of_spout<Id>(out: &SpoutCollector<Id>) -> Self {
        Self { env: Arc::clone(&out.output.env), task: out.output.caller.task }
    }

    /// Sends a bolt's tuple, which joins the trees of `roots`.
    #[inline]
    pub fn emit(&self, emit: ForeignEmit, roots: &[[u8; ROOT_BYTES]]) -> Result<Sent> {
        let link = |root| Link::new(Root::from_bytes(root), 0);
        let send = |links: &[Link]| {
            let sent = self.env.with_foreign_outlet(|outlet| {
                outlet.emit_foreign(self.task, emit, links)?;
                let edges = links.first().map_or(0, |link| link.edges.get());
                Ok(Sent {
                    edges,
                    is_tapped: outlet.is_tapped(emit.stream),
                    should_pause: outlet.is_starved(),
                })
            });
            // An edge that nobody acks keeps the trees from completing without the tuple.
            sent.unwrap_or_else(|| Ok(Sent { edges: crate::shared::random(), ..Sent::default() }))
        };
        match roots {
            [] => send(&[]),
            [root] => send(&[link(root)]),
            _ => send(&SmallVec::<[Link; 4]>::from_iter(roots.iter().map(link))),
        }
    }

    /// As [`SpoutCollector::shuffle_foreign`], for a bolt.
    #[inline]
    pub fn shuffle(&self, stream: usize, reader: usize) -> TaskId {
        self.env.with_foreign_outlet(|outlet| outlet.shuffle_foreign(stream, reader)).unwrap_or_default()
    }

    /// Reports on an input's part in one tree, given as its root and edges. With `input`, the position of its stream,
    /// the tuple is counted too, and `took` is a sample of how long the bolt had it.
    #[inline]
    pub fn settle(
        &self,
        settlement: Settlement,
        tree: Option<(u64, u64)>,
        input: Option<usize>,
        took: Option<Duration>,
    ) {
        let verdict = match settlement {
            Settlement::Ack => Verdict::Progress,
            Settlement::Fail => Verdict::Fail,
            Settlement::ResetTimeout => Verdict::ResetTimeout,
        };
        if tree.is_none() && verdict == Verdict::Fail {
            self.env.record_untracked_failure();
        }
        let ack = tree.map(|(root, edges)| Link::new(Root(root), edges).report(verdict));
        let post = |ack: Ack| self.env.shared.post_ack(ack);
        let batched = self.env.with_foreign_outlet(|outlet| {
            ack.into_iter().for_each(|ack| outlet.output().ack(ack));
            if let Some(figures) = input.and_then(|input| outlet.tally().inputs.get_mut(input)) {
                figures.acked += u64::from(settlement == Settlement::Ack);
                figures.failed += u64::from(settlement == Settlement::Fail);
                if let Some(took) = took.filter(|_| settlement == Settlement::Ack) {
                    figures.process.add(&Some(Mean::of(took.as_secs_f64(), 1)));
                }
            }
        });
        ack.filter(|_| batched.is_none()).into_iter().for_each(post);
    }

    /// Shows an operator the values of a tuple that [was tapped](Sent::is_tapped).
    pub fn tap(&self, stream: usize, values: impl Values) -> Result<()> {
        let (schema, mut scratch) =
            (self.env.component().streams.get(stream).context("no such stream")?, Vec::new());
        let tuple = Tuple { row: values.to_row(&mut scratch)?, schema, source_task: self.task };
        self.env.shared.taps.offer(self.env.component_index(), stream, &tuple);
        Ok(())
    }

    /// Records an error of this component.
    pub fn report_error(&self, error: &Error) {
        self.env.record_error(self.task, error);
    }

    /// Records an error, and ends the worker because of it.
    pub fn crash(&self, error: &Error) {
        self.report_error(error);
        let text = format!("{error:#}");
        let id = &self.env.component().id;
        self.env.shared.give_up(format!("`{id}` threw {}", text.lines().next().unwrap_or_default()));
    }
}
