//! The kit for one bolt.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::ensure;
use gale_model::config::Config;
use gale_model::graph::{Grouping, Kind};
use gale_model::value::Values;

use super::{Emitted, Outcome, SOURCE, TESTED, TestHarness, TreeId};
use crate::api::tuple::{SYSTEM_TASK, Schema, TICK};
use crate::checkpoint::incarnation::Incarnation;
use crate::checkpoint::messages::Start;
use crate::checkpoint::stored::TaskRecord;
use crate::dead_letters::DeadLetter;
use crate::flow::record::Root;
use crate::keyed::snapshot::{Chain, TaskState};
use crate::ledger::{Ledger, Tree};
use crate::{
    BadRecord, Bolt, Checkpoint, Clock, Collector, Ending, RecordedError, Result, StreamId, Streams, Tuple,
};

/// A prepared bolt, to which a test feeds tuples.
pub struct BoltKit<B> {
    /// The bolt under test.
    pub bolt: B,
    out: Collector,
    harness: TestHarness,
    fields: Vec<String>,
    grouping: Grouping,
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
        let harness = TestHarness::new(Kind::Bolt, Streams::of_bolt(&mut bolt), config, None)?;
        let mut out = Collector::new(Arc::clone(&harness.env));
        out.call(|out| bolt.prepare(&harness.env.context(out.task), out))?;
        let fields = fields.into_iter().map(Into::into).collect();
        Ok(Self {
            bolt,
            out,
            harness,
            fields,
            grouping: Grouping::Global,
            ledger: Ledger::new(Root(0)),
            outcomes: BTreeMap::new(),
        })
    }

    /// Groups the inputs by these fields, which are then their [`key`](Tuple::key). At first all have the same.
    #[must_use]
    pub fn keyed_by(self, fields: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { grouping: Grouping::Fields(fields.into_iter().map(Into::into).collect()), ..self }
    }

    /// Executes one input. An error from the bolt, which fails the input, is returned. A [`BadRecord`] is none.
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
        let fields = fields.into_iter().map(Into::into).collect();
        let schema = Schema { component, stream, fields, key: None }.grouped(&self.grouping);
        let key = self.grouping.key_fields().unwrap_or_default();
        ensure!(
            key.iter().all(|field| schema.fields.contains(field)),
            "{schema} lacks a field of the key {key:?}"
        );
        let mut scratch = Vec::new();
        let row = values.to_row(&mut scratch)?;
        ensure!(row.len() == schema.fields.len(), "{} values for the fields {:?}", row.len(), schema.fields);

        let (root, edges) = (self.ledger.reserve(), self.out.outlet.new_edge());
        self.ledger.open(root, edges, Tree::new(TreeId(root), 0));
        self.out.begin_input(&[root.0.to_le_bytes()], edges);
        let input = Tuple { row, schema: &schema, source_task: 1 };
        let result = match self.call(|bolt, out| bolt.execute(&input, out)) {
            Err(error) if error.is::<BadRecord>() => self.call(|_, out| out.divert(&input, error)),
            result => result,
        };
        if result.is_err() {
            self.out.input_failed();
        }
        self.out.ack_inputs();
        result.and_then(|()| self.fire(Clock::Event, self.out.watermark)).map(|()| TreeId(root))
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

    /// Raises the watermark to this time, with no lag taken off, and fires the timers up to it.
    pub fn watermark(&mut self, time: i64) -> Result<()> {
        if time <= self.out.watermark {
            return Ok(());
        }
        self.out.watermark = time;
        self.fire(Clock::Event, time)?;
        if time == i64::MAX {
            self.fire(Clock::Wall, time)?;
        }
        self.call(B::watermark)
    }

    /// Fires the timers up to this time of day. [`Clock::now`] does not change.
    pub fn advance_clock(&mut self, time: i64) -> Result<()> {
        self.fire(Clock::Wall, time)
    }

    /// Fires every timer and flushes, as at the end of input.
    pub fn end_input(&mut self) -> Result<()> {
        self.out.ending = Some(Ending::InputEnded);
        self.watermark(i64::MAX)?;
        self.flush()
    }

    /// Takes a checkpoint, and goes on with this new instance and all that was stored and saved.
    pub fn restart(&mut self, bolt: B) -> Result<()> {
        self.flush()?;
        let (mut checkpoint, mut start) = (Checkpoint::default(), Start::default());
        self.call(|bolt, out| bolt.checkpoint(&mut checkpoint, out))?;
        let task = TaskRecord { saved: checkpoint.saved, ..TaskRecord::default() };
        start.record.components.insert(TESTED.to_owned(), vec![task]);
        self.harness.env.enter(Incarnation::new(start, false));
        let (mut old, timers) = (std::mem::replace(&mut self.bolt, bolt), &mut self.out.timers[0]);
        let snapshot =
            TaskState { states: &mut |states| old.state(states), timers }.snapshot(&mut Chain::default())?;
        *timers = Default::default();
        let mut task_state = TaskState { states: &mut |states| self.bolt.state(states), timers };
        if !snapshot.bytes.is_empty() {
            task_state.restore(&snapshot.bytes, None, false)?;
        }
        task_state.restored();
        let context = self.harness.env.context(self.out.task);
        self.call(|bolt, out| bolt.prepare(&context, out))
    }

    fn fire(&mut self, clock: Clock, time: i64) -> Result<()> {
        self.call(|bolt, out| out.fire_timers(bolt, clock, time, || true))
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
        self.harness.take_emitted()
    }

    /// Takes the inputs that have been set aside since the last time.
    pub fn dead_letters(&mut self) -> Vec<DeadLetter> {
        std::mem::take(&mut self.harness.dead_letters)
    }

    /// Whether an input has been acked or failed; `None` while the bolt holds it.
    pub fn outcome(&mut self, input: TreeId) -> Option<Outcome> {
        self.out.outlet.ship();
        let settled = self.harness.take_acks().into_iter().filter_map(|ack| self.ledger.apply(ack));
        self.outcomes.extend(settled.map(|(tree, outcome)| (tree.id, outcome)));
        self.outcomes.get(&input).copied()
    }

    /// What the bolt has passed to `report_error`.
    pub fn errors(&self) -> Vec<RecordedError> {
        self.harness.errors()
    }

    fn call(&mut self, call: impl FnOnce(&mut B, &mut Collector) -> Result<()>) -> Result<()> {
        let result = self.out.call(|out| call(&mut self.bolt, out));
        self.harness.store_dead_letters();
        result
    }
}
