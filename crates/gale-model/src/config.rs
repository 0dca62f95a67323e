//! Storm's flat map of dotted keys, with typed reads whose errors name the key.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{keys, lenient_json};

pub(crate) const CURLY_QUOTES: [char; 6] = ['“', '”', '„', '‘', '’', '‚'];

/// The longest duration that a setting may hold. It keeps deadline arithmetic far from overflow.
const MAX_SECS: f64 = 10.0 * 365.0 * 86_400.0;

/// Settings by dotted key, such as `topology.workers`. Unknown keys are kept for user code to read.
///
/// ```
/// # use gale_model::config::Config;
/// let mut config = Config::new();
/// config.set("topology.workers", 2).set("greeting", "hello");
/// assert_eq!(config.get::<String>("greeting")?.as_deref(), Some("hello"));
/// # Ok::<(), gale_model::config::ConfigError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Config(BTreeMap<String, Value>);

/// A setting that cannot be used.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ConfigError {
    /// The value has the wrong type or is out of range.
    #[error("setting `{key}` must be {expected}, but is {found}")]
    Invalid {
        /// The setting's key.
        key: String,
        /// What would be accepted, in words.
        expected: String,
        /// The value as JSON, unless it may hold a secret.
        found: String,
    },
    /// A `-c` argument without a key and a value.
    #[error("`{0}` is not of the form key=value")]
    NotAnAssignment(String),
    /// A `-c` argument for this key, as a word processor or a web page changes it.
    #[error("curly quotes would become part of setting `{0}`; type straight quotes instead")]
    CurlyQuotes(String),
}

impl Config {
    /// An empty configuration.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets one key. A null hides the value of a weaker layer.
    pub fn set(&mut self, key: impl Into<String>, value: impl Into<Value>) -> &mut Self {
        self.0.insert(key.into(), value.into());
        self
    }

    /// Applies one `-c key=value`: the value is [`lenient_json`] if it parses as such, and text otherwise.
    pub fn set_from_argument(&mut self, argument: &str) -> Result<&mut Self, ConfigError> {
        let (key, text) = argument
            .split_once('=')
            .filter(|(key, _)| !key.trim().is_empty())
            .ok_or_else(|| ConfigError::NotAnAssignment(argument.to_owned()))?;
        if [key, text].iter().any(|part| part.trim_start_matches(['[', '{', ' ']).starts_with(CURLY_QUOTES)) {
            return Err(ConfigError::CurlyQuotes(key.to_owned()));
        }
        Ok(self.set(key.trim(), lenient_json::parse(text)))
    }

    /// This configuration with `stronger` laid over it. Whole values are replaced, as in Storm, under whichever
    /// of a key's names they stand.
    #[must_use]
    pub fn merged(&self, stronger: &Config) -> Config {
        let replaced = BTreeSet::from_iter(stronger.iter().map(|(key, _)| keys::current_name(key)));
        let kept = self.iter().filter(|(key, _)| !replaced.contains(keys::current_name(key)));
        kept.chain(stronger.iter()).map(|(key, value)| (key.to_owned(), value.clone())).collect()
    }

    /// Every key and value, in key order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value))
    }

    /// The value as it was given, under this key or its old name, or `None` if it is unset or null.
    pub fn raw(&self, key: &str) -> Option<&Value> {
        self.0.get(self.given_name(key)).filter(|value| !value.is_null())
    }

    /// The name under which a key's value stands: its own, unless only its old name is set.
    pub fn given_name<'a>(&self, key: &'a str) -> &'a str {
        let is_set = |key: &str| self.0.get(key).is_some_and(|value| !value.is_null());
        keys::old_name(key).filter(|old| !is_set(key) && is_set(old)).unwrap_or(key)
    }

    /// The value as any serde type, or `None` if it is unset or null.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, ConfigError> {
        let expected = || format!("of type {}", std::any::type_name::<T>());
        self.read(key, expected, |value| T::deserialize(value).ok())
    }

    /// A whole number within `range`, quoted or not.
    pub fn integer(&self, key: &str, range: RangeInclusive<u32>) -> Result<Option<u32>, ConfigError> {
        let expected = || format!("a whole number from {} to {}", range.start(), range.end());
        let bounds = f64::from(*range.start())..=f64::from(*range.end());
        let fits = |number: &f64| number.fract() == 0.0 && bounds.contains(number);
        self.read(key, expected, |value| unquoted(value).filter(fits).map(|number| number as u32))
    }

    /// A TCP port, quoted or not.
    pub fn port(&self, key: &str) -> Result<Option<u16>, ConfigError> {
        Ok(self.integer(key, 1..=u16::MAX.into())?.map(|port| port as u16))
    }

    /// A string that is not empty.
    pub fn text(&self, key: &str) -> Result<Option<String>, ConfigError> {
        let expected = || "a non-empty string".to_owned();
        self.read(key, expected, |value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned))
    }

    /// A duration of at least a millisecond, given in seconds, which may be fractional.
    pub fn seconds(&self, key: &str) -> Result<Option<Duration>, ConfigError> {
        let expected = || format!("a number of seconds from 0.001 to {MAX_SECS}");
        self.read(key, expected, |value| {
            unquoted(value).filter(|secs| (0.001..=MAX_SECS).contains(secs)).map(Duration::from_secs_f64)
        })
    }

    /// `true` or `false`, quoted or not.
    pub fn flag(&self, key: &str) -> Result<Option<bool>, ConfigError> {
        self.read(key, || "true or false".to_owned(), boolean)
    }

    /// Reads a key through `convert`; where that gives `None`, the error says what was `expected`.
    pub fn read<T>(
        &self,
        key: &str,
        expected: impl FnOnce() -> String,
        convert: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<Option<T>, ConfigError> {
        let Some(value) = self.raw(key) else { return Ok(None) };
        convert(value).map(Some).ok_or_else(|| ConfigError::Invalid {
            key: self.given_name(key).to_owned(),
            expected: expected(),
            found: if keys::holds_secret(key, value) {
                "something else".to_owned()
            } else {
                value.to_string()
            },
        })
    }
}

