//! The HBase connectors against HBase itself. What they write is read by HBase's Java client.

mod bolts;
mod gateways;
mod scan;

use std::fs;

use gale::Result;
use gale::connectors::hbase::HBaseMap;
use gale_tests::hbase::HBase;
use gale_tests::{Cluster, assert_says, wait_for};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::exactly_once::contract::{assert_refused, check_map, entry, open_map};

/// Options as the registry reads them, with this server.
#[track_caller]
fn options<T: DeserializeOwned>(address: &str, mut json: Value) -> T {
    json["server"] = json!({"address": address});
    serde_json::from_value(json).unwrap()
}

#[test]
#[ignore = "make test-hadoop"]
fn a_map_keeps_the_contract_and_only_its_own_tables() -> Result<()> {
    let mut hbase = HBase::start();
    let counts = HBaseMap::new(hbase.server(), "counts");
    let mut map = wait_for("the new tables", || open_map(&counts).inspect_err(|it| eprintln!("{it:#}")).ok());
    check_map(&counts)?;
    let rows = hbase.run("scan counts m:txid:long");
    assert!(["cat|2", "undone|2"].iter().all(|row| rows.iter().any(|found| found == row)));
    assert!(hbase.run("scan counts m:value:text").iter().any(|row| row == "cat|42"));

    let keys = [String::new(), "k".repeat(100_000), "gone".into(), "edited".into()];
    assert!(map.put(&keys.clone().map(|key| (key, entry(1, 5, "1"))))?);
    assert_eq!(map.get(&keys)?, vec![Some(entry(1, 5, "1")); 4]);
    hbase.run("delete counts gone");
    assert_refused(map.put(&[("gone".into(), entry(2, 6, "2"))]), "the row `gone` was deleted");
    hbase.run("put counts edited m:value:text:7");
    assert_refused(map.get(&keys[3..]), "the record of `edited` is damaged");

    hbase.run("create theirs m");
    assert_refused(open_map(&HBaseMap::new(hbase.server(), "theirs")), "gale.layout");
    assert_refused(open_map(&HBaseMap::new(hbase.server(), "nowhere:counts")), "cannot create");
    Ok(())
}

#[test]
#[ignore = "make test-hadoop"]
fn the_documented_examples_do_what_their_section_says() -> Result<()> {
    let (mut hbase, here) = (HBase::start(), Cluster::plan(0, 0));
    let page =
        include_str!("../../../../docs/connectors/hbase.md").replace("localhost:9090", &hbase.address());
    let run = |name: &str| {
        let rest = page.split_once(&format!("```yaml\nname: {name}\n")).unwrap().1;
        fs::write(here.path("job.yaml"), format!("name: {name}\n{}", rest.split("```").next().unwrap()))
            .unwrap();
        let outcome = here.gale(["local", "job.yaml", "--local-ttl", "0"]);
        assert!(outcome.status.success(), "{outcome:?}");
        outcome.stderr
    };
    hbase.run("create words seen totals");
    fs::write(here.path("words.txt"), "wind\nsea\nwind\n")?;
    run("hbase-write");
    assert_eq!(hbase.run("scan words totals:count:long seen:offset:int"), ["sea|1|5", "wind|2|9"]);
    assert_says(run("hbase-read"), &["[sea, 1, 5]", "[wind, 2, 9]"]);
    assert_eq!(page.matches("```yaml\nname: hbase-").count(), 2);
    Ok(())
}
