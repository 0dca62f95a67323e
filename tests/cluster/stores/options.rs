//! Options and secrets, as people write them.

use gale::connectors::Secret;
use gale::connectors::redis::{RedisFilter, RedisIncrement, RedisLookup, RedisStore};
use gale::connectors::sql::{SqlInsert, SqlLookup, SqlUpsert};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::options;

#[test]
fn a_secret_is_read_from_where_it_is_and_never_shown() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\u{feff}hunter2 \r\n").unwrap();
    let package = std::env::var("CARGO_PKG_NAME").unwrap();
    for (given, expected) in [
        (json!("hunter2"), "hunter2"),
        (json!({"file": file.path()}), "hunter2 "),
        (json!({"env": "CARGO_PKG_NAME"}), &package),
    ] {
        let secret: Secret = options(given);
        assert_eq!(secret.reveal().unwrap(), expected);
        assert!(!format!("{secret:?}").contains(expected.trim()));
    }
    assert!(Secret::env("GALE_UNSET").reveal().unwrap_err().to_string().contains("`GALE_UNSET` is not set"));
    for wrong in
        [json!(987_654), json!({"987654": "a"}), json!({"env": "A", "file": "987654"}), json!(["987654"])]
    {
        let error = serde_json::from_value::<Secret>(wrong).unwrap_err().to_string();
        assert!(error.contains("{env: NAME}") && !error.contains("987654"), "{error}");
    }
}

/// Lays each change over good options, and expects a refusal.
#[track_caller]
fn refuses<T: DeserializeOwned>(check: fn(&T) -> gale::Result<()>, good: Value, cases: &[(Value, &str)]) {
    check(&options(good.clone())).unwrap();
    for (change, cause) in cases {
        let mut given = good.clone();
        given.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        let result = serde_json::from_value(given).map_err(gale::Error::from).and_then(|given| check(&given));
        let error = format!("{:#}", result.expect_err(cause));
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn wrong_redis_options_are_refused_without_io() {
    let good = json!({"server": {"url": "redis://:hunter2@127.0.0.1"}, "key_field": "k"});
    let mut store = good.clone();
    store["value_field"] = "v".into();
    assert!(!format!("{:?}", options::<RedisStore>(store.clone())).contains("hunter2"));
    let cases = [
        (json!({"expire": 5}), "unknown field `expire`"),
        (json!({"expire_secs": 0}), "at least 1"),
        (json!({"data_type": "HASH"}), "needs `additional_key`"),
        (json!({"additional_key": "a"}), "no place for `additional_key`"),
        (json!({"server": {}}), "exactly one of"),
        (json!({"server": {"url": "hunter2@127.0.0.1"}}), "must be like redis://"),
        (json!({"server": {"url": "redis://user:12/hunter2@127.0.0.1"}}), "percent-encode"),
        (json!({"server": {"url": "redis://127.0.0.1", "tls": {"ca_file": "a"}}}), "rediss://"),
        (json!({"server": {"cluster": ["redis://127.0.0.1"], "database": 1}}), "only database 0"),
        (json!({"server": {"sentinel": {"master": "m", "urls": []}}}), "is empty"),
        (json!({"batch": {"max_records": 0}}), "batch.max_records"),
        (json!({"batch": {"timeout_secs": -1}}), "batch.timeout_secs"),
    ];
    refuses(RedisStore::check, store, &cases);
    refuses(RedisIncrement::check, good.clone(), &[(json!({"data_type": "list"}), "can be incremented")]);
    refuses(RedisLookup::check, good.clone(), &[(json!({"output_field": "k"}), "`k` is named twice")]);
    refuses(RedisFilter::check, good, &[(json!({"data_type": "set"}), "SISMEMBER")]);
}

#[test]
fn wrong_sql_options_are_refused_without_io() {
    let server = json!({"url": "postgres://gale:hunter2@127.0.0.1/db"});
    let cases = [
        (json!({"server": {"url": "jdbc:mysql://gale:hunter2@127.0.0.1/db"}}), "without `jdbc:`"),
        (json!({"table": "a.b.c"}), "`schema.name`"),
        (json!({"columns": ["a", "a"]}), "`a` is named twice"),
        (json!({"columns": ["a"], "fields": ["x", "y"]}), "one field for each"),
    ];
    refuses(SqlInsert::check, json!({"server": server, "table": "t"}), &cases);
    let cases = [
        (json!({"key": []}), "at least one column"),
        (json!({"add": ["k"]}), "`k` is named twice"),
        (json!({"columns": ["v"]}), "`k` is not among the columns"),
    ];
    refuses(SqlUpsert::check, json!({"server": server, "table": "t", "key": ["k"]}), &cases);
    let lookup = json!({"server": server, "query": "SELECT ?", "parameters": ["k"], "output_fields": ["v"]});
    let cases = [(json!({"keep": ["v"]}), "`v` is named twice"), (json!({"parameters": []}), "at least one")];
    refuses(SqlLookup::check, lookup, &cases);
}
