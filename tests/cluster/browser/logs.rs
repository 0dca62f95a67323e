//! Reading and searching logs that are long, rotated or out of reach.

use std::fs;

use gale_tests::{Cluster, Signal, wait_until};
use serde_json::json;

use super::driver::{Browser, ENTER};

const LOG: &str = "logs/workers-artifacts/old-1-1/6700/worker.log";

/// Opens the cluster's one supervisor, and waits until it lists the log.
fn open_supervisor(cluster: &Cluster) -> Browser {
    let browser = Browser::open(cluster, "");
    browser.click("[data-table=supervisors] a", ":");
    browser.see("[data-table=logs]", "old-1-1");
    browser
}

/// Presses a button until the page has this text.
fn page_until(browser: &Browser, button: &str, last: &str) {
    while let shown = browser.see(".log", "")
        && !shown.contains(last)
    {
        browser.click("footer button", button);
        wait_until("more lines", || browser.see(".log", "") != shown);
    }
}

#[test]
fn a_long_log_pages_both_ways_from_a_match_without_losing_a_byte() {
    let cluster = Cluster::start(&[1]);
    let line = |n: usize| format!("línea {n} {}\n", "風".repeat(if n == 4000 { 50_000 } else { n % 13 }));
    let lines = String::from_iter((0..8000).map(line));
    cluster.write(LOG, &lines);
    let browser = open_supervisor(&cluster);

    browser.fill("[role=search] input", &format!("nea 4321 {ENTER}"));
    browser.click(".matches a", "127.0.0.1 old-1-1/6700/worker.log");
    browser.see(".log mark", "nea 4321 ");
    browser.see(".heading", "on 127.0.0.1");
    page_until(&browser, "Earlier", "The start of this line is further up");
    page_until(&browser, "Earlier", "línea 0 \n");
    page_until(&browser, "Later", "línea 7999 ");
    assert!(browser.see(".log", "línea") == lines, "the page shows other lines than the file has");
    browser.assert_no_script_errors();
}

#[test]
fn a_match_is_found_after_a_rotation_and_a_log_opens_at_its_start_or_a_time() {
    let cluster = Cluster::start(&[1]);
    let line = |n| {
        format!("2030-01-01T{:02}:{:02}:00.000000Z INFO minute {n} {}\n", n / 60, n % 60, "-".repeat(900))
    };
    cluster.write(LOG, String::from_iter((0..1440).map(line)));
    let browser = open_supervisor(&cluster);
    browser.fill("[role=search] input", &format!("minute 700 {ENTER}"));
    browser.see(".matches a", "minute 700");
    fs::rename(cluster.path(LOG), cluster.path(format!("{LOG}.1"))).unwrap();
    cluster.write(LOG, "2030-01-02T00:00:00.000000Z INFO a new file\n");
    browser.click(".matches a", "minute 700");
    browser.see(".log mark", "minute 700 ");
    browser.see(".heading", "worker.log.1");

    let noon = "const noon = new Date('2030-01-01T12:00:00Z');
        document.querySelector('[name=time]').valueAsNumber = noon - 60000 * noon.getTimezoneOffset()";
    browser.run(noon, json!([]));
    browser.click("footer button", "Go to time");
    browser.see(".log mark", "INFO minute 720 ");
    browser.click("footer button", "Start");
    browser.see(".log", "INFO minute 0 ");
    browser.assert_no_script_errors();
}

#[test]
fn a_host_that_is_down_is_named_by_a_followed_log_a_download_and_a_search() {
    let mut cluster = Cluster::start(&[1]);
    cluster.write(LOG, "the last line\n");
    let browser = open_supervisor(&cluster);
    browser.click("[data-table=logs] a", "old-1-1");
    browser.see(".log", "the last line");
    cluster.wait_for_event(None, "has joined");
    cluster.supervisors[0].stop(Signal::TERM);
    let down = format!("upervisor at 127.0.0.1:{} is down", cluster.supervisor_ports[0][0]);
    browser.see(".callout", &down);
    browser.see(".log", "the last line");
    browser.click("main a", "Download");
    browser.see("#notices", "Cannot download the log");

    browser.click(".top a", "Logs");
    browser.fill("[role=search] input", &format!("nowhere to be found{ENTER}"));
    browser.see(".matches", "0 matches, in the logs that could be read");
    browser.see(".matches .callout", &down);
    browser.assert_no_script_errors();
}
