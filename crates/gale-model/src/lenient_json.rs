//! JSON as Storm takes it on a command line, where the shell eats quotes: `[a,b]` and `{'k':v}` will do.

use serde_json::Value;

const MAX_DEPTH: usize = 64;

/// The value that the text spells, or else the text itself.
///
/// ```
/// # use {gale_model::lenient_json::parse, serde_json::json};
/// assert_eq!(parse("{hosts: [a, 'b'], port: 1}"), json!({"hosts": ["a", "b"], "port": 1}));
/// assert_eq!(parse("[a-z]+"), json!("[a-z]+"));
/// ```
pub fn parse(text: &str) -> Value {
    let mut rest = Rest(text);
    let is_structured = text.trim_start().starts_with(['[', '{', '\'', '"']);
    let value = is_structured.then(|| rest.value(&[], 0)).flatten();
    value.filter(|_| rest.0.trim().is_empty()).unwrap_or_else(|| word(text))
}

/// A number, boolean or null, or else text. A float would lose digits of an integer too long for 64 bits.
fn word(text: &str) -> Value {
    let is_exact = |value: &Value| !value.is_f64() || text.contains(['.', 'e', 'E']);
    serde_json::from_str(text).ok().filter(is_exact).unwrap_or_else(|| text.into())
}

/// The text that is still to be read.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn value(&mut self, stops: &[char], depth: usize) -> Option<Value> {
        if depth > MAX_DEPTH {
            None
        } else if self.take('[') {
            self.members(']', |rest| rest.value(&[',', ']'], depth + 1)).map(Value::Array)
        } else if self.take('{') {
            let entry = |rest: &mut Self| {
                let key = rest.quoted().or_else(|| Some(rest.bare(&[':', ',', '}'])?.to_owned()))?;
                rest.take(':').then_some(())?;
                Some((key, rest.value(&[',', '}'], depth + 1)?))
            };
            self.members('}', entry).map(Value::from_iter)
        } else {
            self.quoted().map(Value::String).or_else(|| self.bare(stops).map(word))
        }
    }

    fn members<T>(&mut self, close: char, member: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut members = Vec::new();
        while !self.take(close) {
            members.push(member(self)?);
            if !self.take(',') {
                return self.take(close).then_some(members);
            }
        }
        Some(members)
    }

    fn quoted(&mut self) -> Option<String> {
        let text = self.0.trim_start();
        if let Some(inside) = text.strip_prefix('\'') {
            let (inside, rest) = inside.split_once('\'')?;
            self.0 = rest;
            return Some(inside.to_owned());
        }
        let mut strings = serde_json::Deserializer::from_str(text).into_iter();
        let string = strings.next()?.ok()?;
        self.0 = &text[strings.byte_offset()..];
        Some(string)
    }

    fn bare(&mut self, stops: &[char]) -> Option<&'a str> {
        let (bare, rest) = self.0.split_at(self.0.find(stops)?);
        self.0 = rest;
        Some(bare.trim()).filter(|bare| !bare.is_empty() && !bare.starts_with(['"', '\'']))
    }

    fn take(&mut self, expected: char) -> bool {
        self.0.trim_start().strip_prefix(expected).map(|rest| self.0 = rest).is_some()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn quotes_are_optional_and_anything_else_is_text() {
        assert_eq!(parse("[a, b:2, 3, true,]"), json!(["a", "b:2", 3, true]));
        assert_eq!(parse("{'PATH':/bin:/sbin, n:{}}"), json!({"PATH": "/bin:/sbin", "n": {}}));
        assert_eq!(parse("'4'"), json!("4"));
        for text in [
            "",
            "yes",
            "007",
            "[::1]:2",
            "{name}",
            "[a",
            "'tis",
            "123456789012345678901234",
            &"[".repeat(9999),
        ] {
            assert_eq!(parse(text), json!(text));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(5), ..Default::default() })]

        #[test]
        fn strict_json_reads_as_itself(key: String, words: Vec<Option<String>>, number: i64) {
            let value = json!({key: [words, number, {}]});
            prop_assert_eq!(parse(&format!("{value:#}")), value);
        }
    }
}
