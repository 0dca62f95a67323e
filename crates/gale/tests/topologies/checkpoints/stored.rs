//! What lies in the store, and what becomes of it when it no longer fits.

use std::fs;
use std::path::PathBuf;

use super::*;

const END: u64 = 2000;

/// Runs the first half of a sum, and stops.
fn half_run(folder: &TempDir) -> Replay {
    let (spout, copies) = (Replay::up_to(END), shared::<Published>());
    let mut topology = spout.topology(folder, 1);
    add_copy(&mut topology, "a", copies);
    add_sum(&mut topology, "a", 2);
    let cluster = start(&topology, 1);
    for limit in (0..=END / 2).step_by(50) {
        spout.allowed.raise_to(limit);
        wait_until(|| copies.len() == limit);
    }
    cluster.kill(DEADLINE).unwrap();
    spout.allowing(END)
}

fn second_half(spout: &Replay, folder: &TempDir) -> (TopologyBuilder, &'static Published) {
    let mut topology = spout.topology(folder, 1);
    add_copy(&mut topology, "a", shared());
    let totals = add_sum(&mut topology, "a", 2);
    (topology, totals)
}

/// The record first, and then the parts.
fn files(folder: &TempDir) -> Vec<PathBuf> {
    let inside = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files = Vec::from_iter(inside(folder.path().into()).flat_map(inside).flat_map(inside));
    files.retain(|path| path.is_file());
    files.sort();
    files
}

#[test]
fn only_the_latest_checkpoint_is_kept() {
    let folder = TempDir::new().unwrap();
    half_run(&folder);
    let files = files(&folder);
    let record = fs::read_to_string(&files[0]).unwrap();
    assert!(files.len() > 2 && files.len() == 1 + record.matches("\"part-").count(), "{files:?}");
}

#[test]
fn a_damaged_checkpoint_is_reported_and_left_as_it_is() {
    let folder = TempDir::new().unwrap();
    let spout = half_run(&folder);
    let (topology, totals) = second_half(&spout, &folder);
    for (file, is_removed) in [(0, false), (0, true), (1, false), (1, true)] {
        let path = files(&folder).remove(file);
        let intact = fs::read(&path).unwrap();
        let digit = intact.iter().rposition(u8::is_ascii_digit).unwrap();
        let damaged = [&intact[..digit], &[intact[digit] ^ 1], &intact[digit + 1..]].concat();
        if is_removed { fs::remove_file(&path) } else { fs::write(&path, damaged) }.unwrap();
        assert_says(failure(&topology), &["the checkpoint is damaged"]);
        // Each run renames the folder.
        fs::write(files(&folder)[0].with_file_name(path.file_name().unwrap()), intact).unwrap();
    }
    run(&topology, 1);
    assert_eq!(totals.sorted(), sums(END, KEYS));
}

#[test]
fn a_worker_that_is_restarted_in_a_drain_reports_a_store_that_it_cannot_use() {
    let (folder, copies) = (TempDir::new().unwrap(), shared::<Published>());
    let mut topology = Replay::up_to(ENDLESS).allowing(10).topology(&folder, 1);
    add_copy(&mut topology, "a", copies);
    let cluster = start(&topology, 1);
    wait_until(|| copies.len() == 10);
    cluster.kill(DEADLINE).unwrap();
    cluster.restart_worker(0).unwrap();
    cluster.wait(DEADLINE).unwrap();

    fs::write(&files(&folder)[0], "other").unwrap();
    cluster.restart_worker(0).unwrap();
    assert_says(cluster.wait(DEADLINE).unwrap_err(), &["commits may be unfinished", "is damaged"]);
    assert!(errors(&cluster.report(), "a").concat().contains("cannot use the checkpoint of `test`"));
}

#[test]
fn state_that_nothing_claims_is_dropped_only_on_request() {
    for id in ["renamed", "sum"] {
        let folder = TempDir::new().unwrap();
        let mut topology = half_run(&folder).topology(&folder, 1);
        add_copy(&mut topology, "a", shared());
        topology.bolt(id, relay).shuffle_grouping("a");
        topology.bolt("totals", shared::<Published>().sink()).shuffle_grouping(id);
        assert_says(failure(&topology), &["`sum", "set gale.state.drop.unclaimed"]);
        topology.config("gale.state.drop.unclaimed", true);
        assert_eq!(run(&topology, 1).component(id).unwrap().counts.executed, END / 2);
    }
}

#[test]
fn a_run_under_another_name_has_its_own_state() {
    let folder = TempDir::new().unwrap();
    let (mut topology, _) = second_half(&half_run(&folder), &folder);
    topology.config("topology.name", "other");
    assert_eq!(run(&topology, 1).component("a").unwrap().counts.emitted, END);
}

#[test]
fn a_second_run_of_the_same_name_stops_the_first() {
    let (folder, copies) = (TempDir::new().unwrap(), shared::<Published>());
    let spout = Replay::up_to(ENDLESS).allowing(10);
    let mut topology = spout.topology(&folder, 1);
    add_copy(&mut topology, "a", copies);
    let first = start(&topology, 1);
    wait_until(|| copies.len() == 10);
    let _second = start(&topology, 1);
    assert_says(first.wait(DEADLINE).unwrap_err(), &["a later writer has taken over"]);
}

#[test]
fn the_kit_restores_what_a_bolt_saved() {
    let published = shared::<Published>();
    let mut kit = gale::testkit::BoltKit::new(published.sink()(), ["n", "key"]).unwrap();
    kit.execute((7, 1)).unwrap();
    kit.restart(published.sink()()).unwrap();
    assert_eq!(published.sorted(), [(1, 7)]);
}
