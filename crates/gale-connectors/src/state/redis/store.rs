//! The state store. A scope is the hash `gale:state:<scope>`, with its `layout`, its `fence`, the `serial` of its
//! latest write, and a `value:<key>` for each key.

use anyhow::{Result, ensure};
use gale_engine::state::{Fenced, StateStore};
use redis::cmd;

use super::{KEY_OF_COMMAND, claim, run, run_script, script, url};
use crate::redis::{RedisConnection, RedisServer};
use crate::state::link::{Link, Serials, Server};

const LAYOUT: &str = "gale-state 1";
const TAKE_OVER: &str =
    "redis.call('HDEL', KEYS[1], 'serial') return redis.call('HINCRBY', KEYS[1], 'fence', 1)";
const WRITE: &str = "
    local stored = redis.call('HMGET', KEYS[1], 'fence', 'serial')
    if stored[1] ~= ARGV[1] or tonumber(stored[2] or 0) > tonumber(ARGV[2]) then return 0 end
    redis.call('HSET', KEYS[1], 'serial', ARGV[2], ARGV[3], ARGV[4])
    return 1";

struct Scopes(RedisServer);

struct Store {
    link: Link<Scopes>,
    serials: Serials,
}

pub fn open(url: &str) -> Result<Box<dyn StateStore>> {
    Ok(Box::new(Store { link: Link::open(Scopes(url::parse(url)?))?, serials: Serials::default() }))
}

impl Server for Scopes {
    type Session = RedisConnection;

    fn describe(&self) -> String {
        "the state store in Redis".to_owned()
    }

    async fn connect(&self) -> Result<RedisConnection> {
        Ok(RedisConnection::connect(&self.0).await?)
    }
}

fn hash(scope: &str) -> String {
    format!("gale:state:{scope}")
}

fn field(key: &str) -> String {
    format!("value:{key}")
}

impl StateStore for Store {
    fn take_over(&mut self, scope: &str) -> Result<u64> {
        self.link.call(0, async |_, connection| {
            claim(connection, &[&hash(scope)], LAYOUT).await?;
            run_script(connection, script(TAKE_OVER, &[&hash(scope)])).await
        })
    }

    fn read(&mut self, scope: &str, key: &str) -> Result<Option<Vec<u8>>> {
        let mut get = cmd("HGET");
        get.arg(hash(scope)).arg(field(key));
        self.link
            .call(0, async |_, connection| Ok(run(connection, vec![get], KEY_OF_COMMAND).await?.remove(0)))
    }

    fn write(&mut self, scope: &str, fence: u64, key: &str, value: &[u8]) -> Result<()> {
        let mut write = script(WRITE, &[&hash(scope)]);
        write.arg(fence).arg(self.serials.next()).arg(field(key)).arg(value);
        ensure!(
            self.link.call(0, async |_, connection| run_script::<bool>(connection, write).await)?,
            Fenced
        );
        Ok(())
    }
}
