//! What may be passed to `emit`.

use serde::Serialize;

use super::encode::Encoder;
use super::{LoneBlob, MAX_ROW_BYTES, OwnedRow, Row, ValueError};

/// The values of one tuple: a Rust tuple such as `(word,)` or `(word, count)`, an array, slice or `Vec` of
/// serde values, or another tuple's [`Row`], which is passed on without being encoded again.
pub trait Values {
    /// The values, encoded in `scratch` unless they already are.
    fn to_row<'a>(&'a self, scratch: &'a mut Vec<u8>) -> Result<Row<'a>, ValueError>;

    /// The values, if they are one string or run of bytes.
    #[doc(hidden)]
    #[inline(always)]
    fn as_lone_blob(&self) -> Option<LoneBlob<'_>> {
        None
    }
}

/// Encodes values one by one, for implementations of [`Values`].
pub struct RowWriter<'a> {
    bytes: &'a mut Vec<u8>,
    count: usize,
}

impl<'a> RowWriter<'a> {
    /// Starts a row, overwriting `scratch`.
    #[inline]
    pub fn new(scratch: &'a mut Vec<u8>) -> Self {
        scratch.clear();
        Self { bytes: scratch, count: 0 }
    }

    /// Appends a value.
    #[inline]
    pub fn push(self, value: &(impl Serialize + ?Sized)) -> Result<Self, ValueError> {
        value.serialize(Encoder::new(self.bytes))?;
        Ok(Self { bytes: self.bytes, count: self.count + 1 })
    }

    /// Appends all the values of a row, without encoding them again.
    #[inline]
    pub fn extend(self, row: Row) -> Self {
        self.bytes.extend_from_slice(row.as_bytes());
        Self { bytes: self.bytes, count: self.count + row.len() }
    }

    /// The finished row.
    #[inline]
    pub fn finish(self) -> Result<Row<'a>, ValueError> {
        if self.bytes.len() > MAX_ROW_BYTES {
            return Err(super::encode::too_large());
        }
        Ok(Row::encoded(self.bytes, self.count))
    }
}

macro_rules! tuple_values {
    ($($name:ident)*) => {
        impl<$($name: Serialize),*> Values for ($($name,)*) {
            #[inline]
            #[allow(non_snake_case, reason = "each type's name doubles as its value's")]
            fn to_row<'a>(&'a self, scratch: &'a mut Vec<u8>) -> Result<Row<'a>, ValueError> {
                let ($($name,)*) = self;
                RowWriter::new(scratch)$(.push($name)?)*.finish()
            }

            #[inline(always)]
            #[allow(non_snake_case, reason = "as above")]
            fn as_lone_blob(&self) -> Option<LoneBlob<'_>> {
                let ($($name,)*) = self;
                match [$(LoneBlob::of($name)),*][..] {
                    [blob] => blob,
                    _ => None,
                }
            }
        }
    };
}

macro_rules! all_tuple_values {
    () => { tuple_values!(); };
    ($first:ident $($rest:ident)*) => {
        tuple_values!($first $($rest)*);
        all_tuple_values!($($rest)*);
    };
}

all_tuple_values!(A B C D E F G H I J K L M N O P Q R S T U V W X);

impl<T: Serialize> Values for [T] {
    #[inline]
    fn to_row<'a>(&'a self, scratch: &'a mut Vec<u8>) -> Result<Row<'a>, ValueError> {
        self.iter().try_fold(RowWriter::new(scratch), RowWriter::push)?.finish()
    }
}

impl<T: Serialize, const N: usize> Values for [T; N] {
    #[inline]
    fn to_row<'a>(&'a self, scratch: &'a mut Vec<u8>) -> Result<Row<'a>, ValueError> {
        self[..].to_row(scratch)
    }
}

impl<T: Serialize> Values for Vec<T> {
    #[inline]
    fn to_row<'a>(&'a self, scratch: &'a mut Vec<u8>) -> Result<Row<'a>, ValueError> {
        self[..].to_row(scratch)
    }
}

impl<V: Values + ?Sized> Values for &V {
    #[inline]
    fn to_row<'a>(&'a self, scratch: &'a mut Vec<u8>) -> Result<Row<'a>, ValueError> {
        (**self).to_row(scratch)
    }

    #[inline(always)]
    fn as_lone_blob(&self) -> Option<LoneBlob<'_>> {
        (**self).as_lone_blob()
    }
}

impl Values for Row<'_> {
    #[inline]
    fn to_row<'a>(&'a self, _: &'a mut Vec<u8>) -> Result<Row<'a>, ValueError> {
        if self.as_bytes().len() > MAX_ROW_BYTES {
            return Err(super::encode::too_large());
        }
        Ok(*self)
    }
}

impl Values for OwnedRow {
    #[inline]
    fn to_row<'a>(&'a self, scratch: &'a mut Vec<u8>) -> Result<Row<'a>, ValueError> {
        self.as_row().to_row(scratch)?;
        Ok(self.as_row())
    }
}
