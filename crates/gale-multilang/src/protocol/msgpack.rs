//! pystorm's other encoding: MessagePack values, with nothing between them.

use anyhow::{Context, Result, bail, ensure};
use gale_model::value::Value;
use rmp::Marker;

use super::Scan;
use super::raw::Shape;

/// A value without the values that it holds.
enum Head<'a> {
    Scalar(Value<'a>),
    Text(&'a [u8]),
    List(u64),
    Map(u64),
    Unsupported,
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, length: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(length).ok()?)
    }

    fn unsigned(&mut self, width: u64) -> Option<u64> {
        Some(self.take(width)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn blob(&mut self, length_width: u64) -> Option<&'a [u8]> {
        let length = self.unsigned(length_width)?;
        self.take(length)
    }

    /// `None` if the bytes end too soon.
    fn head(&mut self) -> Option<Head<'a>> {
        let integer = |number| Head::Scalar(Value::Integer(number));
        Some(match Marker::from_u8(*self.0.split_off_first()?) {
            Marker::Null => Head::Scalar(Value::Null),
            Marker::True => Head::Scalar(Value::Bool(true)),
            Marker::False => Head::Scalar(Value::Bool(false)),
            Marker::FixPos(number) => integer(number.into()),
            Marker::FixNeg(number) => integer(number.into()),
            Marker::U8 => integer(self.unsigned(1)? as i64),
            Marker::U16 => integer(self.unsigned(2)? as i64),
            Marker::U32 => integer(self.unsigned(4)? as i64),
            Marker::U64 => {
                let number = self.unsigned(8)?;
                number.try_into().map_or(Head::Scalar(Value::BigInteger(number)), integer)
            }
            Marker::I8 => integer((self.unsigned(1)? as i8).into()),
            Marker::I16 => integer((self.unsigned(2)? as i16).into()),
            Marker::I32 => integer((self.unsigned(4)? as i32).into()),
            Marker::I64 => integer(self.unsigned(8)? as i64),
            Marker::F32 => Head::Scalar(Value::Float(f32::from_bits(self.unsigned(4)? as u32).into())),
            Marker::F64 => Head::Scalar(Value::Float(f64::from_bits(self.unsigned(8)?))),
            Marker::FixStr(length) => Head::Text(self.take(length.into())?),
            Marker::Str8 => Head::Text(self.blob(1)?),
            Marker::Str16 => Head::Text(self.blob(2)?),
            Marker::Str32 => Head::Text(self.blob(4)?),
            Marker::Bin8 => Head::Scalar(Value::Bytes(self.blob(1)?)),
            Marker::Bin16 => Head::Scalar(Value::Bytes(self.blob(2)?)),
            Marker::Bin32 => Head::Scalar(Value::Bytes(self.blob(4)?)),
            Marker::FixArray(count) => Head::List(count.into()),
            Marker::Array16 => Head::List(self.unsigned(2)?),
            Marker::Array32 => Head::List(self.unsigned(4)?),
            Marker::FixMap(count) => Head::Map(count.into()),
            Marker::Map16 => Head::Map(self.unsigned(2)?),
            Marker::Map32 => Head::Map(self.unsigned(4)?),
            _ => Head::Unsupported,
        })
    }
}

pub fn write_command(command: &str, id: Option<&[u8]>, out: &mut Vec<u8>) {
    out.push(Marker::FixMap(2).into());
    for text in ["command", command, "id"] {
        out.push(Marker::FixStr(text.len() as u8).into());
        out.extend_from_slice(text.as_bytes());
    }
    out.extend_from_slice(id.unwrap_or(&[Marker::FixStr(0).into()]));
}

pub fn split<'a>(bytes: &'a [u8], scan: &mut Scan) -> Result<Option<&'a [u8]>> {
    let is_map = |&first| matches!(Marker::from_u8(first), Marker::FixMap(_) | Marker::Map16 | Marker::Map32);
    ensure!(bytes.first().is_none_or(is_map), "it is not a MessagePack map");
    first_value(bytes, scan)
}

fn first_value<'a>(bytes: &'a [u8], scan: &mut Scan) -> Result<Option<&'a [u8]>> {
    let mut reader = Reader(&bytes[scan.position..]);
    while let Some(head) = reader.head() {
        scan.position = bytes.len() - reader.0.len();
        scan.missing += match head {
            Head::List(count) => count,
            Head::Map(count) => 2 * count,
            Head::Scalar(_) | Head::Text(_) => 0,
            Head::Unsupported => bail!("it holds a MessagePack extension type"),
        };
        if scan.missing == 0 {
            return Ok(Some(&bytes[..scan.position]));
        }
        scan.missing -= 1;
    }
    Ok(None)
}

pub fn word(bytes: &[u8]) -> Option<&[u8]> {
    if let Head::Text(text) = Reader(bytes).head()? { Some(text) } else { None }
}

pub fn shape(bytes: &[u8]) -> Result<Shape<'_>> {
    Ok(match Reader(bytes).head() {
        Some(Head::Scalar(value)) => Shape::Scalar(value),
        Some(Head::Text(text)) => Shape::of_text(text),
        Some(Head::List(_)) => Shape::List,
        Some(Head::Map(_)) => Shape::Map,
        Some(Head::Unsupported) | None => bail!("it is not a value"),
    })
}

/// Visits what a whole list or map holds.
pub fn each<'a>(bytes: &'a [u8], mut visit: impl FnMut(&'a [u8])) -> Result<()> {
    let mut reader = Reader(bytes);
    reader.head();
    while !reader.0.is_empty() {
        let item = first_value(reader.0, &mut Scan::default())?.context("a value is cut off")?;
        reader.0 = &reader.0[item.len()..];
        visit(item);
    }
    Ok(())
}
