//! A connection to either kind of database, and the tables that Gale makes there.

use anyhow::{Context as _, Result, ensure};
use gale_clients::sql::{SqlConnection, SqlServer, classify, join, placeholders, quoted};
use gale_kit::Fault;
use sqlx::mysql::MySqlRow;
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, FromRow, PgConnection};

use crate::blocking::TIMEOUT;

/// PostgreSQL's limit for a message is 1 GiB.
const POSTGRES_ROOM: usize = 1000 << 20;
/// Room in a packet for what is not a value.
const STATEMENT_BYTES: usize = 1024;
/// PostgreSQL cuts a longer name short.
const MAX_NAME_BYTES: usize = 63;
/// Two that create one table at the same time collide in PostgreSQL's catalogue. The number is "gale".
const CREATION_LOCK: &str = "SELECT pg_advisory_xact_lock(1734437989)";

pub struct Session {
    pub connection: SqlConnection,
    /// The bytes of values that one statement may have. Past its limit, MySQL hangs up.
    pub room: usize,
}

#[derive(Clone, Copy)]
pub enum Parameter<'a> {
    Number(u64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

/// What a table looks like. Its comment in the database is the `layout`.
pub struct Table {
    pub layout: &'static str,
    pub postgres: &'static str,
    pub mysql: &'static str,
}

/// The same expression for each kind of connection, with a query whose parameters are bound.
macro_rules! with_query {
    ($session:expr, $make:path, $sql:expr, $parameters:expr, |$query:ident, $connection:ident| $run:expr) => {
        match &mut $session.connection {
            SqlConnection::MySql($connection) => {
                let $query = with_query!(@bind $make, $sql.to_owned(), $parameters);
                $run
            }
            SqlConnection::Postgres($connection) => {
                let numbered = placeholders::replace($sql, |index| format!("${}", index + 1));
                let work = async |$connection: &mut PgConnection| {
                    let $query = with_query!(@bind $make, numbered.clone(), $parameters);
                    $run
                };
                $connection.run(work).await
            }
        }
    };
    (@bind $make:path, $sql:expr, $parameters:expr) => {
        $parameters.iter().fold($make(AssertSqlSafe($sql)), |query, parameter| match *parameter {
            Parameter::Number(number) => query.bind(number as i64),
            Parameter::Text(text) => query.bind(text),
            Parameter::Bytes(bytes) => query.bind(bytes),
        })
    };
}

impl Session {
    pub async fn open(server: &SqlServer) -> Result<Self> {
        let mut session = Self { connection: server.connect(TIMEOUT).await?, room: POSTGRES_ROOM };
        // Stricter levels lock gaps, or refuse a row that another has just changed.
        if let SqlConnection::Postgres(connection) = &mut session.connection {
            connection.read_committed().await?;
        } else {
            let settings = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; SET autocommit = 1";
            session.run_script(settings.to_owned()).await?;
            let packet: Vec<(i64,)> = session.ask("SELECT CAST(@@max_allowed_packet AS SIGNED)", &[]).await?;
            session.room = (packet[0].0 as usize).saturating_sub(STATEMENT_BYTES).max(1);
        }
        Ok(session)
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self.connection, SqlConnection::Postgres(_))
    }

    pub fn pick<T>(&self, postgres: T, mysql: T) -> T {
        if self.is_postgres() { postgres } else { mysql }
    }

    pub fn check_size(&self, bytes: usize) -> Result<()> {
        let (room, limit) = (self.room, self.pick("PostgreSQL", "MySQL's max_allowed_packet"));
        ensure!(bytes <= room, "a value takes {bytes} bytes in its statement, and {limit} leaves {room}");
        Ok(())
    }

    pub async fn ask<T>(&mut self, sql: &str, parameters: &[Parameter<'_>]) -> Result<Vec<T>, Fault>
    where
        T: for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, MySqlRow> + Send + Unpin,
    {
        with_query!(self, sqlx::query_as, sql, parameters, |query, connection| query
            .fetch_all(connection)
            .await
            .map_err(classify))
    }

    /// Says whether the statement has touched a row.
    pub async fn change(&mut self, sql: &str, parameters: &[Parameter<'_>]) -> Result<bool, Fault> {
        with_query!(self, sqlx::query, sql, parameters, |query, connection| {
            query.execute(connection).await.map(|done| done.rows_affected() > 0).map_err(classify)
        })
    }

    /// Statements that are sent at once, so that the server never waits for the client between them.
    async fn run_script(&mut self, sql: String) -> Result<(), Fault> {
        let script = || sqlx::raw_sql(AssertSqlSafe(sql.clone()));
        match &mut self.connection {
            SqlConnection::MySql(connection) => {
                script().execute(connection).await.map(drop).map_err(classify)
            }
            SqlConnection::Postgres(connection) => {
                connection
                    .run(async |connection| script().execute(connection).await.map(drop).map_err(classify))
                    .await
            }
        }
    }

    /// Creates a table unless it exists, checks its layout, and returns its name as SQL.
    pub async fn provide(&mut self, name: &str, table: &Table) -> Result<String> {
        let fits = name.split('.').all(|part| (1..=MAX_NAME_BYTES).contains(&part.len()));
        ensure!(fits, "a table's name has 1 to {MAX_NAME_BYTES} bytes, unlike `{name}`");
        let (quote, Table { layout, postgres, mysql }) = (self.pick('"', '`'), table);
        let sql_name = join(name.split('.').map(|part| quoted(part, quote)), ".");
        // Only a user who finds no table needs the right to create one.
        if self.comment(name, &sql_name).await?.is_none() {
            let create = format!("CREATE TABLE IF NOT EXISTS {sql_name}");
            let script = self.pick(
                // Spare room in a page lets an update leave the index alone.
                format!(
                    "{CREATION_LOCK}; {create} ({postgres}) WITH (fillfactor = 70); \
                     COMMENT ON TABLE {sql_name} IS '{layout}'"
                ),
                format!("{create} ({mysql}) ENGINE = InnoDB ROW_FORMAT = DYNAMIC COMMENT = '{layout}'"),
            );
            self.run_script(script).await.with_context(|| format!("cannot create the table `{name}`"))?;
        }
        let found = self.comment(name, &sql_name).await?.unwrap_or_default();
        ensure!(
            found == *layout,
            "the table `{name}` has the comment `{found}`, not `{layout}`, so a later Gale or another program made it"
        );
        Ok(sql_name)
    }

    async fn comment(&mut self, name: &str, sql_name: &str) -> Result<Option<String>> {
        let mut found: Vec<(String,)> = if self.is_postgres() {
            let sql = "SELECT COALESCE(obj_description(oid, 'pg_class'), '') FROM pg_class WHERE oid = to_regclass(?)";
            self.ask(sql, &[Parameter::Text(sql_name)]).await?
        } else {
            let sql = "SELECT CAST(table_comment AS CHAR) FROM information_schema.tables \
                       WHERE table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND table_name = ?";
            let (schema, table) = name.split_once('.').unwrap_or(("", name));
            self.ask(sql, &[schema, table].map(Parameter::Text)).await?
        };
        Ok(found.pop().map(|(comment,)| comment))
    }
}
