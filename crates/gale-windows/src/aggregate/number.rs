//! Numbers as tuples hold them, and their sums.

use std::cmp::Ordering;

use anyhow::{Result, anyhow};
use gale_engine::{BadRecord, Tuple};
use gale_model::value::Value;
use serde::{Deserialize, Serialize};

use super::decimal::{ONE, decimal, nearest_float};

/// A field's number, of whichever kind.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Number {
    /// An integer that fits 64 bits with a sign.
    Integer(i64),
    /// A larger one.
    BigInteger(u64),
    /// A floating-point number.
    Float(f64),
}

impl Number {
    /// A field that is a number or the text of one. Null, NaN and blank text are `None`, and anything else is a
    /// [`BadRecord`].
    #[inline]
    pub fn read(input: &Tuple, field: &str) -> Result<Option<Self>> {
        match input.value(field)? {
            Value::Integer(number) => Ok(Some(Self::Integer(number))),
            other => Self::read_other(input, field, other),
        }
    }

    fn read_other(input: &Tuple, field: &str, value: Value) -> Result<Option<Self>> {
        let number = match value {
            Value::Null => return Ok(None),
            Value::Text(text) => match text.trim() {
                "" => return Ok(None),
                text => (text.parse().map(Self::Integer).ok())
                    .or_else(|| text.parse().map(Self::BigInteger).ok())
                    .or_else(|| text.parse().ok().filter(|it: &f64| !it.is_infinite()).map(Self::Float)),
            },
            other => Self::of(other),
        };
        match number {
            Some(Self::Float(number)) if number.is_nan() => Ok(None),
            Some(number) => Ok(Some(number)),
            None => {
                let (source, value) = (input.source_component(), brief(value));
                Err(BadRecord::because(anyhow!("field `{field}` of `{source}` is not a number: {value}")))
            }
        }
    }

    /// A value, if it is a number.
    pub fn of(value: Value) -> Option<Self> {
        match value {
            Value::Integer(number) => Some(Self::Integer(number)),
            Value::BigInteger(number) => Some(Self::BigInteger(number)),
            Value::Float(number) => Some(Self::Float(number)),
            _ => None,
        }
    }

    /// The number as a tuple's value.
    pub fn value(self) -> Value<'static> {
        match self {
            Self::Integer(number) => Value::Integer(number),
            Self::BigInteger(number) => Value::BigInteger(number),
            Self::Float(number) => Value::Float(number),
        }
    }

    /// Compares by value, exactly, whatever the kinds.
    #[inline]
    pub fn compare(self, other: Self) -> Ordering {
        if let (Self::Integer(left), Self::Integer(right)) = (self, other) {
            return left.cmp(&right);
        }
        // Integers too close for a float to tell apart differ in the second part.
        let [left, right] = [self, other].map(|number| match number {
            Self::Integer(number) => (number as f64, i128::from(number)),
            Self::BigInteger(number) => (number as f64, i128::from(number)),
            Self::Float(number) => (number + 0.0, number as i128),
        });
        left.0.total_cmp(&right.0).then(left.1.cmp(&right.1))
    }
}

/// The start of a value, for an error.
pub fn brief(value: Value) -> String {
    format!("{value:?}").chars().take(60).collect()
}

/// A sum that cannot overflow. Integers and decimals are added exactly, and other floats with their rounding errors
/// beside them.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Total {
    /// The halves of an `i128`, which a stored value cannot hold.
    integers: (i64, u64),
    floats: Option<(f64, f64)>,
    count: u64,
    /// What decimals have after the point, in units of 10^-18. It is below 1 either way.
    #[serde(default)]
    fraction: Option<i64>,
}

stored_as_list!(Total: integers, floats, count, fraction);

impl Total {
    /// 2^64 numbers of this size still have a finite sum.
    const LARGEST: f64 = 1e288;

    #[inline]
    pub fn read(input: &Tuple, field: &str) -> Result<Self> {
        let one = Self { count: 1, ..Self::default() };
        Ok(match Number::read(input, field)? {
            None => Self::default(),
            Some(Number::Integer(number)) => Self { integers: (number >> 63, number as u64), ..one },
            Some(Number::BigInteger(number)) => Self { integers: (0, number), ..one },
            Some(Number::Float(number)) if let Some((whole, part)) = decimal(input.value(field)?, number) => {
                Self { integers: (whole >> 63, whole as u64), fraction: Some(part), ..one }
            }
            Some(Number::Float(number)) if number.abs() <= Self::LARGEST => {
                Self { floats: Some((number, 0.0)), ..one }
            }
            Some(Number::Float(number)) => {
                let cause = anyhow!(
                    "field `{field}` is {number:e}, and numbers above {:e} cannot be added up",
                    Self::LARGEST
                );
                return Err(BadRecord::because(cause));
            }
        })
    }

    #[inline]
    fn integers(&self) -> i128 {
        i128::from(self.integers.0) << 64 | i128::from(self.integers.1)
    }

    #[inline]
    pub fn add(&mut self, more: &Self) {
        let mut integers = self.integers() + more.integers();
        if let Some(more) = more.fraction {
            let fraction = self.fraction.unwrap_or(0) + more;
            (integers, self.fraction) = (integers + i128::from(fraction / ONE), Some(fraction % ONE));
        }
        self.integers = ((integers >> 64) as i64, integers as u64);
        self.count += more.count;
        if let Some((right, right_error)) = more.floats {
            let (left, left_error) = self.floats.unwrap_or_default();
            let sum = left + right;
            let lost = if left.abs() >= right.abs() { left - sum + right } else { right - sum + left };
            self.floats = Some((sum, left_error + right_error + lost));
        }
    }

    fn as_float(&self) -> f64 {
        let (sum, error) = self.floats.unwrap_or_default();
        self.fraction.map_or(self.integers() as f64, |part| nearest_float(self.integers(), part))
            + sum
            + error
    }

    /// An integer if all were and it fits 64 bits, and else the nearest float.
    pub fn sum(&self) -> Value<'static> {
        let is_whole = self.floats.is_none() && self.fraction.is_none();
        match (is_whole, i64::try_from(self.integers()), u64::try_from(self.integers())) {
            (true, Ok(sum), _) => Value::Integer(sum),
            (true, _, Ok(sum)) => Value::BigInteger(sum),
            _ => Value::Float(self.as_float()),
        }
    }

    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.as_float() / self.count as f64)
    }
}
