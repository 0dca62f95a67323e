//! A tuple that a bolt keeps past the call that delivered it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use gale_model::assignment::TaskId;
use gale_model::value::{OwnedRow, Values};
use serde::Deserialize;

use super::outlet::{Address, Link, Outlet};
use crate::api::tuple::Schema;
use crate::executor::Station;
use crate::flow::record::{Ack, Verdict};
use crate::journal::Counts;
use crate::{Field, Result, Tuple};

/// A copy of an input whose trees stay open until it is acked or failed. Dropping it fails it.
///
/// It may be sent to another thread. On the bolt's own thread, [`Collector::ack`](crate::Collector::ack)
/// is faster than [`ack`](Self::ack), because it sends acks in batches.
#[must_use = "dropping a held tuple fails it"]
pub struct Held {
    row: OwnedRow,
    schema: Arc<Schema>,
    source_task: TaskId,
    links: Vec<Link>,
    station: Arc<Station>,
    queued: Instant,
    is_settled: bool,
}

impl Held {
    pub(super) fn new(tuple: &Tuple, links: Vec<Link>, queued: Instant, station: Arc<Station>) -> Self {
        station.held().fetch_add(1, SeqCst);
        let (row, schema) = (tuple.row.into(), Arc::clone(tuple.schema));
        Self { row, schema, source_task: tuple.source_task, links, station, queued, is_settled: false }
    }

    /// The tuple.
    pub fn tuple(&self) -> Tuple<'_> {
        Tuple { row: self.row.as_row(), schema: &self.schema, source_task: self.source_task }
    }

    /// A field, as from [`Tuple::get`].
    pub fn get<'a, T: Deserialize<'a>>(&'a self, field: impl Field) -> Result<T> {
        self.tuple().get(field)
    }

    /// Acks the tuple, from any thread.
    pub fn ack(mut self) {
        // What a bolt has handed to other threads is a queue like any other.
        self.station.note_wait(self.queued, Instant::now());
        self.settle_now(Verdict::Progress);
    }

    /// Fails the tuple, from any thread.
    pub fn fail(self) {}

    /// Starts the message timeout of the tuple's trees again.
    pub fn reset_timeout(&self) {
        self.post(Verdict::ResetTimeout);
    }

    pub(super) fn is_tracked(&self) -> bool {
        !self.links.is_empty()
    }

    fn post(&self, verdict: Verdict) {
        self.links.iter().for_each(|link| self.station.shared.post_ack(link.report(verdict)));
    }

    pub(super) fn settle(&mut self, verdict: Verdict, counts: &mut Counts, send: impl FnMut(Ack)) {
        self.is_settled = true;
        if verdict == Verdict::Fail && !self.is_tracked() {
            self.station.record_untracked_failure();
        }
        *if verdict == Verdict::Fail { &mut counts.failed } else { &mut counts.acked } += 1;
        self.links.iter().map(|link| link.report(verdict)).for_each(send);
    }

    fn settle_now(&mut self, verdict: Verdict) {
        let (station, mut counts) = (Arc::clone(&self.station), Counts::default());
        self.settle(verdict, &mut counts, |ack| station.shared.post_ack(ack));
        station.shared.journal.count(station.component_index(), counts);
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if !self.is_settled {
            self.settle_now(Verdict::Fail);
        }
        self.station.held().fetch_sub(1, SeqCst);
    }
}

impl fmt::Debug for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tuple().fmt(f)
    }
}

/// Emits a tuple that joins the trees of `input` and of all `anchors`, each tree once.
pub(super) fn emit_anchored(
    outlet: &mut Outlet,
    from: TaskId,
    to: Address,
    (input, anchors): (&[Link], &[&Held]),
    values: impl Values,
) -> Result<()> {
    if anchors.is_empty() {
        return outlet.emit(from, to, input, values).map(drop);
    }
    let mut parents: Vec<&Link> = anchors.iter().flat_map(|held| &held.links).chain(input).collect();
    parents.sort_by_key(|link| link.root);
    parents.dedup_by_key(|link| link.root);
    let links: Vec<Link> = parents.iter().map(|parent| Link::new(parent.root, 0)).collect();
    let result = outlet.emit(from, to, &links, values);
    parents.iter().zip(&links).for_each(|(parent, link)| parent.add(link.edges.get()));
    // The anchors must not be acked as if their child had been processed.
    result.map(drop).inspect_err(|_| anchors.iter().for_each(|held| held.post(Verdict::Fail)))
}
