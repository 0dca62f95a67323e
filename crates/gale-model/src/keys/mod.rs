//! What each key of a configuration means to Gale, and which key a misspelt one was meant to be.
//!
//! ```
//! # use gale_model::{config::Config, keys};
//! let config = Config::from_iter([("topology.worker", 2), ("my.own.key", 1)]);
//! assert_eq!(keys::misspelt(&config), ["`topology.worker` has no effect: did you mean `topology.workers`?"]);
//! ```

mod secrets;
mod table;
#[cfg(test)]
mod tests;
mod used;

pub use secrets::{holds_secret, masked};
use serde_json::Value;

pub use self::table::{ACCESS_CONTROL, ETCD_ENDPOINTS, IGNORED, ZOOKEEPER_SERVERS};
use self::table::{NAMESPACES, RENAMED};
pub use self::used::{SECTIONS, Setting, USED};
use crate::config::{Config, boolean, unquoted};

/// What Gale does with a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// Gale acts on it.
    Used,
    /// It stands in for this key, unless that is set too.
    Translated(&'static str),
    /// It asks for a protection of Storm's that Gale does not give.
    AccessControl,
    /// It is Storm's, and has no meaning here for this reason.
    Ignored(&'static str),
    /// It is neither Storm's nor Gale's, but close to this key.
    Misspelt(&'static str),
    /// It is neither Storm's nor Gale's. Only a topology's own code may read it.
    Unknown,
}

/// The meaning of a key that has this value.
pub fn meaning(key: &str, value: &Value) -> Meaning {
    if USED.contains(&key) {
        return Meaning::Used;
    }
    if let Some((_, current)) = translations().find(|&(old, _)| old == key) {
        return Meaning::Translated(current);
    }
    let is_in = |namespace| key.strip_prefix(namespace).is_some_and(|rest: &str| rest.starts_with('.'));
    let is_storms = NAMESPACES.split_whitespace().any(is_in);
    // Storm 1 names an impersonation authorizer by default, and nobody can impersonate here.
    let may_guard = is_storms && !key.starts_with("nimbus.impersonation.") && !is_topologys(key);
    // Before any near miss, since `drpc.https.port` is one letter from a key that Gale uses.
    if may_guard && matches_any(ACCESS_CONTROL, key) {
        return if protects(key, value) {
            Meaning::AccessControl
        } else {
            Meaning::Ignored("it is turned off")
        };
    }
    if let Some(meant) = near_miss(key) {
        return Meaning::Misspelt(meant);
    }
    if !is_storms {
        return Meaning::Unknown;
    }
    let reason = IGNORED.iter().find(|(_, patterns)| matches_any(patterns, key));
    reason.map_or(Meaning::Unknown, |&(reason, _)| Meaning::Ignored(reason))
}

/// A warning for each key that has no effect but looks as if it was meant to have one.
pub fn misspelt(config: &Config) -> Vec<String> {
    config
        .iter()
        .filter_map(|(key, value)| Some(format!("`{key}` has no effect: {}", slip(key, value)?)))
        .collect()
}

/// What seems to be wrong with the way that a key is written, if anything.
pub fn slip(key: &str, value: &Value) -> Option<String> {
    let meaning = meaning(key, value);
    match (meaning, nested(key, value)) {
        (Meaning::Used | Meaning::Translated(_), _) => None,
        (Meaning::Misspelt(meant), _) => Some(format!("did you mean `{meant}`?")),
        (_, Some(inner)) => Some(format!("keys do not nest; write `{inner}` as a key of its own")),
        _ if key.starts_with("gale.") => Some("this version of Gale has no such key".to_owned()),
        _ => None,
    }
}

/// A key with an effect that has become part of the text of one of Storm's keys, as YAML makes of an indented
/// line without its `: `.
pub fn swallowed(key: &str, value: &Value) -> Option<&'static str> {
    let mut later_words = value.as_str()?.split(' ').skip(1).filter_map(|word| word.split([':', '=']).next());
    let inner = later_words.find_map(|word| effective().find(|&known| known == word))?;
    (meaning(key, value) != Meaning::Unknown).then_some(inner)
}

/// The name that a key has now, which for most is its own.
pub(crate) fn current_name(key: &str) -> &str {
    RENAMED.iter().find(|&&(old, _)| old == key).map_or(key, |(_, current)| current)
}

/// The other name under which a key's value may be given.
pub(crate) fn old_name(key: &str) -> Option<&'static str> {
    RENAMED.iter().find(|&&(_, current)| current == key).map(|&(old, _)| old)
}

