//! The bolt that makes fields of a JSON document.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context as _, Result, bail, ensure};
use gale_engine::{Bolt, Collector, Context, Streams, Tuple};
use gale_kit::{check_distinct, input_fields};
use gale_model::value::{Row, Value};
use serde::Deserialize;

use super::Rejects;
use super::select::{Parsed, Selection, steps};

/// Where Gale's spouts put a record.
const USUAL_INPUTS: [&str; 2] = ["value", "line"];

/// What a [`JsonParseBolt`] takes from each document.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JsonParse {
    /// The input field with the document. Unset, it is `value`, `line`, or the only one.
    pub input_field: Option<String>,
    /// The fields to emit. Each is the document's key of that name, unless it has a path. A missing one is null.
    pub fields: Vec<String>,
    /// By field, a path such as `items[0].sku` or `/items/0/sku`. `$` is the whole document.
    pub paths: BTreeMap<String, String>,
    /// A document in which one of these fields is null or missing is a bad record.
    pub required: Vec<String>,
    /// Input fields to emit before the others.
    pub keep: Vec<String>,
}

impl JsonParse {
    /// Emits these keys.
    pub fn new(fields: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { fields: fields.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Refuses options that make no sense.
    pub fn check(&self) -> Result<()> {
        self.selection().map(drop)
    }

    /// A bolt with these options.
    pub fn bolt(&self) -> JsonParseBolt {
        JsonParseBolt { options: self.clone(), ..JsonParseBolt::default() }
    }

    fn selection(&self) -> Result<Selection> {
        ensure!(!self.fields.is_empty(), "`fields` is empty");
        check_distinct("`keep` and `fields`", self.keep.iter().chain(&self.fields))?;
        if let Some(field) = self.paths.keys().chain(&self.required).find(|it| !self.fields.contains(it)) {
            bail!("`{field}` is in `paths` or `required`, but not in `fields`");
        }
        let mut selection = Selection::default();
        for (output, field) in self.fields.iter().enumerate() {
            let path = self.paths.get(field);
            ensure!(
                path.is_some() || !field.contains(['.', '[']),
                "`{field}` may be a key or a path; say which under `paths`, as `/a.b` or `a.b`"
            );
            selection.add(&path.map_or_else(|| Ok(vec![field.clone()]), |path| steps(path))?, output);
        }
        Ok(selection)
    }
}

/// Emits one tuple for each JSON document. Null and blank inputs are only acked.
#[derive(Default)]
pub struct JsonParseBolt {
    options: JsonParse,
    input_field: String,
    selection: Selection,
    required: Vec<usize>,
    found: Vec<Option<Range<usize>>>,
    scratch: Vec<u8>,
    rejects: Rejects,
}

impl Bolt for JsonParseBolt {
    fn declare(&self, streams: &mut Streams) {
        streams.reads(self.options.keep.iter().chain(&self.options.input_field));
        Rejects::declare(streams.declare(self.options.keep.iter().chain(&self.options.fields)));
    }

    fn prepare(&mut self, context: &Context, _: &mut Collector) -> Result<()> {
        let JsonParse { input_field, fields, required, keep, .. } = &self.options;
        self.selection = self.options.selection()?;
        self.input_field = input_field.clone().map_or_else(|| usual_input(context), Ok)?;
        context.wiring().require(&[keep, std::slice::from_ref(&self.input_field)].concat())?;
        self.required = (0..fields.len()).filter(|&output| required.contains(&fields[output])).collect();
        (self.found, self.rejects) = (vec![None; fields.len()], Rejects::new(context));
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        if input.is_tick() {
            return Ok(());
        }
        let record = input.value(&self.input_field)?;
        match self.parse(record, input) {
            Ok(Some(row)) => out.emit(row),
            Ok(None) => {}
            Err(error) => self.rejects.take(record, error.context("cannot parse the JSON"), out)?,
        }
        Ok(())
    }
}

impl JsonParseBolt {
    fn parse(&mut self, record: Value, input: &Tuple) -> Result<Option<Row<'_>>> {
        let document = match record {
            Value::Null => "",
            Value::Text(text) => text,
            Value::Bytes(bytes) => str::from_utf8(bytes)?,
            _ => bail!("field `{}` is neither text nor bytes", self.input_field),
        };
        let document = document.trim_start_matches('\u{FEFF}').trim_ascii();
        if document.is_empty() {
            return Ok(None);
        }
        self.selection.find(document, &mut self.found)?;
        let text = |output: usize| self.found[output].clone().map_or("null", |place| &document[place]);
        if let Some(&output) = self.required.iter().find(|&&output| text(output) == "null") {
            bail!("it has no `{}`", self.options.fields[output]);
        }
        let row = input.select(&self.options.keep, &mut self.scratch)?;
        let row = (0..self.found.len()).try_fold(row, |row, output| row.push(&Parsed(text(output))))?;
        Ok(Some(row.finish()?))
    }
}

fn usual_input(context: &Context) -> Result<String> {
    let fields = input_fields(context)?;
    let usual = USUAL_INPUTS.iter().find_map(|usual| fields.iter().find(|field| field == usual));
    let only = fields.first().filter(|_| fields.len() == 1);
    usual.or(only).cloned().context("set `input_field` to the field that has the JSON")
}
