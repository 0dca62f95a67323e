//! The options of the four SQL bolts.

use anyhow::Result;
use gale_kit::BatchOptions;
use gale_model::time::{TimeFormat, TimeReader};
use serde::Deserialize;

use super::plan::{Insert, Plan, Upsert};
use super::{SqlBolt, SqlConnector, SqlServer};

/// Inserts a row for each tuple.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SqlInsert {
    /// The database.
    pub server: SqlServer,
    /// `table` or `schema.table`, spelt as the database has it.
    pub table: String,
    /// The columns to write. Unset, they are named as the input's fields.
    #[serde(default)]
    pub columns: Vec<String>,
    /// The input field for each column. Unset, each is named as its column.
    #[serde(default)]
    pub fields: Vec<String>,
    /// How the values for time and date columns are written.
    #[serde(default)]
    pub time: TimeFormat,
    /// When batches leave.
    #[serde(default)]
    pub batch: BatchOptions,
}

/// Inserts a row for each tuple, or updates the row that has its key.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SqlUpsert {
    /// The database.
    pub server: SqlServer,
    /// `table` or `schema.table`, spelt as the database has it.
    pub table: String,
    /// The columns to write, with the key's. Unset, they are named as the input's fields.
    #[serde(default)]
    pub columns: Vec<String>,
    /// The input field for each column. Unset, each is named as its column.
    #[serde(default)]
    pub fields: Vec<String>,
    /// The columns of a primary key or unique index.
    pub key: Vec<String>,
    /// Columns that are added to, not replaced. A retry or replay adds again.
    #[serde(default)]
    pub add: Vec<String>,
    /// Whether MySQL may take keys that differ in case or accents for the same.
    #[serde(default)]
    pub case_insensitive_keys: bool,
    /// How the values for time and date columns are written.
    #[serde(default)]
    pub time: TimeFormat,
    /// When batches leave.
    #[serde(default)]
    pub batch: BatchOptions,
}

/// Runs a statement of your own for each tuple, with a transaction for each batch.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SqlExecute {
    /// The database.
    pub server: SqlServer,
    /// The statement, with a `?` for each parameter.
    pub statement: String,
    /// The input field for each parameter.
    pub parameters: Vec<String>,
    /// How the values for time and date columns are written.
    #[serde(default)]
    pub time: TimeFormat,
    /// When batches leave.
    #[serde(default)]
    pub batch: BatchOptions,
}

/// Runs a query for each tuple. For each row found, it emits the fields in `keep` and then the row.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SqlLookup {
    /// The database.
    pub server: SqlServer,
    /// A `SELECT`, with a `?` for each parameter.
    pub query: String,
    /// The input field for each parameter.
    pub parameters: Vec<String>,
    /// The input fields to pass on.
    #[serde(default)]
    pub keep: Vec<String>,
    /// A field name for each of the query's columns, in order.
    pub output_fields: Vec<String>,
    /// Whether to emit nulls for a tuple that finds no row.
    #[serde(default)]
    pub emit_missing: bool,
    /// How the values for time and date columns are written.
    #[serde(default)]
    pub time: TimeFormat,
    /// When batches leave.
    #[serde(default)]
    pub batch: BatchOptions,
}

fn names(names: impl IntoIterator<Item: Into<String>>) -> Vec<String> {
    names.into_iter().map(Into::into).collect()
}

impl SqlInsert {
    /// Writes each of the input's fields to the column of its name.
    pub fn new(server: SqlServer, table: impl Into<String>) -> Self {
        let (time, batch) = Default::default();
        Self { server, table: table.into(), columns: vec![], fields: vec![], time, batch }
    }

    fn plan(&self) -> Plan {
        let Self { table, columns, fields, .. } = self.clone();
        Plan::Insert(Insert { table, columns, fields, upsert: None })
    }
}

impl SqlUpsert {
    /// Writes each of the input's fields to the column of its name.
    pub fn new(
        server: SqlServer,
        table: impl Into<String>,
        key: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        let SqlInsert { server, table, columns, fields, time, batch } = SqlInsert::new(server, table);
        let key = names(key);
        Self { server, table, columns, fields, key, add: vec![], case_insensitive_keys: false, time, batch }
    }

    fn plan(&self) -> Plan {
        let Self { table, columns, fields, key, add, case_insensitive_keys, .. } = self.clone();
        let upsert = Some(Upsert { key, add, case_insensitive_keys });
        Plan::Insert(Insert { table, columns, fields, upsert })
    }
}

impl SqlExecute {
    /// Runs this statement, with these input fields as its parameters.
    pub fn new(
        server: SqlServer,
        statement: impl Into<String>,
        parameters: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        let (statement, parameters) = (statement.into(), names(parameters));
        Self { server, statement, parameters, time: TimeFormat::default(), batch: BatchOptions::default() }
    }

    fn plan(&self) -> Plan {
        Plan::Execute { statement: self.statement.clone(), parameters: self.parameters.clone() }
    }
}

impl SqlLookup {
    /// Runs this query with these input fields as its parameters, and gives its columns these names.
    pub fn new(
        server: SqlServer,
        query: impl Into<String>,
        parameters: impl IntoIterator<Item: Into<String>>,
        output_fields: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        let SqlExecute { server, statement: query, parameters, time, batch } =
            SqlExecute::new(server, query, parameters);
        let output_fields = names(output_fields);
        Self { server, query, parameters, keep: vec![], output_fields, emit_missing: false, time, batch }
    }

    fn plan(&self) -> Plan {
        Plan::Lookup(self.clone())
    }
}

macro_rules! bolts {
    ($($name:ident),*) => {$(
        impl $name {
            /// Checks what can be checked without I/O.
            pub fn check(&self) -> Result<()> {
                self.connector().check()
            }

            /// A bolt with these options.
            pub fn bolt(&self) -> SqlBolt {
                self.connector().into()
            }

            fn connector(&self) -> SqlConnector {
                let Self { server, time, batch, .. } = self.clone();
                SqlConnector { server, plan: self.plan(), time, times: TimeReader::default(), batch }
            }
        }
    )*};
}

bolts!(SqlInsert, SqlUpsert, SqlExecute, SqlLookup);
