//! What an operator does, from the first page to the kill.

use std::fs;

use gale_tests::{Cluster, wait_for, wait_until};
use serde_json::json;

use super::driver::{Browser, ENTER, ESCAPE};
use super::{card, submit};

#[test]
fn an_operator_finds_the_slow_bolt_looks_into_it_rebalances_and_kills() {
    let cluster = Cluster::start(&[2]);
    let browser = Browser::open(&cluster, "");
    browser.see("main", "No topology is running");
    submit(&cluster, "storefront", &[]);

    browser.see(&card("Topologies"), "bottleneck: geocode");
    browser.click("main a", "storefront");
    browser.see(".verdicts", "geocode is the bottleneck");
    browser.see(".verdicts", "the address service answered 503");
    assert_eq!([browser.texts(".node").len(), browser.texts(".flow").len()], [7, 7]);
    wait_until("a rate on every edge", || browser.texts(".flow").iter().all(|rate| rate != "0/s"));
    browser.see("[data-table=bolt] tbody tr:first-child", "geocode");
    browser.see(&card("Failures"), "Failed by geocode");

    browser.click(".node.slow", "geocode");
    browser.see("h1", "geocode");
    browser.see(&card("Own metrics"), "cachedgauge42");
    cluster.write("hang", "");
    browser.see("[data-table=executors] .now .bad", "in execute for ");
    fs::remove_file(cluster.path("hang")).unwrap();

    browser.click(".tabs a", "Tap");
    browser.see(".tuples li", "city \"Tromsø\"");
    browser.click("main button", "Pause");
    browser.see("main button", "Resume");

    browser.click(".tabs a", "Errors");
    browser.see(".errors pre", "the address service answered 503 for ");
    browser.click(".errors a", "Tap this tuple");
    browser.see("h1", "parse");
    let filter = browser.run("return document.querySelector('[aria-label^=Only]').value", json!([]));
    assert!(filter.as_str().unwrap().starts_with('['), "{filter}");
    browser.fill("[aria-label^=Only]", "Quito");
    browser.see(".tuples li", "Quito");
    assert!(browser.texts(".tuples li").iter().all(|tuple| tuple.contains("Quito")));
    browser.go("/#/component?name=storefront&component=geocode&tab=errors");
    browser.click(".errors a", "Log of");
    browser.see(".log mark", "the address service answered 503 for ");
    browser.click("main button", "Follow");
    wait_until("the log's end", || browser.texts(".log mark").is_empty());
    follow_search_and_download(&cluster, &browser);

    browser.click(".trail a", "storefront");
    browser.click("main button", "Rebalance");
    browser.fill("[name=workers]", "2");
    browser.fill("[name='executors:geocode']", &format!("5000{ENTER}"));
    browser.see("dialog [role=alert]", "geocode");
    browser.fill("[name='executors:geocode']", &format!("3{ENTER}"));
    browser.see("#notices", "Rebalancing storefront");
    cluster.running_workers("storefront", 2);
    browser.see(".node", "geocodebolt × 3");

    browser.click("main button", "Kill");
    browser.see("dialog", "Kill storefront?");
    browser.press(ESCAPE);
    wait_until("the question to go", || browser.texts("dialog").is_empty());
    cluster.wait_for("storefront", "it to be active still", |topology| topology["status"] == "ACTIVE");
    browser.click("main button", "Kill");
    browser.click("dialog button", "Kill topology");
    browser.see(&card("Final counts"), "geocode");
    cluster.assert_empty();
    browser.click("main a", "Logs of storefront");
    browser.click("[data-table=logs] a", "worker.log");
    browser.see(".log", "storefront");
    browser.click(".top a", "Logs");
    browser.see("[data-table=logs]", "nimbus.log");
    browser.assert_no_script_errors();
}

fn follow_search_and_download(cluster: &Cluster, browser: &Browser) {
    let first = browser.see(".log", "looked up order");
    let later =
        wait_for("the log to grow", || browser.texts(".log").pop().filter(|text| text.len() > first.len()));
    assert!(later.starts_with(&first), "{first}\nbecame\n{later}");

    browser.fill("[role=search] input", &format!("in Quito{ENTER}"));
    browser.click(".matches a", "in Quito");
    assert_eq!(browser.see(".log mark", "Quito"), "in Quito");

    browser.click("main a", "Download");
    wait_until("the download", || {
        let mut files = fs::read_dir(cluster.path("downloads")).into_iter().flatten().flatten();
        files.any(|file| fs::read_to_string(file.path()).is_ok_and(|text| text.contains(&first)))
    });
}

#[test]
fn the_other_pages_and_actions_work_and_an_outage_is_explained() {
    let mut cluster = Cluster::start(&[1]);
    submit(&cluster, "storefront", &["--forgetful"]);
    let [(port, pid)] = cluster.running_workers("storefront", 1)[..] else { unreachable!() };
    let browser = Browser::open(&cluster, "");

    browser.click(".top a", "Nimbus");
    browser.see(&card("Nimbuses"), &format!(":{}Leader", cluster.nimbus_ports[0]));
    browser.fill("main input", "nimbus.seeds");
    wait_until("one setting to be left", || {
        browser.texts("[data-table=config] tbody th") == ["nimbus.seeds"]
    });

    browser.click(".top a", "Cluster");
    browser.click("[data-table=supervisors] a", ":");
    browser.see(&card("Workers"), &pid.to_string());
    browser.see(&card("Log files"), &format!("{port}/worker.log"));
    browser.click("[data-table=workers] a", "storefront");
    browser.see(".verdicts", "archive neither acks nor fails some tuples");
    let inspected = "return [...document.querySelectorAll('.callout')]
        .find((callout) => callout.textContent.includes('neither acks'))?.querySelector('a').hash";
    wait_until("Inspect to open that bolt", || {
        browser.run(inspected, json!([])).to_string().contains("=archive")
    });
    wait_until("timeouts among the failures", || {
        !browser.see("[data-table=failures] tr", "Timed out").contains("out0")
    });

    browser.click("main button", "Deactivate");
    browser.see(".heading .pill", "Inactive");
    browser.click(".windows a", "All time");
    wait_until("the page to have the exact count", || {
        let listed = cluster.wait_for("storefront", "it to be listed", |_| true);
        let shown = browser.texts(".tiles > :nth-child(2) > :nth-child(2)").concat().replace(',', "");
        shown.parse::<u64>().is_ok_and(|shown| listed["components"]["orders"]["acked"] == shown)
    });
    browser.click("main button", "Activate");
    browser.see(".heading .pill", "Active");

    browser.click(".tabs a", "Logs");
    browser.click("main button", "Set a level");
    browser.fill("[name=logger]", &format!("storefront::geocode{ENTER}"));
    browser.see("[data-table=levels]", "storefront::geocodeDEBUG");
    browser.click("[data-table=levels] button", "Reset");
    browser.see(&card("Log levels"), "usual level");

    browser.click(".tabs a", "Workers");
    browser.click("[data-table=executors] a", "[1-1]");
    browser.see("h1", "Executor [1-1]");
    browser.click("main button", "Restart worker");
    browser.click("dialog button", "Restart now");
    wait_until("a new worker", || cluster.running_workers("storefront", 1)[0].1 != pid);
    assert_eq!(cluster.wait_for("storefront", "it", |_| true)["workers"][0]["restarts"], 1);

    cluster.nimbuses[0].kill();
    browser.see(".stale", "These figures are from");
    browser.see("h1", "Executor [1-1]");
    cluster.nimbuses[0].start();
    wait_until("the warning to go", || browser.texts(".stale .callout").is_empty());
    browser.assert_no_script_errors();
}
