//! The statements for MySQL and MariaDB.
//!
//! A statement has the placeholders of many rows. Their number is that of a full batch or a power of two, so
//! that a few prepared statements serve every batch size.

mod table;

use std::iter::repeat_n;
use std::sync::Arc;

use anyhow::{anyhow, ensure};
use gale_clients::sql::{classify, join, quoted};
use gale_kit::Fault;
use sqlx::mysql::{MySqlArguments, MySqlTypeInfo};
use sqlx::query::Query;
use sqlx::{
    AssertSqlSafe, Column, Connection, Executor, MySql, MySqlConnection, Row, SqlSafeStr, SqlStr, Statement,
    Type, TypeInfo,
};

use super::SqlLookup;
use super::cells::Cells;
use super::kinds::{Kind, Match, Precision, read_columns};
use super::plan::{Insert, Plan, embedded};

const MAX_PARAMETERS: usize = 65_535;
const MAX_INSERTED_ROWS: usize = 8192;
const MAX_LOOKUPS: usize = 64;
/// Room in a packet for what is not a value.
const PACKET_HEADER_BYTES: usize = 64;

pub struct Session {
    connection: MySqlConnection,
    statements: Statements,
    pub kinds: Vec<Kind>,
    result_kinds: Vec<Kind>,
}

struct Statements {
    /// The statements for 1, 2, 4 and more rows, each with that number.
    by_size: Vec<(usize, SqlStr)>,
    /// What is left for values of `max_allowed_packet`, past which the server hangs up.
    room: usize,
}

impl Session {
    pub async fn open(
        mut connection: MySqlConnection,
        plan: &Plan,
        full_batch: usize,
    ) -> Result<Self, Fault> {
        let packet: u64 = sqlx::query_scalar("SELECT CAST(@@max_allowed_packet AS UNSIGNED)")
            .fetch_one(&mut connection)
            .await
            .map_err(classify)?;
        let (room, width) = ((packet as usize).saturating_sub(PACKET_HEADER_BYTES), plan.parameters().len());
        let sizes = |limit: usize| {
            let most = limit.min(full_batch).min(MAX_PARAMETERS / width).max(1);
            (0..).map(|power| 1 << power).take_while(move |&rows| rows < most).chain([most])
        };
        let (mut kinds, mut result_kinds) = (vec![Kind::Unknown; width], Vec::new());
        let texts: Vec<(usize, String)> = match plan {
            Plan::Insert(insert) => {
                kinds = table::describe(&mut connection, insert).await?;
                sizes(MAX_INSERTED_ROWS).map(|rows| (rows, insert_sql(insert, rows))).collect()
            }
            Plan::Execute { statement, .. } => vec![(1, statement.clone())],
            Plan::Lookup(lookup) => {
                let columns = lookup_columns(&mut connection, lookup, plan).await?;
                result_kinds = columns.iter().map(|(_, kind)| kind.clone()).collect();
                sizes(MAX_LOOKUPS).map(|rows| (rows, lookup_sql(lookup, &columns, rows))).collect()
            }
        };
        let fitting = texts.into_iter().take_while(|(rows, sql)| *rows == 1 || sql.len() <= room);
        let by_size = fitting.map(|(rows, sql)| (rows, AssertSqlSafe(Arc::<str>::from(sql)).into_sql_str()));
        let by_size = Vec::from_iter(by_size);
        // This finds a missing right before the first tuple does.
        let single = connection.prepare(by_size[0].1.clone()).await.map_err(classify)?;
        plan.check_shape(placeholders(&single), result_kinds.len())?;
        Ok(Self { connection, statements: Statements { by_size, room }, kinds, result_kinds })
    }

    pub fn check_size(&self, cells: &Cells, row: usize) -> anyhow::Result<()> {
        let (bytes, room) = (cells.wire_bytes(row), self.statements.room);
        ensure!(bytes <= room, "the row takes {bytes} bytes, and MySQL's max_allowed_packet leaves {room}");
        Ok(())
    }

    /// Orders an upsert's rows. MySQL lets keys that differ here share a row, and then the last to arrive must
    /// win. So rows are sorted by key only as far as its idea of equality is known.
    pub fn order(&self, cells: &Cells, rows: &mut [usize], key: &[usize], ignores_case: bool) {
        let is_plain =
            |&column: &usize| matches!(self.kinds[column], Kind::Integer | Kind::Binary | Kind::Text);
        let known = if !ignores_case && key.iter().all(is_plain) { key } else { &[] };
        let key_of =
            |row| known.iter().map(move |&column| cells.get(row, column).map(<[u8]>::trim_ascii_end));
        rows.sort_by(|&left, &right| key_of(left).cmp(key_of(right)).then(left.cmp(&right)));
    }

    pub async fn write(&mut self, cells: &Cells, mut rows: &[usize]) -> Result<(), Fault> {
        let mut transaction = self.connection.begin().await.map_err(classify)?;
        while !rows.is_empty() {
            let statement = self.statements.take(cells, &mut rows, &self.kinds)?;
            statement.execute(&mut *transaction).await.map_err(classify)?;
        }
        transaction.commit().await.map_err(classify)
    }

