//! Where the database is, and a connection to it.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use serde::Deserialize;
use sqlx::mysql::MySqlConnectOptions;
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, MySqlConnection, PgConnection};

use crate::kit::{Fault, Secret, check_url};

/// A database, and how to sign in.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SqlServer {
    /// `mysql://user@host/database` or `postgres://user@host/database`, with TLS settings as parameters.
    pub url: Secret,
    /// The password, in place of the URL's.
    pub password: Option<Secret>,
}

/// A connection in UTC, on which a value that does not fit its column is an error.
pub enum SqlConnection {
    /// To MySQL or MariaDB.
    MySql(MySqlConnection),
    /// To PostgreSQL.
    Postgres(PgConnection),
}

impl SqlServer {
    /// The database at this URL.
    pub fn new(url: impl Into<Secret>) -> Self {
        Self { url: url.into(), password: None }
    }

    /// Checks what can be checked without I/O.
    pub fn check(&self) -> Result<()> {
        self.url.as_literal().map_or(Ok(()), |url| is_postgres(url).map(drop))
    }

    /// Connects. The server gives up a statement that waits longer than `timeout`, so that none is left
    /// queueing for a lock after the client has gone.
    pub async fn connect(&self, timeout: Duration) -> Result<SqlConnection, Fault> {
        let url = self.url.reveal().map_err(Fault::setup)?;
        let password = self.password.as_ref().map(Secret::reveal).transpose().map_err(Fault::setup)?;
        let unreadable = |error| Fault::setup(anyhow!("cannot read the database's URL: {error}"));
        if is_postgres(&url).map_err(Fault::setup)? {
            let options: PgConnectOptions = url.parse().map_err(unreadable)?;
            let options = password.iter().fold(options, |options, password| options.password(password));
            let place = format!("PostgreSQL at {}:{}", options.get_host(), options.get_port());
            let settings = format!("SET timezone = 'UTC'; SET statement_timeout = {}", timeout.as_millis());
            open(options, &place, settings).await.map(SqlConnection::Postgres)
        } else {
            let options: MySqlConnectOptions = url.parse().map_err(unreadable)?;
            let options = password.iter().fold(options, |options, password| options.password(password));
            let place = format!("MySQL at {}:{}", options.get_host(), options.get_port());
            let secs = timeout.as_secs().max(1);
            let settings = format!(
                "SET sql_mode = CONCAT(@@sql_mode, ',STRICT_ALL_TABLES'), time_zone = '+00:00', \
                 innodb_lock_wait_timeout = {secs}, lock_wait_timeout = {secs}"
            );
            open(options, &place, settings).await.map(SqlConnection::MySql)
        }
    }
}

fn is_postgres(url: &str) -> Result<bool> {
    check_url(url)?;
    match url.split_once("://").map(|(scheme, _)| scheme) {
        Some("postgres" | "postgresql") => Ok(true),
        Some("mysql" | "mariadb") => Ok(false),
        _ => bail!("a database's URL starts with mysql:// or postgres://, without `jdbc:`"),
    }
}

async fn open<O>(options: O, place: &str, settings: String) -> Result<O::Connection, Fault>
where
    O: ConnectOptions<Connection: Sized>,
    for<'c> &'c mut O::Connection: Executor<'c>,
{
    let connect = async {
        let mut connection = options.disable_statement_logging().connect().await?;
        connection.execute(AssertSqlSafe(settings)).await?;
        Ok::<_, Fault>(connection)
    };
    connect.await.map_err(|fault| fault.context(format_args!("cannot connect to {place}")))
}
