//! The spout. It reads ranges of a table once, and its position is the key at which each goes on.

mod pages;
mod ranges;
mod source;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use gale_kit::check_distinct;
use gale_kit::source::{Source as _, SourceSpout};
use serde::Deserialize;

use self::ranges::KeyRange;
use self::source::Scanner;
use super::columns::Mapping;
use super::{CellType, HBaseServer};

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
        Scanner::new(self.clone()).spout()
    }

    fn mapping(&self) -> Mapping {
        Mapping::new(&self.server, [&self.table, &self.row_field, &self.family], &self.columns, &self.types)
    }

    fn ranges(&self) -> Result<Vec<KeyRange>> {
        KeyRange::cut(&self.start_row, &self.splits, &self.stop_row)
    }
}

/// Emits each row of a table at least once, and exactly once in a checkpointed topology.
pub type HBaseSpout = SourceSpout<Scanner>;
