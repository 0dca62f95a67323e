//! Finds some values in a JSON document in one pass, without building the rest.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use anyhow::{Result, ensure};
use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::ser::Error as _;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

const MAX_STEPS: usize = gale_model::value::MAX_DEPTH;
/// No float has more significant digits, even when it is written out in full.
const MAX_FLOAT_DIGITS: usize = 767;

/// The keys and indexes of `items[0].sku`, `$.items.0.sku` or the JSON Pointer `/items/0/sku`. `$` has none.
pub fn steps(path: &str) -> Result<Vec<String>> {
    let steps = if let Some(pointer) = path.strip_prefix('/') {
        Vec::from_iter(pointer.split('/').map(|step| step.replace("~1", "/").replace("~0", "~")))
    } else if path == "$" {
        Vec::new()
    } else {
        let rest = path.strip_prefix('$').filter(|rest| rest.starts_with(['.', '['])).unwrap_or(path);
        let is_index =
            |part: &str| part.split_once(']').is_some_and(|(index, _)| index.parse::<usize>().is_ok());
        let dotted = rest.replace('[', ".").replace(']', "");
        let steps = Vec::from_iter(dotted.strip_prefix('.').unwrap_or(&dotted).split('.').map(str::to_owned));
        ensure!(
            rest.split('[').skip(1).all(is_index) && steps.iter().all(|step| !step.is_empty() && step != "*"),
            "`{path}` is not a path such as `items[0].sku` or `/items/0/sku`"
        );
        steps
    };
    ensure!(steps.len() <= MAX_STEPS, "a path may have at most {MAX_STEPS} steps");
    Ok(steps)
}

/// The wanted paths as a tree.
#[derive(Default)]
pub struct Selection {
    /// The outputs that get this node's value.
    outputs: Vec<usize>,
    /// Each with its key, and that as a list's index if it can be one.
    children: Vec<(String, Option<usize>, Selection)>,
}

/// By output, where in the document its value is.
pub type Found = [Option<Range<usize>>];

impl Selection {
    pub fn add(&mut self, steps: &[String], output: usize) {
        let Some((step, rest)) = steps.split_first() else { return self.outputs.push(output) };
        let place = self.children.iter().position(|(key, ..)| key == step).unwrap_or_else(|| {
            self.children.push((step.clone(), step.parse().ok(), Self::default()));
            self.children.len() - 1
        });
        self.children[place].2.add(rest, output);
    }

    /// Checks a whole document, which has no space around it, and finds the outputs.
    pub fn find(&self, document: &str, found: &mut Found) -> Result<()> {
        found.fill(None);
        let has_parts = self.descends_into(document);
        if !has_parts {
            serde_json::from_str::<IgnoredAny>(document)?;
        }
        ensure!(has_parts || !self.outputs.is_empty(), "it is not an object");
        Ok(self.visit(document, document, found)?)
    }

    fn has_any(&self, found: &Found) -> bool {
        self.outputs.iter().any(|&output| found[output].is_some())
            || self.children.iter().any(|(.., child)| child.has_any(found))
    }

    fn descends_into(&self, value: &str) -> bool {
        let can_reach =
            |index: &Option<usize>| value.starts_with('{') || (value.starts_with('[') && index.is_some());
        self.children.iter().any(|(_, index, _)| can_reach(index))
    }

    fn visit(&self, document: &str, value: &str, found: &mut Found) -> serde_json::Result<()> {
        let start = value.as_ptr().addr() - document.as_ptr().addr();
        self.outputs.iter().for_each(|&output| found[output] = Some(start..start + value.len()));
        if !self.descends_into(value) {
            return Ok(());
        }
        let mut reader = serde_json::Deserializer::from_str(value);
        reader.deserialize_any(Walk { node: self, document, found })?;
        reader.end()
    }
}

