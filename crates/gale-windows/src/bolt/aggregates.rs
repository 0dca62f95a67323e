//! Windows that are summed up as their tuples arrive.

use anyhow::Result;
use gale_engine::{Collector, Key, Keyed, States, Streams, Tuple};
use gale_model::value::RowWriter;

use super::WindowOperator;
use super::timing::{Progress, Timing};
use crate::logic::{Cursor, END_OF_INPUT, Panes};
use crate::{Aggregate, Bounds};

pub struct Aggregates<A: Aggregate> {
    aggregate: A,
    keys: Keyed<(Progress, Panes<A::Value>)>,
    scratch: Vec<u8>,
}

impl<A: Aggregate> Aggregates<A> {
    pub fn new(aggregate: A) -> Self {
        Self { aggregate, keys: Keyed::default(), scratch: Vec::new() }
    }
}

#[inline(always)]
fn merge<A: Aggregate>(aggregate: &A) -> impl Fn(&mut A::Value, &A::Value) -> Result<()> {
    move |value, more| {
        aggregate.merge(value, more);
        Ok(())
    }
}

impl<A: Aggregate> WindowOperator for Aggregates<A> {
    const IS_AGGREGATE: bool = true;

    fn declare(&self, key: &[String], streams: &mut Streams) {
        streams.declare([key, &self.aggregate.fields(), &crate::names(Bounds::FIELDS)].concat());
    }

    fn state(&mut self, states: &mut States) {
        states.keep("window-panes", &mut self.keys);
    }

    fn reads(&self) -> Vec<String> {
        self.aggregate.reads()
    }

    #[inline(always)]
    fn add(
        &mut self,
        timing: &Timing,
        key: &Key,
        time: i64,
        input: &Tuple,
        out: &mut Collector,
    ) -> Result<Option<i64>> {
        let value = self.aggregate.value_of(input)?;
        let (progress, panes) = self.keys.get_or_default(key);
        let time = timing.time_for(progress, time);
        if panes.merging(merge(&self.aggregate)).add(&timing.assigner, time, value)? {
            if timing.advances_at_once() {
                return Ok(Some(time + 1));
            }
            timing.reset_timer(key, progress, panes.first_waiting(), out);
        }
        Ok(None)
    }

    fn advance(
        &mut self,
        timing: &Timing,
        key: &Key,
        until: i64,
        out: &mut Collector,
    ) -> Result<Option<i64>> {
        let Self { aggregate, keys, scratch } = self;
        let Some((progress, panes)) = keys.get_mut(key) else { return Ok(None) };
        progress.timer.take_if(|time| *time <= until);
        let mut store = panes.merging(merge(aggregate));
        timing.assigner.advance(&mut progress.cursor, &mut store, until, |panes, closed| {
            let row = aggregate.write(&panes.total()?, RowWriter::new(scratch).extend(key.values()))?;
            out.emit(timing.not_behind_watermark(closed.bounds).write(row)?.finish()?);
            Ok(())
        })?;
        drop(store);
        timing.reset_timer(key, progress, panes.first_waiting(), out);
        let due = progress.timer;
        if until == END_OF_INPUT || timing.assigner.is_spent(&progress.cursor, panes.first_waiting()) {
            keys.remove(key);
        }
        Ok(due)
    }

    fn keys(&self) -> Vec<(Key<'static>, Option<i64>)> {
        self.keys.iter().map(|(key, (progress, _))| (key.into_owned(), progress.timer)).collect()
    }

    fn cursor(&mut self, key: &Key) -> Option<&mut Cursor> {
        self.keys.get_mut(key).map(|(progress, _)| &mut progress.cursor)
    }

    fn contents(&self) -> String {
        format!("{:?} of {:?}", self.aggregate.fields(), self.aggregate.reads())
    }
}
