//! A spout with its tuples in memory, for examples and tests.

use std::ops::Range;
use std::sync::Arc;

use gale_engine::{Context, Result, Streams};
use gale_model::value::Values;

use crate::{BatchSpout, Emitter, Guarantee, Next};

/// Emits a list of tuples, a few in each batch, and ends. It is transactional.
pub struct FixedBatchSpout<T> {
    fields: Vec<String>,
    batch_size: usize,
    tuples: Arc<[T]>,
    is_endless: bool,
    task_index: usize,
    task_count: usize,
}

impl<T: Values> FixedBatchSpout<T> {
    /// Each batch has at most `batch_size` of the tuples.
    pub fn new(
        fields: impl IntoIterator<Item: Into<String>>,
        batch_size: usize,
        tuples: impl Into<Arc<[T]>>,
    ) -> Self {
        let (fields, batch_size) = (crate::names(fields), batch_size.max(1));
        Self { fields, batch_size, tuples: tuples.into(), is_endless: false, task_index: 0, task_count: 1 }
    }

    /// Starts again after the last tuple, as fast as batches are committed.
    pub fn cycle(self) -> Self {
        Self { is_endless: !self.tuples.is_empty(), ..self }
    }
}

impl<T: Values + 'static> BatchSpout for FixedBatchSpout<T> {
    type Plan = Range<usize>;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(&self.fields);
    }

    fn guarantee(&self) -> Guarantee {
        Guarantee::Transactional
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        (self.task_index, self.task_count) = (context.task_index(), context.task_count());
        Ok(())
    }

    fn plan(&mut self, previous: Option<&Range<usize>>, size: usize) -> Result<Next<Range<usize>>> {
        let start = previous.map_or(0, |previous| previous.end);
        let left = if self.is_endless { usize::MAX } else { self.tuples.len().saturating_sub(start) };
        let tuples = left.min(self.batch_size).min(size);
        Ok(if tuples == 0 { Next::Ended } else { Next::Ready { plan: start..start + tuples, tuples } })
    }

    fn emit(&mut self, plan: &Range<usize>, out: &mut Emitter) -> Result<()> {
        let own = plan.clone().skip(self.task_index).step_by(self.task_count);
        own.for_each(|number| out.emit(&self.tuples[number % self.tuples.len()]));
        Ok(())
    }
}
