//! Which command a record becomes. No I/O.

use anyhow::{Context as _, Result, bail, ensure};
use gale_kit::{check_distinct, write_text};
use gale_model::value::{Row, Value};
use redis::{Cmd, RedisWrite};

use super::requests::Merge;
use super::{DataType, RedisLookup};

pub enum Action {
    Store { value_field: String, expire_secs: Option<u32> },
    Increment { amount_field: Option<String>, float: bool, expire_secs: Option<u32> },
    Lookup { keep: Vec<String>, output_field: String, pop: Option<bool> },
    Filter { keep: Vec<String> },
}

/// One word of a command.
#[derive(Clone, Copy, PartialEq)]
enum Word {
    AdditionalKey,
    Key,
    Value,
    /// A value as two words, longitude and latitude.
    Position,
    Zero,
}

/// A command's name and its further words.
#[derive(Clone, Copy)]
pub struct Form(pub &'static str, &'static [Word]);

pub struct Commands {
    pub data_type: DataType,
    pub key_field: String,
    pub key_prefix: String,
    pub additional_key: Option<String>,
    pub action: Action,
}

impl Commands {
    pub fn form(&self) -> Result<Form> {
        use Action::{Filter, Increment, Lookup, Store};
        use DataType::{Geo, Hash, HyperLogLog, List, Set, SortedSet, String};
        use Word::{AdditionalKey, Key, Position, Value, Zero};
        Ok(match (&self.action, self.data_type) {
            (Store { .. }, String) => Form("SET", &[Key, Value]),
            (Store { .. }, Hash) => Form("HSET", &[AdditionalKey, Key, Value]),
            (Store { .. }, List) => Form("RPUSH", &[Key, Value]),
            (Store { .. }, Set) => Form("SADD", &[Key, Value]),
            (Store { .. }, SortedSet) => Form("ZADD", &[AdditionalKey, Value, Key]),
            (Store { .. }, HyperLogLog) => Form("PFADD", &[Key, Value]),
            (Store { .. }, Geo) => Form("GEOADD", &[AdditionalKey, Position, Key]),
            (Increment { float: false, .. }, String) => Form("INCRBY", &[Key, Value]),
            (Increment { .. }, String) => Form("INCRBYFLOAT", &[Key, Value]),
            (Increment { float: false, .. }, Hash) => Form("HINCRBY", &[AdditionalKey, Key, Value]),
            (Increment { .. }, Hash) => Form("HINCRBYFLOAT", &[AdditionalKey, Key, Value]),
            (Increment { .. }, SortedSet) => Form("ZINCRBY", &[AdditionalKey, Value, Key]),
            (Increment { .. }, _) => bail!("only a string, hash or sorted_set can be incremented"),
            (Lookup { .. }, String) => Form("GET", &[Key]),
            (Lookup { .. }, Hash) => Form("HGET", &[AdditionalKey, Key]),
            (Lookup { pop: Some(true), .. }, List) => Form("LPOP", &[Key]),
            (Lookup { pop: Some(false), .. }, List) => Form("LINDEX", &[Key, Zero]),
            (Lookup { pop: None, .. }, List) => bail!(RedisLookup::NEEDS_POP),
            (Lookup { pop: Some(_), .. }, _) => bail!("`pop` is only for a list"),
            (Lookup { .. }, Set) => Form("SCARD", &[Key]),
            (Lookup { .. }, Geo) => Form("GEOPOS", &[AdditionalKey, Key]),
            (Lookup { .. }, SortedSet) | (Filter { .. }, SortedSet | Geo) => {
                Form("ZSCORE", &[AdditionalKey, Key])
            }
            (Lookup { .. } | Filter { .. }, HyperLogLog) => Form("PFCOUNT", &[Key]),
            (Filter { .. }, String | List) => Form("EXISTS", &[Key]),
            (Filter { .. }, Hash) => Form("HEXISTS", &[AdditionalKey, Key]),
            (Filter { .. }, Set) => Form("SISMEMBER", &[AdditionalKey, Key]),
        })
    }

    pub fn check(&self) -> Result<()> {
        let Form(name, words) = self.form()?;
        match (words.contains(&Word::AdditionalKey), &self.additional_key) {
            (true, None) => bail!("this `data_type` needs `additional_key`, the collection for {name}"),
            (false, Some(_)) => {
                bail!("this `data_type` uses {name}, which has no place for `additional_key`")
            }
            _ => {}
        }
        ensure!(self.expire_secs() != Some(0), "`expire_secs` must be at least 1");
        check_distinct("the output", &self.output_fields().unwrap_or_default())
    }

