//! A record as the bytes of a file.

use std::io;

use anyhow::{Result, bail};
use gale_kit::write_text;
use gale_model::value::{Row, Value};
use serde::Deserialize;

use super::{FileSink, formulas};
use crate::json::ObjectWriter;

const SCAN_BYTES: u64 = 4 << 20;

/// What a record looks like. Each ends with a line feed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileFormat {
    /// The values as they are, between delimiters. One with a line feed or a delimiter is a bad record.
    #[default]
    Lines,
    /// A JSON object.
    #[serde(alias = "jsonl")]
    JsonLines,
    /// Values that are quoted as in RFC 4180. Null is nothing, and empty text is `""`.
    Csv,
}

impl FileFormat {
    pub(super) const ALL: [Self; 3] = [Self::Lines, Self::JsonLines, Self::Csv];

    pub(super) fn extension(self) -> &'static str {
        match self {
            Self::Lines => "txt",
            Self::JsonLines => "jsonl",
            Self::Csv => "csv",
        }
    }

    /// Where a file's last whole record ends. In CSV, a line end within quotes ends none.
    pub(super) fn whole_length(
        self,
        length: u64,
        read: impl Fn(u64, usize) -> io::Result<Vec<u8>>,
    ) -> io::Result<u64> {
        let (mut whole, mut is_quoted) = (0, false);
        for offset in (0..length).step_by(SCAN_BYTES as usize) {
            let bytes = read(offset, SCAN_BYTES.min(length - offset) as usize)?;
            for place in memchr::memchr2_iter(b'\n', b'"', &bytes) {
                match bytes[place] {
                    b'"' => is_quoted ^= self == Self::Csv,
                    _ if is_quoted => {}
                    _ => whole = offset + place as u64 + 1,
                }
            }
        }
        Ok(whole)
    }
}

#[derive(Default)]
pub struct Formatter {
    format: FileFormat,
    delimiter: u8,
    escapes_formulas: bool,
    fields: Vec<String>,
    object: ObjectWriter,
    /// What each file starts with.
    pub header: Vec<u8>,
}

impl Formatter {
    pub fn new(options: &FileSink, fields: &[String]) -> Self {
        let (format, is_csv) = (options.format, options.format == FileFormat::Csv);
        let delimiter = options.delimiter.unwrap_or(if is_csv { ',' } else { '\t' }) as u8;
        let (mut header, escapes_formulas) = (Vec::new(), is_csv && options.escape_formulas);
        for (index, field) in fields.iter().enumerate().filter(|_| is_csv && options.header) {
            let start = header.len();
            header.extend(field.as_bytes());
            if escapes_formulas {
                formulas::escape(&mut header, start);
            }
            quote_if_needed(&mut header, start, delimiter);
            header.push(if index + 1 == fields.len() { b'\n' } else { delimiter });
        }
        Self {
            format,
            delimiter,
            escapes_formulas,
            fields: fields.to_vec(),
            object: ObjectWriter::new(fields),
            header,
        }
    }

    /// After an error, part of the record may have been written.
    #[inline]
    pub fn write(&self, record: Row, out: &mut Vec<u8>) -> Result<()> {
        match self.format {
            FileFormat::JsonLines => self.object.write(record, out)?,
            FileFormat::Lines | FileFormat::Csv => self.write_delimited(record, out)?,
        }
        out.push(b'\n');
        Ok(())
    }

    #[inline]
    fn write_delimited(&self, record: Row, out: &mut Vec<u8>) -> Result<()> {
        let is_alone = record.len() == 1;
        for (index, value) in record.enumerate() {
            if index > 0 {
                out.push(self.delimiter);
            }
            let (start, is_null) = (out.len(), matches!(value, Value::Null));
            if !is_null {
                write_text(value, out)?;
            }
            if self.escapes_formulas && matches!(value, Value::Text(_) | Value::Bytes(_)) {
                formulas::escape(out, start);
            }
            if self.format == FileFormat::Lines {
                let other = if is_alone { b'\n' } else { self.delimiter };
                if memchr::memchr2(b'\n', other, &out[start..]).is_some() {
                    let field = &self.fields[index];
                    bail!(
                        "field `{field}` has a line break or the delimiter; use the format csv or json_lines"
                    );
                }
            // Readers skip an empty line, so a lone null is quoted too.
            } else if !is_null || is_alone {
                quote_if_needed(out, start, self.delimiter);
            }
        }
        Ok(())
    }
}

/// Quotes the value that starts at `start`.
#[inline]
fn quote_if_needed(out: &mut Vec<u8>, start: usize, delimiter: u8) {
    let is_special = |&byte: &u8| (byte == delimiter) | (byte == b'"') | (byte == b'\n') | (byte == b'\r');
    // Without an early exit, the compiler tests many bytes at once.
    if out.len() > start && !out[start..].iter().fold(false, |found, byte| found | is_special(byte)) {
        return;
    }
    let end = out.len();
    out.push(b'"');
    for place in start..end {
        let byte = out[place];
        out.extend(std::iter::repeat_n(byte, if byte == b'"' { 2 } else { 1 }));
    }
    out.push(b'"');
    out.drain(start..end);
}
