//! The structs of HBase's `thrift2/hbase.thrift` that the client sends and gets. The numbers are their fields' ids.

use std::ops::Range;

use gale_model::thrift::kind::{I32, I64, LIST, MAP, STRING, STRUCT};
use gale_model::thrift::{Reader, Writer};

/// The key of a family's configuration under which Gale names the layout of a table that it has made.
pub(super) const LAYOUT_KEY: &str = "gale.layout";

/// A family and a qualifier.
pub type ColumnName<'a> = (&'a str, &'a str);

/// The rows of one [`put`](super::HBaseClient::put).
#[derive(Default)]
pub struct Puts {
    rows: Writer,
    count: usize,
}

impl Puts {
    /// Adds a row. Without a timestamp it gets the server's time.
    pub fn push<'a>(
        &mut self,
        row: &[u8],
        timestamp: Option<i64>,
        cells: impl IntoIterator<Item = (ColumnName<'a>, &'a [u8]), IntoIter: ExactSizeIterator>,
    ) {
        let cells = cells.into_iter();
        let out = self.rows.text(1, row).structs(2, cells.len());
        for ((family, qualifier), value) in cells {
            out.text(1, family).text(2, qualifier).text(3, value).stop();
        }
        if let Some(timestamp) = timestamp {
            out.long(3, timestamp);
        }
        out.stop();
        self.count += 1;
    }

    /// Removes the rows.
    pub fn clear(&mut self) {
        self.rows.0.clear();
        self.count = 0;
    }

    pub(super) fn write(&self, id: u8, out: &mut Writer) {
        out.structs(id, self.count).raw(&self.rows.0);
    }
}

/// The first rows of a range.
pub struct Scan<'a> {
    /// The first key.
    pub start: &'a [u8],
    /// The key after the last. Empty, the range has no end.
    pub stop: &'a [u8],
    /// A row is found if it has any of these.
    pub columns: &'a [ColumnName<'a>],
    /// Leaves each cell's value empty.
    pub keys_only: bool,
    /// The most rows to return. Fewer mean that the range has ended.
    pub limit: usize,
}

impl Scan<'_> {
    pub(super) fn write(&self, out: &mut Writer) {
        write_columns(3, self.columns, out.text(1, self.start).text(2, self.stop));
        if self.keys_only {
            out.text(7, "KeyOnlyFilter()");
        }
        out.number(4, self.limit as i32).number(15, self.limit as i32).stop();
    }
}

pub(super) fn write_get(row: &[u8], columns: &[ColumnName], out: &mut Writer) {
    write_columns(2, columns, out.text(1, row));
    out.stop();
}

fn write_columns(id: u8, columns: &[ColumnName], out: &mut Writer) {
    out.structs(id, columns.len());
    for (family, qualifier) in columns {
        out.text(1, family).text(2, qualifier).stop();
    }
}

/// The latest version of a column in a row.
#[derive(Clone, Copy, Default)]
pub struct Cell<'a> {
    family: &'a [u8],
    qualifier: &'a [u8],
    /// Its bytes.
    pub value: &'a [u8],
    /// Its version.
    pub timestamp: i64,
}

impl Cell<'_> {
    /// This column's cell among those of a row.
    pub fn find(cells: &[Self], (family, qualifier): ColumnName) -> Option<Self> {
        let is_wanted =
            |cell: &&Self| cell.qualifier == qualifier.as_bytes() && cell.family == family.as_bytes();
        cells.iter().find(is_wanted).copied()
    }
}

/// The rows of a reply.
#[derive(Default)]
pub struct Found<'a> {
    rows: Vec<(&'a [u8], Range<usize>)>,
    cells: Vec<Cell<'a>>,
}

impl<'a> Found<'a> {
    /// Each row's key and cells. A row that was asked for and is missing has neither.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = (&'a [u8], &[Cell<'a>])> {
        self.rows.iter().map(|(key, cells)| (*key, &self.cells[cells.clone()]))
    }

    /// Where a scan with this limit goes on, unless its range has ended.
    pub fn next_start(&self, limit: usize) -> Option<Vec<u8>> {
        self.rows.last().filter(|_| self.rows.len() >= limit).map(|(key, _)| key_after(key))
    }

    pub(super) fn read(mut reader: Reader<'a>) -> Option<Self> {
        let mut found = Self::default();
        reader.items([STRUCT], |reader| {
            let (mut key, first) = (&[][..], found.cells.len());
            reader.fields(|reader, field| match field {
                (STRING, 1) => reader.bytes().map(|bytes| key = bytes),
                (LIST, 2) => {
                    reader.items([STRUCT], |reader| read_cell(reader).map(|it| found.cells.push(it)))
                }
                (kind, _) => reader.skip(kind),
            })?;
            found.rows.push((key, first..found.cells.len()));
            Some(())
        })?;
        Some(found)
    }
}

/// The lowest key that sorts behind this one.
pub fn key_after(key: &[u8]) -> Vec<u8> {
    [key, &[0]].concat()
}

fn read_cell<'a>(reader: &mut Reader<'a>) -> Option<Cell<'a>> {
    let mut cell = Cell::default();
    reader.fields(|reader, field| match field {
        (STRING, 1) => reader.bytes().map(|bytes| cell.family = bytes),
        (STRING, 2) => reader.bytes().map(|bytes| cell.qualifier = bytes),
        (STRING, 3) => reader.bytes().map(|bytes| cell.value = bytes),
        (I64, 4) => reader.array().map(|bytes| cell.timestamp = i64::from_be_bytes(bytes)),
        (kind, _) => reader.skip(kind),
    })?;
    Some(cell)
}

/// What a table's descriptor says of one family.
#[derive(Default)]
pub(super) struct Family {
    pub name: Vec<u8>,
    pub layout: Vec<u8>,
    pub expires: bool,
}

pub(super) fn read_families(mut descriptor: Reader) -> Option<Vec<Family>> {
    let mut families = Vec::new();
    descriptor.fields(|reader, field| match field {
        (LIST, 2) => reader.items([STRUCT], |reader| read_family(reader).map(|it| families.push(it))),
        (kind, _) => reader.skip(kind),
    })?;
    Some(families)
}

fn read_family(reader: &mut Reader) -> Option<Family> {
    let mut family = Family::default();
    reader.fields(|reader, field| match field {
        (STRING, 1) => reader.bytes().map(|bytes| family.name = bytes.into()),
        (MAP, 3) => reader.items([STRING, STRING], |reader| {
            let (key, value) = (reader.bytes()?, reader.bytes()?);
            if key == LAYOUT_KEY.as_bytes() {
                family.layout = value.into();
            }
            Some(())
        }),
        (I32, 13) => reader.array().map(|secs| family.expires = i32::from_be_bytes(secs) != i32::MAX),
        (kind, _) => reader.skip(kind),
    })?;
    Some(family)
}
