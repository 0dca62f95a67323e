//! Positions in files, the file sink's drafts, and Trident's progress in a directory.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use gale::trident::{FileLines, Partitioned};
use gale_tests::{Cluster, Process, Signal, processes_in, send, sorted, wait_until};

use super::job::read_batches;
use super::sample::{files_below, sample_folders};

const COPY: &str = "name: copy
config: {gale.state.store: state}
spouts: [{id: lines, className: file-spout, parallelism: 2, options: {paths: [in], follow: true}}]
bolts: [{id: out, className: file-bolt, options: {path: out}}]
streams: [{from: lines, to: out, grouping: {type: SHUFFLE}}]
";

fn line(number: u32) -> String {
    format!("line {number:02}")
}

/// Makes the input so many lines long, spread over three files.
fn grow_input(folder: &Cluster, lines: u32) {
    for file in 0..3 {
        let text = String::from_iter((file..lines).step_by(3).map(|number| line(number) + "\n"));
        folder.write(format!("in/{file}"), text);
    }
}

/// The lines of the sink's files, finished or not.
fn copied(folder: &Cluster) -> Vec<String> {
    let files = files_below(&folder.path("out")).into_iter();
    let text = String::from_iter(files.filter_map(|path| fs::read_to_string(path).ok()));
    sorted(text.lines().map(str::to_owned))
}

fn copy_until(folder: &Cluster, settings: &[&str], lines: u32) -> Process {
    grow_input(folder, lines);
    folder.write("copy.yaml", COPY);
    let run = folder.spawn(folder.command([&["local", "--local-ttl", "0", "copy.yaml"], settings].concat()));
    wait_until("the copy", || copied(folder).len() >= lines as usize);
    run
}

fn assert_copy_goes_on(folder: &Cluster, settings: &[&str]) {
    copy_until(folder, settings, 60).stop(Signal::INT).ok();
    assert_eq!(copied(folder), Vec::from_iter((0..60).map(line)));
    let is_finished = |path: &PathBuf| path.extension().is_some_and(|it| it == "txt");
    assert!(files_below(&folder.path("out")).iter().all(is_finished));
}

#[test]
fn a_file_spout_reads_on_from_its_positions() {
    for folder in sample_folders("positions", &["in", "out", "state"], |folder| {
        copy_until(folder, &[], 30).stop(Signal::INT).ok();
    }) {
        assert_copy_goes_on(&folder, &[]);
    }
}

#[test]
fn a_file_spout_reads_on_from_pages_of_positions() {
    for (name, checkpoints) in
        [("pages", "gale.checkpoints=false"), ("checkpoint-pages", "gale.checkpoints=true")]
    {
        for folder in sample_folders(name, &["in", "state"], |folder| {
            (0..300).for_each(|file| folder.write(format!("in/old-{file}"), format!("old {file}\n")));
            let mut run = copy_until(folder, &["-c", checkpoints], 0);
            wait_until("the copy", || copied(folder).len() == 300);
            run.stop(Signal::INT).ok();
        }) {
            assert_copy_goes_on(&folder, &["-c", checkpoints]);
        }
    }
}

#[test]
fn the_drafts_that_a_crash_left_are_finished() {
    let settings = ["-c", "gale.checkpoints=true", "-c", "topology.state.checkpoint.interval.ms=100"];
    for folder in sample_folders("drafts", &["in", "out", "state"], |folder| {
        let mut run = copy_until(folder, &settings, 30);
        let length = format!("\"length\":{}", (line(0).len() + 1) * 30);
        let has_draft = |path: PathBuf| {
            path.ends_with("checkpoint") && fs::read_to_string(path).is_ok_and(|it| it.contains(&length))
        };
        wait_until("a checkpoint", || files_below(&folder.path("state")).into_iter().any(has_draft));
        let workers = processes_in(&folder.path("")).into_iter().filter(|&pid| pid != run.pid());
        workers.for_each(|pid| send(pid, Signal::KILL));
        run.finish();
    }) {
        assert_copy_goes_on(&folder, &settings);
    }
}

/// Asserts that Trident, given the input up to the end of these lines, reads just those.
fn assert_batches_hold(folder: &Cluster, numbers: Range<u32>) {
    grow_input(folder, numbers.end);
    let lines = read_batches(folder, "lines", "line", || Partitioned::transactional(FileLines::new(["in"])));
    assert_eq!(lines, Vec::from_iter(numbers.map(line)));
}

#[test]
fn trident_reads_on_from_its_progress() {
    for folder in sample_folders("progress", &["in", "state"], |folder| assert_batches_hold(folder, 0..30)) {
        assert_batches_hold(&folder, 30..60);
    }
}
