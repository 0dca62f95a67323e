//! The spout through which calls enter a topology.

use std::fmt::Write;

use gale_engine::{Context, Failure, Result, Spout, SpoutCollector, Streams};
use gale_proto::v1::{DrpcAnswer, DrpcOutcome};

use super::Function;
use super::link::Link;

/// Room for about a thousand small requests, which keeps a spout fed however its server is scheduled.
const WINDOW: u32 = 1 << 20;

/// Emits each call of a [`Function`] as the text fields `args` and `return-info`. A tree that fails, times out or
/// is lost fails its call, which is never tried again.
pub struct DrpcSpout {
    function: Function,
    links: Vec<Link>,
    /// The link to look at first, so that a busy server does not shut out the others.
    next: usize,
    turns: u64,
    return_info: String,
}

/// Names a call in the spout's acks and fails.
#[derive(Clone, Copy, Debug)]
pub struct RequestId {
    link: usize,
    id: u64,
}

impl DrpcSpout {
    pub(super) fn new(function: Function) -> Self {
        Self { function, links: Vec::new(), next: 0, turns: 0, return_info: String::new() }
    }
}

impl Spout for DrpcSpout {
    type Id = RequestId;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["args", "return-info"]);
    }

    fn open(&mut self, context: &Context, out: &mut SpoutCollector<RequestId>) -> Result<()> {
        self.links = self.function.links(context, WINDOW, &out.waker())?;
        Ok(())
    }

    fn activate(&mut self) -> Result<()> {
        self.turns += 1;
        self.links.iter().for_each(|link| link.set_turn(self.turns));
        Ok(())
    }

    fn deactivate(&mut self) -> Result<()> {
        self.links.iter().for_each(|link| link.set_turn(0));
        Ok(())
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<RequestId>) -> Result<()> {
        let mut in_turn = (self.next..self.links.len()).chain(0..self.next);
        let Some((link, request)) = in_turn.find_map(|link| Some((link, self.links[link].next_request()?)))
        else {
            return Ok(());
        };
        self.next = link + 1;
        let (id, server) = (request.id, &self.links[link].server);
        self.return_info.clear();
        // A host's name holds nothing that JSON would escape.
        write!(self.return_info, r#"{{"id":"{id}","host":"{}","port":{}}}"#, server.host, server.port)?;
        out.emit_with_id((&request.args, &self.return_info), RequestId { link, id });
        Ok(())
    }

    fn fail(&mut self, RequestId { link, id }: RequestId, out: &mut SpoutCollector<RequestId>) -> Result<()> {
        let outcome = match out.failure() {
            Failure::Failed => DrpcOutcome::Failed,
            Failure::TimedOut => DrpcOutcome::TimedOut,
            Failure::Lost => DrpcOutcome::Lost,
        };
        self.links[link].answer(DrpcAnswer { id, outcome: outcome.into(), result: String::new() }, || None);
        Ok(())
    }

    fn wake(&mut self, out: &mut SpoutCollector<RequestId>) -> Result<()> {
        self.links.iter().filter_map(Link::take_problem).for_each(|problem| out.report_error(problem));
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        Link::close(&self.links);
        Ok(())
    }
}
