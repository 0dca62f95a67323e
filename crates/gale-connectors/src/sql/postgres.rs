//! The statements for PostgreSQL.
//!
//! Each column of a batch is one parameter, an array of numbers or text that the statement casts. So one prepared
//! statement serves every batch size and every type, and the limit of 65,535 parameters is never near.

use std::str::FromStr;

use anyhow::anyhow;
use gale_clients::sql::{self, classify, join, placeholders};
use gale_kit::Fault;
use sqlx::postgres::types::Oid;
use sqlx::postgres::{PgArguments, PgRow, PgTypeInfo};
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, Column, Executor, PgConnection, Postgres, Row, SqlSafeStr, SqlStr, Statement};

use super::SqlLookup;
use super::cells::Cells;
use super::kinds::{Kind, Match, Precision, read_columns};
use super::plan::{Insert, Plan, embedded, quoted_list};

/// A message may have 1 GiB.
const MAX_STATEMENT_BYTES: usize = 512 << 20;

/// A cast to a domain or a `varchar(n)` would cut long text short, so this finds the plain type beneath.
const DESCRIBE_TYPE: &str = "
    WITH RECURSIVE chain(oid, parent) AS (
        SELECT oid, typbasetype FROM pg_type WHERE oid = $1
        UNION ALL SELECT t.oid, t.typbasetype FROM pg_type t JOIN chain ON t.oid = chain.parent)
    SELECT format_type(t.oid, -1), COALESCE(element.typname, t.typname)::text, element.oid IS NOT NULL
    FROM chain JOIN pg_type t ON t.oid = chain.oid
    LEFT JOIN pg_type element ON t.typcategory = 'A' AND element.oid = t.typelem
    WHERE chain.parent = 0";

const DESCRIBE_TABLE: &str = "
    SELECT attname::text, atttypid, atttypmod FROM pg_attribute
    WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum";

/// A type, and its modifier. That of a time is the digits of its seconds, or -1 for all.
type Type = (Oid, i32);

pub struct Session {
    connection: sql::Postgres,
    statement: SqlStr,
    pub kinds: Vec<Kind>,
    result_kinds: Vec<Kind>,
}

impl Session {
    pub async fn open(mut connection: sql::Postgres, plan: &Plan) -> Result<Self, Fault> {
        let describe_all = async |connection: &mut PgConnection| {
            let (parameters, results) = match plan {
                Plan::Insert(insert) => (column_types(connection, insert).await?, Vec::new()),
                Plan::Execute { statement: sql, .. } | Plan::Lookup(SqlLookup { query: sql, .. }) => {
                    statement_types(connection, sql, plan).await?
                }
            };
            Ok((describe(connection, &parameters).await?, describe(connection, &results).await?))
        };
        let ((types, kinds), (_, result_kinds)) = connection.run(describe_all).await?;
        let cast = |index: usize| format!("gale_input.gale_{index}::{}", types[index]);
        let sql = match plan {
            Plan::Insert(insert) => insert_sql(insert, &join((0..types.len()).map(cast), ", "), &kinds),
            Plan::Execute { statement, .. } => {
                placeholders::replace(statement, |index| format!("(${}::text::{})", index + 1, types[index]))
            }
            Plan::Lookup(lookup) => {
                let query =
                    placeholders::replace(&embedded(&lookup.query), |index| format!("({})", cast(index)));
                lookup_sql(&query, &kinds, &result_kinds)
            }
        };
        if !matches!(plan, Plan::Execute { .. }) {
            // Planning finds a missing right or unique index before the first tuple does.
            let explain = AssertSqlSafe(format!("EXPLAIN {sql}")).into_sql_str();
            let explain = || bind_columns(explain.clone(), &Cells::new(1, 0, 0), &[], &kinds);
            connection.run(async |it| explain()?.execute(it).await.map_err(classify)).await?;
        }
        Ok(Self { connection, statement: AssertSqlSafe(sql).into_sql_str(), kinds, result_kinds })
    }

