//! The kit for one spout.

use std::marker::PhantomData;
use std::sync::Arc;

use anyhow::{Context as _, bail};
use gale_model::config::Config;
use gale_model::graph::Kind;
use gale_model::launch::Status;

use super::{Emitted, OPEN_EDGE, TestHarness, TreeId};
use crate::dead_letters::DeadLetter;
use crate::emit::spout_output::Input;
use crate::flow::record::{Ack, Verdict};
use crate::state::OpenStore;
use crate::{Failure, RecordedError, Result, Spout, SpoutCollector, Streams};

/// Gives a kit the state stores, which are in a crate that depends on this one.
pub trait Stores {
    /// Opens the store that the kit's settings name.
    const OPEN: OpenStore;
}

/// An open and active spout, which a test polls, acks and fails.
pub struct SpoutKit<S: Spout, T> {
    /// The spout under test.
    pub spout: S,
    out: SpoutCollector<S::Id>,
    harness: TestHarness,
    stores: PhantomData<T>,
}

impl<S: Spout, T: Stores> SpoutKit<S, T> {
    /// Opens and activates a spout.
    pub fn new(spout: S) -> Result<Self> {
        Self::with_config(spout, Config::new())
    }

    /// As [`new`](Self::new), with settings for the spout to read.
    pub fn with_config(mut spout: S, config: Config) -> Result<Self> {
        let mut streams = Streams::default();
        spout.declare(&mut streams);
        let harness = TestHarness::new(Kind::Spout, streams, config, Some(T::OPEN))?;
        let mut out = SpoutCollector::new(Arc::clone(&harness.env));
        out.gate.update(|gate| gate.tasks.status = Status::Active);
        spout.open(&harness.env.context(out.output.caller.task), &mut out)?;
        spout.activate()?;
        Ok(Self { spout, out, harness, stores: PhantomData })
    }

    /// Polls once, and takes what has been emitted.
    pub fn next_tuple(&mut self) -> Result<Vec<Emitted>> {
        self.spout.next_tuple(&mut self.out)?;
        // With tracking off, or after an emit that did not match its stream, an id comes straight back.
        for (tree, failure) in std::mem::take(&mut self.out.settled) {
            self.deliver(tree.id, failure)?;
        }
        self.harness.store_dead_letters();
        for ack in self.harness.take_acks() {
            self.out.apply(ack).map_or(Ok(()), |(tree, _)| self.deliver(tree.id, None))?;
        }
        Ok(self.emitted())
    }

    /// Takes what the spout and its handles have emitted since the last time.
    pub fn emitted(&mut self) -> Vec<Emitted> {
        self.harness.take_emitted()
    }

    /// Takes the records that a source has set aside since the last time.
    pub fn dead_letters(&mut self) -> Vec<DeadLetter> {
        self.harness.store_dead_letters();
        std::mem::take(&mut self.harness.dead_letters)
    }

    /// Acks a tracked emit.
    pub fn ack(&mut self, emitted: &Emitted) -> Result<()> {
        self.settle(emitted, None)
    }

    /// Fails a tracked emit.
    pub fn fail(&mut self, emitted: &Emitted) -> Result<()> {
        self.fail_as(emitted, Failure::Failed)
    }

    /// Fails a tracked emit for a reason of your choice.
    pub fn fail_as(&mut self, emitted: &Emitted, failure: Failure) -> Result<()> {
        self.settle(emitted, Some(failure))
    }

    /// Calls [`Spout::wake`].
    pub fn wake(&mut self) -> Result<()> {
        self.spout.wake(&mut self.out)
    }

    /// Whether the spout has said that its input has ended.
    pub fn is_finished(&self) -> bool {
        self.out.output.input == Some(Input::Ended)
            || self.out.gate.update(|gate| !gate.tasks.finished.is_empty())
    }

    /// What the spout has passed to `report_error`, and its emits that did not match their stream.
    pub fn errors(&self) -> Vec<RecordedError> {
        self.harness.errors()
    }

    fn settle(&mut self, emitted: &Emitted, failure: Option<Failure>) -> Result<()> {
        let [TreeId(root)] = emitted.trees[..] else { bail!("this tuple was emitted without an id") };
        // The test decides the outcome, so the tree is taken out whatever its edges say.
        let (tree, _) = (self.out.apply(Ack { verdict: Verdict::Fail, root, edges: OPEN_EDGE }))
            .context("this tuple was already acked or failed")?;
        self.deliver(tree.id, failure)
    }

    fn deliver(&mut self, id: S::Id, failure: Option<Failure>) -> Result<()> {
        let Some(failure) = failure else { return self.spout.ack(id, &mut self.out) };
        self.out.output.failure = failure;
        self.spout.fail(id, &mut self.out)
    }
}
