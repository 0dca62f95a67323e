//! Seeded random faults, two at a time, against a numbered stream. `GALE_CHAOS_SEED` and `GALE_CHAOS_FAULTS`
//! choose the run; the seed fixes the faults and their targets, though not the machine's timing.

#[cfg(feature = "all")]
mod java;
mod state;
#[cfg(feature = "all")]
mod trident;

use std::time::Duration;

use fastrand::Rng;
use gale_tests::tally::Audit;
use gale_tests::{Cluster, Process, Signal, send};

use crate::numbers::{self, NAME, signal_host};

const WORKERS: usize = 3;

/// A topology, and the bolt of it that a rebalance changes.
type TopologyAndBolt<'a> = (&'a str, &'a str);

#[derive(Clone, Copy, Debug)]
enum Fault {
    Worker(Signal),
    Supervisor(Signal),
    Host(Signal),
    Nimbus(Signal),
    EtcdMember(Signal),
    AllOfEtcd,
    Rebalance,
}

const FAULTS: [Fault; 14] = [
    Fault::Worker(Signal::KILL),
    Fault::Worker(Signal::KILL),
    Fault::Worker(Signal::TERM),
    Fault::Worker(Signal::STOP),
    Fault::Supervisor(Signal::KILL),
    Fault::Supervisor(Signal::TERM),
    Fault::Host(Signal::KILL),
    Fault::Host(Signal::STOP),
    Fault::Nimbus(Signal::KILL),
    Fault::Nimbus(Signal::STOP),
    Fault::EtcdMember(Signal::KILL),
    Fault::EtcdMember(Signal::STOP),
    Fault::AllOfEtcd,
    Fault::Rebalance,
];

fn inject(cluster: &mut Cluster, (name, bolt): TopologyAndBolt, fault: Fault, target: usize) {
    // A daemon that was told to stop must be gone before it can be started again.
    let signal_one = |processes: &mut [Process], signal| {
        let process = &mut processes[target % processes.len()];
        process.signal(signal);
        if signal != Signal::STOP {
            process.stop(Signal::CONT);
        }
    };
    match fault {
        Fault::Worker(signal) => {
            let workers = cluster.worker_processes();
            workers.get(target % workers.len().max(1)).into_iter().for_each(|&pid| send(pid, signal));
        }
        Fault::Supervisor(signal) => signal_one(&mut cluster.supervisors, signal),
        Fault::Host(signal) => {
            signal_one(&mut cluster.supervisors, signal);
            signal_host(cluster, target % cluster.supervisors.len(), signal);
        }
        Fault::Nimbus(signal) => signal_one(&mut cluster.nimbuses, signal),
        Fault::EtcdMember(signal) => signal_one(&mut cluster.etcd, signal),
        Fault::AllOfEtcd => cluster.etcd.iter_mut().for_each(Process::kill),
        // The rebalance may be refused, in the midst of another fault.
        Fault::Rebalance => {
            let executors = format!("{bolt}={}", 1 + target % 4);
            cluster.gale(["rebalance", name, "--detach", "-w", "2", "-e", &executors]);
        }
    }
}

fn heal(cluster: &mut Cluster) {
    cluster.worker_processes().into_iter().for_each(|pid| send(pid, Signal::CONT));
    for process in cluster.daemons() {
        process.signal(Signal::CONT);
        process.start();
    }
}

fn start_cluster() -> Cluster {
    // The timeouts are short, so that faults of a few seconds outlast them.
    let cluster = Cluster::plan(3, 2).with("gale.etcd.lease.secs", 2);
    cluster.with("supervisor.worker.timeout.secs", 4).started(&[2, 2, 2])
}

fn inject_in_pairs(
    cluster: &mut Cluster,
    topology: TopologyAndBolt,
    faults: &[Fault],
    random: &mut Rng,
    wait_for_progress: impl Fn(),
) {
    for (round, pair) in faults.chunks(2).enumerate() {
        for &fault in pair {
            let (target, longest_ms) = (random.usize(..12), if random.u8(..5) == 0 { 9000 } else { 600 });
            let lasts = Duration::from_millis(random.u64(..longest_ms));
            println!("round {round}: {fault:?} on number {target}, then {lasts:?}");
            inject(cluster, topology, fault, target);
            std::thread::sleep(lasts);
        }
        heal(cluster);
        wait_for_progress();
        let mut daemons = cluster.nimbuses.iter_mut().chain(&mut cluster.supervisors);
        assert!(daemons.all(Process::is_running), "a daemon has died by itself");
    }
}

fn settle(cluster: &Cluster, name: &str) {
    cluster.running_workers(name, WORKERS);
    gale_tests::wait_until("stale workers to exit", || cluster.worker_processes().len() == WORKERS);
}

fn run(faults: &[Fault], random: &mut Rng, options: &[&str]) -> Audit {
    let mut cluster = start_cluster();
    let tally = numbers::start(&cluster, WORKERS, options);
    inject_in_pairs(&mut cluster, (NAME, "sink"), faults, random, || tally.wait_for_progress());
    settle(&cluster, NAME);
    numbers::finish(&cluster)
}

/// The random numbers of this run, and how many faults it has.
fn chosen_run(usual_faults: u64) -> (Rng, u64) {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().expect("a number"));
    let (seed, count) = (setting("GALE_CHAOS_SEED", 1), setting("GALE_CHAOS_FAULTS", usual_faults));
    println!("seed {seed}, {count} faults");
    (Rng::with_seed(seed), count)
}

#[test]
fn acking_loses_nothing() {
    let (mut random, count) = chosen_run(12);
    let faults = Vec::from_iter((0..count).map(|_| FAULTS[random.usize(..FAULTS.len())]));
    let audit = run(&faults, &mut random, &[]);
    assert_eq!((audit.lost, audit.acked_early), (0, 0), "{audit:?}");
}

#[test]
fn without_acking_the_same_checks_fail() {
    let untracked = ["-c", "topology.acker.executors=0"];
    let audit = run(&[Fault::Worker(Signal::KILL); 4], &mut Rng::with_seed(2), &untracked);
    assert!(audit.lost > 0 && audit.acked_early > 0, "{audit:?}");
}
