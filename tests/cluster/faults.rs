//! Each kind of fault, on default settings and a three-member etcd. `--nocapture` shows the recovery times.

use std::fs;

use gale_cluster::store::Store;
use gale_tests::tally::{Audit, Tally};
use gale_tests::{Cluster, Process, Signal, is_alive, send, wait_until};

use crate::numbers::{self, NAME, finish_without_loss, recover_from, signal_host};
use crate::store;

/// STORM-543 among them: the first worker has the spout, and comes back on its old port.
#[test]
fn a_killed_or_frozen_worker_is_restarted_and_waiting_for_the_job_fails() {
    let cluster = Cluster::start_with(3, 1, &[1, 1]);
    let mut waiting = numbers::submit(&cluster, 2, &["--wait"]);
    let tally = Tally::open(&cluster.path(""));
    tally.wait_for_progress();
    for (victim, signal) in [(0, Signal::KILL), (1, Signal::KILL), (1, Signal::STOP)] {
        let before = cluster.running_workers(NAME, 2);
        recover_from(&format!("worker {victim}, {signal:?}"), &tally, || send(before[victim].1, signal));
        let after = cluster.running_workers(NAME, 2);
        assert!(after[victim].0 == before[victim].0 && !is_alive(before[victim].1));
        assert_eq!(after[1 - victim], before[1 - victim]);
    }
    cluster.wait_for_problem(NAME, "was frozen");
    finish_without_loss(&cluster);
    waiting.finish().refused("results may be incomplete");
}

#[test]
fn a_stuck_call_is_shown_with_its_component_until_it_returns() {
    let cluster = Cluster::start_with(3, 1, &[1, 1]);
    let tally = numbers::start(&cluster, 2, &[]);
    let workers = cluster.running_workers(NAME, 2);
    let started = std::time::Instant::now();
    fs::write(cluster.path("hang"), "").unwrap();
    let problem = "has been stuck in a call of `sink`";
    let problems = cluster.wait_for_problem(NAME, problem)["problems"].to_string();
    println!("call stuck, until it is shown: {:.2} s", started.elapsed().as_secs_f64());
    assert!(!problems.contains("`relay`") && !problems.contains("`numbers`"), "{problems}");
    let listed = cluster.gale(["list"]);
    assert!((listed.stdout + &listed.stderr).contains(problem));
    assert!(cluster.gale(["get-errors", NAME]).ok().contains(problem));

    fs::remove_file(cluster.path("hang")).unwrap();
    tally.wait_for_progress();
    cluster.wait_for(NAME, "the problem to pass", |topology| topology["problems"][0].is_null());
    assert_eq!(cluster.running_workers(NAME, 2), workers);
    assert_eq!(numbers::finish(&cluster), Audit::default());
}

#[test]
fn the_workers_of_a_lost_host_move_and_its_stale_ones_exit_on_its_return() {
    let mut cluster = Cluster::start_with(3, 1, &[1, 1, 1]);
    let tally = numbers::start(&cluster, 2, &[]);
    let before = cluster.running_workers(NAME, 2);
    let host = cluster.supervisor_of(before[1].0);
    recover_from("host frozen", &tally, || signal_host(&mut cluster, host, Signal::STOP));
    let after = cluster.running_workers(NAME, 2);
    assert!(after[0] == before[0] && cluster.supervisor_of(after[1].0) != host);

    // The worker first, so that it has to find out without its supervisor.
    send(before[1].1, Signal::CONT);
    wait_until("the stale worker to exit", || !is_alive(before[1].1));
    signal_host(&mut cluster, host, Signal::CONT);
    tally.wait_for_progress();
    assert_eq!(cluster.running_workers(NAME, 2), after);
    finish_without_loss(&cluster);
}

#[test]
fn a_standby_takes_over_with_the_package_and_no_worker_notices() {
    let mut cluster = Cluster::start_with(3, 2, &[2]);
    let mut waiting = numbers::submit(&cluster, 2, &["--wait"]);
    let (tally, workers) = (Tally::open(&cluster.path("")), cluster.running_workers(NAME, 2));
    let packages = cluster.home("nimbus", cluster.nimbus_ports[1]).join("packages");
    assert_eq!(fs::read_dir(packages).unwrap().count(), 1);
    recover_from("leader killed, until the CLI works", &tally, || {
        cluster.nimbuses[0].kill();
        tally.wait_for_progress();
        assert!(cluster.gale(["list"]).ok().contains(NAME));
    });
    assert_eq!(cluster.running_workers(NAME, 2), workers);

    cluster.nimbuses[0].start();
    cluster.nimbuses[0].wait_for_line("standing by");
    recover_from("leader stopped, until the CLI works", &tally, || {
        cluster.nimbuses[1].stop(Signal::TERM).ok();
        assert!(cluster.gale(["list"]).ok().contains(NAME));
    });
    cluster.nimbuses[1].start();
    waiting.wait_for_line("Lost nimbus");
    assert_eq!(numbers::finish(&cluster), Audit::default());
    assert!(waiting.finish().ok().contains("numbers finished"));
}

