//! Inserts and upserts on both servers. Starting one is slow, so each test runs many cases.

use std::collections::BTreeMap;

use gale::connectors::sql::{SqlBolt, SqlExecute, SqlInsert, SqlLookup, SqlServer, SqlUpsert};
use gale_tests::stores::conformance::{self, FIELDS, Sink, WRONG_SECRET};
use gale_tests::stores::{Database, Dialect, Feed};
use serde_json::{Value, json};

use super::{assert_failed, assert_refused, batches_of, sql_limits, sql_lookups, sql_types};

pub fn server(database: &Database) -> SqlServer {
    SqlServer::new(database.url())
}

pub fn insert(database: &Database, table: &str, fields: &[&str]) -> Feed {
    let insert = SqlInsert::new(server(database), table);
    Feed::start(fields, move || insert.bolt())
}

pub fn upsert(fields: &[&str], upsert: SqlUpsert) -> Feed {
    Feed::start(fields, move || upsert.bolt())
}

struct Records(Database);

fn records(server: SqlServer) -> impl Fn() -> SqlBolt + Send + Sync + 'static {
    let (columns, fields) = (vec!["k".into(), "v".into()], FIELDS.map(String::from).into());
    let insert = SqlInsert { columns, fields, ..SqlInsert::new(server, "records") };
    move || insert.bolt()
}

impl Sink for Records {
    type Bolt = SqlBolt;

    fn bolt(&self) -> impl Fn() -> SqlBolt + Send + Sync + 'static + use<> {
        records(server(&self.0))
    }

    fn misconfigured(&self) -> (impl Fn() -> SqlBolt + Send + Sync + 'static + use<>, &'static str) {
        (records(SqlServer { password: Some(WRONG_SECRET.into()), ..server(&self.0) }), "SQLSTATE 28")
    }

    fn bad_record(&mut self) -> ([Value; 2], &'static str) {
        (["-1".into(), "x".repeat(101).into()], "too long")
    }

    fn stored_keys(&mut self) -> Vec<String> {
        self.0.run("SELECT k FROM records")
    }

    fn stop(&mut self) {
        self.0.server.stop();
    }

    fn start(&mut self) {
        self.0.server.start();
    }
}

fn conforms(dialect: Dialect) {
    let database = Database::start(dialect);
    database.run("CREATE TABLE records (k BIGINT, v VARCHAR(100))");
    conformance::check(&mut Records(database));
}

#[test]
fn mysql_conforms() {
    conforms(Dialect::MySql);
}

#[test]
fn postgres_conforms() {
    conforms(Dialect::Postgres);
}

fn runs_every_case(dialect: Dialect) {
    let database = Database::start(dialect);
    names_and_values_stay_text(&database);
    upserts_match_a_model(&database);
    a_key_that_is_spelt_two_ways_is_one_row(&database);
    a_statement_of_ones_own_runs_for_each_tuple(&database);
    times_that_a_key_cannot_tell_apart_are_refused(&database);
    a_bad_setup_is_named(&database);
    a_dropped_table_is_waited_for(&database);
    sql_types::check(&database);
    sql_lookups::check(&database);
    sql_limits::check(&database);
}

#[test]
fn mysql_writes_and_reads() {
    runs_every_case(Dialect::MySql);
}

#[test]
fn postgres_writes_and_reads() {
    runs_every_case(Dialect::Postgres);
}

#[test]
fn postgres_refuses_one_row_with_the_state_of_a_wrong_statement() {
    let database = Database::start(Dialect::Postgres);
    database.run(
        "CREATE TABLE picky (k INT, words TSQUERY); CREATE USER clerk PASSWORD 'pw'; GRANT INSERT ON picky TO clerk;
         ALTER TABLE picky ENABLE ROW LEVEL SECURITY; CREATE POLICY mine ON picky WITH CHECK (k <> 1);
         CREATE FUNCTION fail() RETURNS trigger AS $$ BEGIN RAISE SQLSTATE 'XX000'; END $$ LANGUAGE plpgsql;
         CREATE TRIGGER fail BEFORE INSERT ON picky FOR EACH ROW WHEN (NEW.k = 3) EXECUTE FUNCTION fail()",
    );
    let url = format!("postgres://clerk:pw@127.0.0.1:{}/postgres", database.server.port);
    let insert = SqlInsert::new(SqlServer::new(url), "picky");
    let feed = Feed::start(&["k", "words"], move || insert.bolt());
    feed.send_all([(0, "a"), (1, "b"), (2, "c & &"), (3, "d"), (4, "e")]);
    assert_eq!(feed.refused_tuples(), [1, 2, 3]);
    database.run("REVOKE INSERT ON picky FROM clerk");
    feed.send((5, "f"));
    feed.wait_for_error("permission denied");
    database.run("GRANT INSERT ON picky TO clerk");
    gale_tests::wait_until("the row", || database.run("SELECT k FROM picky ORDER BY k") == ["0", "4", "5"]);
}

