//! Values as the bytes that HBase's class `Bytes` makes of them.

use anyhow::{Context as _, Result, anyhow, bail};
use gale_kit::write_text;
use gale_model::value::Value;
use serde::Deserialize;

/// The Java type of a cell or row key. Numbers have their highest byte first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CellType {
    /// UTF-8. A number is written in decimal.
    #[serde(alias = "string")]
    Text,
    /// Any bytes.
    Bytes,
    /// 8 bytes, as counters have.
    Long,
    /// 4 bytes.
    Int,
    /// 2 bytes.
    Short,
    /// 8 bytes.
    Double,
    /// 4 bytes.
    Float,
    /// 1 byte.
    Boolean,
}

/// Appends a value. Without a type it takes the widest of its kind. Null has no bytes.
pub fn write(kind: Option<CellType>, value: Value, out: &mut Vec<u8>) -> Result<()> {
    let natural = match value {
        Value::Null => return Ok(()),
        Value::Bool(_) => CellType::Boolean,
        Value::Integer(_) | Value::BigInteger(_) => CellType::Long,
        Value::Float(_) => CellType::Double,
        _ => CellType::Text,
    };
    match kind.unwrap_or(natural) {
        CellType::Text | CellType::Bytes => write_text(value, out)?,
        CellType::Long => out.extend(whole(value)?.to_be_bytes()),
        CellType::Int => {
            out.extend(i32::try_from(whole(value)?).context("it does not fit an int")?.to_be_bytes())
        }
        CellType::Short => {
            out.extend(i16::try_from(whole(value)?).context("it does not fit a short")?.to_be_bytes());
        }
        CellType::Double => out.extend(fractional(value)?.to_be_bytes()),
        CellType::Float => match fractional(value)? {
            wide if wide.is_finite() && (wide as f32).is_infinite() => bail!("it does not fit a float"),
            wide => out.extend((wide as f32).to_be_bytes()),
        },
        CellType::Boolean => out.push(match value {
            Value::Bool(true) | Value::Text("true") => 0xFF,
            Value::Bool(false) | Value::Text("false") => 0,
            _ => bail!("it is not a boolean"),
        }),
    }
    Ok(())
}

pub fn whole(value: Value) -> Result<i64> {
    match value {
        Value::Integer(number) => Some(number),
        Value::Float(number) if number.fract() == 0.0 => i64::try_from(number as i128).ok(),
        Value::Text(text) => text.trim().parse().ok(),
        _ => None,
    }
    .context("it is not a whole number that fits a long")
}

fn fractional(value: Value) -> Result<f64> {
    match value {
        Value::Text(text) => text.trim().parse().ok(),
        other => other.read().ok(),
    }
    .context("it is not a number")
}

/// Without a type, a cell is text if it is UTF-8. An empty one is null unless it is text or bytes.
pub fn read(kind: Option<CellType>, cell: &[u8]) -> Result<Value<'_>> {
    Ok(match kind {
        None => str::from_utf8(cell).map_or(Value::Bytes(cell), Value::Text),
        Some(CellType::Text) => Value::Text(str::from_utf8(cell).context("it is not UTF-8")?),
        Some(CellType::Bytes) => Value::Bytes(cell),
        Some(_) if cell.is_empty() => Value::Null,
        Some(CellType::Long) => Value::Integer(i64::from_be_bytes(exactly(cell)?)),
        Some(CellType::Int) => Value::Integer(i32::from_be_bytes(exactly(cell)?).into()),
        Some(CellType::Short) => Value::Integer(i16::from_be_bytes(exactly(cell)?).into()),
        Some(CellType::Double) => Value::Float(f64::from_be_bytes(exactly(cell)?)),
        Some(CellType::Float) => Value::Float(f32::from_be_bytes(exactly(cell)?).into()),
        Some(CellType::Boolean) => Value::Bool(exactly(cell)? != [0]),
    })
}

fn exactly<const N: usize>(cell: &[u8]) -> Result<[u8; N]> {
    cell.try_into().map_err(|_| anyhow!("it has {} bytes, and its type has {N}", cell.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_integer_comes_back_as_it_was_or_is_refused() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let number = random.i64(..) >> random.u32(..64);
            let text = number.to_string();
            for (kind, bits) in [(CellType::Long, 64), (CellType::Int, 32), (CellType::Short, 16)] {
                let (mut cell, fits) = (Vec::new(), matches!(number >> (bits - 1), 0 | -1));
                let value = if random.bool() { Value::Integer(number) } else { Value::Text(&text) };
                assert_eq!(write(Some(kind), value, &mut cell).is_ok(), fits, "{number}");
                assert!(!fits || read(Some(kind), &cell).unwrap() == Value::Integer(number), "{number}");
            }
        }
        for value in
            [Value::Float(0.5), Value::Float(f64::NAN), Value::Float(1e19), Value::BigInteger(1 << 63)]
        {
            assert!(whole(value).is_err(), "{value:?}");
        }
    }
}
