//! A topology's life as its user leads it, with no fault on the way.

use std::fs;
use std::process::Command;

use gale_tests::tally::{Audit, Tally};
use gale_tests::{Cluster, Signal, binary, free_port, wait_until};
use serde_json::{Value, json};

use crate::bad_input::send_junk;
use crate::numbers::{self, NAME};

/// What each sink has printed on opening, in every worker's log.
fn openings(cluster: &Cluster, label: &str) -> usize {
    cluster.worker_logs().concat().matches(&format!("opened {label}\n")).count()
}

#[test]
fn ctrl_c_drains_a_direct_run() {
    let cluster = Cluster::plan(0, 0);
    let (mut run, tally) = (cluster.spawn(Command::new(binary("numbers"))), Tally::open(&cluster.path("")));
    tally.wait_for_progress();
    run.stop(Signal::INT).ok();
    assert_eq!((tally.audit(), tally.acked.count()), (Audit::default(), tally.sent.count()));
}

#[test]
fn gale_dev_runs_a_package_with_its_resources_and_takes_its_workers_with_it() {
    let mut cluster = Cluster::plan_dev(&[]).with("supervisor.slots.ports", [free_port(), free_port()]);
    fs::create_dir(cluster.path("resources")).unwrap();
    fs::write(cluster.path("resources/note"), "packed").unwrap();
    cluster.gale(["package", "-c", "topology.workers=2", binary("numbers").to_str().unwrap()]).ok();
    cluster.nimbuses[0] = cluster.daemon("dev", cluster.nimbus_ports[0], &[]);
    cluster.nimbuses[0].start();
    cluster.nimbuses[0].wait_for_line("this nimbus leads");

    cluster.gale(["submit", "numbers.gale"]).ok();
    Tally::open(&cluster.path("")).wait_for_progress();
    let (_, pid) = cluster.running_workers(NAME, 2)[0];
    assert_eq!(fs::read_to_string(format!("/proc/{pid}/cwd/resources/note")).unwrap(), "packed");
    cluster.nimbuses[0].stop(Signal::INT).ok();
    assert!(cluster.worker_processes().is_empty());
    cluster.wait_until_clean();
}

#[test]
fn a_topology_pauses_resumes_shrugs_off_junk_and_drains_on_kill() {
    let cluster = Cluster::start(&[1, 1]);
    numbers::submit(&cluster, 2, &["--", "--miswire"]).finish().refused("unknown component `rely`");
    let mut waiting = numbers::submit(&cluster, 2, &["--wait", "--", "--dislike", "7"]);
    let tally = Tally::open(&cluster.path(""));
    tally.wait_for_progress();
    let workers = cluster.running_workers(NAME, 2);
    workers.iter().for_each(|&(port, _)| send_junk(port));
    waiting.wait_for_line("error in `relay`: 7 is not welcome");
    let errors: Value = serde_json::from_str(&cluster.gale(["get-errors", NAME]).ok()).unwrap();
    assert_eq!(errors["Comp-Errors"], json!({"relay": "7 is not welcome (input [7])"}));

    cluster.gale(["deactivate", NAME]).ok();
    // Reports come each second, so one that counts all that was ever sent shows that the spout has paused.
    let paused = cluster.wait_for(NAME, "a pause", |topology| {
        topology["components"]["numbers"]["acked"] == tally.sent.count()
    });
    assert_eq!(paused["status"], "INACTIVE");
    cluster.gale(["activate", NAME]).ok();
    tally.wait_for_progress();
    assert_eq!(cluster.running_workers(NAME, 2), workers);

    assert_eq!(cluster.gale(["kill", NAME]).ok(), "numbers was killed, and has stopped.\n");
    assert!(waiting.finish().ok().contains("was killed"));
    assert_eq!((tally.audit(), tally.acked.count()), (Audit::default(), tally.sent.count()));
    assert_eq!(openings(&cluster, "first"), 2);
    cluster.assert_empty();
}

#[test]
fn rebalancing_growing_and_draining_a_host_lose_and_double_nothing_even_untracked() {
    let mut cluster = Cluster::start(&[2]);
    let tally = numbers::start(&cluster, 1, &["-c", "topology.acker.executors=0"]);
    cluster.gale(["rebalance", NAME, "-e", "snik=2"]).refused("no component `snik`");
    let rebalance = ["rebalance", NAME, "-n", "3", "-e", "sink=5", "-t", r#"{"topology.debug": false}"#];
    let rebalance =
        || assert_eq!(cluster.gale(rebalance).ok(), "Rebalanced numbers (workers: 2, executors: 8).\n");
    numbers::recover_from("rebalance", &tally, rebalance);
    cluster.wait_for_problem(NAME, "with 2 of 3 workers");

    let added = cluster.add_supervisor(3, &[]);
    cluster.running_workers(NAME, 3);
    tally.wait_for_progress();
    cluster.gale(["drain", &format!("127.0.0.1:{}", cluster.supervisor_ports[0][0])]).ok();
    assert!(cluster.running_workers(NAME, 3).iter().all(|(port, _)| added.contains(port)));
    tally.wait_for_progress();
    let audit = numbers::finish(&cluster);
    assert_eq!((audit.lost, audit.doubled), (0, 0));
}

#[test]
fn new_code_replaces_the_old_unless_it_fails_and_can_be_rolled_back() {
    let cluster = Cluster::start(&[2]);
    let replace = |own: &[&str]| numbers::submit(&cluster, 2, &[&["--replace", "--"], own].concat()).finish();
    let tally = Tally::open(&cluster.path(""));
    let wait_for_openings = |label, count| {
        wait_until(label, || openings(&cluster, label) == count);
        tally.wait_for_progress();
    };
    replace(&["--crash"]).refused("numbers was removed, since a worker exited");
    cluster.assert_empty();
    replace(&[]).ok();
    wait_for_openings("first", 2);
    replace(&["--label", "second"]).ok();
    assert_eq!(openings(&cluster, "second"), 2);
    tally.wait_for_progress();

    let broken = replace(&["--crash"]);
    broken.refused("numbers was put back as it was");
    assert!(broken.stderr.contains("this build is broken"));
    wait_for_openings("second", 4);
    let unprepared = replace(&["--unprepared"]);
    unprepared.refused("numbers was put back as it was, since a task failed to open");
    unprepared.refused("`sink`");
    unprepared.refused("the database is missing");
    wait_for_openings("second", 6);
    cluster.gale(["rollback", NAME]).ok();
    wait_for_openings("first", 4);
    assert_eq!(numbers::finish(&cluster), Audit::default());
}
