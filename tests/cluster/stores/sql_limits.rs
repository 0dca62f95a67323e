//! The servers' limits, and MySQL's surprises.

use std::process::Stdio;

use gale::connectors::BatchOptions;
use gale::connectors::sql::{SqlInsert, SqlUpsert};
use gale_tests::stores::{Database, Dialect, Feed};
use gale_tests::wait_until;

use super::sql::{insert, server, upsert};
use super::{assert_failed, assert_refused, batches_of};

pub fn check(database: &Database) {
    a_batch_may_have_more_values_than_a_statement(database);
    a_write_that_timed_out_is_not_made_later(database);
    if database.dialect == Dialect::MySql {
        mysql_tables_that_would_go_wrong_are_refused(database);
        a_lax_server_cuts_nothing_and_packets_fit(database);
    }
}

/// The bad row comes last, when most of the batch has been sent and must be rolled back.
fn a_batch_may_have_more_values_than_a_statement(database: &Database) {
    let columns = Vec::from_iter((0..70).map(|index| format!("c{index}")));
    database.run(&format!("CREATE TABLE wide ({} SMALLINT)", columns.join(" SMALLINT, ")));
    let wide = SqlInsert { batch: batches_of(1101), ..SqlInsert::new(server(database), "wide") };
    let feed = Feed::start(&Vec::from_iter(columns.iter().map(String::as_str)), move || wide.bolt());
    feed.send_all((0..1100).chain([40_000]).map(|n| [n; 70]));
    assert_failed(&feed, &[1100], "of range");
    assert_eq!(database.run("SELECT COUNT(*), SUM(c69) FROM wide"), ["1100|604450"]);
}

fn a_write_that_timed_out_is_not_made_later(database: &Database) {
    database.run("CREATE TABLE locked (k INT PRIMARY KEY, n INT); INSERT INTO locked VALUES (1, 0)");
    let (sleep, sessions, end) = match database.dialect {
        Dialect::MySql => {
            ("SLEEP", "SELECT id FROM information_schema.processlist WHERE state = 'User sleep'", "KILL")
        }
        Dialect::Postgres => (
            "pg_sleep",
            "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'",
            "SELECT pg_terminate_backend",
        ),
    };
    let mut holder = database.client(&format!("BEGIN; UPDATE locked SET n = 5; SELECT {sleep}(120)"));
    let mut holder = holder.stderr(Stdio::null()).stdout(Stdio::null()).spawn().unwrap();
    wait_until("the lock", || !database.run(sessions).is_empty());
    let batch = BatchOptions { timeout_secs: 1.5, ..BatchOptions::default() };
    let adding =
        SqlUpsert { add: vec!["n".into()], batch, ..SqlUpsert::new(server(database), "locked", ["k"]) };
    let feed = upsert(&["k", "n"], adding);
    feed.send((1, 1));
    feed.wait_for_error("will try again");
    database.run(&format!("{end}({})", database.run(sessions)[0]));
    holder.wait().unwrap();
    feed.acked();
    assert_eq!(database.run("SELECT n FROM locked"), ["1"]);
}

fn mysql_tables_that_would_go_wrong_are_refused(database: &Database) {
    database.run(
        "CREATE TABLE loose (id SERIAL, k VARCHAR(9) UNIQUE, v INT);
         CREATE TABLE two (k INT PRIMARY KEY, v INT UNIQUE);
         CREATE TABLE prefixed (k VARBINARY(9), v INT, UNIQUE (k(3)));
         CREATE TABLE old (k INT PRIMARY KEY, v INT) ENGINE MyISAM",
    );
    let on = |table: &str| SqlUpsert::new(server(database), table, ["k"]);
    for (table, cause) in [
        ("loose", "would share a row"),
        ("two", "also has the unique index `v`"),
        ("prefixed", "no unique index on exactly"),
        ("old", "is MyISAM"),
    ] {
        assert_refused(&upsert(&["k", "v"], on(table)), cause);
    }
    let feed =
        upsert(&["k", "v"], SqlUpsert { case_insensitive_keys: true, batch: batches_of(2), ..on("loose") });
    feed.deliver([("the", 1), ("The", 2)]);
    assert_eq!(database.run("SELECT v FROM loose"), ["2"]);
}

fn a_lax_server_cuts_nothing_and_packets_fit(database: &Database) {
    database.run("SET GLOBAL max_allowed_packet = 65536, GLOBAL sql_mode = ''; CREATE TABLE big (k TINYINT, v LONGTEXT)");
    let feed = insert(database, "big", &["k", "v"]);
    let sizes = [20_000; 30].into_iter().chain([65_400, 65_536, 10]);
    feed.send_all(sizes.map(|size| (1, "x".repeat(size))).chain([(300, String::new())]));
    assert_failed(&feed, &[31, 33], "max_allowed_packet");
    assert!(!feed.errors().iter().any(|error| error.contains("try again")), "{:?}", feed.errors());
    assert_eq!(database.run("SELECT COUNT(*), SUM(LENGTH(v)) FROM big"), ["32|665410"]);
}
