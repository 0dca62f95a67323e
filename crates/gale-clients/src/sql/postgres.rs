//! A connection to PostgreSQL, which may be through a pooler such as PgBouncer.
//!
//! A pooler lends a session for one transaction only. So there all work is done in transactions, and each leaves no
//! setting or prepared statement to the pool's next client.

use std::time::Duration;

use gale_kit::Fault;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};

use super::errors::{classify, is_internal};

/// The client asks for a time zone as it connects. The server sees that as the client's only if nothing is between them.
const ZONE_SOURCE: &str = "SELECT source FROM pg_settings WHERE name = 'TimeZone'";

/// A connection in UTC, on which each statement has a time limit.
pub struct Postgres {
    connection: PgConnection,
    is_pooled: bool,
    /// The statements that start a transaction.
    begin: String,
}

impl Postgres {
    pub(super) async fn new(mut connection: PgConnection, timeout: Duration) -> Result<Self, Fault> {
        let sources = sqlx::raw_sql(ZONE_SOURCE).fetch_all(&mut connection).await.map_err(classify)?;
        let is_pooled = !sources.iter().any(|row| matches!(row.try_get(0), Ok("client")));
        let mut this = Self { connection, is_pooled, begin: "BEGIN".to_owned() };
        this.set("timezone = 'UTC'").await?;
        this.set(&format!("statement_timeout = {}", timeout.as_millis())).await?;
        Ok(this)
    }

    /// Sets the isolation level, whatever the server's default is.
    pub async fn read_committed(&mut self) -> Result<(), Fault> {
        let setting = if self.is_pooled { "transaction_isolation" } else { "default_transaction_isolation" };
        self.set(&format!("{setting} = 'read committed'")).await
    }

    async fn set(&mut self, setting: &str) -> Result<(), Fault> {
        if self.is_pooled {
            self.begin += &format!("; SET LOCAL {setting}");
            return Ok(());
        }
        self.send(format!("SET {setting}")).await
    }

    /// Does work that needs no transaction, and that may be repeated if it fails.
    pub async fn run<T>(
        &mut self,
        work: impl AsyncFn(&mut PgConnection) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        self.attempt_twice(self.is_pooled, work).await
    }

    /// Does all of the work or none of it.
    pub async fn transaction<T>(
        &mut self,
        work: impl AsyncFn(&mut PgConnection) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        self.attempt_twice(true, work).await
    }

    async fn attempt_twice<T>(
        &mut self,
        in_transaction: bool,
        work: impl AsyncFn(&mut PgConnection) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        match self.attempt(in_transaction, &work).await {
            Err(fault) if is_internal(&fault) => self.attempt(in_transaction, &work).await,
            outcome => outcome,
        }
    }

    async fn attempt<T>(
        &mut self,
        in_transaction: bool,
        work: &impl AsyncFn(&mut PgConnection) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        if !in_transaction {
            return work(&mut self.connection).await;
        }
        // No row is to blame for this, whatever the error's state says.
        self.send(self.begin.clone()).await.map_err(|fault| Fault::outage(fault.error))?;
        let outcome = work(&mut self.connection).await;
        if self.is_pooled {
            self.connection.clear_cached_statements().await.map_err(classify)?;
        }
        let ended = self.send(if outcome.is_ok() { "COMMIT" } else { "ROLLBACK" }.to_owned()).await;
        outcome.and_then(|value| ended.map(|()| value))
    }

    async fn send(&mut self, sql: String) -> Result<(), Fault> {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut self.connection).await.map(drop).map_err(classify)
    }
}