/// Each key that stands in for another, with that one.
pub fn translations() -> impl Iterator<Item = (&'static str, &'static str)> {
    RENAMED.iter().copied().chain([(ZOOKEEPER_SERVERS, ETCD_ENDPOINTS)])
}

fn effective() -> impl Iterator<Item = &'static str> {
    USED.iter().copied().chain(translations().map(|(old, _)| old))
}

/// Users put keys of their own under `topology.`, and none of Storm's there guards a daemon.
fn is_topologys(key: &str) -> bool {
    key.starts_with("topology.")
}

/// Whether the value of an access-control key is other than Storm's ways of saying "off".
fn protects(key: &str, value: &Value) -> bool {
    const OFF: [&str; 4] = ["SimpleTransportPlugin", "NoopAuthorizer", "NONE", "JKS"];
    match (value, boolean(value)) {
        (Value::Null, _) => false,
        (_, Some(flag)) => flag,
        _ if key.ends_with(".port") => unquoted::<i64>(value).is_none_or(|port| port > 0),
        (Value::String(text), _) => {
            let class = text.rsplit('.').next().unwrap_or(text);
            !text.is_empty() && !OFF.iter().any(|off| text.eq_ignore_ascii_case(off) || class == *off)
        }
        _ => true,
    }
}

fn near_miss(key: &str) -> Option<&'static str> {
    // Longer than any key by far, and the distance costs the product of two lengths.
    if key.len() > 64 {
        return None;
    }
    let typed = key.trim().to_lowercase().replace(['_', '-', ' '], ".");
    let sorted_words = |key: &str| {
        let mut words = Vec::from_iter(key.split('.').map(str::to_owned));
        words.sort();
        words
    };
    let words = sorted_words(&typed);
    let distance = |known: &str| {
        let known = &*known.replace('_', ".");
        let allowed = (known.len() / 8).clamp(1, 3);
        let lacks_unit =
            [".secs", ".mb", ".ms", ".mins"].iter().any(|unit| known.strip_suffix(unit) == Some(&typed));
        let lacks_prefix = words.len() > 2 && known.split_once('.').is_some_and(|(_, rest)| rest == typed);
        if lacks_unit || lacks_prefix || (known.len() == typed.len() && sorted_words(known) == words) {
            return Some(1);
        }
        let is_near = known.len().abs_diff(typed.len()) <= allowed;
        is_near.then(|| strsim::osa_distance(&typed, known)).filter(|&edits| edits <= allowed)
    };
    effective().filter_map(|known| Some((distance(known)?, known))).min().map(|(_, known)| known)
}

/// A key with an effect that indentation has put inside this one, whole or as the rest of its name.
fn nested(key: &str, value: &Value) -> Option<&'static str> {
    value.as_object()?.iter().find_map(|(inner, value)| {
        let joined = format!("{key}.{inner}");
        let leads_on = effective().any(|known| known.starts_with(&joined));
        let found = effective().find(|&known| known == inner || known == joined);
        found.or_else(|| leads_on.then(|| nested(&joined, value)).flatten())
    })
}

fn matches_any(patterns: &str, key: &str) -> bool {
    patterns.split_whitespace().any(|pattern| match (pattern.strip_prefix('*'), pattern.split_once('*')) {
        (_, None) => key == pattern,
        (Some(end), _) => {
            end.strip_suffix('*').map_or_else(|| key.ends_with(end), |middle| key.contains(middle))
        }
        (None, Some((start, _))) => key.starts_with(start),
    })
}
