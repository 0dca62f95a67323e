//! A worker that is restarted while its store's share is not mounted must wait for it, whatever it keeps there.

use std::fs;
use std::path::Path;

use gale_tests::{Cluster, Signal, program, send, wait_until};

use super::job::{Job, NAME};
use crate::pipelines::{append, copy_yaml, lines_in};

const MISSING: &str = "is missing from this host's gale.state.store";

fn lose(store: &Path, cluster: &Cluster, name: &str) {
    cluster.nimbuses[0].wait_for_line("has stored its progress");
    let (_, worker) = cluster.running_workers(name, 1)[0];
    send(worker, Signal::STOP);
    fs::rename(store, cluster.path("unmounted")).unwrap();
    send(worker, Signal::KILL);
    cluster.wait_for_problem(name, MISSING);
}

fn restart_without(store: &Path, cluster: &Cluster, name: &str) {
    lose(store, cluster, name);
    assert!(!store.exists(), "a worker that waits must write nothing");
    fs::rename(cluster.path("unmounted"), store).unwrap();
}

fn store_setting(cluster: &Cluster) -> String {
    format!("gale.state.store={}", cluster.path("state").display())
}

#[test]
fn a_checkpoint_is_waited_for() {
    let cluster = Cluster::start(&[1]);
    let job = Job::start(&cluster, 1, &[]);
    job.wait_for_progress();
    restart_without(&job.store(), &cluster, NAME);
    job.wait_for_progress();
    job.finish(&cluster);
}

#[test]
fn a_kill_without_the_checkpoint_is_not_called_clean() {
    let cluster = Cluster::start(&[1]);
    let job = Job::start(&cluster, 1, &[]);
    lose(&job.store(), &cluster, NAME);
    let killed = cluster.gale(["kill", NAME]);
    assert!(killed.stderr.contains("may be incomplete: commits may be unfinished"), "{killed:#?}");
}

#[test]
fn a_store_that_goes_from_under_a_worker_is_not_called_damaged() {
    let cluster = Cluster::start(&[1]);
    let job = Job::start(&cluster, 1, &[]);
    fs::rename(job.store(), cluster.path("unmounted")).unwrap();
    let topology = cluster.wait_for_problem(NAME, MISSING);
    assert!(!topology["errors"].to_string().contains("damaged"), "{topology}");
}

#[test]
fn the_progress_of_batches_is_waited_for() {
    let cluster = Cluster::start(&[1]);
    let (store, size) = (store_setting(&cluster), "topology.spout.max.batch.size=100");
    let submit = ["submit", "-c", &store, "-c", size, &program("global-count")];
    cluster.gale(submit.into_iter().chain(["--", "count", "--tuples", "1000000000"])).ok();
    let stored = || fs::read_to_string(cluster.path("count")).ok();
    wait_until("a commit", || stored().is_some());

    restart_without(&cluster.path("state"), &cluster, "global-count");
    // The example refuses to commit a batch that does not follow its last.
    let before = stored();
    wait_until("the next commit", || stored() != before);
}

#[test]
fn the_positions_of_files_are_waited_for() {
    let cluster = Cluster::start(&[1]);
    let yaml = copy_yaml("parallelism: 2, options: {paths: ['*.log'], follow: true}", "options: {path: out}");
    append(cluster.path("copy.yaml"), yaml);
    append(cluster.path("a.log"), "first\n");
    cluster.gale(["submit", "copy.yaml", "-c", &store_setting(&cluster)]).ok();
    wait_until("the line", || lines_in(cluster.path("out")) == ["first"]);
    // A drain stores the position.
    cluster.gale(["rebalance", "copy", "-n", "1"]).ok();

    restart_without(&cluster.path("state"), &cluster, "copy");
    append(cluster.path("a.log"), "second\n");
    wait_until("the new line", || lines_in(cluster.path("out")).contains(&"second".to_owned()));
    assert_eq!(lines_in(cluster.path("out")).len(), 2);
}

#[test]
fn a_new_topology_waits_for_a_share_that_the_cluster_has_used() {
    let cluster = Cluster::start(&[1]);
    append(
        cluster.path("copy.yaml"),
        copy_yaml("options: {paths: [log], follow: true}", "options: {path: out}"),
    );
    append(cluster.path("log"), "line\n");
    let submit = |more: &[&str]| {
        cluster.gale([&["submit", "copy.yaml", "-c", &store_setting(&cluster)], more].concat()).ok()
    };
    submit(&[]);
    cluster.nimbuses[0].wait_for_line("has stored its progress");
    wait_until("the line", || lines_in(cluster.path("out")).len() == 1);
    cluster.gale(["kill", "copy"]).ok();
    fs::rename(cluster.path("state"), cluster.path("unmounted")).unwrap();
    fs::create_dir(cluster.path("state")).unwrap();

    submit(&[]);
    cluster.wait_for_problem("copy", "mount the share");
    cluster.gale(["kill", "copy", "-w", "0"]).ok();
    assert_eq!(lines_in(cluster.path("out")).len(), 1);
    submit(&["-c", "gale.state.store.is.new=true"]);
    wait_until("the line again", || lines_in(cluster.path("out")).len() == 2);
}
