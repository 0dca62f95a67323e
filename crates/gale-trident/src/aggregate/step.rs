//! Runs an aggregation over one task's part of one batch.

use std::sync::Arc;

use gale_engine::{Result, Tuple};
use gale_model::value::{Row, RowWriter, Rows};

use super::{Aggregation, Aggregator, ColumnFactory};
use crate::Emitter;
use crate::emitter::BatchInfo;
use crate::keys::{Keys, Picker, of_key};
use crate::stream::step::Step;

/// One aggregate's partial results, by the number of their key.
pub trait Column {
    fn add(&mut self, key: usize, input: &Tuple) -> Result<()>;
    fn complete(&mut self, key: usize, out: &mut Emitter) -> Result<()>;
}

pub struct Partials<A: Aggregator> {
    aggregator: Arc<A>,
    by_key: Vec<A::Partial>,
}

impl<A: Aggregator> Partials<A> {
    pub fn factory(aggregator: A) -> ColumnFactory {
        let aggregator = Arc::new(aggregator);
        Arc::new(move || Box::new(Self { aggregator: aggregator.clone(), by_key: Vec::new() }))
    }
}

impl<A: Aggregator> Column for Partials<A> {
    fn add(&mut self, key: usize, input: &Tuple) -> Result<()> {
        self.aggregator.aggregate(of_key(&mut self.by_key, key, Default::default), input)
    }

    fn complete(&mut self, key: usize, out: &mut Emitter) -> Result<()> {
        self.aggregator.complete(self.by_key.get_mut(key).map(std::mem::take).unwrap_or_default(), out)
    }
}

/// Which tasks give a result for a batch of which they have no tuples.
#[derive(Clone, Copy, PartialEq)]
pub enum WhenEmpty {
    None,
    Chosen,
    All,
}

pub struct Aggregating {
    key: Picker,
    keys: Keys,
    /// Each aggregate, with the number of fields that it emits.
    columns: Vec<(Box<dyn Column>, usize)>,
    when_empty: WhenEmpty,
}

impl Aggregating {
    pub fn new(key: Picker, aggregation: &Aggregation, when_empty: WhenEmpty) -> Self {
        let columns = aggregation.parts.iter().map(|part| ((part.whole)(), part.width)).collect();
        Self { key, keys: Keys::default(), columns, when_empty }
    }
}

impl Step for Aggregating {
    fn take(&mut self, _: usize, input: &Tuple, _: &mut Emitter) -> Result<()> {
        let key = self.keys.number(self.key.pick(input.values())?);
        self.columns.iter_mut().try_for_each(|(column, _)| column.add(key, input))
    }

    fn finish(&mut self, out: &mut Emitter) -> Result<()> {
        if self.when_empty == WhenEmpty::All || (self.when_empty == WhenEmpty::Chosen && out.info.is_chosen) {
            self.keys.number(Row::default());
        }
        for (number, key) in self.keys.rows.iter().enumerate() {
            if let [(only, _)] = &mut self.columns[..] {
                out.after(key, |out| only.complete(number, out))?;
                continue;
            }
            let (mut results, mut fields) = (Vec::new(), &out.info.fields[key.len()..]);
            for (column, width) in &mut self.columns {
                let info = BatchInfo { fields: fields.split_off(..*width).unwrap_or_default(), ..out.info };
                results.push(Emitter::collect(info, |out| column.complete(number, out))?);
            }
            emit_product(key, &results, out)?;
        }
        Ok(())
    }
}

fn emit_product(start: Row, results: &[Rows], out: &mut Emitter) -> Result<()> {
    let Some((first, rest)) = results.split_first() else { return out.try_emit(start) };
    let mut scratch = Vec::new();
    first.iter().try_for_each(|row| {
        emit_product(RowWriter::new(&mut scratch).extend(start).extend(row).finish()?, rest, out)
    })
}
