//! State in Redis. Each change is one script, so no client ever holds a lock.
//!
//! Lua's numbers are doubles, which it prints with 14 digits. So the scripts compare numbers, all below 2^53, and
//! store only the text that they were given.

mod map;
mod store;
mod url;

use anyhow::Result;
use redis::{Cmd, FromRedisValue, cmd};

pub use self::map::RedisMap;
pub use self::store::open;
use gale_clients::redis::RedisConnection;

/// Where a command's key is among its words.
const KEY_OF_COMMAND: usize = 1;
const KEY_OF_SCRIPT: usize = 3;

/// The scripts are short, and sending them whole spares a round trip to each server that has not seen them.
fn script(source: &str, keys: &[&str]) -> Cmd {
    let mut command = cmd("EVAL");
    command.arg(source).arg(keys.len()).arg(keys);
    command
}

async fn run<T: FromRedisValue>(
    connection: &mut RedisConnection,
    commands: Vec<Cmd>,
    key_position: usize,
) -> Result<Vec<T>> {
    let replies = connection.run(commands, key_position).await.into_iter();
    replies.map(|reply| Ok(T::from_redis_value(reply.map_err(|error| connection.fault(&error))?)?)).collect()
}

async fn run_one<T: FromRedisValue>(connection: &mut RedisConnection, command: Cmd, key: usize) -> Result<T> {
    Ok(run(connection, vec![command], key).await?.remove(0))
}

/// Marks the first key with its layout, unless it has another or one of the keys holds something else.
async fn claim(connection: &mut RedisConnection, keys: &[&str], layout: &str) -> Result<()> {
    run_one(connection, script(include_str!("claim.lua"), keys).arg(layout).take(), KEY_OF_SCRIPT).await
}
