//! How a tuple's fields map onto a row's key and columns.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, bail, ensure};
use gale_clients::hbase::check_table;
use gale_kit::{Fault, check_distinct};
use gale_model::value::{RowWriter, Value};

use super::{Cell, CellType, ColumnName, HBaseClient, HBaseServer, cells};

/// HBase's limit is 32,767, less the table's name when it looks for a row's region.
const MAX_KEY_BYTES: usize = 32_000;

/// The options that all the connectors share.
#[derive(Clone)]
pub struct Mapping {
    pub server: HBaseServer,
    pub table: String,
    pub row_field: String,
    pub row_type: Option<CellType>,
    pub columns: Vec<Column>,
    family: String,
    types: BTreeMap<String, CellType>,
}

#[derive(Clone)]
pub struct Column {
    family: String,
    /// Also the qualifier.
    pub field: String,
    pub kind: Option<CellType>,
}

impl Mapping {
    /// Each of `columns` is a qualifier in `family`, or `family:qualifier`.
    pub fn new(
        server: &HBaseServer,
        [table, row_field, family]: [&String; 3],
        columns: &[String],
        types: &BTreeMap<String, CellType>,
    ) -> Self {
        let mut mapping = Self {
            server: server.clone(),
            table: table.clone(),
            row_field: row_field.clone(),
            row_type: types.get(row_field).copied(),
            columns: Vec::new(),
            family: family.clone(),
            types: types.clone(),
        };
        for column in columns {
            let (family, field) = column.split_once(':').unwrap_or((family, column));
            mapping.add(family, field);
        }
        mapping
    }

    /// Gives a field a column in the usual family.
    pub fn add_field(&mut self, field: &str) {
        self.add(&self.family.clone(), field);
    }

    fn add(&mut self, family: &str, field: &str) {
        let kind = self.types.get(field).copied();
        self.columns.push(Column { family: family.to_owned(), field: field.to_owned(), kind });
    }

    /// Checks what does not depend on the columns.
    pub fn check_server_and_table(&self) -> Result<()> {
        self.server.check()?;
        check_table(&self.table)
    }

    pub fn check(&self) -> Result<()> {
        self.check_server_and_table()?;
        ensure!(!self.columns.is_empty(), "there are no `columns`");
        ensure!(self.columns.iter().all(|column| !column.family.is_empty()), "a column's family is empty");
        check_distinct("`columns`", self.fields())?;
        let is_known = |name: &String| *name == self.row_field || self.fields().any(|field| field == name);
        match self.types.keys().find(|name| !is_known(name)) {
            Some(name) => bail!("`types` names `{name}`, which is neither `row_field` nor a column"),
            None => Ok(()),
        }
    }

    pub fn fields(&self) -> impl Iterator<Item = &String> {
        self.columns.iter().map(|column| &column.field)
    }

    pub fn names(&self) -> Vec<ColumnName<'_>> {
        self.columns.iter().map(|column| (&*column.family, &*column.field)).collect()
    }

    /// Connects, and checks the table and its families.
    pub async fn connect(&self) -> Result<HBaseClient, Fault> {
        let mut client = HBaseClient::connect(&self.server).await.map_err(|fault| self.add_context(fault))?;
        client.check(&self.table, &self.names()).await.map_err(|fault| self.add_context(fault))?;
        Ok(client)
    }

    pub fn add_context(&self, fault: Fault) -> Fault {
        fault.context(format_args!("the table `{}` of HBase at {}", self.table, self.server.address))
    }

    /// Appends a row's key.
    pub fn write_key(&self, value: Value, out: &mut Vec<u8>) -> Result<()> {
        let (start, field) = (out.len(), &self.row_field);
        cells::write(self.row_type, value, out).with_context(|| format!("the row key in `{field}`"))?;
        ensure!(out.len() > start, "the row key in `{field}` is null or empty");
        ensure!(out.len() - start <= MAX_KEY_BYTES, "the row key in `{field}` is over {MAX_KEY_BYTES} bytes");
        Ok(())
    }

    /// Adds each column's value to a tuple, with null for one that is missing.
    pub fn read<'a>(&self, found: &[Cell], mut tuple: RowWriter<'a>) -> Result<RowWriter<'a>> {
        for Column { family, field, kind } in &self.columns {
            let value = Cell::find(found, (family, field)).map(|cell| cells::read(*kind, cell.value));
            tuple = tuple.push(&value.transpose().with_context(|| format!("the cell {family}:{field}"))?)?;
        }
        Ok(tuple)
    }
}
