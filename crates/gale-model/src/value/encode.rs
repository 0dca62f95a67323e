//! Writes any serde type as one value. Whatever a `Serialize` implementation does, success means that
//! exactly one well-formed value was appended; [`super::Row`] relies on that.

use serde::Serialize;
use serde::ser::{self, Serializer};

use super::{MAX_DEPTH, MAX_ROW_BYTES, ValueError, tag};

type Done = Result<(), ValueError>;

const CONTAINER_HEADER: usize = 9;

pub(super) struct Encoder<'a> {
    bytes: &'a mut Vec<u8>,
    depth: usize,
}

#[cold]
pub(super) fn too_large() -> ValueError {
    ValueError::new(format_args!("a tuple may take at most {} MiB", MAX_ROW_BYTES >> 20))
}

impl<'a> Encoder<'a> {
    #[inline]
    pub(super) fn new(bytes: &'a mut Vec<u8>) -> Self {
        Self { bytes, depth: 0 }
    }

    #[inline]
    fn word(self, tag: u8, word: [u8; 8]) -> Done {
        let mut value = [tag; 9];
        value[1..].copy_from_slice(&word);
        self.bytes.extend_from_slice(&value);
        Ok(())
    }

    #[inline]
    fn blob(self, short_tags: std::ops::RangeInclusive<u8>, long_tag: u8, blob: &[u8]) -> Done {
        let tag = tag::for_blob(short_tags, long_tag, blob.len());
        self.bytes.push(tag);
        if tag == long_tag {
            if self.bytes.len() + blob.len() > MAX_ROW_BYTES {
                return Err(too_large());
            }
            self.bytes.extend_from_slice(&(blob.len() as u32).to_le_bytes());
        }
        self.bytes.extend_from_slice(blob);
        Ok(())
    }

    #[inline]
    fn open(self, tag: u8) -> Result<Container<'a>, ValueError> {
        if self.depth == MAX_DEPTH {
            return Err(ValueError::new(format_args!("values may nest at most {MAX_DEPTH} deep")));
        }
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&[tag; CONTAINER_HEADER]);
        let end = self.bytes.len();
        Ok(Container { bytes: self.bytes, depth: self.depth + 1, start, end, count: 0, variant_start: None })
    }

    /// An enum's variant with data is a map of one entry, as in JSON.
    fn open_variant(self, variant: &str, tag: u8) -> Result<Container<'a>, ValueError> {
        let mut outer = self.open(tag::MAP)?;
        outer.push(variant)?;
        let inner = Encoder { bytes: outer.bytes, depth: outer.depth }.open(tag)?;
        Ok(Container { variant_start: Some(outer.start), ..inner })
    }
}

pub(super) struct Container<'a> {
    bytes: &'a mut Vec<u8>,
    depth: usize,
    start: usize,
    /// Where the last whole value ends. A caller may carry on after an error that left half of one.
    end: usize,
    count: u32,
    variant_start: Option<usize>,
}

impl Container<'_> {
    #[inline]
    fn push(&mut self, value: &(impl Serialize + ?Sized)) -> Done {
        self.bytes.truncate(self.end);
        value.serialize(Encoder { bytes: self.bytes, depth: self.depth })?;
        if self.bytes.len() > MAX_ROW_BYTES {
            return Err(too_large());
        }
        self.end = self.bytes.len();
        self.count += 1;
        Ok(())
    }

    #[inline]
    fn close(mut self) -> Done {
        self.bytes.truncate(self.end);
        if self.bytes[self.start] == tag::MAP && self.count % 2 == 1 {
            return Err(ValueError::new("a map has a key without a value"));
        }
        self.fill_header(self.start, self.count);
        if let Some(start) = self.variant_start {
            self.fill_header(start, 2);
        }
        Ok(())
    }

    #[inline]
    fn fill_header(&mut self, start: usize, count: u32) {
        let length = (self.end - start - CONTAINER_HEADER) as u64;
        let header = length | u64::from(count) << 32;
        self.bytes[start + 1..start + CONTAINER_HEADER].copy_from_slice(&header.to_le_bytes());
    }
}

macro_rules! widen {
    ($($method:ident($narrow:ty) => $wide:ident,)*) => {$(
        #[inline]
        fn $method(self, number: $narrow) -> Done {
            self.$wide(number.into())
        }
    )*};
}

impl<'a> Serializer for Encoder<'a> {
    type Ok = ();
    type Error = ValueError;
    type SerializeSeq = Container<'a>;
    type SerializeTuple = Container<'a>;
    type SerializeTupleStruct = Container<'a>;
    type SerializeTupleVariant = Container<'a>;
    type SerializeMap = Container<'a>;
    type SerializeStruct = Container<'a>;
    type SerializeStructVariant = Container<'a>;

    widen! {
        serialize_i8(i8) => serialize_i64,
        serialize_i16(i16) => serialize_i64,
        serialize_i32(i32) => serialize_i64,
        serialize_u8(u8) => serialize_i64,
        serialize_u16(u16) => serialize_i64,
        serialize_u32(u32) => serialize_i64,
        serialize_f32(f32) => serialize_f64,
    }