/// A number or boolean, whether or not its author put it in quotes.
pub fn unquoted<T: DeserializeOwned>(value: &Value) -> Option<T> {
    match value {
        Value::String(text) => serde_json::from_str(text).ok(),
        other => T::deserialize(other).ok(),
    }
}

/// A boolean in any of YAML's spellings, whether or not its author put it in quotes.
pub fn boolean(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| yaml_boolean(&value.as_str()?.trim().to_lowercase()))
}

/// The boolean that a word is in YAML 1.1.
pub(crate) fn yaml_boolean(word: &str) -> Option<bool> {
    match word {
        "true" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "false" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

/// The members of a list. On a command line, a list is easier to write as `a,b` or `[a,b]` than as JSON.
pub fn items(value: &Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items.clone(),
        Value::String(text) => {
            let bare = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(text);
            bare.split(',').map(|item| item.trim().into()).collect()
        }
        single => vec![single.clone()],
    }
}

impl<K: Into<String>, V: Into<Value>> FromIterator<(K, V)> for Config {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn arguments_are_json_or_else_text() {
        let cases = [
            ("k=4", json!(4)),
            ("k=\"4\"", json!("4")),
            ("k=a=b", json!("a=b")),
            ("k=[\"a\"]", json!(["a"])),
            ("k=", json!("")),
        ];
        for (argument, value) in cases {
            assert_eq!(Config::new().set_from_argument(argument).unwrap().raw("k"), Some(&value));
        }
        assert_eq!(Config::new().set_from_argument("k"), Err(ConfigError::NotAnAssignment("k".into())));
    }

    #[test]
    fn a_null_hides_the_weaker_layer() {
        let weak = Config::from_iter([("a", 1), ("b", 2)]);
        let merged = weak.merged(&Config::from_iter([("a", Value::Null)]));
        assert_eq!((merged.raw("a"), merged.raw("b")), (None, Some(&json!(2))));
    }

    #[test]
    fn the_stronger_layer_wins_under_either_name_of_a_key() {
        let (old, new) = ("topology.ackers", "topology.acker.executors");
        for (weak, strong) in [(old, new), (new, old)] {
            let merged = Config::from_iter([(weak, 1)]).merged(&Config::from_iter([(strong, 2)]));
            assert_eq!(merged.raw(new), Some(&json!(2)));
        }
        assert_eq!(Config::from_iter([(old, 1), (new, 2)]).raw(new), Some(&json!(2)));
        assert!(Config::from_iter([(old, "x")]).integer(new, 0..=1).unwrap_err().to_string().contains(old));
    }

    #[test]
    fn an_error_shows_no_secret() {
        let error = Config::from_iter([("db.password", "hunter2")]).get::<u32>("db.password").unwrap_err();
        assert!(!error.to_string().contains("hunter2"));
    }

    #[test]
    fn typed_reads_accept_quotes_and_name_the_key() {
        let config = Config::from_iter([("quoted", "4"), ("word", "four")]);
        assert_eq!(config.integer("quoted", 1..=9), Ok(Some(4)));
        assert_eq!(
            config.integer("word", 1..=9).unwrap_err().to_string(),
            "setting `word` must be a whole number from 1 to 9, but is \"four\""
        );
    }
}
