//! Map state in three hashes, whose names put them in one slot of a Cluster.
//!
//! - `<name>` has each key's value, for other programs to read.
//! - `{<name>}:records` has each key's whole record, which one command reads and one writes.
//! - `{<name>}:intents` has the `layout`, the highest `attempt`, and the intents.

use anyhow::{Context as _, Result, ensure};
use gale_clients::redis::{RedisConnection, RedisServer};
use gale_engine::Context;
use gale_engine::state::{Fenced, Intent, MapEntry, MapStore, MapStoreFactory};
use redis::cmd;

use super::{claim, run, run_one, script};
use crate::blocking::{BlockingClient, Server, runs, value_bytes};

const LAYOUT: &str = "gale-map 1";
/// The keys and bytes in one command. Lua unpacks 8,000 values at most, and other clients wait for a script.
const COMMAND_LIMITS: [usize; 2] = [1000, 4 << 20];

/// Keeps a Trident map state in Redis, where `HGET <name> <key>` gives a value as JSON.
#[derive(Clone, Debug)]
pub struct RedisMap {
    server: RedisServer,
    name: String,
}

impl RedisMap {
    /// The map in the hash with this name, which no other state may use.
    pub fn new(server: RedisServer, name: impl Into<String>) -> Self {
        Self { server, name: name.into() }
    }

    /// The name of the hash of `records` or of `intents`.
    fn hash(&self, part: &str) -> String {
        format!("{{{}}}:{part}", self.name)
    }
}

impl MapStoreFactory for RedisMap {
    fn open(&self, _: &Context) -> Result<Box<dyn MapStore>> {
        let name = &self.name;
        let is_valid = !name.is_empty() && !name.contains(['{', '}']);
        ensure!(is_valid, "a map in Redis needs a name without braces, and has `{name}`");
        Ok(BlockingClient::open(self.clone(), format!("the map `{name}` in Redis"))?)
    }
}

impl Server for RedisMap {
    type Session = RedisConnection;

    async fn connect(&self) -> Result<RedisConnection> {
        let mut connection = RedisConnection::connect(&self.server).await?;
        claim(&mut connection, &[&self.hash("intents"), &self.hash("records"), &self.name], LAYOUT).await?;
        Ok(connection)
    }
}

impl MapStore for BlockingClient<RedisMap> {
    fn get(&mut self, keys: &[String]) -> Result<Vec<Option<MapEntry>>> {
        self.call(keys.len(), async |map, connection| {
            let get = |keys| cmd("HMGET").arg(map.hash("records")).arg(keys).take();
            let gets = runs(keys, COMMAND_LIMITS, String::len).map(get);
            let records = run::<Vec<Option<String>>>(connection, gets.collect()).await?;
            let read = |(record, key): (Option<String>, &String)| {
                let damaged = || format!("the record of `{key}` is damaged");
                record.map(|record| decode(&record).with_context(damaged)).transpose()
            };
            records.into_iter().flatten().zip(keys).map(read).collect()
        })
    }

    fn put(&mut self, entries: &[(String, MapEntry)]) -> Result<bool> {
        self.call(entries.len(), async |map, connection| {
            let put = |entries: &[(String, MapEntry)]| {
                let mut put = script(include_str!("put.lua"), &[&map.hash("records"), &map.name]);
                entries.iter().for_each(|(key, _)| _ = put.arg(key));
                entries.iter().for_each(|(_, entry)| _ = put.arg(encode(entry)));
                entries.iter().for_each(|(_, entry)| _ = put.arg(entry.value.as_deref().unwrap_or("")));
                put
            };
            let puts = runs(entries, COMMAND_LIMITS, |(key, entry)| key.len() + value_bytes(entry)).map(put);
            let refusals = run::<u64>(connection, puts.collect()).await?;
            Ok(refusals.iter().all(|&refused| refused == 0))
        })
    }

    fn announce(&mut self, intent: &Intent) -> Result<Vec<Intent>> {
        let earlier: Option<Vec<_>> = self.call(intent.keys.len() >> 10, async |map, connection| {
            let mut announce = script(include_str!("announce.lua"), &[&map.hash("intents")]);
            announce.arg(intent.txid).arg(intent.attempt).arg(intent.task).arg(fastrand::u64(..));
            announce.arg(&intent.keys[..]);
            run_one(connection, announce).await
        })?;
        let earlier = earlier.ok_or(Fenced)?.into_iter();
        Ok(earlier.map(|(txid, attempt, task, keys)| Intent { txid, attempt, task, keys }).collect())
    }
}

/// A record is the attempt, the txid, the value's length, the value and the previous value. An empty text stands for no
/// value, since JSON is never empty.
fn encode(MapEntry { txid, attempt, value, previous }: &MapEntry) -> String {
    let [value, previous] = [value, previous].map(|json| json.as_deref().unwrap_or_default());
    format!("{attempt} {txid} {} {value} {previous}", value.len())
}

fn decode(record: &str) -> Option<MapEntry> {
    let mut parts = record.splitn(4, ' ');
    let mut number = || parts.next()?.parse::<u64>().ok();
    let (attempt, txid, length) = (number()?, number()?, number()?);
    let (value, rest) = parts.next()?.split_at_checked(length as usize)?;
    let [value, previous] =
        [value, rest.strip_prefix(' ')?].map(|json| (!json.is_empty()).then(|| json.to_owned()));
    Some(MapEntry { txid, attempt, value, previous })
}
