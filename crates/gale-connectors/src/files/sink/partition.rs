//! The folder of each record, from a template such as `day={ts:%Y-%m-%d}/country={country}`.

use std::fmt::Write;

use anyhow::{Context as _, Result, ensure};
use gale_kit::write_text;
use gale_model::time::TimeReader;
use gale_model::value::{Row, RowWriter, Value};
use jiff::Timestamp;

/// Hive and Spark read this as null.
const NO_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";
const MAX_NAME_BYTES: usize = 255;
/// It leaves room for the rest in an S3 key of 1,024 bytes.
const MAX_PATH_BYTES: usize = 512;

#[derive(Default)]
pub struct Partitioner {
    pieces: Vec<Piece>,
    /// One for each piece that takes a value, in order.
    pub fields: Vec<String>,
    times: TimeReader,
    scratch: Vec<u8>,
}

enum Piece {
    Text(String),
    Field,
    Date { is_of_clock: bool, format: String, latest: Option<(i64, String)> },
}

impl Partitioner {
    pub fn new(template: &str, times: TimeReader) -> Result<Self> {
        let (mut this, mut rest) = (Self::default(), template.strip_suffix('/').unwrap_or(template));
        loop {
            let (text, after) = rest.split_once('{').map_or((rest, None), |(text, it)| (text, Some(it)));
            ensure!(!text.contains('}'), "a `}}` has no `{{`");
            this.pieces.push(Piece::Text(text.to_owned()));
            let Some(after) = after else { break };
            let (inside, after) =
                after.split_once('}').filter(|it| !it.0.contains('{')).context("a `{` has no `}`")?;
            this.add(inside)?;
            rest = after;
        }
        let (mut sample, mut folder) = (Vec::new(), String::new());
        let sample = this.fields.iter().try_fold(RowWriter::new(&mut sample), |row, _| row.push(&0))?;
        this.write(sample.finish()?, &mut folder)?;
        check_folder(&folder).map(|()| Self { times, ..this.unused() })
    }

    /// Forgets the dates that it has formatted.
    fn unused(mut self) -> Self {
        for piece in &mut self.pieces {
            if let Piece::Date { latest, .. } = piece {
                *latest = None;
            }
        }
        self
    }

    fn add(&mut self, inside: &str) -> Result<()> {
        let (field, format) = inside.split_once(':').map_or((inside, None), |(field, it)| (field, Some(it)));
        let field = field.trim();
        ensure!(
            format.map_or(!field.is_empty() && !field.contains('%'), |format| format.contains('%')),
            "`{{{inside}}}` must be like `{{field}}`, `{{field:%Y-%m-%d}}`, or `{{:%Y-%m-%d}}` for the clock"
        );
        self.fields.extend((!field.is_empty()).then(|| field.to_owned()));
        self.pieces.push(match format {
            None => Piece::Field,
            Some(format) => {
                Piece::Date { is_of_clock: field.is_empty(), format: format.into(), latest: None }
            }
        });
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// Appends the folder of a record that starts with the values of the [fields](Self::fields).
    pub fn write(&mut self, record: Row, folder: &mut String) -> Result<()> {
        let mut values = self.fields.iter().zip(record);
        let mut next = || values.next().context("the record lacks a field of `partition`");
        for piece in &mut self.pieces {
            match piece {
                Piece::Text(text) => folder.push_str(text),
                Piece::Field => {
                    self.scratch.clear();
                    match next()?.1 {
                        Value::Null => {}
                        value => write_text(value, &mut self.scratch)?,
                    }
                    escape(if self.scratch.is_empty() { NO_VALUE.as_bytes() } else { &self.scratch }, folder);
                }
                Piece::Date { is_of_clock, format, latest } => {
                    let time = if *is_of_clock { Timestamp::now() } else { time_in(next()?, &self.times)? };
                    let second = time.as_millisecond().div_euclid(1000);
                    if latest.as_ref().is_none_or(|&(known, _)| known != second) {
                        let text = jiff::fmt::strtime::format(
                            &*format,
                            &Timestamp::from_second(second)?.to_zoned_datetime(self.times.zone()),
                        )?;
                        *latest = Some((second, text));
                    }
                    folder.extend(latest.as_ref().map(|(_, text)| text.as_str()));
                }
            }
        }
        Ok(())
    }
}

fn time_in((field, value): (&String, Value), times: &TimeReader) -> Result<Timestamp> {
    times.timestamp(value).with_context(|| format!("field `{field}` is not a time: {value:?}"))
}

/// Percent-encodes what could make a value more than a part of one name, or hide its folder.
fn escape(value: &[u8], folder: &mut String) {
    let encode =
        |bytes: &[u8], folder: &mut String| bytes.iter().for_each(|byte| _ = write!(folder, "%{byte:02X}"));
    for chunk in value.utf8_chunks() {
        for character in chunk.valid().chars() {
            let is_plain = match character {
                '.' | '_' => !folder.is_empty() && !folder.ends_with('/'),
                '-' | '+' | '@' | ',' => true,
                _ if character.is_ascii() => character.is_ascii_alphanumeric(),
                _ => !character.is_whitespace() && !character.is_control(),
            };
            if is_plain {
                folder.push(character);
            } else {
                encode(character.encode_utf8(&mut [0; 4]).as_bytes(), folder);
            }
        }
        encode(chunk.invalid(), folder);
    }
}

/// Refuses a folder that a disk, HDFS or S3 could not hold below the sink's own.
pub fn check_folder(folder: &str) -> Result<()> {
    ensure!(
        folder.len() <= MAX_PATH_BYTES && folder.split('/').all(|name| name.len() <= MAX_NAME_BYTES),
        "a partition's folder may have {MAX_PATH_BYTES} bytes, and {MAX_NAME_BYTES} in each name"
    );
    let is_foreign = |character: char| character == ':' || character.is_control();
    let is_name = |name: &str| {
        !name.is_empty() && !name.starts_with('.') && name.trim() == name && !name.contains(is_foreign)
    };
    ensure!(
        folder.split('/').all(is_name),
        "the folder `{}` has a name that is empty, starts with a dot, has a colon, or has a space at an end",
        folder.escape_debug()
    );
    Ok(())
}
