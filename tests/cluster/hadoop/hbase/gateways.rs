//! Each way in which HBase's gateways can be set up.

use gale::Result;
use gale::connectors::hbase::{HBaseCounter, HBaseMap, HBasePut};
use gale_tests::assert_says;
use gale_tests::hbase::{HBase, server_of};
use gale_tests::hdfs::{start_kdc, write_core_site};
use gale_tests::stores::Feed;
use gale_tests::stores::conformance::FIELDS;
use serde_json::json;
use tempfile::{TempDir, tempdir};

use super::options;
use crate::exactly_once::contract::{entry, open_map};

#[test]
#[ignore = "make test-hadoop"]
fn frames_work_and_a_gateway_that_demands_more_is_told_apart() -> Result<()> {
    let mut hbase = HBase::start();
    hbase.run("create table f");
    let gateway = hbase.gateway(tempdir()?, "thrift2", &["-hsha"]);
    let (put, counter) = (
        HBasePut::new(server_of(&gateway), "table", "key", "f"),
        HBaseCounter::new(server_of(&gateway), "table", "key", "f"),
    );
    let feeds = [Feed::start(&FIELDS, move || put.bolt()), Feed::start(&FIELDS, move || counter.bolt())];
    for feed in &feeds {
        feed.send(("large", "v".repeat(3 << 20)));
        feed.send_all((0..100).map(|key| (key.to_string(), "v".repeat(50_000))));
    }
    assert_eq!(feeds.each_ref().map(Feed::settle), [vec![0], vec![]]);
    feeds[0].wait_for_error("does not fit in a frame of 2 MiB");
    let rows = hbase.run("scan table f:count:long f:value:text");
    assert_eq!(rows.iter().filter(|row| row.ends_with(&format!("|1|{}", "v".repeat(50_000)))).count(), 100);
    assert!(open_map(&HBaseMap::new(server_of(&gateway), "map"))?.put(&[("a".into(), entry(1, 1, "1"))])?);
    drop(gateway);

    let assert_refused = |folder: TempDir, kind: &str, options: &[&str], cause: &str| {
        let gateway = hbase.gateway(folder, kind, options);
        let put = HBasePut::new(server_of(&gateway), "table", "key", "f");
        let feed = Feed::start(&FIELDS, move || put.bolt());
        feed.send(("key", "value"));
        assert_says(feed.refusal(), &[cause]);
    };
    assert_refused(tempdir()?, "thrift", &[], "the gateway of `hbase thrift`");
    assert_refused(tempdir()?, "thrift2", &["--compact"], "the compact protocol");
    assert_refused(tempdir()?, "thrift2", &["--compact", "--framed"], "the compact protocol");
    assert_refused(tempdir()?, "thrift2", &["-Dhbase.regionserver.thrift.http=true"], "speaks HTTP");

    let folder = tempdir()?;
    let _kdc = start_kdc(folder.path());
    write_core_site(folder.path(), &[("hadoop.security.authentication", "kerberos")]);
    let secured = [
        "-Dhbase.security.authentication=kerberos",
        "-Dhbase.thrift.security.qop=authentication",
        "-Dhbase.thrift.keytab.file=keytab",
        "-Dhbase.thrift.kerberos.principal=hdfs/localhost@EXAMPLE.COM",
    ];
    assert_refused(folder, "thrift2", &secured, "demands SASL (Kerberos)");
    Ok(())
}

#[test]
fn wrong_options_are_refused_without_a_server() {
    let base = json!({"table": "a:b.c", "row_field": "key", "family": "f", "columns": ["n"]});
    options::<HBaseCounter>("localhost:9090", base.clone()).check().unwrap();
    for (address, key, value, cause) in [
        ("http://localhost:9090", "family", json!("f"), "host:port"),
        ("localhost", "family", json!("f"), "host:port"),
        ("localhost:9090", "table", json!("my table"), "is no table of HBase"),
        ("localhost:9090", "table", json!(":t"), "is no table of HBase"),
        ("localhost:9090", "family", json!(""), "family is empty"),
        ("localhost:9090", "columns", json!(["n", "g:n"]), "`n` is named twice"),
        ("localhost:9090", "types", json!({"m": "long"}), "`types` names `m`"),
        ("localhost:9090", "types", json!({"n": "int"}), "always `long`"),
    ] {
        let mut json = base.clone();
        json[key] = value;
        assert_says(options::<HBaseCounter>(address, json).check().unwrap_err().to_string(), &[cause]);
    }
}
