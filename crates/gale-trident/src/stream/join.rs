//! Joins two streams within each batch.

use gale_engine::{Result, Tuple};
use gale_model::value::{Row, RowWriter, Rows, Values};

use super::graph::Role;
use super::step::{Step, per_batch};
use super::{Stream, add};
use crate::Emitter;
use crate::keys::{Keys, Picker, of_key};

/// Which tuples that have no partner a join keeps. Nulls stand in for the partner's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Join {
    /// None.
    Inner,
    /// Those of the left stream.
    Left,
    /// Those of the right stream.
    Right,
    /// All.
    Outer,
}

impl Stream {
    /// Pairs the tuples of one batch whose keys are equal. The result has the key, under this stream's names, then
    /// this stream's other fields, and then the right one's. The streams' spouts share their batches.
    pub fn join(
        &self,
        key: impl IntoIterator<Item: Into<String>>,
        right: &Stream,
        right_key: impl IntoIterator<Item: Into<String>>,
        kind: Join,
    ) -> Self {
        let sides = [(self, crate::names(key)), (right, crate::names(right_key))];
        let [(_, key), (_, right_key)] = &sides;
        if key.len() != right_key.len() {
            self.mistake(format!("`join` needs keys of one length, and has {key:?} and {right_key:?}"));
        }
        let mut fields = key.clone();
        let pickers = sides.each_ref().map(|(stream, key)| {
            let others = Vec::from_iter(stream.fields().into_iter().filter(|field| !key.contains(field)));
            fields.extend_from_slice(&others);
            (stream.picker("join", key), stream.picker("join", &others))
        });
        let start = move || Joining {
            pickers: pickers.clone(),
            kind,
            keys: Keys::default(),
            rows: Rows::default(),
            by_key: Vec::new(),
        };
        let [left, right] = sides.map(|(stream, key)| stream.partition_by(key));
        add(&self.graph, "join", fields, &[&left, &right], per_batch(start), Role::Plain)
    }
}

struct Joining {
    /// For each side, its key and its other fields.
    pickers: [(Picker, Picker); 2],
    kind: Join,
    keys: Keys,
    rows: Rows,
    /// For each key and side, the indexes of its rows.
    by_key: Vec<[Vec<usize>; 2]>,
}

impl Step for Joining {
    fn take(&mut self, side: usize, input: &Tuple, _: &mut Emitter) -> Result<()> {
        let (key, others) = &mut self.pickers[side];
        let number = self.keys.number(key.pick(input.values())?);
        of_key(&mut self.by_key, number, Default::default)[side].push(self.rows.len());
        self.rows.push(others.pick(input.values())?);
        Ok(())
    }

    fn finish(&mut self, out: &mut Emitter) -> Result<()> {
        let may_be_missing =
            [[Join::Right, Join::Outer], [Join::Left, Join::Outer]].map(|kinds| kinds.contains(&self.kind));
        let (mut nulls, mut scratch) = (Rows::default(), Vec::new());
        for (_, others) in &self.pickers {
            nulls.push(vec![(); others.width()].to_row(&mut scratch)?);
        }
        for (key, indexes) in self.keys.rows.iter().zip(&self.by_key) {
            let [left, right] = [0, 1].map(|side| {
                let padding: Option<Row> =
                    (indexes[side].is_empty() && may_be_missing[side]).then(|| nulls.at(side));
                indexes[side].iter().map(|&index| self.rows.at(index)).chain(padding)
            });
            for (left, right) in left.flat_map(|left| right.clone().map(move |right| (left, right))) {
                out.try_emit(RowWriter::new(&mut scratch).extend(key).extend(left).extend(right).finish()?)?;
            }
        }
        Ok(())
    }
}
