//! The fields that a join emits, and so the only values that it stores.

use anyhow::{Result, anyhow, bail, ensure};
use gale_engine::{Collector, Tuple};
use gale_model::validate::listed;
use gale_model::value::{Row, RowWriter, Value};

use super::{Side, Source};

/// One entry of `select`: `source:path as name`.
#[derive(Clone)]
pub struct Selector {
    pub name: String,
    source: Option<String>,
    path: String,
}

impl Selector {
    pub fn parse_all(fields: &str) -> Vec<Self> {
        fields.split(',').map(str::trim).filter(|text| !text.is_empty()).map(Self::parse).collect()
    }

    fn parse(text: &str) -> Self {
        let words = Vec::from_iter(text.split_whitespace());
        let (field, name) = match &words[..] {
            [field @ .., keyword, name] if keyword.eq_ignore_ascii_case("as") => (field.join(" "), *name),
            _ => (text.to_owned(), text),
        };
        let (source, path) = field.split_once(':').unwrap_or(("", &field));
        let source = Some(source.trim().to_owned()).filter(|source| !source.is_empty());
        Self { name: name.to_owned(), source, path: path.trim().to_owned() }
    }

    fn column(&self, sources: &[Source; 2], times: &[&str]) -> Result<Column> {
        ensure!(!self.path.is_empty(), "`{}` in `select` names no field", self.name);
        let Some(source) = &self.source else {
            let time = times.iter().position(|time| *time == self.path);
            return Ok(time.map_or_else(|| Column::Either(self.path.clone()), Column::Time));
        };
        let names = if sources[0].component == sources[1].component {
            sources.each_ref().map(|source| &source.stream)
        } else {
            sources.each_ref().map(|source| &source.component)
        };
        let side = Side::BOTH.into_iter().find(|&side| names[side as usize] == source);
        let unknown = || anyhow!("`{source}` in `select` is not joined (joined: {})", listed(names));
        Ok(Column::Of(side.ok_or_else(unknown)?, self.path.clone()))
    }
}

/// Where an output field's value comes from.
pub enum Column {
    Of(Side, String),
    /// The left tuple's value, or else the right one's.
    Either(String),
    /// One of the result's own times.
    Time(usize),
}

impl Column {
    /// What a tuple of this side stores for it, if anything.
    pub fn path(&self, side: Side) -> Option<&str> {
        match self {
            Self::Of(own, path) if *own == side => Some(path),
            Self::Either(path) => Some(path),
            _ => None,
        }
    }
}

/// A field's position, and the keys of the maps inside it.
pub struct FieldPath {
    position: usize,
    keys: Vec<String>,
}

impl FieldPath {
    /// A field whose own name has dots is found first.
    pub fn of(path: &str, fields: &[String]) -> Option<Self> {
        let position = |name: &str| fields.iter().position(|field| field == name);
        position(path).map(|position| Self { position, keys: Vec::new() }).or_else(|| {
            let mut steps = path.split('.');
            Some(Self { position: position(steps.next()?)?, keys: steps.map(String::from).collect() })
        })
    }

    #[inline]
    fn read<'a>(&self, row: Row<'a>) -> Option<Value<'a>> {
        self.keys.iter().try_fold(row.get(self.position)?, |value, wanted| {
            let Value::Map(entries) = value else { return None };
            entries.pairs().find(|(key, _)| *key == Value::Text(wanted)).map(|(_, value)| value)
        })
    }
}

pub struct Selection {
    pub columns: Vec<Column>,
    /// By side, where the selected values are in its tuples. They are resolved at that side's first tuple.
    field_paths: [Option<Vec<Option<FieldPath>>>; 2],
}

impl Selection {
    /// `times` names the times that each result has.
    pub fn new(selectors: &[Selector], sources: &[Source; 2], times: &[&str]) -> Result<Self> {
        ensure!(!selectors.is_empty(), "`select` names no fields");
        for (index, Selector { name, .. }) in selectors.iter().enumerate() {
            if selectors[..index].iter().any(|earlier| earlier.name == *name) {
                bail!("`select` emits `{name}` twice; rename one with `as`");
            }
        }
        let columns = selectors.iter().map(|selector| selector.column(sources, times));
        Ok(Self { columns: columns.collect::<Result<_>>()?, field_paths: [None, None] })
    }

    /// What is stored of an input.
    #[inline]
    pub fn stored<'a>(&mut self, side: Side, input: &Tuple, scratch: &'a mut Vec<u8>) -> Result<Row<'a>> {
        let field_paths = self.field_paths[side as usize].get_or_insert_with(|| {
            let paths = self.columns.iter().filter_map(|column| column.path(side));
            paths.map(|path| FieldPath::of(path, input.fields())).collect()
        });
        let mut row = RowWriter::new(scratch);
        for field_path in field_paths {
            row = row.push(&field_path.as_ref().and_then(|field_path| field_path.read(input.values())))?;
        }
        Ok(row.finish()?)
    }
}

/// Emits results.
pub struct Output<'a> {
    pub columns: &'a [Column],
    /// By side, whether a tuple with no partner is emitted.
    pub keeps: [bool; 2],
    pub scratch: &'a mut Vec<u8>,
    pub out: &'a mut Collector,
}

impl Output<'_> {
    /// Emits the left and the right stored row as one. A missing partner is an empty row.
    #[inline]
    pub fn emit(&mut self, mut rows: [Row; 2], times: &[i64]) -> Result<()> {
        let mut next = |side: Side| rows[side as usize].next().filter(|value| !matches!(value, Value::Null));
        let mut row = RowWriter::new(self.scratch);
        for column in self.columns {
            row = row.push(&match column {
                Column::Of(side, _) => next(*side),
                Column::Either(_) => next(Side::Left).or(next(Side::Right)),
                Column::Time(which) => Some(Value::Integer(times[*which])),
            })?;
        }
        self.out.emit(row.finish()?);
        Ok(())
    }
}
