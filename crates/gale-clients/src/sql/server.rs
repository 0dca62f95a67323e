//! Where the database is, and a connection to it.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use gale_kit::{Fault, Secret, check_url};
use serde::Deserialize;
use sqlx::mysql::MySqlConnectOptions;
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, MySqlConnection, PgConnection};

use super::classify;

const POSTGRES_PARAMETERS: &str = "sslmode ssl-mode sslrootcert ssl-root-cert ssl-ca sslcert ssl-cert sslkey ssl-key host \
    hostaddr port dbname user password application_name options statement-cache-capacity";
const MYSQL_PARAMETERS: &str = "sslmode ssl-mode sslca ssl-ca sslcert ssl-cert sslkey ssl-key tls-sni-servername charset \
    collation socket statement-cache-capacity";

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
    let is_postgres = match url.split_once("://").map(|(scheme, _)| scheme) {
        Some("postgres" | "postgresql") => true,
        Some("mysql" | "mariadb") => false,
        _ => bail!("a database's URL starts with mysql:// or postgres://, without `jdbc:`"),
    };
    // The client passes over any other, which may be a misspelt demand for TLS, and logs its value.
    let known = if is_postgres { POSTGRES_PARAMETERS } else { MYSQL_PARAMETERS };
    let is_known = |name: &str| {
        known.split(' ').any(|known| known == name) || (is_postgres && name.starts_with("options["))
    };
    for parameter in url.split_once('?').into_iter().flat_map(|(_, query)| query.split_terminator('&')) {
        // Without a value, it may be the rest of a password.
        let name = parameter.split_once('=').map_or("", |(name, _)| name);
        ensure!(is_known(name), "the database's URL has the unknown parameter `{name}` (known: {known})");
    }
    Ok(is_postgres)
}

async fn open<O>(options: O, place: &str, settings: String) -> Result<O::Connection, Fault>
where
    O: ConnectOptions<Connection: Sized>,
    for<'c> &'c mut O::Connection: Executor<'c>,
{
    let connect = async {
        let mut connection = options.disable_statement_logging().connect().await.map_err(classify)?;
        connection.execute(AssertSqlSafe(settings)).await.map_err(classify)?;
        Ok::<_, Fault>(connection)
    };
    connect.await.map_err(|fault| fault.context(format_args!("cannot connect to {place}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parameter_that_would_be_ignored_is_refused_without_its_value() {
        let check = |url: &str| SqlServer::new(url).check().map_err(|error| error.to_string());
        assert_eq!(check("postgres://db/shop?sslmode=verify-full&options[a]=b"), Ok(()));
        assert_eq!(check("mysql://db/shop?ssl-mode=verify_identity&"), Ok(()));
        for (url, name) in [
            ("mysql://db/shop?sslMode=hunter2", "`sslMode`"),
            ("postgres://db/shop?user=me&pasword=hunter2", "`pasword`"),
            ("postgres://db/shop?password=a&hunter2", "``"),
        ] {
            let refusal = check(url).unwrap_err();
            assert!(refusal.contains(name) && !refusal.contains("hunter2"), "{refusal}");
        }
    }
}
