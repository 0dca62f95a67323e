//! Inserts a row for each event into a table with a primary key.

use anyhow::{Result, bail};
use gale::connectors::sql::{SqlInsert, SqlServer};
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, PgConnection, SqlSafeStr, SqlStr};

use crate::events::{Checklist, Event, Events};
use crate::pass::{Pass, Stopwatch};
use crate::{BATCH, Case, runtime, topology};

const ROWS_READ_AT_ONCE: usize = 100_000;
const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";

/// How the loop sends a batch, which is one statement and so one transaction.
#[derive(Clone, Copy)]
pub enum Statement {
    /// To MySQL, prepared with the placeholders of all rows.
    Values,
    /// To PostgreSQL, prepared with an array for each column.
    Unnest,
    /// To PostgreSQL, as a binary `COPY`.
    Copy,
}

pub struct Table {
    url: String,
    name: String,
    statement: Statement,
}

impl Table {
    pub fn create(url: &str, name: &str, statement: Statement) -> Result<Self> {
        let table = Self { url: url.to_owned(), name: name.to_owned(), statement };
        table.query(format!(
            "CREATE TABLE {name} (id BIGINT PRIMARY KEY, name VARCHAR(20), text VARCHAR(200))"
        ))?;
        Ok(table)
    }

    fn query(&self, text: String) -> Result<Vec<(i64, String, String)>> {
        let (url, text) = (&self.url, sql(text));
        runtime()?.block_on(async {
            Ok(match self.statement {
                Statement::Values => {
                    sqlx::query_as(text).fetch_all(&mut MySqlConnection::connect(url).await?).await?
                }
                _ => sqlx::query_as(text).fetch_all(&mut PgConnection::connect(url).await?).await?,
            })
        })
    }

    async fn insert_values(&self, events: &Events) -> Result<Pass> {
        let mut connection = MySqlConnection::connect(&self.url).await?;
        let insert = sql(format!("INSERT INTO {} VALUES {}", self.name, vec!["(?,?,?)"; BATCH].join(",")));
        let watch = Stopwatch::start()?;
        for batch in events.batches() {
            let mut query = sqlx::query(insert.clone());
            for event in batch {
                query = query.bind(event.id).bind(event.name).bind(event.text);
            }
            query.execute(&mut connection).await?;
        }
        watch.stop(events.len())
    }

    async fn insert_arrays(&self, events: &Events) -> Result<Pass> {
        let mut connection = PgConnection::connect(&self.url).await?;
        let insert = sql(format!("INSERT INTO {} SELECT unnest($1), unnest($2), unnest($3)", self.name));
        let watch = Stopwatch::start()?;
        for batch in events.batches() {
            let (ids, names, texts): (Vec<_>, Vec<_>, Vec<_>) =
                batch.map(|event| (event.id, event.name, event.text)).collect();
            sqlx::query(insert.clone()).bind(ids).bind(names).bind(texts).execute(&mut connection).await?;
        }
        watch.stop(events.len())
    }

    async fn copy(&self, events: &Events) -> Result<Pass> {
        let mut connection = PgConnection::connect(&self.url).await?;
        let (statement, mut data) = (format!("COPY {} FROM STDIN (FORMAT binary)", self.name), Vec::new());
        let watch = Stopwatch::start()?;
        for batch in events.batches() {
            COPY_HEADER.clone_into(&mut data);
            for event in batch {
                data.extend(3i16.to_be_bytes());
                for value in [&event.id.to_be_bytes(), event.name.as_bytes(), event.text.as_bytes()] {
                    data.extend((value.len() as i32).to_be_bytes());
                    data.extend_from_slice(value);
                }
            }
            data.extend((-1i16).to_be_bytes());
            let mut copy = connection.copy_in_raw(&statement).await?;
            copy.send(&*data).await?;
            copy.finish().await?;
        }
        watch.stop(events.len())
    }
}

impl Case for Table {
    fn by_gale(&self, events: &'static Events) -> Result<Pass> {
        let insert = SqlInsert::new(SqlServer::new(&*self.url), &self.name);
        topology::write(events, move || insert.bolt())
    }

    fn by_hand(&self, events: &Events) -> Result<Pass> {
        runtime()?.block_on(async {
            match self.statement {
                Statement::Values => self.insert_values(events).await,
                Statement::Unnest => self.insert_arrays(events).await,
                Statement::Copy => self.copy(events).await,
            }
        })
    }

    fn verify(&self, events: &Events) -> Result<()> {
        let (table, mut list) = (&self.name, Checklist::new(events));
        for first in (0..events.len()).step_by(ROWS_READ_AT_ONCE) {
            let last = first + ROWS_READ_AT_ONCE - 1;
            for (id, name, text) in
                self.query(format!("SELECT * FROM {table} WHERE id BETWEEN {first} AND {last}"))?
            {
                list.tick(Event { id, name: &name, text: &text })?;
            }
        }
        if let [row, ..] =
            &self.query(format!("SELECT * FROM {table} WHERE id < 0 OR id >= {}", events.len()))?[..]
        {
            bail!("{row:?} was not sent");
        }
        self.query(format!("DROP TABLE {table}"))?;
        list.finish()
    }
}

fn sql(text: String) -> SqlStr {
    AssertSqlSafe(std::sync::Arc::<str>::from(text)).into_sql_str()
}
