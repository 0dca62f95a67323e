//! Running the `numbers` topology.

use std::fs;
use std::time::Instant;

use gale_tests::tally::{Audit, Tally};
use gale_tests::{Cluster, Process, Signal, program, send};

pub const NAME: &str = "numbers";

/// Starts `gale submit`, with these options and, after a `--` among them, the topology's own.
pub fn submit(cluster: &Cluster, workers: usize, options: &[&str]) -> Process {
    let workers = format!("topology.workers={workers}");
    cluster.spawn(cluster.command([&["submit", "-c", &workers, &program(NAME)], options].concat()))
}

/// Submits it, and returns once numbers flow.
pub fn start(cluster: &Cluster, workers: usize, options: &[&str]) -> Tally {
    submit(cluster, workers, options).finish().ok();
    let tally = Tally::open(&cluster.path(""));
    tally.wait_for_progress();
    tally
}

/// Ends its input, and waits until it has finished and nothing of it is left.
pub fn finish(cluster: &Cluster) -> Audit {
    fs::write(cluster.path("stop"), "").unwrap();
    cluster.wait_until_empty();
    Tally::open(&cluster.path("")).audit()
}

/// Finishes a run that has had faults, which may double numbers but do nothing worse.
#[track_caller]
pub fn finish_without_loss(cluster: &Cluster) {
    let audit = finish(cluster);
    assert_eq!((audit.lost, audit.acked_early), (0, 0), "{audit:?}");
}

/// Causes a fault, and prints for `--nocapture` how long it takes until the numbers that it hit are acked.
pub fn recover_from(what: &str, tally: &Tally, fault: impl FnOnce()) {
    let started = Instant::now();
    fault();
    tally.wait_for_progress();
    println!("{what}: {:.2} s", started.elapsed().as_secs_f64());
}

/// Signals a supervisor and all of its workers, as if it were their host.
pub fn signal_host(cluster: &mut Cluster, supervisor: usize, signal: Signal) {
    cluster.supervisors[supervisor].signal(signal);
    let home = cluster.home("supervisor", cluster.supervisor_ports[supervisor][0]);
    gale_tests::processes_in(&home).into_iter().for_each(|pid| send(pid, signal));
}