    #[inline]
    fn serialize_bool(self, flag: bool) -> Done {
        self.bytes.push(if flag { tag::TRUE } else { tag::FALSE });
        Ok(())
    }

    #[inline]
    fn serialize_i64(self, number: i64) -> Done {
        self.word(tag::INTEGER, number.to_le_bytes())
    }

    #[inline]
    fn serialize_u64(self, number: u64) -> Done {
        let tag = if i64::try_from(number).is_ok() { tag::INTEGER } else { tag::BIG_INTEGER };
        self.word(tag, number.to_le_bytes())
    }

    fn serialize_i128(self, number: i128) -> Done {
        match i64::try_from(number) {
            Ok(number) => self.serialize_i64(number),
            Err(_) => self.serialize_u64(number.try_into().map_err(|_| too_wide(number))?),
        }
    }

    fn serialize_u128(self, number: u128) -> Done {
        self.serialize_u64(number.try_into().map_err(|_| too_wide(number))?)
    }

    #[inline]
    fn serialize_f64(self, number: f64) -> Done {
        self.word(tag::FLOAT, number.to_le_bytes())
    }

    fn serialize_char(self, character: char) -> Done {
        self.serialize_str(character.encode_utf8(&mut [0; 4]))
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Done {
        self.blob(0..=tag::LAST_SHORT_TEXT, tag::TEXT, text.as_bytes())
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Done {
        self.blob(tag::SHORT_BYTES..=tag::LAST_SHORT_BYTES, tag::BYTES, bytes)
    }

    #[inline]
    fn serialize_none(self) -> Done {
        self.serialize_unit()
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        value.serialize(self)
    }

    #[inline]
    fn serialize_unit(self) -> Done {
        self.bytes.push(tag::NULL);
        Ok(())
    }

    fn serialize_unit_struct(self, _: &'static str) -> Done {
        self.serialize_unit()
    }

    #[inline]
    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Done {
        self.serialize_str(variant)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Done {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T>(self, _: &'static str, _: u32, variant: &'static str, value: &T) -> Done
    where
        T: Serialize + ?Sized,
    {
        self.collect_map([(variant, value)])
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<Container<'a>, ValueError> {
        self.open(tag::LIST)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Container<'a>, ValueError> {
        self.open(tag::LIST)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Container<'a>, ValueError> {
        self.open(tag::LIST)
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        name: &str,
        _: usize,
    ) -> Result<Container<'a>, ValueError> {
        self.open_variant(name, tag::LIST)
    }

    #[inline]
    fn serialize_map(self, _: Option<usize>) -> Result<Container<'a>, ValueError> {
        self.open(tag::MAP)
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Container<'a>, ValueError> {
        self.open(tag::MAP)
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        name: &str,
        _: usize,
    ) -> Result<Container<'a>, ValueError> {
        self.open_variant(name, tag::MAP)
    }

    #[inline]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Done {
        if let Some(bytes) = as_byte_slice(&items) {
            return self.serialize_bytes(bytes);
        }
        let mut list = self.open(tag::LIST)?;
        items.into_iter().try_for_each(|item| list.push(&item))?;
        list.close()
    }
}

/// Serde hands `[u8]` and `Vec<u8>` over as sequences, which would cost nine bytes for each of theirs.
#[inline]
#[allow(unsafe_code, reason = "Rust has no specialisation")]
fn as_byte_slice<I>(items: &I) -> Option<&[u8]> {
    let pointer = std::ptr::from_ref(items);
    if typeid::of::<I>() == typeid::of::<&[u8]>() {
        // SAFETY: `I` is this type but for its lifetime, which outlives the borrow of `items`.
        Some(unsafe { *pointer.cast::<&[u8]>() })
    } else if typeid::of::<I>() == typeid::of::<&Vec<u8>>() {
        // SAFETY: as above.
        Some(unsafe { *pointer.cast::<&Vec<u8>>() })
    } else {
        None
    }
}

fn too_wide(number: impl std::fmt::Display) -> ValueError {
    ValueError::new(format_args!("the integer {number} does not fit in 64 bits"))
}

macro_rules! container {
    ($kind:ident: $($method:ident($($key:ident)?)),*) => {
        impl ser::$kind for Container<'_> {
            type Ok = ();
            type Error = ValueError;

            $(#[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($key: &'static str,)? value: &T) -> Done {
                $(self.push($key)?;)?
                self.push(value)
            })*

            #[inline]
            fn end(self) -> Done {
                self.close()
            }
        }
    };
}

container!(SerializeSeq: serialize_element());
container!(SerializeTuple: serialize_element());
container!(SerializeTupleStruct: serialize_field());
container!(SerializeTupleVariant: serialize_field());
container!(SerializeMap: serialize_key(), serialize_value());
container!(SerializeStruct: serialize_field(key));
container!(SerializeStructVariant: serialize_field(key));
