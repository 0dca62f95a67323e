//! `${key}`, `${key[N]}` and `${ENV-NAME}`.
//!
//! Flux pastes values into the text, so a password with ` #` in it is cut short. Here each placeholder is parsed
//! as a mark, and filled in afterwards: a value cannot change the file's structure, and no syntax error shows it.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, bail, ensure};
use gale_model::yaml;
use serde_json::Value;

/// Noncharacters, which no text holds. A mark is the placeholder's number between them.
const OPEN: char = '\u{fdd0}';
const CLOSE: char = '\u{fdd1}';
const MAX_NAME_BYTES: usize = 256;
const MAX_FILLED_MIB: usize = 16;

/// What placeholders stand for.
#[derive(Default)]
pub struct Variables {
    pub properties: Option<HashMap<String, String>>,
    pub environment: Option<HashMap<String, String>>,
}

struct Placeholder<'a> {
    name: &'a str,
    setting: Setting,
}

/// What surrounds a placeholder, which decides what its value becomes if it stands alone.
#[derive(Clone, Copy, PartialEq)]
enum Setting {
    Quotes,
    Brackets,
    Bare,
}

impl Variables {
    /// Parses a file's text and fills in its placeholders.
    pub fn parse(&self, text: &str) -> Result<Value> {
        ensure!(!text.contains([OPEN, CLOSE]), "it holds U+FDD0 or U+FDD1, which are not characters");
        let (marked, placeholders) = mark(text);
        let parsed = yaml::document(&marked)?.value;
        let mut filler = Filler { variables: self, placeholders, unset: BTreeSet::new(), bytes: 0 };
        let filled = filler.fill(parsed)?;
        if filler.unset.is_empty() {
            return Ok(filled);
        }
        let unset =
            Vec::from_iter(filler.unset.iter().map(|name| format!("${{{name}}} ({})", self.lack(name))));
        bail!("no value for {}; to keep such text as it is, write `$${{`", unset.join(", "))
    }

    fn get(&self, name: &str) -> Option<String> {
        let properties = self.properties.as_ref();
        let element = || {
            let (key, index) = name.strip_suffix(']')?.rsplit_once('[')?;
            let list: Vec<String> =
                crate::reader::read(&yaml::parse(properties?.get(key)?.as_bytes()).ok()?).ok()?;
            list.into_iter().nth(index.parse().ok()?)
        };
        let variable = || self.environment.as_ref()?.get(name.strip_prefix("ENV-")?);
        properties.and_then(|properties| properties.get(name)).or_else(variable).cloned().or_else(element)
    }

    fn lack(&self, name: &str) -> &'static str {
        match (name.starts_with("ENV-"), &self.environment, &self.properties) {
            (true, None, _) => "give --env-filter",
            (true, Some(_), _) => "not in the environment",
            (false, _, None) => "give --filter FILE",
            (false, _, Some(_)) => "not in the filter file",
        }
    }
}

fn mark(text: &str) -> (String, Vec<Placeholder<'_>>) {
    let (mut marked, mut placeholders, mut rest) = (String::new(), Vec::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        marked += before;
        rest = after;
        let end = after.bytes().take(MAX_NAME_BYTES).position(|byte| b"}{\r\n\"'".contains(&byte));
        match end.filter(|&end| after.as_bytes()[end] == b'}') {
            _ if before.ends_with('$') => marked.push('{'),
            None => marked += "${",
            Some(end) => {
                let setting = match marked.trim_end().chars().next_back() {
                    _ if marked.ends_with(['"', '\'']) => Setting::Quotes,
                    Some('[' | ',') => Setting::Brackets,
                    _ => Setting::Bare,
                };
                marked += &format!("{OPEN}{}{CLOSE}", placeholders.len());
                placeholders.push(Placeholder { name: after[..end].trim(), setting });
                rest = &after[end + 1..];
            }
        }
    }
    (marked + rest, placeholders)
}

struct Filler<'a> {
    variables: &'a Variables,
    placeholders: Vec<Placeholder<'a>>,
    unset: BTreeSet<&'a str>,
    bytes: usize,
}

impl Filler<'_> {
    fn fill(&mut self, value: Value) -> Result<Value> {
        Ok(match value {
            Value::String(text) => match self.lone_setting(&text) {
                Some(Setting::Bare | Setting::Brackets) => typed(self.text(&text)?),
                _ => self.text(&text)?.into(),
            },
            Value::Array(items) => {
                let mut filled = Vec::new();
                for item in items {
                    let setting = item.as_str().and_then(|text| self.lone_setting(text));
                    let item = self.fill(item)?;
                    // `[${hosts}]` with `a, b` has two items, as in Flux.
                    match item.as_str() {
                        Some(text) if setting == Some(Setting::Brackets) && text.contains(',') => {
                            filled.extend(text.split(',').map(|part| typed(part.trim().to_owned())))
                        }
                        _ => filled.push(item),
                    }
                }
                filled.into()
            }
            Value::Object(map) => {
                let entries = map.into_iter().map(|(key, value)| Ok((self.text(&key)?, self.fill(value)?)));
                Value::Object(entries.collect::<Result<_>>()?)
            }
            other => other,
        })
    }

    /// The setting of the placeholder that is the whole of this scalar.
    fn lone_setting(&self, text: &str) -> Option<Setting> {
        let number: usize = text.strip_prefix(OPEN)?.strip_suffix(CLOSE)?.parse().ok()?;
        Some(self.placeholders.get(number)?.setting)
    }

    fn text(&mut self, marked: &str) -> Result<String> {
        let mut parts = marked.split(OPEN);
        let mut text = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (number, after) = part.split_once(CLOSE).unwrap_or_default();
            let placeholder = number.parse().ok().and_then(|number: usize| self.placeholders.get(number));
            let placeholder = placeholder.context("it holds U+FDD0, which is not a character")?;
            let value = self.variables.get(placeholder.name).unwrap_or_else(|| {
                self.unset.insert(placeholder.name);
                String::new()
            });
            self.bytes += value.len();
            ensure!(
                self.bytes <= MAX_FILLED_MIB << 20,
                "its placeholders stand for over {MAX_FILLED_MIB} MiB"
            );
            text.extend([&value, after]);
        }
        Ok(text)
    }
}

/// What an unquoted value is: a list, map, quoted text, boolean or number if it is written as one, and else text.
fn typed(text: String) -> Value {
    let is_enclosed = |(open, close)| text.starts_with(open) && text.ends_with(close);
    let is_enclosed = [('[', ']'), ('{', '}'), ('"', '"'), ('\'', '\'')].into_iter().any(is_enclosed);
    let is_word = text.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    match (is_enclosed || is_word).then(|| yaml::parse(text.as_bytes())) {
        Some(Ok(value)) if is_enclosed || value.is_boolean() || value.is_f64() => value,
        // An option that wants text takes a whole number, so that must keep its spelling.
        Some(Ok(Value::Number(number))) if number.to_string() == text => number.into(),
        _ => text.into(),
    }
}
