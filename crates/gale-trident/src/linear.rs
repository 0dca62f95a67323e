//! A DRPC function as a chain of batch bolts, in which each request is a batch.

use anyhow::{bail, ensure};
use gale_drpc::Function;
use gale_engine::{Result, Streams, TopologyBuilder, Tuple};
use gale_model::graph::DEFAULT_STREAM;
use gale_model::value::Value;

use crate::batch::wiring::{self, BoltSpec, Input, Origin};
use crate::{BatchBolt, BatchCollector, BatchDeclarer, Partitioning};

/// Builds a topology that answers one DRPC function. The first bolt gets one tuple, with the field `args`. The last
/// emits one tuple of one value: text is the answer, and anything else is sent as JSON.
pub struct LinearDrpc {
    name: String,
    function: Function,
    specs: Vec<BoltSpec>,
}

impl LinearDrpc {
    /// A topology of this name, with no bolts yet.
    pub fn new(name: impl Into<String>, function: impl Into<Function>) -> Self {
        let function = function.into();
        let mut first = BoltSpec::declared(format!("{}-args", function.name()), 0, || Arguments);
        first.starts = Some(0);
        Self { name: name.into(), function, specs: vec![first] }
    }

    /// Adds a bolt that reads the default stream of the one before.
    pub fn bolt<B: BatchBolt>(
        &mut self,
        id: impl Into<String>,
        partitioning: Partitioning,
        make: impl Fn() -> B + Send + Sync + 'static,
    ) -> BatchDeclarer<'_> {
        let mut spec = BoltSpec::declared(id.into(), 0, make);
        let component = self.specs[self.specs.len() - 1].id.clone();
        spec.inputs.push(Input { component, stream: DEFAULT_STREAM.to_owned(), partitioning });
        BatchDeclarer(self.specs.push_mut(spec))
    }

    /// The topology, to configure and run.
    pub fn build(mut self) -> Result<TopologyBuilder> {
        let last = &self.specs[self.specs.len() - 1];
        let answer = last.outputs.iter().find(|output| output.stream == DEFAULT_STREAM);
        let fields = answer.map(|output| output.fields.len());
        ensure!(fields == Some(1), "the last bolt, `{}`, must declare one field, for the answer", last.id);
        let id = format!("{}-reply", self.function.name());
        self.bolt(id, Partitioning::batch_global(), || Reply).0.replies.insert(0);
        let mut topology = TopologyBuilder::new(self.name);
        wiring::add_all(&mut topology, vec![Origin::Requests(self.function)], self.specs);
        Ok(topology)
    }
}

struct Arguments;

impl BatchBolt for Arguments {
    type Batch = ();

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["args"]);
    }

    fn execute(&mut self, (): &mut (), input: &Tuple, out: &mut BatchCollector) -> Result<()> {
        out.send(0, input.values())
    }
}

struct Reply;

impl BatchBolt for Reply {
    type Batch = Option<String>;

    fn execute(&mut self, answer: &mut Option<String>, input: &Tuple, _: &mut BatchCollector) -> Result<()> {
        let text = match input.value(0)? {
            Value::Text(text) => text.to_owned(),
            other => serde_json::to_string(&other)?,
        };
        let source = input.source_component();
        ensure!(answer.replace(text).is_none(), "`{source}` emitted more than one answer");
        Ok(())
    }

    fn finish(&mut self, answer: Option<String>, out: &mut BatchCollector) -> Result<()> {
        match answer {
            Some(answer) => out.reply(&answer),
            None if out.is_chosen => bail!("the last bolt emitted no answer"),
            None => Ok(()),
        }
    }
}
