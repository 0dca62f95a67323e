//! The pages of a checkpointed topology.

use gale_tests::Cluster;

use super::card;
use super::driver::Browser;
use crate::state::job::Job;

#[test]
fn checkpoints_and_watermarks_take_the_place_of_acks() {
    let cluster = Cluster::start(&[2]);
    let job = Job::start(&cluster, 2, &["-c", "topology.message.timeout.secs=3"]);
    let browser = Browser::open(&cluster, "/#/topology?name=state");
    let (checkpoints, state) = (card("Checkpoints"), card("State and event time"));
    let lacks_trees = |selector: &str| {
        let text = browser.texts(selector).concat();
        assert!(text.contains("Emitted") && !text.contains("Acked") && !text.contains("Complete"), "{text}");
    };

    browser.see(&checkpoints, "written by the latest");
    browser.see(&format!("{state} thead"), "Watermark");
    assert_eq!(browser.texts(&format!("{state} tbody a")), ["results", "visits", "windows"]);
    lacks_trees(&format!(".tiles, .charts, {}, {}", card("Spouts"), card("All windows")));
    job.roll_back("<b>no</b> luck");
    browser.see(&checkpoints, "<b>no</b> luck");
    job.hanging(|| {
        browser.see(".verdicts", "A checkpoint has been under way for over 3s");
        browser.see(&checkpoints, "Under way for");
    });

    browser.click(&format!("{state} a"), "windows");
    browser.see(&format!("{} thead", card("Executors")), "Behind");
    browser.go("/#/component?name=state&component=events");
    browser.see("h1", "events");
    lacks_trees("main");
    browser.assert_no_script_errors();
}
