//! The aggregates that come with Gale.

use std::cmp::Ordering;
use std::marker::PhantomData;

use anyhow::{Context, bail};
use gale_engine::{Result, Tuple};
use gale_model::value::{OwnedRow, Value};
use gale_windows::Number;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Aggregator, Combiner};
use crate::Emitter;

/// The number of tuples.
#[derive(Clone, Copy)]
pub struct Count;

impl Combiner for Count {
    type Value = u64;

    #[inline]
    fn init(&self, _: &Tuple) -> Result<u64> {
        Ok(1)
    }

    #[inline]
    fn combine(&self, left: u64, right: u64) -> Result<u64> {
        Ok(left + right)
    }

    fn zero(&self) -> u64 {
        0
    }
}

/// A number that [`Sum`] can add.
pub trait Summable: Serialize + DeserializeOwned + Clone + Default + Send + 'static {
    /// The sum, unless it does not fit.
    fn plus(self, other: Self) -> Option<Self>;
}

impl Summable for i64 {
    fn plus(self, other: Self) -> Option<Self> {
        self.checked_add(other)
    }
}

impl Summable for u64 {
    fn plus(self, other: Self) -> Option<Self> {
        self.checked_add(other)
    }
}

impl Summable for f64 {
    fn plus(self, other: Self) -> Option<Self> {
        Some(self + other).filter(|sum| sum.is_finite())
    }
}

macro_rules! of_a_field {
    ($($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        pub struct $name<T>(String, PhantomData<fn() -> T>);

        impl<T> $name<T> {
            /// Reads this field as a `T`, and passes over nulls.
            pub fn of(field: impl Into<String>) -> Self {
                Self(field.into(), PhantomData)
            }
        }
    )*};
}

of_a_field! {
    /// The sum of a field, as in `Sum::<i64>::of("amount")`.
    Sum
    /// The least value of a field, or null if there is none. It passes over NaN.
    Min
    /// The greatest value of a field, or null if there is none. It passes over NaN.
    Max
}

impl<T: Summable> Combiner for Sum<T> {
    type Value = T;

    fn init(&self, input: &Tuple) -> Result<T> {
        Ok(input.get::<Option<T>>(&self.0)?.unwrap_or_default())
    }

    fn combine(&self, left: T, right: T) -> Result<T> {
        left.plus(right).with_context(|| format!("the sum of `{}` is too large", self.0))
    }

    fn zero(&self) -> T {
        T::default()
    }

    fn reads(&self) -> Vec<String> {
        vec![self.0.clone()]
    }
}

macro_rules! extremes {
    ($($name:ident $beats:tt)*) => {$(
        impl<T: Serialize + DeserializeOwned + Clone + PartialOrd + Send + 'static> Combiner for $name<T> {
            type Value = Option<T>;

            fn init(&self, input: &Tuple) -> Result<Option<T>> {
                // A NaN has no place in the order, so it would win or lose by when it came.
                Ok(input.get::<Option<T>>(&self.0)?.filter(|value| value.partial_cmp(value).is_some()))
            }

            fn combine(&self, left: Option<T>, right: Option<T>) -> Result<Option<T>> {
                Ok(left.into_iter().chain(right).reduce(|left, right| if right $beats left { right } else { left }))
            }

            fn zero(&self) -> Option<T> {
                None
            }

            fn reads(&self) -> Vec<String> {
                vec![self.0.clone()]
            }
        }
    )*};
}

extremes!(Min<Max>);

/// The whole tuples that come first by one field, in order. It passes over nulls and NaN.
pub(crate) struct FirstN {
    pub count: usize,
    pub position: usize,
    pub is_descending: bool,
}

impl FirstN {
    fn sort_value<'a>(&self, row: &'a OwnedRow) -> Value<'a> {
        row.as_row().get(self.position).unwrap_or(Value::Null)
    }

    /// Ties go by the whole tuple, so that a replay has the same winners.
    fn keep_first(&self, rows: &mut Vec<OwnedRow>) {
        rows.sort_by(|a, b| {
            let order = compare(self.sort_value(a), self.sort_value(b)).unwrap_or(Ordering::Equal);
            if self.is_descending { order.reverse() } else { order }
                .then_with(|| a.as_row().as_bytes().cmp(b.as_row().as_bytes()))
        });
        rows.truncate(self.count);
    }
}

impl Aggregator for FirstN {
    type Partial = Vec<OwnedRow>;

    fn aggregate(&self, rows: &mut Vec<OwnedRow>, input: &Tuple) -> Result<()> {
        let value = input.value(self.position)?;
        if value != Value::Null && !matches!(value, Value::Float(number) if number.is_nan()) {
            compare(rows.first().map_or(value, |first| self.sort_value(first)), value)?;
            rows.push(input.values().into());
        }
        if rows.len() > self.count.saturating_mul(2).max(64) {
            self.keep_first(rows);
        }
        Ok(())
    }

    fn complete(&self, mut rows: Vec<OwnedRow>, out: &mut Emitter) -> Result<()> {
        self.keep_first(&mut rows);
        rows.iter().try_for_each(|row| out.try_emit(row))
    }
}

fn compare(left: Value, right: Value) -> Result<Ordering> {
    Ok(match (left, right, Number::of(left).zip(Number::of(right))) {
        (.., Some((left, right))) => left.compare(right),
        (Value::Text(left), Value::Text(right), _) => left.cmp(right),
        (Value::Bytes(left), Value::Bytes(right), _) => left.cmp(right),
        (Value::Bool(left), Value::Bool(right), _) => left.cmp(&right),
        _ => bail!("{left:?} and {right:?} cannot be put in order"),
    })
}
