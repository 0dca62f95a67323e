//! A map's records, read and written many to a statement.
//!
//! PostgreSQL takes each column as one array, and MySQL takes hexadecimal literals, so neither meets the limit of
//! 65,535 parameters.

use std::borrow::Cow;
use std::fmt::Write as _;

use anyhow::Result;
use foldhash::HashMap;
use gale_clients::sql::{SqlConnection, classify};
use gale_engine::state::MapEntry;
use gale_kit::Fault;
use sha2::{Digest, Sha256};
use sqlx::{AssertSqlSafe, ColumnIndex, Decode, MySqlConnection, PgConnection, Row};

use super::session::{Session, Table};
use crate::blocking::{runs, value_bytes};

const RECORDS: Table = Table {
    layout: "gale-map 1",
    postgres: "name text COLLATE \"C\" PRIMARY KEY, value text, previous text, long_name text, \
               txid bigint NOT NULL, attempt bigint NOT NULL",
    mysql: "name VARBINARY(600) PRIMARY KEY, value LONGTEXT CHARACTER SET utf8mb4, \
            previous LONGTEXT CHARACTER SET utf8mb4, long_name LONGBLOB, txid BIGINT NOT NULL, attempt BIGINT NOT NULL",
};
/// An index takes keys of a few kilobytes at most.
const MAX_NAME_BYTES: usize = 512;
const POSTGRES_ROWS: usize = 32_768;
/// MySQL scans the whole table for a list that is too long for its planner's memory.
const MYSQL_ROWS: usize = 4096;
const MAX_STATEMENT_BYTES: usize = 16 << 20;
/// The most that a row takes in a statement besides its texts.
const ROW_BYTES: usize = 64;

pub struct Records {
    table: String,
}

struct Write<'a> {
    name: Cow<'a, str>,
    /// The key, unless that is the name.
    long_name: Option<&'a str>,
    entry: &'a MapEntry,
}

impl Write<'_> {
    fn bytes(&self) -> usize {
        self.name.len() + self.long_name.map_or(0, str::len) + value_bytes(self.entry)
    }
}

impl Records {
    pub async fn provide(session: &mut Session, name: &str) -> Result<Self> {
        Ok(Self { table: session.provide(name, &RECORDS).await? })
    }

    pub async fn get(&self, session: &mut Session, keys: &[String]) -> Result<Vec<Option<MapEntry>>> {
        let names = Vec::from_iter(keys.iter().map(|key| name_of(key)));
        let (mut found, (limits, cost)) = (HashMap::default(), limits(session));
        let select = format!("SELECT name, value, previous, txid, attempt FROM {}", self.table);
        for names in runs(&names, limits, |name| cost(name.len())) {
            found.extend(fetch(&mut session.connection, &select, names).await?);
        }
        Ok(names.iter().map(|name| found.remove(&**name)).collect())
    }

    pub async fn put(&self, session: &mut Session, entries: &[(String, MapEntry)]) -> Result<bool> {
        let mut writes = Vec::from_iter(entries.iter().map(|(key, entry)| Write {
            name: name_of(key),
            long_name: (key.len() > MAX_NAME_BYTES).then_some(key),
            entry,
        }));
        // Writers that lock rows in one order cannot deadlock.
        writes.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let (mut is_written, (limits, cost)) = (true, limits(session));
        for writes in runs(&writes, limits, |write| cost(write.bytes())) {
            session.check_size(cost(writes[0].bytes()))?;
            let written = match &mut session.connection {
                SqlConnection::Postgres(connection) => {
                    connection.run(async |it| self.postgres_put(it, writes).await.map_err(classify)).await
                }
                SqlConnection::MySql(connection) => {
                    self.mysql_put(connection, writes).await.map_err(classify)
                }
            };
            is_written &= written?;
        }
        Ok(is_written)
    }

