//! The windows of one shard's keys, and what a commit does to them.

use std::collections::VecDeque;

use anyhow::{Context, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use gale_engine::{Result, Shape};
use gale_model::assignment::TaskId;
use gale_model::value::{OwnedRow, Row, RowWriter, Rows, Values};
use gale_windows::Bounds;
use gale_windows::logic::{Cursor, END_OF_INPUT, Panes, Span, Store};
use serde::{Deserialize, Serialize};

use super::Plan;
use crate::aggregate::step::{Aggregating, WhenEmpty};
use crate::emitter::BatchInfo;
use crate::keys::{Keys, Picker, of_key};
use crate::stream::step::Step;
use crate::{Aggregation, Emitter};

const VERSION: u32 = 1;

/// A record in the map that keeps a Trident operation's open windows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WindowState {
    version: u32,
    windows: String,
    /// The time of the last commit. Later commits never use an earlier one, even if the clock is set back.
    unix_ms: i64,
    /// Each key's windows, as Base64 of the tuple encoding, since JSON cannot hold all that a tuple can.
    keys: String,
}

#[derive(Default, Serialize, Deserialize)]
struct OfKey {
    cursor: Cursor,
    panes: Panes<OwnedRow>,
    tuples: Tuples,
}

/// One key's raw tuples, kept for aggregates that cannot be merged.
#[derive(Default, Serialize, Deserialize)]
struct Tuples {
    /// Each with its time, which never falls.
    waiting: VecDeque<(i64, OwnedRow)>,
    /// Each with its position.
    inside: VecDeque<(i64, OwnedRow)>,
}

impl Store for Tuples {
    fn first_waiting(&self) -> Option<Span> {
        self.waiting.front().map(|(time, _)| Span::at(*time))
    }

    fn admit(&mut self, position: i64) -> Result<()> {
        self.inside.extend(self.waiting.pop_front().map(|(_, row)| (position, row)));
        Ok(())
    }

    fn evict(&mut self, before: i64, _: usize) -> Result<()> {
        while self.inside.pop_front_if(|(position, _)| *position < before).is_some() {}
        Ok(())
    }
}

impl WindowState {
    fn read(&self, plan: &Plan) -> Result<Vec<(OwnedRow, OfKey)>> {
        ensure!(self.version <= VERSION, "the stored windows are from a later Gale");
        ensure!(
            self.windows == plan.description,
            "the map holds {}, but the operation now has {}; give it a new map",
            self.windows,
            plan.description
        );
        let read = || -> Result<_> {
            let bytes = STANDARD.decode(&self.keys)?;
            Ok(Row::parse(&bytes, 1)?.next().context("they are empty")?.read()?)
        };
        read().context("the stored windows are damaged")
    }
}

/// Adds a batch's tuples, and closes what is due. Returns the new record, and when it is next due.
pub(super) fn commit(
    plan: &Plan,
    stored: Option<WindowState>,
    input: &Rows,
    info: BatchInfo,
    results: &mut Rows,
) -> Result<(WindowState, Option<i64>)> {
    let now = stored.as_ref().map_or(i64::MIN, |stored| stored.unix_ms).max(info.commit_time.unix_ms);
    let (assigner, mut picker, mut keys, mut all) =
        (&plan.assigner, plan.key.clone(), Keys::default(), Vec::new());
    for (key, windows) in stored.map(|stored| stored.read(plan)).transpose()?.into_iter().flatten() {
        keys.number(key.as_row());
        all.push(windows);
    }
    let merge = |value: &mut OwnedRow, more: &OwnedRow| {
        let merging = plan.merging.as_ref().context("these aggregates cannot be merged")?;
        *value = summarise(merging, &plan.parts, [value.as_row(), more.as_row()], info)?.at(0).into();
        Ok(())
    };
    for row in input.iter() {
        let windows: &mut OfKey = of_key(&mut all, keys.number(picker.pick(row)?), Default::default);
        let value = match plan.merging {
            None => {
                windows.tuples.waiting.push_back((now, row.into()));
                continue;
            }
            Some(_) if plan.is_combined => row.after(picker.width()).into(),
            Some(_) => summarise(&plan.aggregation, &plan.input, [row], info)?.at(0).into(),
        };
        windows.panes.merging(merge).add(assigner, now, value)?;
    }

    let until =
        if info.commit_time.is_last { END_OF_INPUT } else { now + i64::from(assigner.counts_tuples()) };
    let (mut kept, mut dues, mut scratch) = (Vec::new(), Vec::new(), Vec::new());
    for (key, mut windows) in keys.rows.iter().zip(all) {
        let OfKey { cursor, panes, tuples } = &mut windows;
        let mut emit = |row: Row, Bounds { start, end, .. }| {
            let row = RowWriter::new(&mut scratch).extend(key).extend(row);
            results.push(row.push(&start)?.push(&end)?.finish()?);
            Ok(())
        };
        if plan.merging.is_some() {
            assigner.advance(cursor, &mut panes.merging(merge), until, |panes, closed| {
                emit(panes.total()?.as_row(), closed.bounds)
            })?;
        } else {
            assigner.advance(cursor, tuples, until, |tuples, closed| {
                let rows = tuples.inside.iter().map(|(_, row)| row.as_row());
                summarise(&plan.aggregation, &plan.input, rows, info)?
                    .iter()
                    .try_for_each(|row| emit(row, closed.bounds))
            })?;
        }
        let waiting = panes.first_waiting().or(tuples.first_waiting());
        if !info.commit_time.is_last && !assigner.is_spent(cursor, waiting) {
            dues.extend(assigner.due(cursor, waiting));
            kept.push((OwnedRow::from(key), windows));
        }
    }
    let kept = (kept,);
    let encoded =
        kept.to_row(&mut scratch).context("the open windows are too large; use combiners, or a key")?;
    let keys = STANDARD.encode(encoded.as_bytes());
    let state = WindowState { version: VERSION, windows: plan.description.clone(), unix_ms: now, keys };
    Ok((state, dues.into_iter().min()))
}

/// The results of an aggregation of some tuples. That of combiners is one row.
fn summarise<'a>(
    aggregation: &Aggregation,
    shape: &Shape,
    rows: impl IntoIterator<Item = Row<'a>>,
    info: BatchInfo,
) -> Result<Rows> {
    let mut step = Aggregating::new(Picker::new([]), aggregation, WhenEmpty::None);
    Emitter::collect(BatchInfo { fields: &aggregation.fields, ..info }, |out| {
        rows.into_iter().try_for_each(|row| step.take(0, &shape.tuple(row, TaskId::MAX), out))?;
        step.finish(out)
    })
}
