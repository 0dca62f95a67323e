//! The spout. It reads ranges of a table once, and its position is the key at which each goes on.

mod pages;
mod ranges;
mod task;

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, ensure};
use gale_engine::{Checkpoint, Context, Spout, SpoutCollector, Streams};
use serde::Deserialize;

use self::ranges::{KeyRange, Saved};
pub use self::task::RowId;
use self::task::Task;
use super::columns::Mapping;
use super::{CellType, HBaseServer};
use crate::kit::check_distinct;
use crate::kit::retry::DEAD_LETTER_STREAM;

/// Which rows an [`HBaseSpout`] reads. A key here is text, with `\xNN` for any byte, as HBase's shell shows it.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HBaseScan {
    /// Where the gateway is.
    pub server: HBaseServer,
    /// `name` or `namespace:name`.
    pub table: String,
    /// The name of the first field, which has the row's key.
    #[serde(default = "default_row_field")]
    pub row_field: String,
    /// The family of the columns that name none.
    pub family: String,
    /// Qualifiers, or `family:qualifier`. Each becomes the field of the qualifier's name.
    pub columns: Vec<String>,
    /// The Java types of the row's key and of columns, by field.
    #[serde(default)]
    pub types: BTreeMap<String, CellType>,
    /// The first key.
    #[serde(default)]
    pub start_row: String,
    /// The key after the last.
    #[serde(default)]
    pub stop_row: String,
    /// Rising keys that cut the range into parts, which are dealt to the tasks.
    #[serde(default)]
    pub splits: Vec<String>,
    /// The rows in one request.
    #[serde(default = "default_page_rows")]
    pub page_rows: usize,
    /// A request that takes longer counts as an outage.
    #[serde(default = "default_timeout_secs")]
    pub timeout_secs: u32,
    /// A row that has failed after so many retries is a dead letter, or is dropped if no bolt takes those.
    pub max_retries: Option<u32>,
}

fn default_row_field() -> String {
    "row".to_owned()
}

fn default_page_rows() -> usize {
    1000
}

fn default_timeout_secs() -> u32 {
    60
}

impl HBaseScan {
    /// Reads these columns of a whole table.
    pub fn new(
        server: HBaseServer,
        table: impl Into<String>,
        family: impl Into<String>,
        columns: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        Self {
            server,
            table: table.into(),
            row_field: default_row_field(),
            family: family.into(),
            columns: columns.into_iter().map(Into::into).collect(),
            types: BTreeMap::new(),
            start_row: String::new(),
            stop_row: String::new(),
            splits: Vec::new(),
            page_rows: default_page_rows(),
            timeout_secs: default_timeout_secs(),
            max_retries: None,
        }
    }

    /// Checks what can be checked without I/O.
    pub fn check(&self) -> Result<()> {
        let mapping = self.mapping();
        mapping.check()?;
        check_distinct("`row_field` and `columns`", mapping.fields().chain([&self.row_field]))?;
        ensure!((1..=1_000_000).contains(&self.page_rows), "`page_rows` must be 1 to 1,000,000");
        ensure!(self.timeout_secs > 0, "`timeout_secs` must be at least 1");
        self.ranges().map(drop)
    }

    /// A spout with these options.
    pub fn spout(&self) -> HBaseSpout {
        HBaseSpout { options: self.clone(), task: None }
    }

    fn mapping(&self) -> Mapping {
        Mapping::new(&self.server, [&self.table, &self.row_field, &self.family], &self.columns, &self.types)
    }

    fn ranges(&self) -> Result<Vec<KeyRange>> {
        KeyRange::cut(&self.start_row, &self.splits, &self.stop_row)
    }
}

/// Emits each row of a table at least once, and exactly once in a checkpointed topology.
pub struct HBaseSpout {
    options: HBaseScan,
    task: Option<Task>,
}

impl HBaseSpout {
    #[inline]
    fn task(&mut self) -> Result<&mut Task> {
        self.task.as_mut().context("the spout has not been opened")
    }
}

impl Spout for HBaseSpout {
    type Id = RowId;

    fn declare(&self, streams: &mut Streams) {
        streams.declare([&self.options.row_field].into_iter().chain(self.options.mapping().fields()));
        streams.declare_stream(DEAD_LETTER_STREAM, ["row", "error"]);
        streams.replayable();
    }

    fn open(&mut self, context: &Context, out: &mut SpoutCollector<RowId>) -> Result<()> {
        self.options.check()?;
        let all = Saved::resume(context.restored()?, &self.options.table, self.options.ranges()?)?;
        let own = all.into_iter().skip(context.task_index()).step_by(context.task_count());
        self.task = Some(Task::open(&self.options, own.collect(), context, out)?);
        Ok(())
    }

    #[inline]
    fn next_tuple(&mut self, out: &mut SpoutCollector<RowId>) -> Result<()> {
        self.task()?.next_tuple(out)
    }

    #[inline]
    fn ack(&mut self, id: RowId, _: &mut SpoutCollector<RowId>) -> Result<()> {
        self.task().map(|task| task.ack(&id))
    }

    fn fail(&mut self, id: RowId, out: &mut SpoutCollector<RowId>) -> Result<()> {
        self.task().map(|task| task.fail(id, out))
    }

    fn wake(&mut self, out: &mut SpoutCollector<RowId>) -> Result<()> {
        self.task().map(|task| task.wake(out))
    }

    fn checkpoint(&mut self, checkpoint: &mut Checkpoint, _: &mut SpoutCollector<RowId>) -> Result<()> {
        let unread = self.task()?.unread();
        checkpoint.save(&Saved::new(&self.options.table, self.options.ranges()?, unread))
    }
}
