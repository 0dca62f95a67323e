//! Reads parsed YAML into a serde type, as people write it.
//!
//! Numbers may be quoted, an empty key is unset, and `maxRetries`, `max-retries` and `max_retries` are one name. An
//! unknown key is an error. Errors give the key's path but not its value, which may be a secret.

use std::fmt::{self, Display};

use gale_model::config::unquoted;
use gale_model::validate::listed;
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, Error as _, Expected, Unexpected, Visitor,
};
use serde_json::Value;

/// Reads `value` as a `T`.
pub fn read<T: DeserializeOwned>(value: &Value) -> Result<T, ReadError> {
    T::deserialize(Reader(value))
}

/// A name without its case and separators.
pub fn folded(name: &str) -> String {
    name.chars().filter(|c| !"_-.".contains(*c)).flat_map(char::to_lowercase).collect()
}

/// The name that `given` is likely a slip for.
pub fn near_miss<'a>(given: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let given = folded(given);
    let slips = (given.len() / 3).min(2);
    let names = names.into_iter().map(|name| (folded(name), name));
    let comparable = names.filter(|(folded, _)| folded.len().abs_diff(given.len()) <= slips);
    let distances = comparable.map(|(folded, name)| (strsim::osa_distance(&given, &folded), name));
    distances.min().filter(|&(distance, _)| distance <= slips).map(|(_, name)| name)
}

/// What is wrong, and where.
#[derive(Debug, thiserror::Error)]
pub struct ReadError {
    /// Such as `.bolts[split].parallelism`.
    path: String,
    cause: String,
}

impl ReadError {
    fn under(mut self, step: impl Display) -> Self {
        self.path.insert_str(0, &step.to_string());
        self
    }

    fn unknown(what: &str, given: &str, known: &[&'static str]) -> Self {
        Self::custom(match near_miss(given, known.iter().copied()) {
            Some(meant) => format!("unknown {what} `{given}`; did you mean `{meant}`?"),
            None => format!("unknown {what} `{given}` (known: {})", listed(known)),
        })
    }
}

impl Display for ReadError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.path.trim_start_matches('.') {
            "" => formatter.write_str(&self.cause),
            path => write!(formatter, "`{path}`: {}", self.cause),
        }
    }
}

impl de::Error for ReadError {
    fn custom<T: Display>(cause: T) -> Self {
        Self { path: String::new(), cause: cause.to_string() }
    }

    fn invalid_type(_: Unexpected, expected: &dyn Expected) -> Self {
        Self::custom(format!("expected {expected}"))
    }

    fn invalid_value(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn unknown_variant(given: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("choice", given, known)
    }

    fn unknown_field(given: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("key", given, known)
    }

    fn missing_field(name: &'static str) -> Self {
        Self::custom(format!("`{name}` is missing"))
    }

    fn duplicate_field(name: &'static str) -> Self {
        Self::custom(format!("`{name}` is given twice"))
    }
}

#[derive(Clone, Copy)]
struct Reader<'a>(&'a Value);

impl<'a> Reader<'a> {
    fn expected(self, what: impl Display) -> ReadError {
        let found = match self.0 {
            Value::Null => "nothing",
            Value::Bool(_) => "a yes or no",
            Value::Number(_) => "a number",
            Value::String(_) => "text",
            Value::Array(_) => "a list",
            Value::Object(_) => "a map",
        };
        ReadError::custom(match self.0 {
            Value::Bool(_) | Value::Number(_) if what.to_string() == "text" => {
                format!("expected text, but YAML reads this as {found}; put it in quotes")
            }
            _ => format!("expected {what}, but found {found}"),
        })
    }

    fn entries(self) -> Result<impl Iterator<Item = (&'a str, &'a Value)>, ReadError> {
        if !self.0.is_object() && !self.0.is_null() {
            return Err(self.expected("a map of `key: value`, with a space after the colon"));
        }
        let entries = self.0.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value));
        // YAML reads `{a:1}` as the key `a:1`, with no value.
        match entries.clone().find_map(|(key, value)| key.split_once(':').filter(|_| value.is_null())) {
            Some((key, _)) => Err(ReadError::custom(format!("put a space after the colon of `{key}`"))),
            None => Ok(entries),
        }
    }
}