    async fn postgres_put(&self, connection: &mut PgConnection, writes: &[Write<'_>]) -> sqlx::Result<bool> {
        let sql = format!(
            "INSERT INTO {} AS stored (name, value, previous, long_name, txid, attempt) \
             SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::int8[], $6::int8[]) \
             ON CONFLICT (name) DO UPDATE SET value = EXCLUDED.value, previous = EXCLUDED.previous, \
             txid = EXCLUDED.txid, attempt = EXCLUDED.attempt WHERE stored.attempt <= EXCLUDED.attempt",
            self.table
        );
        let query = sqlx::query(AssertSqlSafe(sql))
            .bind(Vec::from_iter(writes.iter().map(|write| &*write.name)))
            .bind(Vec::from_iter(writes.iter().map(|write| write.entry.value.as_deref())))
            .bind(Vec::from_iter(writes.iter().map(|write| write.entry.previous.as_deref())))
            .bind(Vec::from_iter(writes.iter().map(|write| write.long_name)))
            .bind(Vec::from_iter(writes.iter().map(|write| write.entry.txid as i64)))
            .bind(Vec::from_iter(writes.iter().map(|write| write.entry.attempt as i64)));
        Ok(query.execute(connection).await?.rows_affected() == writes.len() as u64)
    }

    /// MySQL's count of rows cannot tell a refusal from an insert, so a refusal sets the statement's insert id.
    async fn mysql_put(&self, connection: &mut MySqlConnection, writes: &[Write<'_>]) -> sqlx::Result<bool> {
        let mut sql =
            format!("INSERT INTO {} (name, value, previous, long_name, txid, attempt) VALUES ", self.table);
        for Write { name, long_name, entry } in writes {
            sql.push('(');
            for text in [Some(&**name), entry.value.as_deref(), entry.previous.as_deref(), *long_name] {
                push_literal(&mut sql, text);
            }
            _ = write!(sql, "{},{}),", entry.txid, entry.attempt);
        }
        sql.pop();
        // Each assignment sees those before it, so the attempt is last.
        sql.push_str(
            " ON DUPLICATE KEY UPDATE value = IF(attempt > VALUES(attempt), value, VALUES(value)), \
             previous = IF(attempt > VALUES(attempt), previous, VALUES(previous)), \
             txid = IF(attempt > VALUES(attempt), txid, VALUES(txid)), \
             attempt = IF(attempt > VALUES(attempt), LAST_INSERT_ID(attempt), VALUES(attempt))",
        );
        Ok(sqlx::raw_sql(AssertSqlSafe(sql)).execute(connection).await?.last_insert_id() == 0)
    }
}

/// The rows and bytes of one statement, and what a row with so many bytes of text takes in it.
fn limits(session: &Session) -> ([usize; 2], impl Fn(usize) -> usize + Copy + use<>) {
    let (rows, factor) = session.pick((POSTGRES_ROWS, 1), (MYSQL_ROWS, 2));
    ([rows, session.room.min(MAX_STATEMENT_BYTES)], move |bytes| factor * bytes + ROW_BYTES)
}

/// A long key's name is its start and its hash, which is longer than any name that is a key.
fn name_of(key: &str) -> Cow<'_, str> {
    if key.len() <= MAX_NAME_BYTES {
        return key.into();
    }
    format!("{}#{}", &key[..key.floor_char_boundary(MAX_NAME_BYTES)], hex::encode(Sha256::digest(key))).into()
}

async fn fetch(
    connection: &mut SqlConnection,
    select: &str,
    names: &[Cow<'_, str>],
) -> Result<Vec<(String, MapEntry)>, Fault> {
    let found: sqlx::Result<_> = match connection {
        SqlConnection::Postgres(connection) => {
            let sql = format!("{select} JOIN unnest($1::text[]) AS wanted(name) USING (name)");
            let names = Vec::from_iter(names.iter().map(|name| &**name));
            let query = || sqlx::query(AssertSqlSafe(sql.clone())).bind(&names);
            let rows = connection.run(async |it| query().fetch_all(it).await.map_err(classify)).await?;
            rows.iter().map(read).collect()
        }
        SqlConnection::MySql(connection) => {
            let mut sql = format!("{select} WHERE name IN (");
            names.iter().for_each(|name| push_literal(&mut sql, Some(name)));
            sql.pop();
            sql.push(')');
            sqlx::raw_sql(AssertSqlSafe(sql))
                .fetch_all(connection)
                .await
                .map_err(classify)?
                .iter()
                .map(read)
                .collect()
        }
    };
    found.map_err(classify)
}

fn read<R: Row>(row: &R) -> sqlx::Result<(String, MapEntry)>
where
    usize: ColumnIndex<R>,
    for<'r> String: Decode<'r, R::Database>,
    for<'r> i64: Decode<'r, R::Database>,
{
    let number = |column: usize| row.try_get_unchecked::<i64, _>(column).map(|number| number as u64);
    let (value, previous) = (row.try_get_unchecked(1)?, row.try_get_unchecked(2)?);
    Ok((row.try_get_unchecked(0)?, MapEntry { value, previous, txid: number(3)?, attempt: number(4)? }))
}

/// Writes a value and a comma.
fn push_literal(sql: &mut String, text: Option<&str>) {
    let Some(text) = text else { return sql.push_str("NULL,") };
    sql.extend(["x'", &hex::encode(text), "',"]);
}
