//! The state store: each scope's fence in `gale_fences`, and its values in `gale_state`.

use anyhow::{Context as _, Result, ensure};
use gale_clients::sql::SqlServer;
use gale_engine::state::{Fenced, StateStore};

use super::session::Parameter::{self, Bytes, Number, Text};
use super::session::{Session, Table};
use crate::blocking::{BlockingClient, Server};

const FENCES: Table = Table {
    layout: "gale-fences 1",
    postgres: "scope text COLLATE \"C\" PRIMARY KEY, fence bigint NOT NULL",
    mysql: "scope VARBINARY(128) PRIMARY KEY, fence BIGINT NOT NULL",
};
const VALUES: Table = Table {
    layout: "gale-state 1",
    postgres: "scope text COLLATE \"C\", name text COLLATE \"C\", fence bigint NOT NULL, serial bigint NOT NULL, \
               value bytea NOT NULL, PRIMARY KEY (scope, name)",
    mysql: "scope VARBINARY(128), name VARBINARY(128), fence BIGINT NOT NULL, serial BIGINT NOT NULL, \
            value LONGBLOB NOT NULL, PRIMARY KEY (scope, name)",
};

const POSTGRES_TAKE_OVER: &str = "
    INSERT INTO gale_fences VALUES (?, 1) ON CONFLICT (scope) DO UPDATE SET fence = gale_fences.fence + 1
    RETURNING fence";
const MYSQL_TAKE_OVER: &str = "
    INSERT INTO gale_fences VALUES (?, LAST_INSERT_ID(1)) ON DUPLICATE KEY UPDATE fence = LAST_INSERT_ID(fence + 1)";

/// The lock on the fence makes a new owner wait for a write that has passed it.
const POSTGRES_WRITE: &str = "
    INSERT INTO gale_state AS stored
    SELECT scope, ?, fence, ?, ? FROM gale_fences WHERE scope = ? AND fence = ? FOR SHARE
    ON CONFLICT (scope, name) DO UPDATE SET fence = EXCLUDED.fence, serial = EXCLUDED.serial, value = EXCLUDED.value
    WHERE (stored.fence, stored.serial) < (EXCLUDED.fence, EXCLUDED.serial)";
/// Each assignment sees those before it.
const MYSQL_WRITE: &str = "
    INSERT INTO gale_state
    SELECT scope, ?, fence, ?, ? FROM gale_fences WHERE scope = ? AND fence = ? LOCK IN SHARE MODE
    ON DUPLICATE KEY UPDATE
        serial = IF(gale_state.fence < VALUES(fence), VALUES(serial), GREATEST(serial, VALUES(serial))),
        value = IF(serial = VALUES(serial), VALUES(value), value),
        gale_state.fence = VALUES(fence)";

const OWNER: &str = "SELECT fence FROM gale_fences WHERE scope = ? AND fence = ?";
const KEYS_PER_REMOVAL: usize = 500;

pub fn open(url: &str) -> Result<Box<dyn StateStore>> {
    Ok(BlockingClient::open(SqlServer::new(url), "the state store in the database")?)
}

impl Server for SqlServer {
    type Session = Session;

    async fn connect(&self) -> Result<Session> {
        let mut session = Session::open(self).await?;
        session.provide("gale_fences", &FENCES).await?;
        session.provide("gale_state", &VALUES).await?;
        Ok(session)
    }
}

impl StateStore for BlockingClient<SqlServer> {
    fn take_over(&mut self, scope: &str) -> Result<u64> {
        self.call(0, async |_, session| {
            let raised: Vec<(i64,)> = if session.is_postgres() {
                session.ask(POSTGRES_TAKE_OVER, &[Text(scope)]).await?
            } else {
                session.change(MYSQL_TAKE_OVER, &[Text(scope)]).await?;
                session.ask("SELECT CAST(LAST_INSERT_ID() AS SIGNED)", &[]).await?
            };
            Ok(raised.first().context("the fence was not raised")?.0 as u64)
        })
    }

    fn read(&mut self, scope: &str, key: &str) -> Result<Option<Vec<u8>>> {
        self.call(0, async |_, session| {
            let sql = "SELECT value FROM gale_state WHERE scope = ? AND name = ?";
            Ok(session.ask(sql, &[Text(scope), Text(key)]).await?.pop().map(|(value,)| value))
        })
    }

    fn write(&mut self, scope: &str, fence: u64, key: &str, value: &[u8]) -> Result<()> {
        let parameters = [Text(key), Number(self.next_serial()), Bytes(value), Text(scope), Number(fence)];
        let is_written = self.call(0, async |_, session| {
            session.check_size(value.len())?;
            Ok(session.change(session.pick(POSTGRES_WRITE, MYSQL_WRITE), &parameters).await?)
        })?;
        ensure!(is_written, Fenced);
        Ok(())
    }

    fn keys(&mut self, scope: &str) -> Result<Vec<String>> {
        self.names("name", "gale_state WHERE scope = ?", &[Text(scope)])
    }

    fn remove(&mut self, scope: &str, fence: u64, keys: &[String]) -> Result<()> {
        let is_owner = self.call(keys.len(), async |_, session| {
            let lock = session.pick("FOR SHARE", "LOCK IN SHARE MODE");
            for keys in keys.chunks(KEYS_PER_REMOVAL) {
                let places = vec!["?"; keys.len()].join(", ");
                let sql =
                    format!("DELETE FROM gale_state WHERE EXISTS ({OWNER} {lock}) AND scope = ? AND name IN ({places})");
                let mut parameters = vec![Text(scope), Number(fence), Text(scope)];
                parameters.extend(keys.iter().map(|key| Text(key)));
                session.change(&sql, &parameters).await?;
            }
            Ok(!session.ask::<(i64,)>(OWNER, &[Text(scope), Number(fence)]).await?.is_empty())
        })?;
        ensure!(is_owner, Fenced);
        Ok(())
    }

    fn scopes(&mut self) -> Result<Vec<String>> {
        self.names("scope", "gale_fences", &[])
    }
}

impl BlockingClient<SqlServer> {
    /// A column that is text in PostgreSQL, and bytes in MySQL.
    fn names(&mut self, column: &str, rows: &str, parameters: &[Parameter]) -> Result<Vec<String>> {
        self.call(0, async |_, session| {
            let bytes = session.pick(format!("convert_to({column}, 'UTF8')"), column.to_owned());
            let names: Vec<(Vec<u8>,)> =
                session.ask(&format!("SELECT {bytes} FROM {rows}"), parameters).await?;
            names.into_iter().map(|(name,)| Ok(String::from_utf8(name)?)).collect()
        })
    }
}