fn spelling(given: &str, names: &[&'static str]) -> Option<&'static str> {
    let exact = names.iter().find(|name| **name == given);
    exact.or_else(|| names.iter().find(|name| folded(name) == folded(given))).copied()
}

macro_rules! whole_numbers {
    ($($method:ident $visit:ident $type:ty),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
            let range = || format!("expected a whole number from {} to {}", <$type>::MIN, <$type>::MAX);
            visitor.$visit(unquoted(self.0).ok_or_else(|| ReadError::custom(range()))?)
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = ReadError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Number(number) => number.deserialize_any(visitor).map_err(ReadError::custom),
            Value::String(text) => visitor.visit_str(text),
            Value::Array(_) => self.deserialize_seq(visitor),
            Value::Object(_) => self.deserialize_map(visitor),
        }
    }

    whole_numbers!(
        deserialize_u8 visit_u8 u8, deserialize_u16 visit_u16 u16, deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64, deserialize_i8 visit_i8 i8, deserialize_i16 visit_i16 i16,
        deserialize_i32 visit_i32 i32, deserialize_i64 visit_i64 i64
    );

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        self.deserialize_f64(visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        visitor.visit_f64(unquoted(self.0).ok_or_else(|| self.expected("a number such as 1.5"))?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        visitor.visit_bool(unquoted(self.0).ok_or_else(|| self.expected("true or false"))?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        match self.0 {
            Value::String(text) => visitor.visit_str(text),
            // The spelling of `1.10` or `on` is lost by now, so only whole numbers pass.
            Value::Number(number) if !number.is_f64() => visitor.visit_string(number.to_string()),
            _ => Err(self.expected("text")),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        match self.entries()?.next() {
            Some((key, _)) => Err(ReadError::custom(format!("it takes no options, but is given `{key}`"))),
            None => visitor.visit_unit(),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, ReadError> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, ReadError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        let items =
            self.0.as_array().ok_or_else(|| self.expected("a list, as [a, b] or with `- ` before each"))?;
        let mut items = Items(items.iter().enumerate());
        let read = visitor.visit_seq(&mut items)?;
        let Some((count, _)) = items.0.next() else { return Ok(read) };
        Err(ReadError::custom(format!("expected {count} items")))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        visitor.visit_map(Entries::new(self.entries()?))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        let mut entries = Vec::new();
        for (key, value) in self.entries()? {
            let field = spelling(key, fields).ok_or_else(|| ReadError::unknown_field(key, fields))?;
            entries.extend((!value.is_null()).then_some((field, value)));
        }
        visitor.visit_map(Entries::new(entries.into_iter()))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        let variant = |given| spelling(given, variants).unwrap_or(given);
        match self.0 {
            Value::String(given) => visitor.visit_enum(StrDeserializer::new(variant(given))),
            Value::Object(map) if map.len() == 1 => {
                let entry = map.iter().map(|(given, value)| (variant(given), value));
                visitor.visit_enum(MapAccessDeserializer::new(Entries::new(entry)))
            }
            _ => Err(self.expected(format!("one of {}", listed(variants)))),
        }
    }

    serde::forward_to_deserialize_any!(char bytes byte_buf tuple tuple_struct identifier ignored_any);
}

struct Items<'a>(std::iter::Enumerate<std::slice::Iter<'a, Value>>);

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = ReadError;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, ReadError> {
        let Some((index, item)) = self.0.next() else { return Ok(None) };
        let step = || match item.get("id").and_then(Value::as_str) {
            Some(id) => format!("[{id}]"),
            None => format!("[{index}]"),
        };
        seed.deserialize(Reader(item)).map(Some).map_err(|error| error.under(step()))
    }
}

struct Entries<'a, I> {
    rest: I,
    current: (&'a str, &'a Value),
}

impl<I> Entries<'_, I> {
    fn new(rest: I) -> Self {
        Self { rest, current: ("", &Value::Null) }
    }
}

impl<'de, 'a, I: Iterator<Item = (&'a str, &'a Value)>> de::MapAccess<'de> for Entries<'a, I> {
    type Error = ReadError;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, ReadError> {
        let Some(entry) = self.rest.next() else { return Ok(None) };
        self.current = entry;
        seed.deserialize(Reader(&entry.0.into())).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, ReadError> {
        let (key, value) = self.current;
        seed.deserialize(Reader(value)).map_err(|error| error.under(format_args!(".{key}")))
    }
}

/// The fields of a struct, or none if the type is not one.
pub fn field_names<T: DeserializeOwned>() -> &'static [&'static str] {
    struct Probe<'a>(&'a mut &'static [&'static str]);

    impl<'de> Deserializer<'de> for Probe<'_> {
        type Error = ReadError;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, ReadError> {
            Err(ReadError::custom("it reads nothing"))
        }

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &str,
            fields: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value, ReadError> {
            *self.0 = fields;
            self.deserialize_any(visitor)
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
            newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    let mut names: &[&str] = &[];
    _ = T::deserialize(Probe(&mut names));
    names
}