#[test]
fn a_stock_pgbouncer_serves_gale_and_keeps_nothing_of_it() {
    let database = Database::start(Dialect::Postgres);
    database.run("CREATE TABLE pooled (k INT PRIMARY KEY, v INT CHECK (v > 0))");
    let pooler = database.pgbouncer();
    let options = SqlUpsert::new(server(&pooler), "pooled", ["k"]);
    let writers = [(); 2].map(|()| upsert(&["k", "v"], options.clone()));
    for k in 0..6 {
        writers[k % 2].deliver([(k, 1)]);
    }
    writers[0].send((9, 0));
    assert_failed(&writers[0], &[3], "check constraint");
    let lookup = SqlLookup::new(
        server(&pooler),
        "SELECT current_setting('statement_timeout') <> '0' FROM pooled WHERE k = ?",
        ["k"],
        ["v"],
    );
    let feed = Feed::start(&["k"], move || lookup.bolt());
    feed.send((5,));
    assert_eq!(feed.acked(), ["[true]"]);
    crate::exactly_once::contract::check_store(&pooler.url()).unwrap();
    let left = "SELECT current_setting('statement_timeout'), count(*) FROM pg_prepared_statements";
    assert_eq!(pooler.run(left), ["0|0"]);
}

#[test]
fn a_ca_file_is_checked_whatever_the_mode() {
    let database = Database::start(Dialect::Postgres);
    let path = |name: &str| database.server.folder().join(name).display().to_string();
    for name in ["server", "stranger"] {
        let mut openssl = std::process::Command::new("openssl");
        openssl.args("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=db".split(' '));
        openssl.args(["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]);
        openssl.args([
            "-keyout",
            &path(&format!("data/{name}.key")),
            "-out",
            &path(&format!("data/{name}.crt")),
        ]);
        assert!(openssl.output().unwrap().status.success());
    }
    let owner = std::os::unix::fs::MetadataExt::uid(&std::fs::metadata(path("data")).unwrap());
    std::os::unix::fs::chown(path("data/server.key"), Some(owner), None).unwrap();
    database.run("CREATE TABLE secured (k INT)");
    database.run("ALTER SYSTEM SET ssl = on");
    gale_tests::wait_until("TLS", || {
        database.run("SELECT ssl FROM pg_stat_ssl, pg_reload_conf() WHERE pid = pg_backend_pid()") == ["t"]
    });
    for mode in ["", "sslmode=require&"] {
        let trusting = |name: &str| {
            let url = format!("{}?{mode}sslrootcert={}", database.url(), path(&format!("data/{name}.crt")));
            let insert = SqlInsert::new(SqlServer::new(url), "secured");
            Feed::start(&["k"], move || insert.bolt())
        };
        trusting("server").deliver([(1,)]);
        assert_refused(&trusting("stranger"), "invalid peer certificate");
    }
}

fn names_and_values_stay_text(database: &Database) {
    let (table, column, value) = ("Odd `one\" ?", "select; $1", "'); DROP TABLE t; -- \\ ? é😀");
    let (quoted_table, quoted_column, schema) = match database.dialect {
        Dialect::MySql => ("`Odd ``one\" ?`", "`select; $1`", "gale"),
        Dialect::Postgres => ("\"Odd `one\"\" ?\"", "\"select; $1\"", "public"),
    };
    database.run(&format!("CREATE TABLE {quoted_table} ({quoted_column} TEXT)"));
    let feed = insert(database, &format!("{schema}.{table}"), &[column]);
    feed.deliver([(value,)]);
    assert_eq!(database.run(&format!("SELECT * FROM {quoted_table}")), [value]);
}

/// Two writers share few keys, in batches that have each key many times.
fn upserts_match_a_model(database: &Database) {
    let key = if database.dialect == Dialect::MySql { "VARBINARY(9)" } else { "TEXT" };
    database.run(&format!(
        "CREATE TABLE sums (k {key} PRIMARY KEY, n BIGINT, amount DECIMAL(20, 2), latest INT)"
    ));
    let sums = SqlUpsert {
        add: vec!["n".into(), "amount".into()],
        ..SqlUpsert::new(server(database), "sums", ["k"])
    };
    let writers = [
        upsert(&["k", "n", "amount", "latest"], SqlUpsert { batch: batches_of(100), ..sums.clone() }),
        upsert(&["k", "n", "amount"], SqlUpsert { batch: batches_of(50), ..sums }),
    ];
    let (mut random, mut model) = (fastrand::Rng::with_seed(6), BTreeMap::<&str, (i64, i64, i64)>::new());
    for latest in 0..2000 {
        let key = ["The", "the", "thé", "the ", "a", "b"][random.usize(..6)];
        let (n, cents) = (random.i64(-9..9), random.i64(-500..900));
        let row = model.entry(key).or_default();
        *row = (row.0 + 2 * n, row.1 + 2 * cents, latest);
        writers[0].send((key, n, cents as f64 / 100.0, latest));
        writers[1].send((key, n, format!("{:.2}", cents as f64 / 100.0)));
    }
    writers.iter().for_each(|writer| _ = writer.acked());
    let rows = model
        .iter()
        .map(|(key, (n, cents, latest))| format!("{key}|{n}|{:.2}|{latest}", *cents as f64 / 100.0));
    assert_eq!(database.run("SELECT * FROM sums ORDER BY k"), Vec::from_iter(rows));
}

fn a_key_that_is_spelt_two_ways_is_one_row(database: &Database) {
    database.run("CREATE TABLE spelt (k INT PRIMARY KEY, v INT CHECK (v > 0))");
    let spelt = SqlUpsert { batch: batches_of(6), ..SqlUpsert::new(server(database), "spelt", ["k"]) };
    let feed = upsert(&["k", "v"], spelt.clone());
    feed.send_all(
        [json!([1, 1]), json!(["01", 2]), json!([null, 3]), json!([2, 4]), json!([2, -5]), json!([3, 6])]
            .map(|row| [row[0].clone(), row[1].clone()]),
    );
    assert_failed(&feed, &[2, 4], "field `k` is null");
    // With nothing but the key, an upsert is an insert that skips rows which exist.
    let feed = upsert(&["k"], SqlUpsert { batch: batches_of(2), ..spelt });
    feed.deliver([(3,), (4,)]);
    assert_eq!(database.run("SELECT * FROM spelt ORDER BY k"), ["1|2", "2|4", "3|6", "4|NULL"]);

    let collation = if database.dialect == Dialect::MySql { "COLLATE utf8mb4_bin" } else { "" };
    for (table, key, spellings) in [
        ("decimals", "DECIMAL(3, 1)".to_owned(), ["1.0", "1"]),
        ("padded", format!("CHAR(2) {collation}"), ["a ", "a"]),
    ] {
        database.run(&format!("CREATE TABLE {table} (k {key} PRIMARY KEY, v INT)"));
        let options = SqlUpsert { batch: batches_of(2), ..SqlUpsert::new(server(database), table, ["k"]) };
        let feed = upsert(&["k", "v"], options);
        feed.deliver(spellings.into_iter().zip(1..));
        assert_eq!(database.run(&format!("SELECT v FROM {table}")), ["2"]);
    }
}

fn a_statement_of_ones_own_runs_for_each_tuple(database: &Database) {
    database
        .run("CREATE TABLE stock (id INT, n INT CHECK (n >= 0)); INSERT INTO stock VALUES (1, 10), (2, 10)");
    let take = SqlExecute::new(server(database), "UPDATE stock SET n = n - ? WHERE id = ?;", ["n", "id"]);
    let take = SqlExecute { batch: batches_of(4), ..take };
    let feed = Feed::start(&["id", "n"], move || take.bolt());
    feed.send_all([(1, 6), (2, 1), (1, 6), (1, 3)]);
    assert_eq!(feed.refused_tuples(), [2]);
    assert_eq!(database.run("SELECT n FROM stock ORDER BY id"), ["1", "9"]);
}

fn times_that_a_key_cannot_tell_apart_are_refused(database: &Database) {
    database.run("CREATE TABLE moments (k TIMESTAMP(1) PRIMARY KEY, v INT)");
    let feed = upsert(&["k", "v"], SqlUpsert::new(server(database), "moments", ["k"]));
    feed.send_all([("2024-02-29T12:00:00.100Z", 1), ("2024-02-29T12:00:00.120Z", 2)]);
    assert_failed(&feed, &[1], "the key keeps 1 digits of a second");
}

fn a_bad_setup_is_named(database: &Database) {
    database.run("CREATE TABLE plain (k INT, v INT)");
    assert_refused(&insert(database, "absent", &["k"]), "absent");
    assert_refused(&insert(database, "plain", &["w"]), "has no column `w` (columns: ");
    assert_refused(&upsert(&["k", "v"], SqlUpsert::new(server(database), "plain", ["k"])), "no unique");
}

fn a_dropped_table_is_waited_for(database: &Database) {
    database.run("CREATE TABLE renamed (k INT)");
    let feed = insert(database, "renamed", &["k"]);
    feed.deliver([(1,)]);
    database.run("DROP TABLE renamed");
    feed.send((2,));
    feed.wait_for_error("renamed");
    database.run("CREATE TABLE renamed (k TEXT)");
    feed.acked();
    assert_eq!(database.run("SELECT * FROM renamed"), ["2"]);
}
