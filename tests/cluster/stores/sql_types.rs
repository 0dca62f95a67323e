//! Each column type, written from tuple values and looked up again.

use gale::connectors::sql::SqlLookup;
use gale::{OwnedRow, Value, Values};
use gale_tests::stores::{Database, Dialect, Feed};
use serde::Serialize;
use serde_json::json;

use super::sql::{insert, server};

/// A value, and what a lookup finds for it; `None` if it must be refused.
type Case = (OwnedRow, Option<&'static str>);

fn is(value: impl Serialize, found: &'static str) -> Case {
    ((value,).to_row(&mut Vec::new()).unwrap().into(), Some(found))
}

fn bad(value: impl Serialize) -> Case {
    (is(value, "").0, None)
}

fn times() -> Vec<Case> {
    let noon = r#""2024-02-29T12:00:00.25Z""#;
    let texts = ["2024-02-29 12:00:00.25", "2024-02-29T12:00:00.250Z", "2024-02-29T14:00:00.25+02:00"];
    let mut cases = Vec::from(texts.map(|text| is(text, noon)));
    cases.extend([is(1_709_208_000_250_i64, noon), bad("2023-02-29"), bad(1_709_208_000), bad(i64::MAX)]);
    cases
}

fn types(dialect: Dialect) -> Vec<(&'static str, Vec<Case>)> {
    let uuid = r#""00010203-0405-0607-0809-0a0b0c0d0e0f""#;
    let uuids = || vec![is(&uuid[1..37], uuid), is(Value::Bytes(&Vec::from_iter(0..16)), uuid), bad("no")];
    let bytes = || vec![is(Value::Bytes(b"\0\xff\\"), r#"b"\x00\xff\\""#), is("\\x41", r#"b"\\x41""#)];
    let mut types = vec![
        (
            "SMALLINT",
            vec![is(-7, "-7"), is("8", "8"), is(2.0, "2"), is(true, "1"), bad(1.5), bad("1.5"), bad(40_000)],
        ),
        ("BIGINT", vec![is(i64::MIN, "-9223372036854775808"), is((), "null"), bad(u64::MAX), bad("x")]),
        ("DOUBLE PRECISION", vec![is(0.1, "0.1"), is(3, "3.0"), is(1e300, "1e300"), bad("x")]),
        (
            "DECIMAL(30, 2)",
            vec![is("12345678901234567890.12", r#""12345678901234567890.12""#), is(0.1, r#""0.10""#)],
        ),
        (
            "VARCHAR(4)",
            vec![
                is("é😀", r#""é😀""#),
                is(12, r#""12""#),
                is([1], r#""[1]""#),
                bad("fives"),
                bad(Value::Bytes(b"\xff")),
            ],
        ),
        ("CHAR(3)", vec![is("abc", r#""abc""#), bad("four")]),
        (
            "DATE",
            vec![is("2024-02-29", r#""2024-02-29""#), is(86_400_000, r#""1970-01-02""#), bad("2024-13-01")],
        ),
        ("TIME(0)", vec![is("12:34:56", r#""12:34:56""#), is("23:59:59.6", r#""23:59:59""#)]),
        (
            "TIMESTAMP(0) NULL",
            vec![
                is("2024-02-29 23:59:59.6", r#""2024-02-29T23:59:59Z""#),
                is(1_709_251_199_600_i64, r#""2024-02-29T23:59:59Z""#),
            ],
        ),
        ("TIMESTAMP(3) NULL", times()),
    ];
    let document = json!({"a": [1, null]});
    types.extend(match dialect {
        Dialect::MySql => vec![
            ("DATETIME(3)", times()),
            ("BOOLEAN", vec![is(true, "1"), is(false, "0")]),
            ("BIT(8)", vec![is(5, "5"), is(true, "1"), bad(256), bad(-1)]),
            ("BIGINT UNSIGNED", vec![is(u64::MAX, "18446744073709551615"), bad(-1)]),
            ("BLOB", bytes()),
            ("TEXT CHARACTER SET latin1", vec![is("é", r#""é""#), bad("😀")]),
            ("TEXT COLLATE utf8mb4_bin", vec![is("a", r#""a""#)]),
            ("ENUM('on', 'off')", vec![is("on", r#""on""#), bad("maybe")]),
            // MariaDB's JSON is text with a check.
            ("JSON", vec![is(&document, r#""{\"a\":[1,null]}""#), bad("{")]),
            ("UUID", uuids()),
        ],
        Dialect::Postgres => vec![
            ("TIMESTAMPTZ", times()),
            ("BOOLEAN", vec![is(true, "true"), is(0, "false"), bad("maybe")]),
            ("BYTEA", bytes()),
            ("TEXT", vec![is("NULL", r#""NULL""#), bad("a\0")]),
            ("short", vec![is("ab", r#""ab""#), bad("abc"), bad("no")]),
            ("mood", vec![is("on", r#""on""#), bad("maybe")]),
            ("JSONB", vec![is(&document, r#"{"a": [1, null]}"#), is("[true]", "[true]"), bad("{")]),
            ("UUID", uuids()),
            ("INET", vec![is("10.0.0.0/8", r#""10.0.0.0/8""#)]),
            ("INT[]", vec![is([[1, 2], [3, 4]], "[[1, 2], [3, 4]]"), is([0; 0], "[]"), bad(["x"])]),
            ("TEXT[]", vec![is([Some("a\",\\{"), None, Some("NULL")], r#"["a\",\\{", null, "NULL"]"#)]),
        ],
    });
    types
}

pub fn check(database: &Database) {
    if database.dialect == Dialect::Postgres {
        database.run(
            "CREATE DOMAIN short AS VARCHAR(2) CHECK (VALUE <> 'no'); CREATE TYPE mood AS ENUM ('on', 'off')",
        );
    }
    let types = types(database.dialect);
    let tables =
        (0..).zip(&types).map(|(index, (name, _))| format!("CREATE TABLE type{index} (id INT, v {name});"));
    database.run(&String::from_iter(tables));
    for (index, (name, cases)) in types.iter().enumerate() {
        let feed = insert(database, &format!("type{index}"), &["id", "v"]);
        feed.send_all(cases.iter().enumerate().map(|(id, (value, _))| (id, value.as_row().get(0))));
        let refused = Vec::from_iter((0..cases.len()).filter(|&id| cases[id].1.is_none()));
        assert_eq!(feed.refused_tuples(), refused, "{name}: {:?}", feed.errors());

        let query = format!("SELECT v FROM type{index} WHERE id = ?");
        let lookup = SqlLookup::new(server(database), query, ["id"], ["v"]);
        let feed = Feed::start(&["id"], move || lookup.bolt());
        feed.send_all((0..cases.len()).map(|id| (id,)));
        let expected = cases.iter().filter_map(|(_, found)| found.map(|found| format!("[{found}]")));
        assert_eq!(feed.acked(), Vec::from_iter(expected), "{name}");
    }
}
