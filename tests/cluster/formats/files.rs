//! Positions in files, the file sink's drafts, and Trident's progress in a directory.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::mpsc;

use gale::LocalCluster;
use gale::trident::{FileLines, Partitioned, Trident};
use gale_tests::{Cluster, PATIENCE, Process, Signal, processes_in, send, wait_until};

use super::sample::{files_below, samples};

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
    fs::create_dir_all(folder.path("in")).unwrap();
    for file in 0..3 {
        let text = String::from_iter((file..lines).step_by(3).map(|number| line(number) + "\n"));
        fs::write(folder.path(format!("in/{file}")), text).unwrap();
    }
}

/// The lines of the sink's files, finished or not.
fn copied(folder: &Cluster) -> Vec<String> {
    let files = files_below(&folder.path("out")).into_iter();
    let text = String::from_iter(files.filter_map(|path| fs::read_to_string(path).ok()));
    let mut lines = Vec::from_iter(text.lines().map(str::to_owned));
    lines.sort();
    lines
}

fn copy_until(folder: &Cluster, settings: &[&str], lines: u32) -> Process {
    grow_input(folder, lines);
    fs::write(folder.path("copy.yaml"), COPY).unwrap();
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
    for sample in samples("positions", |sample| {
        let folder = Cluster::plan(0, 0);
        copy_until(&folder, &[], 30).stop(Signal::INT).ok();
        sample.save(&folder, &["in", "out", "state"], &[]);
    }) {
        assert_copy_goes_on(&sample.unpack(), &[]);
    }
}

#[test]
fn the_drafts_that_a_crash_left_are_finished() {
    let settings = ["-c", "gale.checkpoints=true", "-c", "topology.state.checkpoint.interval.ms=100"];
    for sample in samples("drafts", |sample| {
        let folder = Cluster::plan(0, 0);
        let mut run = copy_until(&folder, &settings, 30);
        let length = format!("\"length\":{}", (line(0).len() + 1) * 30);
        let has_draft = |path: PathBuf| {
            path.ends_with("checkpoint") && fs::read_to_string(path).is_ok_and(|it| it.contains(&length))
        };
        wait_until("a checkpoint", || files_below(&folder.path("state")).into_iter().any(has_draft));
        let workers = processes_in(&folder.path("")).into_iter().filter(|&pid| pid != run.pid());
        workers.for_each(|pid| send(pid, Signal::KILL));
        run.finish();
        sample.save(&folder, &["in", "out", "state"], &[]);
    }) {
        assert_copy_goes_on(&sample.unpack(), &settings);
    }
}

/// Asserts that Trident, given the input up to the end of these lines, reads just those.
fn assert_batches_hold(folder: &Cluster, numbers: Range<u32>) {
    grow_input(folder, numbers.end);
    let (trident, (sender, lines)) = (Trident::new("sample"), mpsc::channel());
    let stream = trident.stream("lines", || Partitioned::transactional(FileLines::new(["in"])));
    stream.peek(move |input| Ok(sender.send(input.get::<String>("line")?)?));
    let mut topology = trident.build().unwrap();
    topology.config("gale.state.store", "state");
    LocalCluster::start_from(&topology, 1, &folder.path("")).unwrap().wait(PATIENCE).unwrap();
    let mut lines = Vec::from_iter(lines.try_iter());
    lines.sort();
    assert_eq!(lines, Vec::from_iter(numbers.map(line)));
}

#[test]
fn trident_reads_on_from_its_progress() {
    for sample in samples("progress", |sample| {
        let folder = Cluster::plan(0, 0);
        assert_batches_hold(&folder, 0..30);
        sample.save(&folder, &["in", "state"], &[]);
    }) {
        assert_batches_hold(&sample.unpack(), 30..60);
    }
}
