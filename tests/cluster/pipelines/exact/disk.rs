//! The checks of exactness on a disk, and further ones that need a disk.

use gale_tests::assert_fails;

use super::*;
use crate::pipelines::{files_in, lines_in};

#[test]
fn on_a_disk_it_is_exact_through_rollbacks_and_rescales() {
    let site = Site::disk();
    check_rollbacks_and_rescales(&site);
    check_that_a_file_outlasts_checkpoints(&site);
}

#[test]
fn on_a_disk_it_is_exact_though_workers_are_killed_or_replaced() {
    let site = Site::disk();
    check_killed_workers(&site);
    check_a_replaced_writer(&site);
}

#[test]
fn drafts_are_finished_where_they_are_if_the_next_run_writes_elsewhere() {
    let site = Site::disk();
    let start = |folder| {
        Pipeline::new(following(site.source("log")), site.sink(folder)).start(site.folder(), 1, true)
    };
    let crashing = start("out/old");
    for number in 0..2 {
        append(site.url("log"), numbered(number..number + 1));
        Reader::new(&site, "out").wait_for_draft(number);
    }
    crashing.stop_worker(0);
    drop(crashing);
    append(site.url("log"), numbered(2..3));
    let running = start("out/new");
    Reader::new(&site, "out").wait_for_draft(2);
    running.kill(PATIENCE).unwrap();
    Reader::new(&site, "out").expect_only(3);
    assert!(sorted_lines(&site.visible("out/old")).starts_with(&numbered(0..1)));
}

#[test]
fn a_checkpoint_restored_under_another_name_leaves_the_first_ones_drafts_alone() {
    let site = Site::disk();
    let start = |name| {
        let pipeline = Pipeline::new(following(site.source("log")), site.sink(name));
        Pipeline { name, ..pipeline }.start(site.folder(), 1, true)
    };
    let add_line = |number, folder| {
        append(site.url("log"), numbered(number..number + 1));
        Reader::new(&site, folder).wait_for_draft(number);
    };
    let first = start("first");
    (0..2).for_each(|number| add_line(number, "first"));
    let (shell, store) =
        (Cluster::plan(1, 1), format!("gale.state.store={}", site.folder().join("state").display()));
    shell.gale(["state", "save", "first", "saved", "-c", &store]).ok();
    add_line(2, "first");
    shell.gale(["state", "restore", "second", "saved", "--offline", "-c", &store]).ok();
    let _second = start("second");
    add_line(3, "second");
    Reader::new(&site, "first").wait_for_draft(3);
    first.kill(PATIENCE).unwrap();
    Reader::new(&site, "first").expect_only(4);
}

#[test]
fn drafts_that_are_removed_are_a_loss() {
    let site = Site::disk();
    let running =
        Pipeline::new(following(site.source("log")), site.sink("out")).start(site.folder(), 1, true);
    for number in 0..2 {
        append(site.url("log"), numbered(number..number + 1));
        Reader::new(&site, "out").wait_for_draft(number);
    }
    files_in(site.url("out")).iter().for_each(|drafts| fs::remove_dir_all(drafts).unwrap());
    assert_fails(
        running.kill(PATIENCE).and_then(|_| running.wait(PATIENCE)),
        "has gone before it was finished",
    );
}

#[test]
fn a_bad_record_can_be_a_dead_letter() {
    let here = Cluster::plan(0, 0);
    append(here.path("in"), "good\ntab\there\n");
    let yaml = "name: copy
config: {gale.checkpoints: true}
spouts: [{id: lines, className: file-spout, options: {paths: [in], fields: [offset, line]}}]
bolts:
  - {id: copy, className: file-bolt, options: {path: out}, config: {gale.dead.letters: true}}
  - {id: rejects, className: file-bolt, options: {path: rejects, fields: [error]}}
streams:
  - {from: lines, to: copy, grouping: {type: SHUFFLE}}
  - {from: copy, to: rejects, grouping: {type: SHUFFLE, streamId: dead_letter}}";
    append(here.path("copy.yaml"), yaml);
    here.gale(["local", "copy.yaml"]).ok();
    assert_eq!(lines_in(here.path("out")), ["0\tgood"]);
    assert!(lines_in(here.path("rejects")).concat().contains("has a line break or the delimiter"));
}

#[test]
fn a_job_that_ends_has_published_everything() {
    let site = Site::disk();
    (0..3).for_each(|file| site.put(&format!("in/{file}"), &numbered(file * 30_000..(file + 1) * 30_000)));
    let mut pipeline = Pipeline::new(site.source("in"), site.sink("out"));
    pipeline.countdown.store(70_000, Ordering::Relaxed);
    pipeline.start(site.folder(), 2, true).wait(PATIENCE).unwrap();
    Reader::new(&site, "out").expect_only(90_000);
    assert!(files_in(site.url("out")).iter().all(|path| path.is_file()));

    pipeline.source.resume = Some(true);
    assert_fails(pipeline.start(site.folder(), 1, true).wait(PATIENCE), "`resume` needs `follow`");
}

#[test]
fn every_line_comes_once_through_rotations_from_before_checkpoints_were_on() {
    for (seed, pattern) in (0..).zip(["app.log", "app.log*"]) {
        let (site, mut random) = (Site::disk(), fastrand::Rng::with_seed(seed));
        let (log, mut written) = (site.folder().join("app.log"), 0);
        let sink = FileSink { roll_secs: 0.01, ..site.sink("out") };
        let pipeline = Pipeline::new(following(site.source(pattern)), sink);
        let mut write = |count| {
            append(&log, numbered(written..written + count));
            written += count;
            written
        };
        write(500);
        let (mut running, mut reader) = (pipeline.start(site.folder(), 1, false), Reader::new(&site, "out"));
        reader.wait_for_draft(499);
        for round in 0..6 {
            let is_down = round == 0 || random.bool();
            if is_down {
                running.kill(PATIENCE).unwrap();
            }
            pipeline.countdown.store(random.usize(1..6000), Ordering::Relaxed);
            write(random.usize(3000..9000));
            let rotated = site.folder().join(format!("app.log.{round}"));
            match round % 2 {
                0 => fs::rename(&log, rotated).unwrap(),
                _ => drop((fs::copy(&log, rotated).unwrap(), fs::File::create(&log).unwrap())),
            }
            let total = write(random.usize(3000..9000));
            if is_down {
                running = pipeline.start(site.folder(), random.u32(1..4), true);
            }
            reader.wait_for(total);
        }
        running.kill(PATIENCE).unwrap();
        reader.expect_only(written);
    }
}

#[test]
fn a_copy_that_ends_before_the_checkpoint_is_not_read_again() {
    let site = Site::disk();
    let log = site.folder().join("app.log");
    let pipeline = Pipeline::new(following(site.source("app.log*")), site.sink("out"));
    append(&log, numbered(0..20_000));
    fs::copy(&log, site.url("copy")).unwrap();
    append(&log, numbered(20_000..20_010));
    let mut reader = Reader::new(&site, "out");
    for total in [20_010, 20_020] {
        let running = pipeline.start(site.folder(), 1, true);
        reader.wait_for_draft(total - 1);
        running.kill(PATIENCE).unwrap();
        reader.expect_only(total);
        if total == 20_010 {
            fs::rename(site.url("copy"), site.url("app.log.1")).unwrap();
            fs::write(&log, numbered(20_010..20_020)).unwrap();
        }
    }
}
