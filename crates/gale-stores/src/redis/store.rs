//! The state store. A scope is the hash `gale:state:<scope>`, with its `layout`, its `fence`, the `serial` of its
//! latest write, and a `value:<key>` for each key.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, ensure};
use gale_clients::redis::{RedisConnection, RedisServer};
use gale_engine::state::{Fenced, StateStore};
use redis::cluster_routing::Slot;
use redis::{Cmd, FromRedisValue, Value, cmd};

use super::{claim, run_one, script, url};
use crate::blocking::{BlockingClient, Server};

const LAYOUT: &str = "gale-state 1";
const TAKE_OVER: &str =
    "redis.call('HDEL', KEYS[1], 'serial') return redis.call('HINCRBY', KEYS[1], 'fence', 1)";
const WRITE: &str = "
    local stored = redis.call('HMGET', KEYS[1], 'fence', 'serial')
    if stored[1] ~= ARGV[1] or tonumber(stored[2] or 0) > tonumber(ARGV[2]) then return 0 end
    redis.call('HSET', KEYS[1], 'serial', ARGV[2], ARGV[3], ARGV[4])
    return 1";
/// Runs a command on the hash, if the fence holds. It takes no serial, since several connections use it at once.
const AS_OWNER: &str = "
    if redis.call('HGET', KEYS[1], 'fence') ~= ARGV[1] then return 0 end
    if #ARGV > 2 then redis.call(ARGV[2], KEYS[1], unpack(ARGV, 3)) end
    return 1";
/// A script, so that its key leads it to one node of a Cluster.
const SCAN: &str = "return redis.call('SCAN', ARGV[1], 'MATCH', ARGV[2], 'COUNT', 10000)";
/// Lua unpacks 8,000 values at most.
const KEYS_PER_REMOVAL: usize = 1000;

pub fn open(url: &str) -> Result<Box<dyn StateStore>> {
    Ok(BlockingClient::open(url::parse(url)?, "the state store in Redis")?)
}

impl Server for RedisServer {
    type Session = RedisConnection;

    async fn connect(&self) -> Result<RedisConnection> {
        Ok(RedisConnection::connect(self).await?)
    }
}

fn hash(scope: &str) -> String {
    format!("gale:state:{scope}")
}

fn field(key: &str) -> String {
    format!("value:{key}")
}

impl StateStore for BlockingClient<RedisServer> {
    fn take_over(&mut self, scope: &str) -> Result<u64> {
        self.call(0, async |_, connection| {
            claim(connection, &[&hash(scope)], LAYOUT).await?;
            run_one(connection, script(TAKE_OVER, &[&hash(scope)])).await
        })
    }

    fn read(&mut self, scope: &str, key: &str) -> Result<Option<Vec<u8>>> {
        self.ask(cmd("HGET").arg(hash(scope)).arg(field(key)).take())
    }

    fn write(&mut self, scope: &str, fence: u64, key: &str, value: &[u8]) -> Result<()> {
        let mut write = script(WRITE, &[&hash(scope)]);
        write.arg(fence).arg(self.next_serial()).arg(field(key)).arg(value);
        self.change(write)
    }

    fn add(&mut self, scope: &str, fence: u64, key: &str, value: &[u8]) -> Result<()> {
        let mut add = script(AS_OWNER, &[&hash(scope)]);
        add.arg(fence).arg("HSET").arg(field(key)).arg(value);
        self.change(add)
    }

    fn keys(&mut self, scope: &str) -> Result<Vec<String>> {
        let fields: Vec<String> = self.ask(cmd("HKEYS").arg(hash(scope)).take())?;
        Ok(after(&field(""), &fields))
    }

    fn remove(&mut self, scope: &str, fence: u64, keys: &[String]) -> Result<()> {
        keys.chunks(KEYS_PER_REMOVAL).chain(keys.is_empty().then_some(keys)).try_for_each(|keys| {
            let mut remove = script(AS_OWNER, &[&hash(scope)]);
            remove.arg(fence).arg("HDEL").arg(Vec::from_iter(keys.iter().map(|key| field(key))));
            self.change(remove)
        })
    }

    fn scopes(&mut self) -> Result<Vec<String>> {
        let mut hashes = BTreeSet::new();
        for route in self.call(0, async |server, connection| key_of_each_node(server, connection).await)? {
            let mut cursor = 0;
            loop {
                let mut scan = script(SCAN, &[&route]);
                scan.arg(cursor).arg(hash("*"));
                let (next, found): (u64, Vec<String>) = self.ask(scan)?;
                hashes.extend(found);
                cursor = next;
                if cursor == 0 {
                    break;
                }
            }
        }
        Ok(after(&hash(""), &hashes))
    }
}

impl BlockingClient<RedisServer> {
    fn ask<T: FromRedisValue>(&mut self, command: Cmd) -> Result<T> {
        self.call(0, async |_, connection| run_one(connection, command).await)
    }

    /// Runs a script that says whether its fence held.
    fn change(&mut self, script: Cmd) -> Result<()> {
        ensure!(self.ask::<bool>(script)?, Fenced);
        Ok(())
    }
}

/// The rest of each name that has this start.
fn after<'a>(start: &str, names: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    names.into_iter().filter_map(|name| Some(name.strip_prefix(start)?.to_owned())).collect()
}

/// A key in the first slot of each of a Cluster's ranges.
async fn key_of_each_node(server: &RedisServer, connection: &mut RedisConnection) -> Result<Vec<String>> {
    if server.cluster.is_empty() {
        return Ok(vec![hash("")]);
    }
    let slots = cmd("CLUSTER").arg("SLOTS").take();
    let ranges: Vec<Vec<Value>> = run_one(connection, slots).await?;
    let key_in = |range: &Vec<Value>| {
        let slot = Slot::new(u16::from_redis_value_ref(range.first()?).ok()?)?;
        (0u32..).map(|number| hash(&number.to_string())).find(|key| Slot::for_key(key.as_bytes()) == slot)
    };
    ranges.iter().map(|range| key_in(range).context("cannot read the Cluster's slots")).collect()
}
