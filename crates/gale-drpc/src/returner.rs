//! The bolt through which results leave a topology.

use anyhow::Context as _;
use gale_engine::{Bolt, Collector, Context, Result, Tuple};
use gale_proto::v1::{DrpcAnswer, DrpcOutcome};
use serde::Deserialize;

use super::link::Link;
use super::{Function, MAX_TEXT_BYTES};

/// Sends a result to its caller. It reads the result's text at position 0, and at position 1 the `return-info`
/// that the spout emitted. A call's first result counts, and later ones are dropped.
pub struct ReturnResults {
    function: Function,
    links: Vec<Link>,
}

/// Storm's JSON.
#[derive(Deserialize)]
struct ReturnInfo<'a> {
    id: &'a str,
    host: &'a str,
    port: u16,
}

impl ReturnResults {
    pub(super) fn new(function: Function) -> Self {
        Self { function, links: Vec::new() }
    }

    /// Only the servers in the settings are ever called, whatever a tuple names.
    fn find_call(&self, return_info: &str) -> Option<(&Link, u64)> {
        let ReturnInfo { id, host, port } = serde_json::from_str(return_info).ok()?;
        let link = self.links.iter().find(|link| link.server.port == port && link.server.host == host)?;
        Some((link, id.parse().ok()?))
    }
}

impl Bolt for ReturnResults {
    fn declare(&self, streams: &mut gale_engine::Streams) {
        streams.stateless();
    }

    fn prepare(&mut self, context: &Context, out: &mut Collector) -> Result<()> {
        self.links = self.function.links(context, 0, &out.waker())?;
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        if input.is_tick() {
            return Ok(());
        }
        let result: &str = input.get(0).context("a DRPC result must be text")?;
        let call = self.find_call(input.get(1)?);
        let (link, id) = call.context("position 1 does not hold the `return-info` of a DRPC spout")?;
        let fits = result.len() <= MAX_TEXT_BYTES;
        let (outcome, result) =
            if fits { (DrpcOutcome::Result, result) } else { (DrpcOutcome::TooLarge, "") };
        let answer = DrpcAnswer { id, outcome: outcome.into(), result: result.to_owned() };
        link.answer(answer, || Some(out.defer()));
        Ok(())
    }

    fn wake(&mut self, out: &mut Collector) -> Result<()> {
        self.links.iter().filter_map(Link::take_problem).for_each(|problem| out.report_error(problem));
        Ok(())
    }

    fn cleanup(&mut self, _: &mut Collector) -> Result<()> {
        Link::close(&self.links);
        Ok(())
    }
}
