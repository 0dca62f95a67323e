//! One URL for any kind of Redis:
//!
//! ```text
//! redis://[user:password@]host[:port][/db]
//! redis+cluster://[user:password@]host:port,host:port
//! redis+sentinel://[user:password@]host:port,host:port/master[/db][?sentinel_password=...]
//! ```

use anyhow::{Context as _, Result};
use gale_clients::redis::RedisServer;
use gale_kit::check_url;
use redis::IntoConnectionInfo;

const SENTINEL_FORM: &str = "a Sentinel URL is like redis+sentinel://:password@host:26379,host:26379/master/0?sentinel_password=other";

pub fn parse(url: &str) -> Result<RedisServer> {
    check_url(url)?;
    let (scheme, rest) = url.split_once("://").context("a URL has a scheme")?;
    let Some((scheme, kind)) = scheme.split_once('+') else { return Ok(RedisServer::new(url)) };
    let (login, rest) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
    let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
    let urls = |login: &str| {
        Vec::from_iter(hosts.split(',').map(|host| format!("{scheme}://{login}{}", host.trim())))
    };
    if kind == "cluster" {
        let database = (!path.is_empty()).then(|| path.parse().ok().context("a Cluster's URL has no path"));
        return Ok(RedisServer { database: database.transpose()?, ..RedisServer::cluster(urls(login)) });
    }
    let (path, own_login) = match path.split_once('?') {
        Some((path, query)) => {
            (path, format!(":{}@", query.strip_prefix("sentinel_password=").context(SENTINEL_FORM)?))
        }
        None => (path, String::new()),
    };
    let (master, database) = path.split_once('/').unwrap_or((path, ""));
    // The client library decodes the master's login.
    let data = format!("redis://{login}master/{database}").into_connection_info().ok();
    let data = data.filter(|_| !master.is_empty()).context(SENTINEL_FORM)?;
    let settings = data.redis_settings();
    Ok(RedisServer {
        username: settings.username().map(Into::into),
        password: settings.password().map(Into::into),
        database: Some(settings.db().try_into().context(SENTINEL_FORM)?),
        ..RedisServer::sentinel(master, urls(&own_login))
    })
}
