//! Map state in an outside store, as text, behind a cache.

use anyhow::{Context, ensure};
use gale_engine::Result;
use gale_engine::state::{Intent, MapEntry, MapStore};
use gale_model::value::{Row, Rows, Value};
use hashlink::LruCache;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::map::{Backing, Change};

pub struct Remote<V> {
    store: Box<dyn MapStore>,
    /// Only what this task has written, which nobody else changes until a replay.
    cache: LruCache<String, MapEntry<V>, foldhash::fast::RandomState>,
}

impl<V: Serialize + DeserializeOwned + Clone> Remote<V> {
    pub fn new(store: Box<dyn MapStore>, cache_keys: usize) -> Self {
        Self { store, cache: LruCache::with_hasher(cache_keys, Default::default()) }
    }

    fn fetch(&mut self, keys: &[String]) -> Result<Vec<Option<MapEntry<V>>>> {
        let mut entries = Vec::from_iter(keys.iter().map(|key| self.cache.get(key).cloned()));
        let missing = Vec::from_iter((0..keys.len()).filter(|&index| entries[index].is_none()));
        if !missing.is_empty() {
            let stored = self.store.get(&Vec::from_iter(missing.iter().map(|&index| keys[index].clone())))?;
            let (answered, asked) = (stored.len(), missing.len());
            ensure!(answered == asked, "the store answered for {answered} of {asked} keys");
            for (index, entry) in missing.into_iter().zip(stored) {
                let read = entry.map(|entry| convert(&entry, |json| serde_json::from_str(json))).transpose();
                entries[index] =
                    read.with_context(|| format!("cannot read the stored value of `{}`", keys[index]))?;
            }
        }
        Ok(entries)
    }
}

impl<V: Serialize + DeserializeOwned + Clone> Backing<V> for Remote<V> {
    fn read(&mut self, keys: &Rows) -> Result<Vec<Option<V>>> {
        Ok(self.fetch(&texts(keys)?)?.into_iter().map(|entry| entry?.value).collect())
    }

    fn update(&mut self, keys: &Rows, change: Change<V>) -> Result<bool> {
        let (keys, mut writes, mut entries) = (texts(keys)?, Vec::new(), Vec::new());
        for (index, (stored, key)) in self.fetch(&keys)?.into_iter().zip(keys).enumerate() {
            if let Some(entry) = change(index, stored.as_ref())? {
                writes.push((key, convert(&entry, serde_json::to_string)?));
                entries.push(entry);
            }
        }
        // A failed write is followed by a replay, which clears the cache.
        let is_written = writes.is_empty() || self.store.put(&writes)?;
        for ((key, _), entry) in writes.into_iter().zip(entries).filter(|_| is_written) {
            self.cache.insert(key, entry);
        }
        Ok(is_written)
    }

    fn announce(&mut self, Intent { txid, attempt, task, keys }: Intent<&Rows>) -> Result<Vec<Intent<Rows>>> {
        let earlier = self.store.announce(&Intent { txid, attempt, task, keys: keys.encode() })?;
        let decode = |Intent { txid, attempt, task, keys }: Intent| {
            Ok(Intent { txid, attempt, task, keys: Rows::decode(&keys)? })
        };
        earlier.into_iter().map(decode).collect()
    }

    fn forget(&mut self) {
        self.cache.clear();
    }
}

fn convert<A, B>(entry: &MapEntry<A>, convert: impl Fn(&A) -> serde_json::Result<B>) -> Result<MapEntry<B>> {
    let [value, previous] =
        [&entry.value, &entry.previous].map(|value| value.as_ref().map(&convert).transpose());
    Ok(MapEntry { txid: entry.txid, attempt: entry.attempt, value: value?, previous: previous? })
}

fn texts(keys: &Rows) -> Result<Vec<String>> {
    keys.iter().map(key_text).collect()
}

/// A key that is one text is stored as it is, unless it could be taken for JSON. Any other is JSON: its one value, or
/// else a list of them. Bytes are `b` and their JSON list.
fn key_text(key: Row) -> Result<String> {
    let is_plain = |text: &str| {
        !text.starts_with(|first: char| "\"[{-".contains(first) || first.is_ascii_digit())
            && !text.starts_with("b[")
            && !text.contains('\0')
            && !["", "true", "false", "null"].contains(&text)
    };
    let json = match key.get(0).filter(|_| key.len() == 1) {
        Some(Value::Text(text)) if is_plain(text) => Ok(text.to_owned()),
        Some(Value::Bytes(bytes)) => serde_json::to_string(bytes).map(|list| format!("b{list}")),
        Some(only) => serde_json::to_string(&only),
        None => serde_json::to_string(&Value::List(key)),
    };
    json.with_context(|| format!("{key:?} cannot be a stored key"))
}

#[cfg(test)]
mod tests {
    use gale_model::value::Values;

    use super::*;

    fn text(key: impl Values) -> String {
        key_text(key.to_row(&mut Vec::new()).unwrap()).unwrap()
    }

    #[test]
    fn stored_keys_are_readable_and_never_meet() {
        let all = [
            text(("cat",)),
            text(("1",)),
            text((1,)),
            text(("a", 2)),
            text(("[\"a\",2]",)),
            text((&b"1"[..],)),
            text(("",)),
            text(()),
        ];
        assert_eq!(all, ["cat", "\"1\"", "1", "[\"a\",2]", r#""[\"a\",2]""#, "b[49]", "\"\"", "[]"]);
    }
}
