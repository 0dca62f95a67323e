//! Where the database is, and a connection to it.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use gale_kit::{Fault, Secret, check_url};
use serde::Deserialize;
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, MySqlConnection};

use super::{Postgres, classify};

const POSTGRES_PARAMETERS: &str = "sslmode ssl-mode sslrootcert ssl-root-cert ssl-ca sslcert ssl-cert sslkey ssl-key host \
    hostaddr port dbname user password application_name options statement-cache-capacity";
const MYSQL_PARAMETERS: &str = "sslmode ssl-mode sslca ssl-ca sslcert ssl-cert sslkey ssl-key tls-sni-servername charset \
    collation socket statement-cache-capacity";
const CA_PARAMETERS: [&str; 4] = ["sslrootcert", "ssl-root-cert", "ssl-ca", "sslca"];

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
    Postgres(Postgres),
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
        // The client adds such a file to the public authorities, so the host's name is checked unless the URL says not to.
        let has_ca = parameter_names(&url).any(|name| CA_PARAMETERS.contains(&name));
        if is_postgres(&url).map_err(Fault::setup)? {
            // PgBouncer refuses `extra_float_digits`.
            let mut options = url.parse::<PgConnectOptions>().map_err(unreadable)?.extra_float_digits(None);
            if has_ca && !matches!(options.get_ssl_mode(), PgSslMode::Disable | PgSslMode::VerifyCa) {
                options = options.ssl_mode(PgSslMode::VerifyFull);
            }
            let options = password.iter().fold(options, |options, password| options.password(password));
            let place = format!("PostgreSQL at {}:{}", options.get_host(), options.get_port());
            let set_up = async |connection| Postgres::new(connection, timeout).await;
            open(options, &place, set_up).await.map(SqlConnection::Postgres)
        } else {
            let mut options: MySqlConnectOptions = url.parse().map_err(unreadable)?;
            if has_ca && !matches!(options.get_ssl_mode(), MySqlSslMode::Disabled | MySqlSslMode::VerifyCa) {
                options = options.ssl_mode(MySqlSslMode::VerifyIdentity);
            }
            let options = password.iter().fold(options, |options, password| options.password(password));
            let place = format!("MySQL at {}:{}", options.get_host(), options.get_port());
            let secs = timeout.as_secs().max(1);
            // MariaDB skips the comment. It cuts times short unless it is told to round them.
            let settings = format!(
                "SET sql_mode = CONCAT(REPLACE(@@sql_mode, 'TIME_ROUND_FRACTIONAL', 'STRICT_ALL_TABLES'), \
                 ',STRICT_ALL_TABLES' /*!80000 , ',TIME_TRUNCATE_FRACTIONAL' */), time_zone = '+00:00', \
                 innodb_lock_wait_timeout = {secs}, lock_wait_timeout = {secs}"
            );
            let set_up = async |mut connection: MySqlConnection| {
                connection.execute(AssertSqlSafe(settings)).await.map_err(classify)?;
                Ok(connection)
            };
            open(options, &place, set_up).await.map(SqlConnection::MySql)
        }
    }
}

/// A parameter without a value gives an empty name, since it may be the rest of a password.
fn parameter_names(url: &str) -> impl Iterator<Item = &str> {
    let parameters = url.split_once('?').into_iter().flat_map(|(_, query)| query.split_terminator('&'));
    parameters.map(|parameter| parameter.split_once('=').map_or("", |(name, _)| name))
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
    for name in parameter_names(url) {
        ensure!(is_known(name), "the database's URL has the unknown parameter `{name}` (known: {known})");
    }
    Ok(is_postgres)
}

async fn open<O: ConnectOptions<Connection: Sized>, T>(
    options: O,
    place: &str,
    set_up: impl AsyncFnOnce(O::Connection) -> Result<T, Fault>,
) -> Result<T, Fault> {
    let connect =
        async { set_up(options.disable_statement_logging().connect().await.map_err(classify)?).await };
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
