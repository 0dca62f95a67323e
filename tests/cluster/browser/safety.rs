//! Users' text stays text, and callers get only what their role allows.

use gale_tests::Cluster;
use gale_tests::web::token;
use serde_json::json;

use super::driver::{Browser, ENTER};
use super::{card, submit};
use crate::security::secured;

/// Markup, and the characters that mean something in an address.
const MARKUP: &str = "<img src=x onerror=alert(1)><u>'&amp;#?%2F+";

#[test]
fn markup_in_names_errors_logs_and_tuples_is_shown_as_text() {
    let cluster = Cluster::start(&[1]);
    let name = format!("shop\"{MARKUP}");
    submit(&cluster, &name, &["--suffix", MARKUP]);
    let browser = Browser::open(&cluster, "");
    let shows = |selector: &str, text: &str| {
        browser.see(selector, &format!("{text}{MARKUP}"));
        assert_eq!(browser.texts("main img, u, dialog img, #notices img"), [""; 0]);
    };

    shows(&card("Topologies"), "bottleneck: geocode");
    browser.click("main a", &name);
    shows("h1", "shop\"");
    shows(".verdicts", "geocode");
    shows(&card("Own metrics"), "lookups");
    browser.click("main button", "Rebalance");
    shows("dialog", "parse");
    browser.click("dialog button", "Cancel");

    browser.click(".node", "parse");
    shows(&card("Outputs"), "unused");
    browser.click("[data-table=inputs] a", "Tap");
    shows(".tuples li", "city");
    shows(".tuples li", "Lisbon");

    browser.click(".trail a", &name);
    browser.click(".tabs a", "Errors");
    shows(".errors pre", "Lisbon");
    browser.click(".errors a", "Log of");
    shows(".log", "Lisbon");
    browser.fill("[role=search] input", &format!("{MARKUP}{ENTER}"));
    shows(".matches mark", "");

    browser.click(".trail a", &name);
    browser.click("main button", "Kill");
    browser.click("dialog button", "Kill topology");
    shows("#notices", "Killed shop\"");
    shows(&card("Final counts"), "geocode");
    shows(&card("Errors"), "Lisbon");
    shows("main", "shop\"");
    browser.assert_no_script_errors();
}

#[test]
fn a_reader_signs_in_and_sees_figures_but_no_actions_logs_or_tuples() {
    let cluster = secured(1, 1, &[1]);
    submit(&cluster, "storefront", &[]);
    let browser = Browser::open(&cluster, "/#/topology?name=storefront");

    browser.fill("[name=token]", &format!("guess{ENTER}"));
    browser.see(".sign-in [role=alert]", "token");
    browser.fill("[name=token]", &format!("{}{ENTER}", token(&cluster, false)));
    browser.see(".node", "geocode");
    assert_eq!(browser.texts(".heading button"), [""; 0]);
    browser.click(".tabs a", "Logs");
    browser.see("main", "Logs are for admins");
    browser.go("/#/component?name=storefront&component=orders&tab=tap");
    browser.see("main", "Taps are for admins");
    let refused =
        "const post = {method: 'POST', headers: {'content-type': 'application/json'}, body: arguments[0]};
        const answers = [fetch('api/ui/tap?name=storefront&component=orders'), fetch('api/ui/action', post)];
        return Promise.all(answers).then((all) => all.map((answer) => answer.status))";
    let kill = json!({"action": "kill", "name": "storefront", "id": ""}).to_string();
    assert_eq!(browser.run(refused, json!([kill])), json!([403, 403]));

    browser.click(".top button", "Sign out");
    browser.see(".sign-in", "You are signed out");
    browser.fill("[name=token]", &format!("{}{ENTER}", token(&cluster, true)));
    browser.see(".tuples li", "Lisbon");
    browser.see(".heading button", "Change executors");
    browser.assert_no_script_errors();
}
