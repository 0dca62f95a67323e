//! The emits of a [foreign](crate::foreign) component, which has chosen its targets and encoded its values.

use anyhow::{Context as _, ensure};
use gale_model::assignment::TaskId;
use gale_model::value::Values;

use super::{Link, Outlet, Router};
use crate::Result;
use crate::emit::route::{self, Choice, Route};
use crate::flow::record::{self, Header, MAX_RECORD_BYTES};
use crate::foreign::ForeignEmit;

impl Outlet {
    /// Sends a tuple that joins the trees of `links`, and adds its edges to those.
    #[inline]
    pub fn emit_foreign(&mut self, from: TaskId, emit: ForeignEmit, links: &[Link]) -> Result<()> {
        let Router { streams, writer, tally, first_task, routed_stream, .. } = &mut self.router;
        let routes = &streams.get(emit.stream).context("emit on a stream that is not declared")?.routes;
        *routed_stream = emit.stream;
        for task in emit.tasks() {
            let target = routes.iter().find_map(|route| route.find(task));
            let target = target.context("emit to a task that does not read the stream")?;
            let values = (if writer.output.is_local(target.lane.into()) { &[][..] } else { emit.payload },);
            let row = values.as_lone_blob().context("emit of a tuple that is too large")?;
            ensure!(record::record_size(links.len(), row) < MAX_RECORD_BYTES, "emit with too many anchors");
            let header = Header::new(emit.stream, (from - *first_task) as usize, links.len(), row);
            writer.copy(target, header, links, row);
        }
        let figures = &mut tally.outputs[emit.stream];
        figures.emitted += 1;
        figures.transferred += emit.targets.len() as u64;
        Ok(())
    }

    /// The task whose turn it is, of the stream's reader at this position. It is 0, which no task has, if that reader
    /// does not shuffle.
    #[inline]
    pub fn shuffle_foreign(&mut self, stream: usize, reader: usize) -> TaskId {
        let Router { streams, writer, .. } = &mut self.router;
        match streams.get_mut(stream).and_then(|stream| stream.routes.get_mut(reader)) {
            Some(Route { targets, choice: Choice::Shuffle { next } }) => {
                route::shuffle_nearby(targets, next, &writer.output).task
            }
            _ => 0,
        }
    }

    #[inline]
    pub fn is_tapped(&self, stream: usize) -> bool {
        self.router.writer.output.shared.taps.is_watched(self.router.component, stream)
    }
}
