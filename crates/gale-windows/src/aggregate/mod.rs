//! What sums a window up as its tuples arrive.

mod decimal;
pub mod number;
pub mod stock;

use anyhow::Result;
use gale_engine::Tuple;
use gale_model::value::RowWriter;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A result that is made of each tuple's value by merging them, in any order and grouping.
///
/// A Rust tuple of two to five aggregates, such as `(Count, Sum::of("bytes"))`, is one too.
pub trait Aggregate: Sized + 'static {
    /// What is stored for some tuples.
    type Value: Serialize + DeserializeOwned + Clone + Send + 'static;

    /// The names of the result's fields.
    fn fields(&self) -> Vec<String>;

    /// The value of one tuple. An error leaves the windows as they were.
    fn value_of(&self, input: &Tuple) -> Result<Self::Value>;

    /// Adds `more` to `value`.
    fn merge(&self, value: &mut Self::Value, more: &Self::Value);

    /// Appends the result of a whole window, one value for each field.
    fn write<'a>(&self, value: &Self::Value, row: RowWriter<'a>) -> Result<RowWriter<'a>>;

    /// The input's fields that it reads. A topology is refused if an input lacks one.
    fn reads(&self) -> Vec<String> {
        Vec::new()
    }

    /// Gives its one field another name.
    fn named(self, field: impl Into<String>) -> Named<Self> {
        Named(self, field.into())
    }
}

/// An aggregate with another name for its field.
#[derive(Clone, Debug)]
pub struct Named<A>(A, String);

impl<A: Aggregate> Aggregate for Named<A> {
    type Value = A::Value;

    fn fields(&self) -> Vec<String> {
        vec![self.1.clone()]
    }

    #[inline]
    fn value_of(&self, input: &Tuple) -> Result<A::Value> {
        self.0.value_of(input)
    }

    #[inline]
    fn merge(&self, value: &mut A::Value, more: &A::Value) {
        self.0.merge(value, more);
    }

    fn write<'a>(&self, value: &A::Value, row: RowWriter<'a>) -> Result<RowWriter<'a>> {
        self.0.write(value, row)
    }

    fn reads(&self) -> Vec<String> {
        self.0.reads()
    }
}

macro_rules! side_by_side {
    ($(($($name:ident $at:tt),*))*) => {$(
        impl<$($name: Aggregate),*> Aggregate for ($($name,)*) {
            type Value = ($($name::Value,)*);

            fn fields(&self) -> Vec<String> {
                [$(self.$at.fields()),*].concat()
            }

            #[inline]
            fn value_of(&self, input: &Tuple) -> Result<Self::Value> {
                Ok(($(self.$at.value_of(input)?,)*))
            }

            #[inline]
            fn merge(&self, value: &mut Self::Value, more: &Self::Value) {
                $(self.$at.merge(&mut value.$at, &more.$at);)*
            }

            fn write<'a>(&self, value: &Self::Value, mut row: RowWriter<'a>) -> Result<RowWriter<'a>> {
                $(row = self.$at.write(&value.$at, row)?;)*
                Ok(row)
            }

            fn reads(&self) -> Vec<String> {
                [$(self.$at.reads()),*].concat()
            }
        }
    )*};
}

side_by_side!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4));
