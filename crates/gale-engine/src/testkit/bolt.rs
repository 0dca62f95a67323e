//! The kit for one bolt.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::ensure;
use gale_model::config::Config;
use gale_model::graph::Kind;
use gale_model::value::Values;

use super::{Emitted, Outcome, Rig, SOURCE, TreeId};
use crate::api::tuple::{SYSTEM_TASK, Schema, TICK};
use crate::flow::record::Root;
use crate::ledger::{Ledger, Tree};
use crate::{Bolt, Collector, Ending, RecordedError, Result, StreamId, Tuple};

/// A prepared bolt, to which a test feeds tuples.
pub struct BoltKit<B> {
    /// The bolt under test.
    pub bolt: B,
    out: Collector,
    rig: Rig,
    fields: Vec<String>,
    ledger: Ledger<TreeId>,
    outcomes: BTreeMap<TreeId, Outcome>,
}

impl<B: Bolt> BoltKit<B> {
    /// Prepares a bolt whose inputs have these fields.
    pub fn new(bolt: B, fields: impl IntoIterator<Item: Into<String>>) -> Result<Self> {
        Self::with_config(bolt, fields, Config::new())
    }

    /// As [`new`](Self::new), with settings for the bolt to read.
    pub fn with_config(
        mut bolt: B,
        fields: impl IntoIterator<Item: Into<String>>,
        config: Config,
    ) -> Result<Self> {
        let rig = Rig::new(Kind::Bolt, |streams| bolt.declare(streams), config)?;
        let mut out = Collector::new(Arc::clone(&rig.station));
        out.call(|out| bolt.prepare(&rig.station.context(out.task), out))?;
        let fields = fields.into_iter().map(Into::into).collect();
        Ok(Self { bolt, out, rig, fields, ledger: Ledger::new(Root(0)), outcomes: BTreeMap::new() })
    }

    /// Executes one input. An error from the bolt, which fails the input, is returned.
    pub fn execute(&mut self, values: impl Values) -> Result<TreeId> {
        self.execute_from(SOURCE, self.fields.clone(), values)
    }

    /// As [`execute`](Self::execute), for an input from a named stream with fields of its own.
    pub fn execute_from(
        &mut self,
        source: impl Into<StreamId>,
        fields: impl IntoIterator<Item: Into<String>>,
        values: impl Values,
    ) -> Result<TreeId> {
        let StreamId { component, stream } = source.into();
        let schema =
            Arc::new(Schema { component, stream, fields: fields.into_iter().map(Into::into).collect() });
        let mut scratch = Vec::new();
        let row = values.to_row(&mut scratch)?;
        ensure!(row.len() == schema.fields.len(), "{} values for the fields {:?}", row.len(), schema.fields);

        let (root, edges) = (self.ledger.reserve(), self.out.outlet.new_edge());
        self.ledger.open(root, edges, Tree::new(TreeId(root), 0));
        self.out.begin_input(&[root.0.to_le_bytes()], edges);
        let result =
            self.call(|bolt, out| bolt.execute(&Tuple { row, schema: &schema, source_task: 1 }, out));
        if result.is_err() {
            self.out.input_failed();
        }
        self.out.ack_inputs();
        result.map(|()| TreeId(root))
    }

    /// Executes a tick tuple.
    pub fn tick(&mut self) -> Result<()> {
        let mut scratch = Vec::new();
        let tick = Tuple { row: (1,).to_row(&mut scratch)?, schema: &TICK, source_task: SYSTEM_TASK };
        self.call(|bolt, out| bolt.execute(&tick, out))
    }

    /// Calls [`Bolt::wake`].
    pub fn wake(&mut self) -> Result<()> {
        self.call(B::wake)
    }

    /// Calls [`Bolt::flush`].
    pub fn flush(&mut self) -> Result<()> {
        self.call(B::flush)
    }

    /// Calls [`Bolt::cleanup`], as at the end of input.
    pub fn cleanup(&mut self) -> Result<()> {
        self.out.ending = Some(Ending::InputEnded);
        self.call(B::cleanup)
    }

    /// Takes what the bolt and its handles have emitted since the last time.
    pub fn emitted(&mut self) -> Vec<Emitted> {
        self.rig.take_emitted()
    }

    /// Whether an input has been acked or failed; `None` while the bolt holds it.
    pub fn outcome(&mut self, input: TreeId) -> Option<Outcome> {
        self.out.outlet.ship();
        let settled = self.rig.take_acks().into_iter().filter_map(|ack| self.ledger.apply(ack));
        self.outcomes.extend(settled.map(|(tree, outcome)| (tree.id, outcome)));
        self.outcomes.get(&input).copied()
    }

    /// What the bolt has passed to `report_error`.
    pub fn errors(&self) -> Vec<RecordedError> {
        self.rig.errors()
    }

    fn call(&mut self, call: impl FnOnce(&mut B, &mut Collector) -> Result<()>) -> Result<()> {
        self.out.call(|out| call(&mut self.bolt, out))
    }
}