    pub async fn look_up(&mut self, cells: &Cells, rows: &[usize]) -> Result<Vec<Match>, Fault> {
        let (mut found, mut rest) = (Vec::new(), rows);
        while !rest.is_empty() {
            let first = rows.len() - rest.len();
            let query = self.statements.take(cells, &mut rest, &self.kinds)?;
            for row in query.fetch_all(&mut self.connection).await.map_err(classify)? {
                let index = row.try_get_unchecked::<i64, _>(0).map_err(classify)? as usize;
                let values = read_columns(&self.result_kinds, |column| row.try_get_unchecked(column));
                found.push((first + index, values.map_err(classify)?));
            }
        }
        Ok(found)
    }
}

impl Statements {
    /// Binds as many of the first rows as one statement takes.
    fn take(
        &self,
        cells: &Cells,
        rows: &mut &[usize],
        kinds: &[Kind],
    ) -> Result<Query<'static, MySql, MySqlArguments>, Fault> {
        let most = rows.len().min(self.by_size[self.by_size.len() - 1].0);
        let fitting = cells.fitting(&rows[..most], self.room).max(1);
        let (size, sql) = self.by_size.iter().rfind(|(size, _)| *size <= fitting).expect("one takes one row");
        let mut query = sqlx::query(sql.clone());
        for &row in rows.split_off(..*size).unwrap_or_default() {
            for (column, kind) in kinds.iter().enumerate() {
                let cell = cells.get(row, column);
                query = match (kind, cell.map(str::from_utf8).transpose()) {
                    (Kind::Binary, _) | (_, Err(_)) => query.bind(cell),
                    (Kind::Integer, Ok(text)) if let Ok(number) = text.map(str::parse::<i64>).transpose() => {
                        query.bind(number)
                    }
                    (Kind::Bit, Ok(text)) => {
                        let bits = text.map(str::parse::<u64>).transpose();
                        let too_wide = |_| Fault::record(anyhow!("the number does not fit a BIT column"));
                        query.bind(bits.map_err(too_wide)?)
                    }
                    // A number would make MySQL compare a text column as numbers too, where "abc" is 0.
                    (_, Ok(text)) => query.bind(text),
                };
            }
        }
        Ok(query)
    }
}

fn placeholders(statement: &impl Statement) -> usize {
    statement.parameters().and_then(|count| count.right()).unwrap_or_default()
}

/// The names and kinds of a query's columns.
async fn lookup_columns(
    connection: &mut MySqlConnection,
    lookup: &SqlLookup,
    plan: &Plan,
) -> Result<Vec<(String, Kind)>, Fault> {
    let sql = format!("SELECT * FROM ({}) AS gale_found", embedded(&lookup.query));
    let statement = connection.prepare(AssertSqlSafe(sql).into_sql_str()).await.map_err(classify)?;
    plan.check_shape(placeholders(&statement), statement.columns().len())?;
    let kind = |info: &MySqlTypeInfo| match <str as Type<MySql>>::compatible(info) {
        true => Kind::Other,
        false => kind_named(info.name()),
    };
    let columns = statement.columns().iter();
    Ok(columns.map(|column| (column.name().to_owned(), kind(column.type_info()))).collect())
}

/// The kind of a type such as `datetime(3)` or `INT UNSIGNED`.
fn kind_named(name: &str) -> Kind {
    let mut words = name.split(['(', ')', ' ']);
    let (name, digits) = (words.next().unwrap_or_default(), words.next().and_then(|it| it.parse().ok()));
    let precision = Precision::of(digits.or(Some(0)));
    match name.to_ascii_lowercase().as_str() {
        "boolean" | "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "year" => Kind::Integer,
        "bit" => Kind::Bit,
        "float" | "double" => Kind::Float,
        "datetime" | "timestamp" => Kind::Timestamp(precision),
        "time" => Kind::Time(precision),
        "date" => Kind::Date,
        "json" => Kind::Json,
        "uuid" => Kind::Uuid,
        "char" | "varchar" => Kind::Text,
        "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" | "geometry" => Kind::Binary,
        _ => Kind::Other,
    }
}

fn insert_sql(insert: &Insert, rows: usize) -> String {
    let row = format!("({})", vec!["?"; insert.columns.len()].join(","));
    let statement = format!("{} VALUES {}", insert.head("", '`'), join(repeat_n(row, rows), ","));
    let Some(upsert) = &insert.upsert else { return statement };
    let assignments = insert.assignments('`', |name| [name.to_owned(), format!("VALUES({name})")]);
    let no_change = || format!("{0} = {0}", quoted(&upsert.key[0], '`'));
    format!("{statement} ON DUPLICATE KEY UPDATE {}", assignments.unwrap_or_else(no_change))
}

fn lookup_sql(lookup: &SqlLookup, columns: &[(String, Kind)], rows: usize) -> String {
    let columns = columns.iter().map(|(name, kind)| match (quoted(name, '`'), kind) {
        (name, Kind::Binary) => name,
        (name, Kind::Bit) => format!("CAST({name} + 0 AS CHAR)"),
        (name, _) => format!("CAST({name} AS CHAR)"),
    });
    let (columns, query) = (join(columns, ", "), embedded(&lookup.query));
    let select = |index| format!("SELECT {index}, {columns} FROM ({query}) AS gale_found");
    join((0..rows).map(select), " UNION ALL ")
}
