//! What a cluster does with a topology's state when an operator submits, kills and replaces it.

use std::fs;
use std::path::{Path, PathBuf};

use gale_tests::events::publish;
use gale_tests::{Cluster, assert_says};

use super::job::{Job, NAME};
use crate::numbers;

fn kill(cluster: &Cluster) {
    cluster.gale(["kill", NAME]).ok();
    cluster.wait_until_empty();
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

#[test]
fn a_store_is_required_and_spouts_that_cannot_rewind_are_named() {
    let cluster = Cluster::start(&[]);
    let submit = |options: &[&str]| numbers::submit(&cluster, 1, options).finish();
    let (checkpoints, refusal) = ("gale.checkpoints=true", "keeps checkpoints in a state store");
    submit(&["-c", checkpoints]).refused(refusal);
    submit(&["-c", checkpoints, "-c", "gale.state.store=nfs://host/state"])
        .refused("a directory, or start with");
    assert!(!submit(&[]).stderr.contains("at least once"));
    cluster.gale(["rebalance", numbers::NAME, "-c", checkpoints]).refused(refusal);

    let store = format!("gale.state.store={}", cluster.path("store").display());
    let warned = submit(&["-c", checkpoints, "-c", &store, "-c", "topology.name=other"]);
    let warning = "`numbers` cannot rewind to a checkpoint, so state counts its tuples at least once";
    assert_says(&warned.stderr, &[warning]);
    warned.ok();
}

#[test]
fn state_survives_a_kill_and_resubmit_a_replacement_and_a_rollback_to_the_old_code() {
    let cluster = Cluster::start(&[2]);
    let job = Job::start(&cluster, 2, &[]);
    kill(&cluster);
    job.submit(&cluster, &["-c", "topology.max.task.parallelism=3"]);
    job.wait_for_progress();
    job.submit(&cluster, &["--replace"]);
    job.wait_for_progress();
    cluster.gale(["rollback", NAME]).ok();
    job.wait_for_progress();
    job.finish(&cluster);
    assert!(job.restores().len() >= 3 && job.restores().is_sorted(), "{:?}", job.restores());
}

#[test]
fn a_damaged_checkpoint_is_reported_and_kept_and_never_read_as_empty() {
    let cluster = Cluster::start(&[2]);
    let job = Job::start(&cluster, 2, &[]);
    for is_emptied in [false, true] {
        kill(&cluster);
        let progress = fs::read(cluster.path("progress")).unwrap();
        let stored =
            Vec::from_iter(files_in(&job.store()).into_iter().map(|path| (fs::read(&path).unwrap(), path)));
        let (whole, path) = stored.iter().max_by_key(|(bytes, _)| bytes.len()).unwrap();
        let mut bytes = whole.clone();
        bytes[whole.len() / 2] ^= 1;
        fs::write(path, if is_emptied { Vec::new() } else { bytes }).unwrap();

        job.submit(&cluster, &[]);
        cluster
            .wait_for(NAME, "the damage to be reported", |it| it["errors"].to_string().contains("damaged"));
        assert_eq!(fs::read(cluster.path("progress")).unwrap(), progress);
        // A new owner may have moved it.
        let moved = files_in(&job.store()).into_iter().find(|other| other.file_name() == path.file_name());
        fs::write(moved.unwrap(), whole).unwrap();
        job.wait_for_progress();
    }
    job.finish(&cluster);
}

#[test]
fn a_topology_that_gets_no_further_has_a_problem_until_it_does() {
    let cluster = Cluster::start(&[2]);
    let job = Job::start(&cluster, 2, &[]);
    publish(&cluster.path("fail"), "always").unwrap();
    cluster.wait_for_problem(NAME, "keeps rolling back, because");
    publish(&cluster.path("closed"), "").unwrap();
    cluster.wait_for_problem(NAME, "is held up: `events` could not start: the source is closed");

    ["fail", "closed"].iter().for_each(|file| fs::remove_file(cluster.path(file)).unwrap());
    cluster.wait_for(NAME, "no problem", |it| it["problems"].as_array().unwrap().is_empty());
    job.finish(&cluster);
}
