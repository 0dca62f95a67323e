//! State in Redis. Each change is one script, so no client ever holds a lock.
//!
//! Lua's numbers are doubles, which it prints with 14 digits. So the scripts compare numbers, all below 2^53, and
//! store only the text that they were given.

mod map;
mod store;
mod url;

use anyhow::Result;
use gale_clients::redis::RedisConnection;
use redis::{Arg, Cmd, FromRedisValue, cmd};

pub use self::map::RedisMap;
pub use self::store::open;

/// The scripts are short, and sending them whole spares a round trip to each server that has not seen them.
fn script(source: &str, keys: &[&str]) -> Cmd {
    let mut command = cmd("EVAL");
    command.arg(source).arg(keys.len()).arg(keys);
    command
}

/// Runs commands that are all scripts, or all plain commands.
async fn run<T: FromRedisValue>(connection: &mut RedisConnection, commands: Vec<Cmd>) -> Result<Vec<T>> {
    let name = commands.first().and_then(|command| command.args_iter().next());
    // A script's first key follows its source and its number of keys.
    let key_position = if matches!(name, Some(Arg::Simple(b"EVAL"))) { 3 } else { 1 };
    let replies = connection.run(commands, key_position).await.into_iter();
    replies.map(|reply| Ok(T::from_redis_value(reply.map_err(|error| connection.fault(&error))?)?)).collect()
}

async fn run_one<T: FromRedisValue>(connection: &mut RedisConnection, command: Cmd) -> Result<T> {
    Ok(run(connection, vec![command]).await?.remove(0))
}

/// Marks the first key with its layout, unless it has another or one of the keys holds something else.
async fn claim(connection: &mut RedisConnection, keys: &[&str], layout: &str) -> Result<()> {
    if !run_one::<bool>(connection, script(include_str!("claim.lua"), keys).arg(layout).take()).await? {
        tracing::warn!("Redis refuses INFO, so make sure that it never evicts `{}`", keys[0]);
    }
    Ok(())
}
