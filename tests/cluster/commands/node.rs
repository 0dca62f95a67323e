//! The verbs that act on their own host.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use gale_tests::{Cluster, Signal, is_alive, processes_in, wait_until};
use serde_json::Value;

use super::with_file;
use crate::numbers;
use crate::packages::submit_script;

#[test]
fn killed_workers_come_back_under_their_supervisor_and_lose_nothing() {
    let cluster = Cluster::start(&[2]);
    let tally = numbers::start(&cluster, 2, &[]);
    let before = cluster.running_workers(numbers::NAME, 2);
    let printed = cluster.gale(["kill_workers"]).ok();
    for (port, pid) in before {
        assert!(printed.contains(&format!("on port {port} (pid {pid})")) && !is_alive(pid), "{printed}");
    }
    cluster.running_workers(numbers::NAME, 2);
    tally.wait_for_progress();
    numbers::finish_without_loss(&cluster);
}

#[test]
fn without_a_supervisor_even_a_deaf_worker_and_its_child_go_and_nothing_else_does() {
    let mut cluster = Cluster::start(&[1]);
    submit_script(&cluster, "deaf", "trap '' TERM; sleep 600 & wait", &[]);
    wait_until("the worker and its child", || cluster.worker_processes().len() == 2);
    cluster.supervisors[0].stop(Signal::TERM);
    let mut bystander = cluster.launch("sleep", &["600"]);

    let printed = cluster.gale(["kill_workers", "-c", "supervisor.worker.shutdown.sleep.secs=0"]).ok();
    assert!(printed.starts_with("Killed the worker of deaf-"), "{printed}");
    wait_until("both to exit", || cluster.worker_processes().is_empty());
    assert!(bystander.is_running());
    assert!(cluster.gale(["kill_workers"]).ok().starts_with("No workers running"));
    cluster.gale(["kill_workers", "-c", "storm.local.dir=elsewhere"]).refused("see storm.local.dir");
}

#[test]
fn a_health_check_fails_on_an_exit_status_or_a_timeout() {
    let cluster = with_file("storm.health.check.timeout.ms: 100000");
    assert!(cluster.gale(["node-health-check"]).ok().starts_with("No health checks"));
    fs::create_dir(cluster.path("healthchecks")).unwrap();
    fs::write(cluster.path("healthchecks/README"), "not a script").unwrap();
    // A copy, since another test's child could inherit a descriptor that is open for writing.
    let install = |script: &str| {
        fs::write(cluster.path("draft"), format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(cluster.path("draft"), fs::Permissions::from_mode(0o755)).unwrap();
        cluster.shell("cp draft healthchecks/disk");
    };
    install("echo fine");
    assert!(cluster.gale(["node-health-check"]).ok().ends_with("disk: success\n"));

    install("echo ERROR: full >&2; exit 3");
    let failed = cluster.gale(["node-health-check"]);
    failed.refused("1 of 1 health checks failed");
    assert!(failed.stdout.ends_with("disk: failed\n    ERROR: full\n"), "{failed:?}");

    install("cd healthchecks; sleep 600 & wait");
    let hasty = ["node-health-check", "--json", "-c", "storm.health.check.timeout.ms=50"];
    cluster.gale(hasty).refused("1 of 1");
    let printed =
        cluster.gale(hasty.into_iter().chain(["-c", "storm.health.check.fail.on.timeouts=false"])).ok();
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap()[0]["status"], "timeout");
    wait_until("the script's child to exit", || processes_in(&cluster.path("healthchecks")).is_empty());
}
