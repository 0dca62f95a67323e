//! A jar under Gale's daemons.

use gale_tests::tally::Audit;
use gale_tests::{assert_says, wait_until};

use super::*;

#[test]
fn tuples_cross_workers_once_through_a_tap_a_rebalance_and_a_kill() {
    let cluster = Cluster::start(&[3]);
    let tally = start_numbers(&cluster, 2);
    assert_says(cluster.gale(["tap", "numbers", "relay", "-n", "1"]).ok(), &["acme.Numbers$Parcel@"]);
    cluster.gale(["rebalance", "numbers", "-n", "3", "-e", "sink=3"]).ok();
    tally.wait_for_progress();
    cluster.write("stop", "");
    let has_all = || (0..tally.sent.count()).all(|number| tally.acked.get(number) > 0);
    wait_until("the last acks", has_all);
    wait_until("exact counts", || {
        ["numbers", "relay", "sink"].iter().all(|id| acked(&cluster, "numbers", id) == tally.sent.count())
    });
    cluster.gale(["kill", "numbers"]).ok();
    assert_eq!(tally.audit(), Audit::default());
    cluster.assert_empty();
}

#[test]
fn an_exception_is_recorded_with_its_stack_and_restarts_the_worker() {
    let cluster = Cluster::start(&[1]);
    let tally = start_numbers(&cluster, 1);
    let before = cluster.running_workers("numbers", 1);
    cluster.write("throw", "");
    wait_until("the error", || {
        cluster.gale(["get-errors", "numbers"]).stdout.contains("at acme.Numbers.sink(")
    });
    cluster.wait_for_event(
        Some("numbers"),
        "`sink` threw java.lang.ArithmeticException: the sink was told to throw",
    );
    tally.wait_for_progress();
    assert_ne!(cluster.running_workers("numbers", 1), before);
}

#[test]
fn a_heap_that_runs_out_is_named_with_its_setting_and_a_name_is_replaced_only_when_asked() {
    let cluster = Cluster::start(&[1]);
    run(&cluster, "jar", "Trouble", &["hoard", "-c", "worker.heap.memory.mb=64"]).ok();
    wait_until("the error", || {
        cluster
            .gale(["get-errors", "trouble"])
            .stdout
            .contains("with a heap of 64 MB; raise worker.heap.memory.mb")
    });
    assert_says(run(&cluster, "jar", "Trouble", &["hoard"]).stderr, &["already exists"]);
    let replace = ["jar", "--replace", "-w", "0", TESTS_JAR, "acme.Trouble", "hoard"];
    assert_says(cluster.gale(replace).ok(), &["Every task of trouble has opened"]);
}