#[test]
fn workers_outlive_their_supervisor_and_are_adopted() {
    let mut cluster = Cluster::start_with(3, 1, &[2]);
    let tally = numbers::start(&cluster, 2, &[]);
    let workers = cluster.running_workers(NAME, 2);
    cluster.add_supervisor(2, &[]);
    cluster.supervisors[0].kill();
    let down = cluster.wait_for_problem(NAME, "runs on, but its supervisor is down")["uptime_secs"].as_u64();
    cluster.wait_for(NAME, "the time for a move to pass", |topology| {
        topology["uptime_secs"].as_u64() > down.map(|secs| secs + 2)
    });
    tally.wait_for_progress();
    cluster.supervisors[0].start();
    cluster.wait_for(NAME, "its return", |topology| topology["problems"][0].is_null());
    assert_eq!(cluster.running_workers(NAME, 2), workers);
    assert_eq!(numbers::finish(&cluster), Audit::default());
}

#[test]
fn topologies_run_on_while_etcd_loses_a_member_goes_down_and_compacts() {
    let mut cluster = Cluster::start_with(3, 1, &[1, 1]);
    let tally = numbers::start(&cluster, 2, &[]);
    let workers = cluster.running_workers(NAME, 2);
    cluster.etcd[0].kill();
    wait_until("a command to go through", || cluster.gale(["deactivate", NAME]).status.success());
    wait_until("a command to go through", || cluster.gale(["activate", NAME]).status.success());
    tally.wait_for_progress();

    cluster.etcd.iter_mut().for_each(Process::kill);
    cluster.nimbuses[0].wait_for_line("no longer leads");
    cluster.gale(["kill", NAME]).refused("cannot reach etcd");
    tally.wait_for_progress();

    // A supervisor that misses the whole return finds the revision that it knew compacted.
    cluster.supervisors[0].signal(Signal::STOP);
    cluster.etcd.iter_mut().for_each(Process::start);
    assert_eq!(cluster.running_workers(NAME, 2), workers);
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        store::compact(&cluster, store::connect(&cluster, "/gale").await.snapshot().await.unwrap().revision)
            .await;
    });
    cluster.supervisors[0].signal(Signal::CONT);
    assert_eq!(numbers::finish(&cluster), Audit::default());
}

/// STORM-1984.
#[test]
fn nimbus_can_be_killed_at_any_moment_of_a_rebalance() {
    let (mut cluster, mut random) = (Cluster::start(&[2]), fastrand::Rng::with_seed(1984));
    let tally = numbers::start(&cluster, 1, &[]);
    for round in 0..20 {
        let workers = 2 - round % 2;
        cluster.gale(["rebalance", NAME, "--detach", "-n", &workers.to_string()]).ok();
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..150)));
        cluster.nimbuses[0].kill();
        cluster.nimbuses[0].start();
        cluster.running_workers(NAME, workers);
        tally.wait_for_progress();
    }
    assert_eq!(numbers::finish(&cluster), Audit::default());
}

#[test]
fn daemons_that_meet_an_empty_etcd_keep_their_packages_for_its_restore() {
    let mut cluster = Cluster::start(&[1]);
    drop(numbers::start(&cluster, 1, &[]));
    let swap_data = |cluster: &mut Cluster, out: &str, back: &str| {
        cluster.daemons().rev().for_each(Process::kill);
        cluster.gale(["kill_workers"]).ok();
        fs::rename(cluster.path("etcd-0.etcd"), cluster.path(out)).unwrap();
        fs::rename(cluster.path(back), cluster.path("etcd-0.etcd")).unwrap();
        cluster.daemons().for_each(Process::start);
    };
    fs::create_dir(cluster.path("empty")).unwrap();
    swap_data(&mut cluster, "backup", "empty");
    wait_until("the supervisor to register", || cluster.gale(["hosts", "--json"]).stdout.contains("slots"));
    assert_eq!(cluster.gale(["list"]).ok(), "No topologies running.\n");

    swap_data(&mut cluster, "empty", "backup");
    cluster.running_workers(NAME, 1);
}
