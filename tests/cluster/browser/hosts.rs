//! Daemons that come and go while a page is open.

use gale_tests::web::{Web, token};
use gale_tests::{Cluster, Signal, wait_until};

use super::driver::{Browser, ENTER};
use super::{card, submit};
use crate::security::secured;

#[test]
fn a_drained_supervisor_has_no_free_slots_and_one_that_is_down_keeps_its_row_and_workers() {
    let mut cluster = Cluster::start(&[1]);
    submit(&cluster, "shop", &[]);
    cluster.add_supervisor(3, &[]);
    let (browser, spare) = (Browser::open(&cluster, ""), cluster.supervisor_ports[1][0]);
    browser.see(".tiles", "1 of 43 free");
    cluster.gale(["drain", &format!("127.0.0.1:{spare}")]).ok();
    browser.see(".tiles", "0 free, 3 drained");

    cluster.wait_for_event(None, &format!("{spare} has joined"));
    cluster.supervisors[0].stop(Signal::TERM);
    let row = browser.see("[data-table=supervisors] tr", "Down since ");
    assert!(row.contains("The worker of shop") && row.contains("still runs there"), "{row}");
    browser.see(".tiles", "1 supervisor up, 1 down");
    browser.see(".tiles", "1 of 40 free");
    browser.click("[data-table=supervisors] a", &cluster.supervisor_ports[0][0].to_string());
    browser.see(&card("Workers"), "Running");
    browser.assert_no_script_errors();
}

#[test]
fn an_open_page_goes_on_through_a_failover() {
    let mut cluster = Cluster::start_with(1, 2, &[1]);
    submit(&cluster, "shop", &[]);
    let browser = Browser::open(&cluster, "/#/topology?name=shop&tab=events");
    browser.see(&card("Events"), "geocode fails");
    let copy = cluster.home("nimbus", cluster.nimbus_ports[1]).join("timeline");
    wait_until("the copy", || {
        std::fs::read(&copy).is_ok_and(|it| String::from_utf8_lossy(&it).contains("submitted"))
    });
    cluster.nimbuses[0].kill();
    cluster.nimbuses[1].wait_for_line("this nimbus leads");
    browser.click("main button", "Deactivate");
    assert!(browser.see(&card("Events"), "Deactivated").contains("Submitted"));
    assert_eq!(browser.texts(".stale .callout"), [""; 0]);
    browser.assert_no_script_errors();
}

#[test]
fn a_browser_that_trusts_only_the_uis_own_certificate_signs_in_and_out() {
    let cluster = secured(1, 1, &[]);
    let fingerprint = cluster.shell(
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=ui -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem
         openssl pkey -in key.pem -pubout -outform der | openssl dgst -sha256 -binary | base64",
    );
    let trust = format!("--ignore-certificate-errors-spki-list={}", fingerprint.trim());
    let browser =
        Browser::open_with(&cluster, Web::ui(&cluster, &["gale.ui.tls.dir=."]), "/#/nimbus", &[&trust]);
    browser.fill("[name=token]", &format!("{}{ENTER}", token(&cluster, true)));
    browser.see(&card("Nimbuses"), "Leader");
    browser.click(".top button", "Sign out");
    browser.see(".sign-in", "The token itself stays valid");
    browser.fill("[name=token]", &format!("{}{ENTER}", token(&cluster, false)));
    browser.see(&card("Nimbuses"), "Leader");
    browser.assert_no_script_errors();
}