    /// Even one statement gets a transaction, so that it cannot commit after the client has given up on it.
    pub async fn write(&mut self, plan: &Plan, cells: &Cells, rows: &[usize]) -> Result<(), Fault> {
        let (Self { connection, statement, kinds, .. }, is_insert) = (self, matches!(plan, Plan::Insert(_)));
        let write = async |connection: &mut PgConnection| {
            let mut rows = rows;
            while !rows.is_empty() {
                let count = if is_insert { cells.fitting(rows, MAX_STATEMENT_BYTES).max(1) } else { 1 };
                let (sql, now) = (statement.clone(), rows.split_off(..count).unwrap_or_default());
                let statement = if is_insert {
                    bind_columns(sql, cells, now, kinds)?
                } else {
                    (0..kinds.len())
                        .map(|column| text(cells, now[0], column))
                        .fold(sqlx::query(sql), Query::bind)
                };
                statement.execute(&mut *connection).await.map_err(classify)?;
            }
            Ok(())
        };
        connection.transaction(write).await
    }

    pub async fn look_up(&mut self, cells: &Cells, rows: &[usize]) -> Result<Vec<Match>, Fault> {
        let Self { connection, statement, kinds, result_kinds } = self;
        let query = || bind_columns(statement.clone(), cells, rows, kinds);
        let found = connection.run(async |it| query()?.fetch_all(it).await.map_err(classify)).await?;
        let read = |row: &PgRow| {
            let index = row.try_get::<i64, _>(0)? as usize - 1;
            Ok((index, read_columns(result_kinds, |column| row.try_get_unchecked(column))?))
        };
        found.iter().map(read).collect::<sqlx::Result<_>>().map_err(classify)
    }
}

fn text(cells: &Cells, row: usize, column: usize) -> Option<&str> {
    cells.get(row, column).map(|bytes| str::from_utf8(bytes).expect("PostgreSQL's kinds write only text"))
}

fn bind_columns(
    sql: SqlStr,
    cells: &Cells,
    rows: &[usize],
    kinds: &[Kind],
) -> Result<Query<'static, Postgres, PgArguments>, Fault> {
    kinds.iter().enumerate().try_fold(sqlx::query(sql), |query, (column, kind)| {
        let texts = rows.iter().map(|&row| text(cells, row, column));
        Ok(match kind {
            Kind::Integer => query.bind(numbers::<i64>(texts)?),
            Kind::Float => query.bind(numbers::<f64>(texts)?),
            _ => query.bind(Vec::from_iter(texts)),
        })
    })
}

fn numbers<'a, N: FromStr>(texts: impl Iterator<Item = Option<&'a str>>) -> Result<Vec<Option<N>>, Fault> {
    let refusal = |text: &str| Fault::record(anyhow!("`{text:.40}` is no number, or is out of range"));
    texts.map(|text| text.map(|text| text.trim().parse().map_err(|_| refusal(text))).transpose()).collect()
}

async fn column_types(connection: &mut PgConnection, insert: &Insert) -> Result<Vec<Type>, Fault> {
    let query = sqlx::query_as(DESCRIBE_TABLE).bind(insert.quoted_table('"'));
    let present: Vec<(String, Oid, i32)> = query.fetch_all(connection).await.map_err(classify)?;
    let type_of = |column: &String| match present.iter().find(|(name, ..)| name == column) {
        Some(&(_, oid, modifier)) => Ok((oid, modifier)),
        None => Err(insert.no_column(column, present.iter().map(|(name, ..)| name.clone()))),
    };
    insert.columns.iter().map(type_of).collect()
}

