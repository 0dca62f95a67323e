//! Emits a source's records.

use bench_common::{Job, Poll, Source};
use gale::prelude::*;

use crate::KEY;

pub struct RecordSpout {
    job: Job,
    source: Option<Source>,
}

impl RecordSpout {
    pub fn new(job: Job) -> Self {
        Self { job, source: None }
    }

    fn source(&mut self) -> &mut Source {
        self.source.as_mut().expect("open comes first")
    }
}

impl Spout for RecordSpout {
    type Id = u64;

    fn declare(&self, streams: &mut Streams) {
        streams.declare([KEY]);
    }

    fn open(&mut self, context: &Context, _: &mut SpoutCollector<u64>) -> Result<()> {
        self.source = Some(Source::open(&self.job, context.task_index())?);
        Ok(())
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<u64>) -> Result<()> {
        let acking = self.job.acking;
        match self.source().poll()? {
            Poll::Record { id, text } if acking => out.emit_with_id((text,), id),
            Poll::Record { text, .. } => out.emit((text,)),
            Poll::Wait => {}
            Poll::Ended => out.finish(),
        }
        Ok(())
    }

    fn ack(&mut self, id: u64, _: &mut SpoutCollector<u64>) -> Result<()> {
        self.source().ack(id);
        Ok(())
    }

    fn fail(&mut self, _: u64, _: &mut SpoutCollector<u64>) -> Result<()> {
        self.source().fail();
        Ok(())
    }
}
