//! Spouts and bolts that need no type of their own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use gale_model::value::Values;

use crate::{
    Backoff, Bolt, BoltDeclarer, Collector, Context, Result, Spout, SpoutCollector, SpoutDeclarer, Streams,
    TopologyBuilder, Tuple,
};

/// An item that keeps failing is replayed after pauses that double between these.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

impl TopologyBuilder {
    /// Adds a spout that emits an iterator's items as tuples with these fields, replays those that fail, and finishes.
    ///
    /// It has one task, whatever its parallelism. That calls `items` when it starts, so a restart begins again.
    pub fn spout_from<I, const N: usize>(
        &mut self,
        id: impl Into<String>,
        fields: [&str; N],
        items: impl Fn() -> I + Send + Sync + 'static,
    ) -> SpoutDeclarer<'_>
    where
        I: IntoIterator<Item: Values + Send> + 'static,
    {
        let (fields, make) = (Vec::from(fields.map(String::from)), Arc::new(items));
        self.spout(id, move || IteratorSpout {
            fields: fields.clone(),
            make: make.clone(),
            items: None,
            failed: Vec::new(),
            replays: 0,
        })
    }

    /// Adds a bolt whose [`execute`](Bolt::execute) is a closure, and which emits these fields.
    ///
    /// Each task has its own clone of the closure, and so of what that has captured.
    pub fn bolt_fn<const N: usize>(
        &mut self,
        id: impl Into<String>,
        fields: [&str; N],
        execute: impl FnMut(&Tuple, &mut Collector) -> Result<()> + Clone + Send + Sync + 'static,
    ) -> BoltDeclarer<'_> {
        let fields = Vec::from(fields.map(String::from));
        self.bolt(id, move || ClosureBolt { fields: fields.clone(), execute: execute.clone() })
    }
}

struct IteratorSpout<I: IntoIterator> {
    fields: Vec<String>,
    make: Arc<dyn Fn() -> I>,
    items: Option<I::IntoIter>,
    /// The items that wait for their replay.
    failed: Vec<I::Item>,
    /// The rounds of replays since the latest ack, which set the pause before the next.
    replays: u32,
}

impl<I: IntoIterator<Item: Values + Send> + 'static> Spout for IteratorSpout<I> {
    type Id = I::Item;

    fn declare(&self, streams: &mut Streams) {
        // Each further task would emit every item again.
        streams.declare(&self.fields).finite().config("topology.max.task.parallelism", 1);
    }

    fn open(&mut self, _: &Context, _: &mut SpoutCollector<I::Item>) -> Result<()> {
        self.items = Some((self.make)().into_iter());
        Ok(())
    }

    #[inline]
    fn next_tuple(&mut self, out: &mut SpoutCollector<I::Item>) -> Result<()> {
        match self.items.as_mut().and_then(Iterator::next) {
            Some(item) => out.emit_as_id(item),
            None => {
                self.items = None;
                if self.failed.is_empty() { out.finish() } else { out.finish_after_retries() }
            }
        }
        Ok(())
    }

    #[inline]
    fn ack(&mut self, _: I::Item, _: &mut SpoutCollector<I::Item>) -> Result<()> {
        self.replays = 0;
        Ok(())
    }

    fn fail(&mut self, item: I::Item, out: &mut SpoutCollector<I::Item>) -> Result<()> {
        self.failed.push(item);
        out.wake_at(Instant::now() + Backoff::new(FIRST_PAUSE, LONGEST_PAUSE).after(self.replays));
        Ok(())
    }

    fn wake(&mut self, out: &mut SpoutCollector<I::Item>) -> Result<()> {
        self.replays = self.replays.saturating_add(1);
        self.failed.drain(..).for_each(|item| out.emit_as_id(item));
        Ok(())
    }
}

struct ClosureBolt<F> {
    fields: Vec<String>,
    execute: F,
}

impl<F: FnMut(&Tuple, &mut Collector) -> Result<()> + 'static> Bolt for ClosureBolt<F> {
    fn declare(&self, streams: &mut Streams) {
        if !self.fields.is_empty() {
            streams.declare(&self.fields);
        }
    }

    #[inline]
    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        (self.execute)(input, out)
    }
}
