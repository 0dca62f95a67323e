//! Compressed files, and logs that are rotated behind links or compressed.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use gale::connectors::files::{Encoding, FileSource};
use gale_tests::{PATIENCE, assert_says, wait_until};

use super::reading::{LineReader, following};
use super::{append, numbered};

fn gzip(path: &Path) {
    assert!(Command::new("gzip").arg(path).status().unwrap().success());
}

#[test]
fn a_compressed_file_reads_like_a_plain_one_and_one_that_is_cut_off_is_a_loss() {
    let (reader, text) = (LineReader::with_tasks(1), numbered(0..50_000));
    append(reader.path("plain"), &text);
    gzip(&reader.path("plain"));
    for bytes in [fs::read(reader.path("plain.gz")).unwrap(), zstd::encode_all(text.as_bytes(), 1).unwrap()] {
        assert!(reader.read(&bytes, Encoding::Utf8).unwrap().iter().eq(text.lines()));
        let twice = reader.read(bytes.repeat(2), Encoding::Utf8).unwrap();
        assert!(twice.iter().eq(text.repeat(2).lines()));
        let padded = [&bytes[..], &[0; 700][..if bytes[0] == 0x1F { 700 } else { 0 }]].concat();
        assert!(reader.read(padded, Encoding::Utf8).unwrap().iter().eq(text.lines()));
        for length in [5, bytes.len() - 20] {
            let error = LineReader::with_tasks(1).read(&bytes[..length], Encoding::Utf8).unwrap_err();
            assert_says(error, &["text", "cut off or damaged"]);
        }
    }
}

#[test]
fn a_log_that_is_rotated_and_compressed_again_and_again_comes_once() {
    for (seed, pattern) in (0..).zip(["app.log", "app.log*", "link.log"].repeat(2)) {
        let (mut reader, mut random) = (LineReader::with_tasks(1), fastrand::Rng::with_seed(seed));
        let folder = reader.path(if pattern == "link.log" { "pod" } else { "" });
        let (log, source) = (folder.join("app.log"), following(pattern));
        fs::create_dir_all(&folder).unwrap();
        symlink("pod/app.log", reader.path("link.log")).unwrap();
        let (mut written, mut rotations) = (0, 0);
        let mut write = |count| {
            written += count;
            append(&log, numbered(written - count..written));
            numbered(written - count..written)
        };
        let mut expected = write(200);
        let mut running = reader.start(&source);
        for _ in 0..5 {
            reader.expect(&std::mem::take(&mut expected));
            let is_down = random.bool();
            eprintln!(
                "seed {seed}, {pattern}, {} tasks, after {rotations} rotations; down: {is_down}",
                reader.tasks
            );
            if is_down {
                running.kill(PATIENCE).unwrap();
            }
            for _ in 0..if is_down { random.u8(1..4) } else { 1 } {
                rotations += 1;
                let rotated = folder.join(format!("app.log.{rotations}"));
                expected += &write(random.usize(200..3000));
                fs::rename(&log, &rotated).unwrap();
                expected += &write(random.usize(200..3000));
                gzip(&rotated);
            }
            if is_down {
                reader.tasks = random.u32(1..4);
                running = reader.start(&source);
            }
        }
        reader.expect(&expected);
        running.kill(PATIENCE).unwrap();
        reader.expect("");
    }
}

#[test]
fn a_log_that_was_rotated_away_while_the_spout_was_down_is_a_loss() {
    let reader = LineReader::with_tasks(1);
    append(reader.path("app.log"), numbered(0..10));
    let running = reader.start(&following("app.log"));
    reader.expect(&numbered(0..10));
    running.kill(PATIENCE).unwrap();
    fs::remove_file(reader.path("app.log")).unwrap();
    append(reader.path("app.log"), numbered(20..30));
    let running = reader.start(&following("app.log"));
    reader.expect(&numbered(20..30));
    wait_until("the loss", || format!("{:?}", running.report()).contains("while the spout was down"));
}

#[test]
fn logs_that_had_no_line_or_only_a_header_are_followed_through_a_rotation_in_downtime() {
    let reader = LineReader::with_tasks(2);
    append(reader.path("empty.log"), "");
    append(reader.path("headed.log"), "#head\n");
    let running = reader.start(&following("*.log"));
    reader.expect("#head");
    running.kill(PATIENCE).unwrap();
    // Files' times come from a coarser clock.
    let stopped = std::time::SystemTime::now();
    wait_until("the next tick", || {
        append(reader.path("clock"), "tick");
        fs::metadata(reader.path("clock")).unwrap().modified().unwrap() > stopped
    });
    for (number, name) in [(0, "empty.log"), (2, "headed.log"), (4, "new.log")] {
        append(reader.path(name), numbered(number..number + 1));
        fs::rename(reader.path(name), reader.path(&format!("{name}.1"))).unwrap();
        gzip(&reader.path(&format!("{name}.1")));
        append(
            reader.path(name),
            if number == 2 { "#head\n" } else { "" }.to_owned() + &numbered(number + 1..number + 2),
        );
    }
    append(reader.path("new.log.2.xz"), b"\xFD7zXZ\0");
    let running = reader.start(&following("*.log"));
    reader.expect(&format!("#head\n{}", numbered(0..6)));
    assert_says(
        running.kill(PATIENCE).unwrap_err().to_string(),
        &["new.log.2.xz was rotated while the spout was down"],
    );
    reader.expect("");
}

#[test]
fn two_stars_name_every_file_below_once_whatever_links_there_are() {
    let reader = LineReader::with_tasks(2);
    for (number, path) in
        ["lake/a", "lake/day=1/b", "lake/day=1/hour=2/c", "lake/.drafts/d"].iter().enumerate()
    {
        fs::create_dir_all(reader.path(path).parent().unwrap()).unwrap();
        append(reader.path(path), numbered(number..number + 1));
    }
    for link in ["lake/day=1/back", "lake/day=1/hour=2/back"] {
        symlink(reader.path("lake"), reader.path(link)).unwrap();
    }
    symlink("itself", reader.path("lake/itself")).unwrap();
    for pattern in ["lake/**", "lake/**/*"] {
        reader.start(&FileSource::new([pattern])).wait(PATIENCE).unwrap();
        reader.expect(&numbered(0..3));
    }
}