#[inline]
fn differ_in_case(wanted: &str, key: &str) -> bool {
    wanted.len() == key.len()
        && (wanted.eq_ignore_ascii_case(key)
            || !key.is_ascii() && wanted.to_lowercase() == key.to_lowercase())
}

struct Walk<'a> {
    node: &'a Selection,
    document: &'a str,
    found: &'a mut Found,
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object or a list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let (children, mut in_other_case) = (&self.node.children, Vec::new());
        while let Some((Key(key), value)) = entries.next_entry::<Key, &RawValue>()? {
            if let Some((.., child)) = children.iter().find(|(wanted, ..)| *wanted == key) {
                child.visit(self.document, value.get(), self.found).map_err(serde::de::Error::custom)?;
            } else if let Some(at) = children.iter().position(|(wanted, ..)| differ_in_case(wanted, &key)) {
                in_other_case.push((at, key, value));
            }
        }
        in_other_case.retain(|&(at, ..)| !children[at].2.has_any(self.found));
        for (at, key, value) in &in_other_case {
            let (wanted, _, child) = &children[*at];
            if let Some((_, rival, _)) = in_other_case.iter().find(|other| other.0 == *at && other.1 != *key)
            {
                return Err(serde::de::Error::custom(format!("`{wanted}` may be `{key}` or `{rival}`")));
            }
            child.visit(self.document, value.get(), self.found).map_err(serde::de::Error::custom)?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let mut index = 0;
        while let Some(value) = items.next_element::<&RawValue>()? {
            if let Some((.., child)) = self.node.children.iter().find(|(_, wanted, _)| *wanted == Some(index))
            {
                child.visit(self.document, value.get(), self.found).map_err(serde::de::Error::custom)?;
            }
            index += 1;
        }
        Ok(())
    }
}

/// The text of one well-formed JSON value, which serializes as that value.
pub struct Parsed<'a>(pub &'a str);

impl Serialize for Parsed<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        fn read<'a, T: Deserialize<'a>, S: Serializer>(text: &'a str) -> Result<T, S::Error> {
            serde_json::from_str(text).map_err(S::Error::custom)
        }
        let text = self.0;
        match text.as_bytes().first() {
            Some(b'"') if !text.contains('\\') => out.serialize_str(&text[1..text.len() - 1]),
            Some(b'"') => out.serialize_str(&read::<String, S>(text)?),
            Some(b'[') => out.collect_seq(read::<Vec<&RawValue>, S>(text)?.iter().map(|it| Parsed(it.get()))),
            Some(b'{') => {
                let entries = read::<BTreeMap<String, &RawValue>, S>(text)?;
                out.collect_map(entries.iter().map(|(key, value)| (key, Parsed(value.get()))))
            }
            Some(b't' | b'f') => out.serialize_bool(text == "true"),
            Some(b'n') | None => out.serialize_unit(),
            _ if let Ok(number) = text.parse() => out.serialize_i64(number),
            _ if let Ok(number) = text.parse() => out.serialize_u64(number),
            _ => match text.parse::<f64>() {
                Ok(number) if text.contains(['.', 'e', 'E']) && keeps_digits(number, text) => {
                    out.serialize_f64(number)
                }
                // A number that no type can hold stays text, with every digit.
                _ => out.serialize_str(text),
            },
        }
    }
}

/// Whether a float has all the digits of the text that it was read from, as it has if a float was printed.
fn keeps_digits(number: f64, text: &str) -> bool {
    fn digits(text: &str) -> impl Iterator<Item = u8> {
        let mantissa = text.split_once(['e', 'E']).map_or(text, |(mantissa, _)| mantissa);
        mantissa.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit)
    }
    let count = digits(text).count();
    let is_printed = |printed: String| digits(&printed).eq(digits(text));
    count == 0
        || (count <= f64::DIGITS as usize && number.is_normal())
        || is_printed(format!("{number:e}"))
        || is_printed(format!("{number:.*e}", count.min(MAX_FLOAT_DIGITS) - 1))
}
