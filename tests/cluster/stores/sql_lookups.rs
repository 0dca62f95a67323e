//! Queries of the user's own, for many tuples at once.

use gale::connectors::sql::SqlLookup;
use gale_tests::stores::{Database, Dialect, Feed};
use serde_json::json;

use super::assert_refused;
use super::sql::server;

fn start(lookup: SqlLookup) -> Feed {
    Feed::start(&["id", "tag"], move || lookup.bolt())
}

pub fn check(database: &Database) {
    database.run(
        "CREATE TABLE pets (owner INT, name VARCHAR(9), born TIMESTAMP NULL);
         INSERT INTO pets VALUES (1, 'Ada', '2020-01-01'), (1, 'Bo', '2022-01-01'), (2, 'Cy', NULL)",
    );
    let lookup = |query: &str, parameters: &[&str]| SqlLookup {
        keep: vec!["tag".into()],
        ..SqlLookup::new(server(database), query, parameters.iter().copied(), ["found"])
    };
    let by_owner = lookup("SELECT name FROM pets WHERE owner = ?;\n", &["id"]);

    let feed = start(by_owner.clone());
    feed.send_all([(1, "a"), (3, "b"), (2, "c")]);
    let mut found = feed.acked();
    found[..2].sort();
    assert_eq!(found, [r#"["a", "Ada"]"#, r#"["a", "Bo"]"#, r#"["c", "Cy"]"#]);

    let feed = start(SqlLookup { emit_missing: true, ..by_owner });
    feed.send_all((0..1500).map(|tag| (2 + tag % 3, tag)));
    let expected = (0..1500).map(|tag| format!("[{tag}, {}]", if tag % 3 == 0 { "\"Cy\"" } else { "null" }));
    assert_eq!(feed.acked(), Vec::from_iter(expected));

    let newest = "SELECT name /* ? */ FROM pets WHERE owner = ? AND name <> '?''?' AND born > ? \
                  ORDER BY born DESC LIMIT 1 -- or ?";
    let feed = start(lookup(newest, &["id", "tag"]));
    assert_eq!(feed.deliver([(1, "2019-01-01"), (1, "2023-01-01")]), [r#"["2019-01-01", "Bo"]"#]);

    let feed = start(lookup("SELECT COUNT(*) FROM pets WHERE name = ?", &["id"]));
    let names = [(json!(0), 0), (json!("' OR ''='"), 1), (json!("Bo"), 2)];
    assert_eq!(feed.deliver(names), ["[0, 0]", "[1, 0]", "[2, 1]"]);

    assert_refused(&start(lookup("SELECT name FROM pets WHERE owner = ?", &["id", "tag"])), "1 placeholders");
    assert_refused(&start(lookup("SELECT * FROM pets WHERE owner = ?", &["id"])), "3 columns");
    assert_refused(&start(lookup("SELECT colour FROM pets WHERE owner = ?", &["id"])), "colour");

    if database.dialect == Dialect::Postgres {
        let quoted = r#"SELECT 12 / $1 + $1 AS "?" WHERE '{"?":1}'::jsonb ?? $q$?$q$ AND E'\'?' <> $$ $2 $$ /* /* */ ? */"#;
        let feed = start(lookup(quoted, &["id"]));
        feed.send_all([(4, "a"), (0, "b"), (6, "c")]);
        super::assert_failed(&feed, &[1], "division by zero");
        assert_eq!(feed.take_output(), [r#"["a", 7]"#, r#"["c", 8]"#]);
    }
}