/// The types of a user's statement's parameters, and of its columns.
async fn statement_types(
    connection: &mut PgConnection,
    sql: &str,
    plan: &Plan,
) -> Result<(Vec<Type>, Vec<Type>), Fault> {
    let numbered = placeholders::replace(sql, |index| format!("${}", index + 1));
    let statement = connection.prepare(AssertSqlSafe(numbered).into_sql_str()).await.map_err(classify)?;
    let parameters = statement.parameters().and_then(|types| types.left()).unwrap_or_default();
    plan.check_shape(parameters.len(), statement.columns().len())?;
    let plain = |info: &PgTypeInfo| Some((info.oid()?, -1));
    let columns = statement.columns().iter().filter_map(|column| plain(column.type_info()));
    Ok((parameters.iter().filter_map(plain).collect(), columns.collect()))
}

/// Each type's name in a cast, and its kind.
async fn describe(connection: &mut PgConnection, types: &[Type]) -> Result<(Vec<String>, Vec<Kind>), Fault> {
    let mut described = (Vec::new(), Vec::new());
    for &(oid, modifier) in types {
        let precision = Precision::of(modifier.try_into().ok());
        let (cast, name, is_array): (String, String, bool) =
            sqlx::query_as(DESCRIBE_TYPE).bind(oid).fetch_one(&mut *connection).await.map_err(classify)?;
        let kind = match name.as_str() {
            "int2" | "int4" | "int8" => Kind::Integer,
            "float4" | "float8" => Kind::Float,
            "bool" => Kind::Bool,
            "timestamp" | "timestamptz" => Kind::Timestamp(precision),
            "time" | "timetz" => Kind::Time(precision),
            "date" => Kind::Date,
            "json" | "jsonb" => Kind::Json,
            "uuid" => Kind::Uuid,
            "bytea" => Kind::Bytea,
            _ => Kind::Other,
        };
        described.extend([(cast, if is_array { Kind::Array(kind.into()) } else { kind })]);
    }
    Ok(described)
}

/// The parameter for each column of the batch.
fn arrays(kinds: &[Kind]) -> impl Iterator<Item = String> {
    kinds.iter().zip(1..).map(|(kind, number)| match kind {
        Kind::Integer => format!("${number}::int8[]"),
        Kind::Float => format!("${number}::float8[]"),
        _ => format!("${number}::text[]"),
    })
}

fn input_names(kinds: &[Kind]) -> String {
    join((0..kinds.len()).map(|index| format!("gale_{index}")), ", ")
}

fn insert_sql(insert: &Insert, values: &str, kinds: &[Kind]) -> String {
    // In a select list `unnest` streams its rows, while in `FROM` it would store them first.
    let columns = join(arrays(kinds).map(|array| format!("unnest({array})")), ", ");
    let input = format!("(SELECT {columns}) AS gale_input({})", input_names(kinds));
    let head = insert.head(" AS gale_old", '"');
    let statement = format!("{head} SELECT {values} FROM {input}");
    let Some(upsert) = &insert.upsert else { return statement };
    let assignments =
        insert.assignments('"', |name| [format!("gale_old.{name}"), format!("EXCLUDED.{name}")]);
    let action = assignments.map_or("NOTHING".to_owned(), |assignments| format!("UPDATE SET {assignments}"));
    format!("{statement} ON CONFLICT ({}) DO {action}", quoted_list(&upsert.key, '"'))
}

fn lookup_sql(query: &str, kinds: &[Kind], results: &[Kind]) -> String {
    let names = join((0..results.len()).map(|index| format!("c{index}")), ", ");
    let columns = results.iter().enumerate().map(|(index, kind)| match kind {
        Kind::Bytea => format!("c{index}"),
        // As in a column of their own, the digits of a `numeric` stay text.
        Kind::Array(element) if **element == Kind::Other => format!("to_json(c{index}::text[])::text"),
        Kind::Array(_) => format!("to_json(c{index})::text"),
        _ => format!("c{index}::text"),
    });
    let (columns, arrays) = (join(columns, ", "), join(arrays(kinds), ", "));
    let input = format!("unnest({arrays}) WITH ORDINALITY AS gale_input({}, gale_place)", input_names(kinds));
    format!("SELECT gale_place, {columns} FROM {input}, LATERAL ({query}) AS gale_found({names})")
}
