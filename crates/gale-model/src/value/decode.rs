//! Reads a value as any serde type, borrowing text and bytes.

use serde::de::value::{MapAccessDeserializer, SeqDeserializer};
use serde::de::{DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, Visitor};

use super::{Row, Value, ValueError};

/// Methods that are one comparison when the value has the kind asked for, and so are inlined.
macro_rules! expect {
    ($($kind:ident => $visit:ident: $($method:ident)*;)*) => {$($(
        #[inline(always)]
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, ValueError> {
            match self {
                Self::$kind(value) => visitor.$visit(value),
                _ => deserialize_unexpected(self, visitor),
            }
        }
    )*)*};
}

impl<'a> Deserializer<'a> for Value<'a> {
    type Error = ValueError;

    #[inline]
    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, ValueError> {
        match self {
            Self::Null => visitor.visit_unit(),
            Self::Bool(flag) => visitor.visit_bool(flag),
            Self::Integer(number) => visitor.visit_i64(number),
            Self::BigInteger(number) => visitor.visit_u64(number),
            Self::Float(number) => visitor.visit_f64(number),
            Self::Text(text) => visitor.visit_borrowed_str(text),
            Self::Bytes(bytes) => visitor.visit_borrowed_bytes(bytes),
            Self::List(items) => SeqDeserializer::new(items).deserialize_any(visitor),
            Self::Map(entries) => visitor.visit_map(Entries(entries)),
        }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, ValueError> {
        match self {
            Self::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value, ValueError> {
        visitor.visit_newtype_struct(self)
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, ValueError> {
        match self {
            Self::Bytes(bytes) => SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_tuple<V: Visitor<'a>>(self, _: usize, visitor: V) -> Result<V::Value, ValueError> {
        match self {
            Self::Bytes(_) => self.deserialize_seq(visitor),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, ValueError> {
        match self {
            Self::Text(variant) => visitor.visit_enum(variant.into_deserializer()),
            Self::Map(entry) if entry.len() == 2 => {
                visitor.visit_enum(MapAccessDeserializer::new(Entries(entry)))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    #[inline]
    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, ValueError> {
        visitor.visit_unit()
    }

    expect! {
        Text => visit_borrowed_str: deserialize_str deserialize_string deserialize_identifier;
        Bytes => visit_borrowed_bytes: deserialize_bytes deserialize_byte_buf;
        Bool => visit_bool: deserialize_bool;
        Float => visit_f64: deserialize_f32 deserialize_f64;
        Integer => visit_i64: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_u8
            deserialize_u16 deserialize_u32 deserialize_u64;
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        i128 u128 char unit unit_struct tuple_struct map struct
    }
}

#[inline(never)]
fn deserialize_unexpected<'a, V: Visitor<'a>>(value: Value<'a>, visitor: V) -> Result<V::Value, ValueError> {
    value.deserialize_any(visitor)
}

impl<'a> IntoDeserializer<'a, ValueError> for Value<'a> {
    type Deserializer = Self;

    #[inline]
    fn into_deserializer(self) -> Self {
        self
    }
}

struct Entries<'a>(Row<'a>);

impl<'a> MapAccess<'a> for Entries<'a> {
    type Error = ValueError;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>, ValueError> {
        self.0.next().map(|key| seed.deserialize(key)).transpose()
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value, ValueError> {
        seed.deserialize(self.0.next().unwrap_or(Value::Null))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.0.len() / 2)
    }
}
