//! What a SQL bolt does, whichever server it meets.

use anyhow::{Result, anyhow, bail, ensure};
use gale_clients::sql::{join, quoted};
use gale_kit::{Fault, check_distinct};
use gale_model::validate::listed;

use super::SqlLookup;

pub enum Plan {
    Insert(Insert),
    Execute { statement: String, parameters: Vec<String> },
    Lookup(SqlLookup),
}

pub struct Insert {
    pub table: String,
    pub columns: Vec<String>,
    pub fields: Vec<String>,
    pub upsert: Option<Upsert>,
}

pub struct Upsert {
    pub key: Vec<String>,
    pub add: Vec<String>,
    pub case_insensitive_keys: bool,
}

impl Plan {
    pub fn check(&self) -> Result<()> {
        if let Self::Insert(insert) = self {
            return insert.check();
        }
        ensure!(!self.parameters().is_empty(), "`parameters` must name at least one field");
        let Self::Lookup(lookup) = self else { return Ok(()) };
        ensure!(!lookup.output_fields.is_empty(), "`output_fields` must name the query's columns");
        check_distinct("`keep` and `output_fields`", lookup.keep.iter().chain(&lookup.output_fields))
    }

    /// The input fields whose values are sent to the server.
    pub fn parameters(&self) -> &[String] {
        match self {
            Self::Insert(Insert { columns, fields, .. }) if fields.is_empty() => columns,
            Self::Insert(Insert { fields, .. }) => fields,
            Self::Execute { parameters, .. } | Self::Lookup(SqlLookup { parameters, .. }) => parameters,
        }
    }

    /// Compares a statement's shape, as the server describes it, with the options.
    pub fn check_shape(&self, placeholders: usize, columns: usize) -> Result<(), Fault> {
        let named = self.parameters().len();
        match self {
            _ if placeholders != named => Err(Fault::setup(anyhow!(
                "the SQL has {placeholders} placeholders, but `parameters` has {named}"
            ))),
            Self::Lookup(SqlLookup { output_fields, .. }) if output_fields.len() != columns => {
                let named = output_fields.len();
                Err(Fault::setup(anyhow!("the query has {columns} columns, but `output_fields` has {named}")))
            }
            _ => Ok(()),
        }
    }
}

impl Insert {
    fn check(&self) -> Result<()> {
        let parts = Vec::from_iter(self.table.split('.'));
        ensure!(parts.len() <= 2 && !parts.contains(&""), "`table` must be a name, or `schema.name`");
        let fields_fit = self.fields.is_empty() || self.fields.len() == self.columns.len();
        ensure!(fields_fit, "`fields` must name one field for each of `columns`");
        check_distinct("`columns`", &self.columns)?;
        let Some(Upsert { key, add, .. }) = &self.upsert else { return Ok(()) };
        ensure!(!key.is_empty(), "`key` must name at least one column");
        check_distinct("`key` and `add`", key.iter().chain(add))?;
        match key.iter().chain(add).find(|name| !self.columns.is_empty() && !self.columns.contains(name)) {
            Some(name) => bail!("`{name}` is not among the columns to write ({})", listed(&self.columns)),
            None => Ok(()),
        }
    }

    /// The table's name, as SQL with this quote.
    pub fn quoted_table(&self, quote: char) -> String {
        join(self.table.split('.').map(|part| quoted(part, quote)), ".")
    }

    /// The start of the statement, up to its source of rows.
    pub fn head(&self, alias: &str, quote: char) -> String {
        format!("INSERT INTO {}{alias} ({})", self.quoted_table(quote), quoted_list(&self.columns, quote))
    }

    /// The assignments that update an existing row, given the SQL for a column's old value and its new one.
    pub fn assignments(&self, quote: char, values: impl Fn(&str) -> [String; 2]) -> Option<String> {
        let Upsert { key, add, .. } = self.upsert.as_ref()?;
        let assignments = self.columns.iter().filter(|column| !key.contains(column)).map(|column| {
            let name = quoted(column, quote);
            match values(&name) {
                [old, new] if add.contains(column) => format!("{name} = COALESCE({old}, 0) + {new}"),
                [_, new] => format!("{name} = {new}"),
            }
        });
        Some(join(assignments, ", ")).filter(|assignments| !assignments.is_empty())
    }

    /// The positions of these names among the columns.
    pub fn positions(&self, names: &[String]) -> Vec<usize> {
        names.iter().filter_map(|name| self.columns.iter().position(|column| column == name)).collect()
    }

    pub fn no_column(&self, name: &str, present: impl Iterator<Item = String>) -> Fault {
        let present = listed(present);
        Fault::setup(anyhow!("table `{}` has no column `{name}` (columns: {present})", self.table))
    }
}

pub fn quoted_list(names: &[String], quote: char) -> String {
    join(names.iter().map(|name| quoted(name, quote)), ", ")
}

/// A user's SQL, ready to stand inside parentheses.
pub fn embedded(sql: &str) -> String {
    // The line end closes a comment.
    format!("{}\n", sql.trim_end_matches(|last: char| last == ';' || last.is_whitespace()))
}
