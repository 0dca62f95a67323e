//! A MySQL table's columns, and the ways in which it would take a write wrongly.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use gale_clients::sql::classify;
use gale_kit::Fault;
use sqlx::{AssertSqlSafe, MySqlConnection, Row};

use super::kind_named;
use crate::sql::kinds::Kind;
use crate::sql::plan::{Insert, Upsert};

const ENGINE_WITHOUT_TRANSACTIONS: &str = "
    SELECT CAST(t.engine AS CHAR) FROM information_schema.tables t JOIN information_schema.engines e USING (engine)
    WHERE t.table_schema = COALESCE(?, DATABASE()) AND t.table_name = ? AND e.transactions = 'NO'";

struct Column {
    name: String,
    kind: Kind,
    collation: String,
    is_auto_increment: bool,
}

/// The kinds of the columns to write.
pub async fn describe(connection: &mut MySqlConnection, insert: &Insert) -> Result<Vec<Kind>, Fault> {
    let (schema, name) =
        insert.table.split_once('.').map_or((None, &*insert.table), |(schema, name)| (Some(schema), name));
    let engine = sqlx::query_scalar::<_, String>(ENGINE_WITHOUT_TRANSACTIONS).bind(schema).bind(name);
    if let Some(engine) = engine.fetch_optional(&mut *connection).await.map_err(classify)? {
        let why = "which cannot roll back a batch that has a bad row: use InnoDB";
        return Err(Fault::setup(anyhow::anyhow!("table `{}` is {engine}, {why}", insert.table)));
    }
    let shown = show(connection, "FULL COLUMNS", insert, ["Field", "Type", "Collation", "Extra"]).await?;
    let present = Vec::from_iter(shown.into_iter().map(|[name, kind, collation, extra]| Column {
        name: name.to_lowercase(),
        kind: kind_named(&kind),
        collation,
        is_auto_increment: extra.contains("auto_increment"),
    }));
    let kind_of = |name: &String| match present.iter().find(|column| column.name == name.to_lowercase()) {
        Some(column) => Ok(column.kind.clone()),
        None => Err(insert.no_column(name, present.iter().map(|column| column.name.clone()))),
    };
    let kinds = insert.columns.iter().map(kind_of).collect::<Result<_, _>>()?;
    if let Some(upsert) = &insert.upsert {
        let parts =
            show(connection, "INDEX", insert, ["Non_unique", "Key_name", "Column_name", "Sub_part"]).await?;
        let mut unique = BTreeMap::<String, BTreeSet<String>>::new();
        for [_, index, column, prefix] in parts.into_iter().filter(|[non_unique, ..]| non_unique == "0") {
            // An index on a column's first characters is not one on the column.
            let suffix = if prefix.is_empty() { prefix } else { format!("({prefix})") };
            unique.entry(index).or_default().insert(column.to_lowercase() + &suffix);
        }
        check_key(insert, upsert, &present, &unique).map_err(Fault::setup)?;
    }
    Ok(kinds)
}

/// Some columns of a `SHOW`, as text, which is empty for null.
async fn show<const N: usize>(
    connection: &mut MySqlConnection,
    what: &str,
    insert: &Insert,
    columns: [&str; N],
) -> Result<Vec<[String; N]>, Fault> {
    let sql = AssertSqlSafe(format!("SHOW {what} FROM {}", insert.quoted_table('`')));
    let rows = sqlx::raw_sql(sql).fetch_all(connection).await.map_err(classify)?.into_iter();
    Ok(rows.map(|row| columns.map(|column| row.try_get_unchecked(column).unwrap_or_default())).collect())
}

/// MySQL updates the row that clashes in any unique index, by that index's idea of equality.
fn check_key(
    insert: &Insert,
    upsert: &Upsert,
    present: &[Column],
    unique: &BTreeMap<String, BTreeSet<String>>,
) -> Result<()> {
    let lowered = |names: &[String]| BTreeSet::from_iter(names.iter().map(|name| name.to_lowercase()));
    let (table, key, written) = (&insert.table, lowered(&upsert.key), lowered(&insert.columns));
    let has_index = unique.values().any(|index| *index == key);
    ensure!(has_index, "table `{table}` has no unique index on exactly `key`");
    let generated = present.iter().find(|column| column.is_auto_increment && !written.contains(&column.name));
    let cannot_clash = |index: &BTreeSet<_>| generated.is_some_and(|column| index.contains(&column.name));
    if let Some((name, _)) = unique.iter().find(|(_, index)| !index.is_superset(&key) && !cannot_clash(index))
    {
        bail!(
            "table `{table}` also has the unique index `{name}`, through which MySQL could update the wrong row"
        );
    }
    match present.iter().find(|column| key.contains(&column.name) && column.collation.ends_with("_ci")) {
        Some(Column { name, collation, .. }) if !upsert.case_insensitive_keys => bail!(
            "key column `{name}` has the collation {collation}, so \"The\" and \"the\" would share a row: \
             make it VARBINARY, or set `case_insensitive_keys`"
        ),
        _ => Ok(()),
    }
}
