//! Actions do what the page showed, and the page tells how they ended.

use gale_tests::Cluster;

use super::driver::Browser;
use super::{card, submit};
use crate::health::{break_sink, start_copy};
use crate::numbers;

#[test]
fn a_double_click_acts_once_and_a_kill_spares_a_new_topology_of_the_same_name() {
    let cluster = Cluster::start(&[1]);
    submit(&cluster, "shop", &[]);
    let browser = Browser::open(&cluster, "/#/topology?name=shop");
    browser.double_click("main button", "Deactivate");
    browser.see(".heading .pill", "Inactive");
    assert!(!cluster.wait_for_event(Some("shop"), "deactivated").contains(" activated"));

    browser.click("main button", "Kill");
    browser.see("dialog", "Kill shop?");
    cluster.gale(["kill", "shop", "-w", "0"]).ok();
    submit(&cluster, "shop", &[]);
    browser.click("dialog button", "Kill topology");
    browser.see("dialog [role=alert]", &format!("now belongs to {}", cluster.id_of("shop")));
    assert_eq!(cluster.wait_for("shop", "it", |_| true)["status"], "ACTIVE");
    browser.assert_no_script_errors();
}

#[test]
fn a_loss_is_cleared_and_a_job_that_ends_shows_its_outcome_counts_and_events() {
    let cluster = Cluster::start(&[1]);
    let tally = numbers::start(&cluster, 1, &[]);
    let browser = Browser::open(&cluster, "/#/topology?name=numbers");
    cluster.gale(["rebalance", numbers::NAME]).ok();
    browser.see(".verdicts", "in the memory of sinkLast at ");
    browser.click(".verdicts button", "Clear");
    cluster.wait_for(numbers::NAME, "no loss", |it| it["losses"][0].is_null());

    numbers::finish_without_loss(&cluster);
    browser.see(".heading .pill", "Finished");
    let acked = browser.see("[data-table=final] tbody tr:first-child td:nth-child(4)", "");
    assert_eq!(acked.replace(',', ""), tally.sent.count().to_string());
    browser.see(&card("Events"), "Its losses were cleared");
    browser.click(".top a", "Cluster");
    browser.see(&card("Recently ended"), "numbersFinished");
    browser.click(".top a", "Events");
    browser.see(&card("Events"), "has taken the lead");
    for address in ["/#/topology", "/#/executor?name=numbers&component=sink&task=x", "/#/topology?name=never"]
    {
        browser.go(address);
        assert!(!browser.see("main", "Not found").contains("deserialize"));
    }
    browser.assert_no_script_errors();
}

#[test]
fn a_sink_that_is_down_is_named_on_each_page() {
    let cluster = Cluster::start(&[1]);
    start_copy(&cluster, &[]);
    break_sink(&cluster);
    let browser = Browser::open(&cluster, "");
    browser.see(&card("Topologies"), "outage");
    browser.click("main a", "copy");
    assert!(!browser.see(".verdicts", "copy waits for its service").contains("Nothing holds"));
    browser.see(".node.failing", "outage");
    browser.click(".verdicts a", "Inspect");
    browser.see(".heading", "Bolt");
    browser.see(".verdicts", "Bring the service back");
    browser.assert_no_script_errors();
}
