//! A bolt that sees whole windows.

use std::collections::VecDeque;

use anyhow::Result;
use gale_engine::{Collector, Context, Key, States, Streams, Tuple};

use super::sources::{Sources, Stored};
use crate::Bounds;

/// A step that processes windows of tuples. [`Window::bolt`](crate::Window::bolt) makes a bolt of it.
///
/// An `Err` or a panic rolls the topology back to its last checkpoint, after which the window comes again.
#[allow(unused_variables)]
pub trait WindowedBolt: 'static {
    /// Names the streams and fields that it emits. It is called on a spare instance.
    fn declare(&self, streams: &mut Streams) {}

    /// Names keyed state of its own, such as a running total, which is then stored with the windows.
    fn state(&mut self, states: &mut States) {}

    /// Called first.
    fn prepare(&mut self, context: &Context, out: &mut Collector) -> Result<()> {
        Ok(())
    }

    /// Processes a window that has closed. It has at least one tuple.
    fn execute(&mut self, window: &Firing, out: &mut Collector) -> Result<()>;

    /// Called last. It may not emit.
    fn cleanup(&mut self, out: &mut Collector) -> Result<()> {
        Ok(())
    }
}

/// A window that has closed. Its tuples are in order of time, and then of arrival.
pub struct Firing<'a> {
    pub(super) key: &'a Key<'a>,
    pub(super) bounds: Bounds,
    pub(super) inside: &'a VecDeque<(i64, Stored)>,
    pub(super) expired: &'a VecDeque<Stored>,
    pub(super) fresh: usize,
    pub(super) is_last: bool,
    pub(super) sources: &'a Sources,
}

impl<'a> Firing<'a> {
    /// Whose window it is: a key's, or else the task's, which has no values.
    pub fn key(&self) -> &'a Key<'a> {
        self.key
    }

    /// Its start and end, and the event time for what is emitted.
    pub fn bounds(&self) -> Bounds {
        self.bounds
    }

    /// All its tuples.
    pub fn tuples(&self) -> impl ExactSizeIterator<Item = Tuple<'a>> + DoubleEndedIterator + use<'a> {
        self.last(self.inside.len())
    }

    /// Those that were not in the window before.
    pub fn new_tuples(&self) -> impl ExactSizeIterator<Item = Tuple<'a>> + DoubleEndedIterator + use<'a> {
        self.last(self.fresh)
    }

    /// Those that were in the window before, and are not in this one.
    pub fn expired(&self) -> impl ExactSizeIterator<Item = Tuple<'a>> + DoubleEndedIterator + use<'a> {
        let sources = self.sources;
        self.expired.iter().map(move |stored| sources.show(stored))
    }

    /// Whether the key is forgotten after this window, since no later one can have any of its tuples. They are then
    /// never listed as [`expired`](Self::expired), so drop what you keep for the key. A task is never forgotten.
    pub fn is_last(&self) -> bool {
        self.is_last
    }

    fn last(&self, count: usize) -> impl ExactSizeIterator<Item = Tuple<'a>> + DoubleEndedIterator + use<'a> {
        let sources = self.sources;
        self.inside
            .range(self.inside.len().saturating_sub(count)..)
            .map(move |(_, stored)| sources.show(stored))
    }
}
