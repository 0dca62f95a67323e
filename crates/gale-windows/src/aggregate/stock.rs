//! The aggregates that come with Gale.

use std::cmp::Ordering;

use anyhow::Result;
use gale_engine::Tuple;
use gale_model::value::RowWriter;

use super::Aggregate;
use super::number::{Number, Total};

/// The number of tuples, as `count`.
#[derive(Clone, Copy, Debug)]
pub struct Count;

impl Aggregate for Count {
    type Value = u64;

    fn fields(&self) -> Vec<String> {
        vec!["count".to_owned()]
    }

    #[inline]
    fn value_of(&self, _: &Tuple) -> Result<u64> {
        Ok(1)
    }

    #[inline]
    fn merge(&self, count: &mut u64, more: &u64) {
        *count += more;
    }

    fn write<'a>(&self, count: &u64, row: RowWriter<'a>) -> Result<RowWriter<'a>> {
        Ok(row.push(count)?)
    }
}

macro_rules! of_a_field {
    ($($(#[$doc:meta])* $name:ident $field:literal: $value:ty, $read:expr, $merge:expr, $result:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub struct $name(String);

        impl $name {
            /// Reads this field as [`Number::read`] does, and so passes over nulls and NaN.
            pub fn of(field: impl Into<String>) -> Self {
                Self(field.into())
            }
        }

        impl Aggregate for $name {
            type Value = $value;

            fn fields(&self) -> Vec<String> {
                vec![$field.to_owned()]
            }

            #[inline]
            fn value_of(&self, input: &Tuple) -> Result<$value> {
                $read(input, &self.0)
            }

            #[inline]
            fn merge(&self, value: &mut $value, more: &$value) {
                $merge(value, more);
            }

            fn write<'a>(&self, value: &$value, row: RowWriter<'a>) -> Result<RowWriter<'a>> {
                Ok(row.push(&$result(value))?)
            }

            fn reads(&self) -> Vec<String> {
                vec![self.0.clone()]
            }
        }
    )*};
}

of_a_field! {
    /// The sum of a field, as `sum`. Integers and decimals add up exactly, and the result is rounded once.
    Sum "sum": Total, Total::read, Total::add, Total::sum;
    /// The mean of a field, as `mean`: a float, or null if there is no number.
    Mean "mean": Total, Total::read, Total::add, Total::mean;
    /// The least number in a field, as `min`, or null if there is none.
    Min "min": Option<Number>, Number::read, keep(Ordering::Less), extreme;
    /// The greatest number in a field, as `max`, or null if there is none.
    Max "max": Option<Number>, Number::read, keep(Ordering::Greater), extreme;
}

/// Of 1 and 1.0 the integer is kept, so that the order of tuples does not show.
#[inline]
fn keep(better: Ordering) -> impl Fn(&mut Option<Number>, &Option<Number>) {
    move |best, more| {
        let beats = |more: Number, best: Number| match more.compare(best) {
            Ordering::Equal => matches!(best, Number::Float(_)),
            order => order == better,
        };
        if more.is_some_and(|more| best.is_none_or(|best| beats(more, best))) {
            *best = *more;
        }
    }
}

fn extreme(best: &Option<Number>) -> Option<gale_model::value::Value<'static>> {
    best.map(Number::value)
}