    /// A record is the key, and then the value or the fields to keep.
    pub fn input_fields(&self) -> Vec<String> {
        let rest = match &self.action {
            Action::Store { value_field, .. } => std::slice::from_ref(value_field),
            Action::Increment { amount_field, .. } => amount_field.as_slice(),
            Action::Lookup { keep, .. } | Action::Filter { keep } => keep,
        };
        [std::slice::from_ref(&self.key_field), rest].concat()
    }

    pub fn output_fields(&self) -> Option<Vec<String>> {
        match &self.action {
            Action::Lookup { keep, output_field, .. } => {
                Some([keep, std::slice::from_ref(output_field)].concat())
            }
            Action::Filter { keep } => Some(keep.clone()),
            _ => None,
        }
    }

    /// Whether running a command twice leaves the same data as running it once.
    pub fn is_idempotent(&self) -> bool {
        match self.action {
            Action::Increment { .. } => false,
            Action::Store { .. } => self.data_type != DataType::List,
            Action::Lookup { pop, .. } => pop != Some(true),
            Action::Filter { .. } => true,
        }
    }

    fn expire_secs(&self) -> Option<u32> {
        match self.action {
            Action::Store { expire_secs, .. } | Action::Increment { expire_secs, .. } => expire_secs,
            _ => None,
        }
    }

    /// The expiry, if it takes a command of its own.
    pub fn separate_expiry(&self) -> Option<u32> {
        self.expire_secs().filter(|_| !matches!(self.form(), Ok(Form("SET", _))))
    }

    /// The Redis key that a record's command acts on.
    pub fn target(&self, record: Row) -> Result<Vec<u8>> {
        let mut key = Vec::new();
        match &self.additional_key {
            Some(collection) => key.extend_from_slice(collection.as_bytes()),
            None => self.write_key(record.get(0).unwrap_or(Value::Null), &mut key)?,
        }
        Ok(key)
    }

    fn write_key(&self, key: Value, out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(self.key_prefix.as_bytes());
        write_text(key, out).with_context(|| format!("field `{}` cannot be a key", self.key_field))
    }

    /// How several records can share a command, which saves Redis most of its work.
    pub fn merge(&self, Form(name, _): Form, is_cluster: bool) -> Merge {
        match name {
            "SET" if !is_cluster && self.expire_secs().is_none() => Merge::Append("MSET"),
            "HSET" | "ZADD" | "GEOADD" => Merge::Append(name),
            "INCRBY" | "HINCRBY" => Merge::Sum,
            _ => Merge::Never,
        }
    }

    /// The start of a command, which is the same for every record.
    pub fn head(&self, name: &str, words: usize, bytes: usize) -> Cmd {
        let shared_bytes = 32 + self.additional_key.as_ref().map_or(0, String::len);
        let mut command = Cmd::with_capacity(2 + words, shared_bytes + self.key_prefix.len() + bytes);
        command.arg(name).arg(&self.additional_key);
        command
    }

    /// Adds one record's words to a command, or else leaves it as it was.
    pub fn append(
        &self,
        Form(_, words): Form,
        (key, value): (Value, Value),
        command: &mut Cmd,
        scratch: &mut Vec<u8>,
    ) -> Result<()> {
        scratch.clear();
        self.write_key(key, scratch)?;
        let (key_end, mut command_at) = (scratch.len(), None);
        if words.contains(&Word::Value) {
            write_text(value, scratch).with_context(|| {
                format!("field `{}` cannot be a value", self.input_fields().pop().unwrap_or_default())
            })?;
        } else if words.contains(&Word::Position) {
            command_at =
                Some(position(value).context("a position is `longitude:latitude`, or a list of the two")?);
        }
        for word in words {
            match word {
                Word::AdditionalKey => continue,
                Word::Key => command.write_arg(&scratch[..key_end]),
                Word::Value => command.write_arg(&scratch[key_end..]),
                Word::Position => _ = command.arg(command_at),
                Word::Zero => command.write_arg(b"0"),
            }
        }
        if let (Some(secs), None) = (self.expire_secs(), self.separate_expiry()) {
            command.arg("EX").arg(secs);
        }
        Ok(())
    }
}

fn position(value: Value) -> Option<(f64, f64)> {
    let Value::Text(text) = value else { return value.read().ok() };
    let (longitude, latitude) = text.split_once(':')?;
    Some((longitude.trim().parse().ok()?, latitude.trim().parse().ok()?))
}
