//! Building the value from what the parser visits.

use std::cell::{Cell, RefCell};
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Number, Value};

use super::explain;

/// What aliases may expand a file to, counting each value as its text and its place in a list.
const MAX_EXPANDED_BYTES: usize = 128 << 20;

/// The state of one document's reading.
pub struct ParseState<'a> {
    text: &'a str,
    expanded_bytes: Cell<usize>,
    /// The outermost keys, each with its offset in the text.
    keys: RefCell<Vec<(String, usize)>>,
    refusal: Cell<Option<String>>,
}

impl<'a> ParseState<'a> {
    pub fn of(text: &'a str) -> Self {
        Self { text, expanded_bytes: Cell::new(0), keys: RefCell::default(), refusal: Cell::new(None) }
    }

    /// The cause, if it was this reading that stopped the parser. The parser's error has the line.
    pub fn refusal(&self) -> Option<String> {
        self.refusal.take()
    }

    /// The outermost keys with their lines.
    pub fn into_keys(self) -> Vec<(String, usize)> {
        let ends = Vec::from_iter(self.text.match_indices('\n').map(|(offset, _)| offset));
        let line = |offset| ends.partition_point(|&end| end < offset) + 1;
        self.keys.into_inner().into_iter().map(|(key, offset)| (key, line(offset))).collect()
    }

    fn refuse<T, E: de::Error>(&self, cause: String) -> Result<T, E> {
        self.refusal.set(Some(cause));
        Err(E::custom("refused"))
    }

    fn spend<E: de::Error>(&self, bytes: usize) -> Result<(), E> {
        self.expanded_bytes.set(self.expanded_bytes.get() + bytes);
        if self.expanded_bytes.get() > MAX_EXPANDED_BYTES {
            return self.refuse(format!("it expands to more than {} MiB", MAX_EXPANDED_BYTES >> 20));
        }
        Ok(())
    }

    /// The parser does not say where a scalar is or how it was quoted, but it lends those without escapes
    /// straight from the text.
    fn offset(&self, scalar: &str) -> Option<usize> {
        self.text.as_bytes().element_offset(scalar.as_bytes().first()?)
    }

    /// Checks the scalar, and says whether it stands without quotes.
    fn is_plain<E: de::Error>(&self, scalar: &str, place: ScalarPosition) -> Result<bool, E> {
        self.spend(scalar.len())?;
        let plain = self.offset(scalar).map(|offset| &self.text[..offset]).is_some_and(|before| {
            !before.ends_with(['"', '\'']) && !before.trim_end_matches(' ').ends_with("!!str")
        });
        explain::scalar(scalar, plain, place).map_or(Ok(plain), |cause| self.refuse(cause))
    }
}

/// Where a scalar stands, for an error.
#[derive(Clone, Copy)]
pub enum ScalarPosition<'a> {
    Root,
    Key,
    ValueOf(&'a str),
}

impl fmt::Display for ScalarPosition<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Root => formatter.write_str("the text"),
            Self::Key => formatter.write_str("a key"),
            Self::ValueOf(key) => write!(formatter, "the value of {key}"),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    reading: &'a ParseState<'a>,
    place: ScalarPosition<'a>,
}

impl<'a> Node<'a> {
    pub fn root(reading: &'a ParseState<'a>) -> Self {
        Self { reading, place: ScalarPosition::Root }
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.reading.spend(size_of::<Value>())?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Node<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a number of at most 64 bits, or else quotes")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_i128<E>(self, number: i128) -> Result<Value, E> {
        Ok(number.to_string().into())
    }

    fn visit_u128<E>(self, number: u128) -> Result<Value, E> {
        Ok(number.to_string().into())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Value, E> {
        let refuse = || self.reading.refuse(format!("{} is not a finite number", self.place));
        Number::from_f64(number).map_or_else(refuse, |number| Ok(number.into()))
    }

    fn visit_str<E: de::Error>(self, scalar: &str) -> Result<Value, E> {
        let older = self.reading.is_plain(scalar, self.place)?.then(|| yaml_1_1(scalar)).flatten();
        Ok(older.unwrap_or_else(|| scalar.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let (reading, mut map) = (self.reading, Map::new());
        // A tree's first node has room for eleven entries.
        reading.spend(11 * size_of::<(String, Value)>())?;
        while let Some((key, offset)) = entries.next_key_seed(Key(reading))? {
            let value = entries.next_value_seed(Node { reading, place: ScalarPosition::ValueOf(&key) })?;
            if key == "<<" {
                for source in if let Value::Array(sources) = value { sources } else { vec![value] } {
                    let Value::Object(source) = source else {
                        return reading.refuse("`<<` merges only a map, or a list of maps".to_owned());
                    };
                    for (key, value) in source {
                        map.entry(key).or_insert(value);
                    }
                }
                continue;
            }
            if let (ScalarPosition::Root, Some(offset)) = (self.place, offset) {
                reading.keys.borrow_mut().push((key.clone(), offset));
            }
            map.insert(key, value);
        }
        Ok(map.into())
    }

    fn visit_enum<A: EnumAccess<'de>>(self, _: A) -> Result<Value, A::Error> {
        self.reading
            .refuse(format!("{} begins with `!`, which marks a YAML tag; put it in quotes", self.place))
    }
}

/// A key is its text, whatever it would be as a value.
struct Key<'a>(&'a ParseState<'a>);

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = (String, Option<usize>);

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = (String, Option<usize>);

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("text as a key (is a `{{ template }}` not filled in?)")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<Self::Value, E> {
        self.0.is_plain(key, ScalarPosition::Key)?;
        Ok((key.to_owned(), self.0.offset(key)))
    }
}

/// What Storm's YAML 1.1 makes of a scalar that is text in YAML 1.2.
fn yaml_1_1(scalar: &str) -> Option<Value> {
    let is_numeric = scalar.trim_start_matches('-').starts_with(|first| matches!(first, '1'..='9'));
    let grouped = is_numeric.then(|| scalar.replace('_', "").parse::<i64>().ok()).flatten();
    grouped.map(Value::from).or_else(|| crate::config::yaml_boolean(scalar).map(Value::from))
}
