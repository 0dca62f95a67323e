//! The file spout.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::{append, copy_yaml, lines_in, numbered};
use gale::connectors::files::{Encoding, FileSource, LineField};
use gale::prelude::*;
use gale::testkit::SpoutKit;
use gale::{Config, LocalCluster};
use gale_tests::{Cluster, PATIENCE, Signal, assert_says, send, wait_until};
use tempfile::TempDir;

/// Runs file spouts in a folder of its own, and keeps their lines. It fails those that say `poison`.
pub struct LineReader {
    folder: TempDir,
    seen: Arc<Mutex<Vec<String>>>,
    pub tasks: u32,
    has_dead_letters: bool,
}

impl LineReader {
    pub fn with_tasks(tasks: u32) -> Self {
        Self { folder: tempfile::tempdir().unwrap(), seen: Arc::default(), tasks, has_dead_letters: false }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn start(&self, source: &FileSource) -> LocalCluster {
        let (source, seen, mut topology) = (source.clone(), self.seen.clone(), TopologyBuilder::new("read"));
        topology.spout("lines", move || source.spout()).parallelism(self.tasks);
        let mut keep = topology.bolt_fn("keep", [], move |input, _| {
            let line = match input.source_stream() {
                "dead_letter" => {
                    format!("dead at {}: {}", input.get::<u64>("offset")?, input.get::<&str>("error")?)
                }
                _ => input.get("line")?,
            };
            anyhow::ensure!(line != "poison", "it is poison");
            seen.lock().unwrap().push(line);
            Ok(())
        });
        keep.shuffle_grouping("lines");
        if self.has_dead_letters {
            keep.shuffle_grouping(("lines", "dead_letter"));
        }
        LocalCluster::start_from(&topology, 1, self.folder.path()).unwrap()
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }

    pub fn run(&self, source: &FileSource) -> Result<Vec<String>, String> {
        self.start(source).wait(PATIENCE).map(|_| self.take()).map_err(|error| format!("{error:#}"))
    }

    pub fn read(&self, bytes: impl AsRef<[u8]>, encoding: Encoding) -> Result<Vec<String>, String> {
        fs::write(self.path("text"), bytes).unwrap();
        self.run(&FileSource { encoding, ..FileSource::new(["text"]) })
    }

    /// Waits for exactly these lines since the last time, in any order.
    #[track_caller]
    pub fn expect(&self, text: &str) {
        wait_until("the lines", || self.seen.lock().unwrap().len() >= text.lines().count());
        let mut seen = self.take();
        seen.sort();
        let (count, first, last) = (seen.len(), seen.first(), seen.last());
        assert!(seen.iter().eq(text.lines()), "{count} lines, from {first:?} to {last:?}");
    }
}

pub fn following(path: &str) -> FileSource {
    FileSource { follow: true, poll_ms: 10, ..FileSource::new([path]) }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let reader = LineReader::with_tasks(1);
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut lines = Vec::from_iter((0..random.usize(..30)).map(|_| {
            let length = random.choice([0, 1, 20, 1500, 40_000]).unwrap();
            String::from_iter((0..length).map(|_| random.choice(['a', ' ', 'é', '\u{A0A}', '🌬']).unwrap()))
        }));
        lines.push("last".to_owned());
        let end = random.choice(["\n", "\r\n"]).unwrap();
        let text = lines.join(end) + random.choice(["", end]).unwrap();
        let marked = format!("\u{FEFF}{text}");
        let bytes = match seed % 4 {
            0 => text.into_bytes(),
            1 => marked.into_bytes(),
            2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        };
        assert!(reader.read(bytes, Encoding::Utf8).unwrap() == lines, "seed {seed}");
    }
    let unmarked = || "a\r\n\u{FEFF}é\n".encode_utf16();
    for bytes in [
        Vec::from("\u{FEFF}a\n\u{FEFF}é"),
        unmarked().flat_map(u16::to_le_bytes).collect(),
        unmarked().flat_map(u16::to_be_bytes).collect(),
    ] {
        assert_eq!(reader.read(bytes, Encoding::Utf8).unwrap(), ["a", "é"]);
    }
    assert_eq!(reader.read("1%\r99%\ndone\r", Encoding::Utf8).unwrap(), ["1%\r99%", "done"]);
    for empty in ["", "\u{FEFF}"] {
        assert_eq!(reader.read(empty, Encoding::Utf8).unwrap(), [""; 0]);
    }
    assert_eq!(reader.read(b"caf\xE9", Encoding::Latin1).unwrap(), ["café"]);
    assert_eq!(reader.read(b"caf\xE9", Encoding::Utf8Lossy).unwrap(), ["caf\u{FFFD}"]);
    let sparse = [&[0; 9000][..], b"after a hole\n"].concat();
    assert_eq!(reader.read(sparse, Encoding::Utf8).unwrap(), ["after a hole"]);
}

#[test]
fn what_cannot_be_read_is_named_and_the_rest_goes_on() {
    let mut reader = LineReader::with_tasks(1);
    assert!(reader.read(b"PK\x03\x04", Encoding::Utf8).unwrap_err().contains("text: it is compressed"));
    assert!(reader.run(&FileSource::new(["*.csv"])).unwrap_err().contains("no regular file matches"));
    assert!(reader.run(&FileSource::new(["ftp://host/a"])).unwrap_err().contains("not ftp://"));
    let text = [&b"a\n\xFF\n"[..], &vec![b'x'; 40 << 20], b"\nb\npoison\n"].concat();
    fs::write(reader.path("text"), text).unwrap();
    let source = FileSource { max_retries: Some(3), ..FileSource::new(["text"]) };
    assert_says(reader.run(&source).unwrap_err(), &["records were set aside (3 refused)"]);
    assert_eq!(reader.take(), ["a", "b"]);

    reader.has_dead_letters = true;
    let seen = reader.run(&source).unwrap();
    let expected =
        ["a", "dead at 2: the line is not UTF-8", "dead at 4: the line is longer", "b", "failed 4 times"];
    assert!(seen.len() == 5 && seen.iter().zip(expected).all(|(seen, part)| seen.contains(part)), "{seen:?}");
}

#[test]
fn a_file_whose_lines_end_with_cr_alone_is_refused() {
    let reader = LineReader::with_tasks(1);
    let wide = "\u{FEFF}id\r1\r".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, skip_lines) in [(Vec::from("id\r1\r2"), 0), (Vec::from("id\r1\r"), 1), (wide, 1)] {
        fs::write(reader.path("text"), bytes).unwrap();
        let error = reader.run(&FileSource { skip_lines, ..FileSource::new(["text"]) }).unwrap_err();
        assert!(error.contains("text: its lines end with CR alone"), "{error}");
    }
}

#[test]
fn a_finite_job_reads_everything_again_unless_it_resumes() {
    let reader = LineReader::with_tasks(3);
    fs::create_dir(reader.path("in[1]")).unwrap();
    (0..100).for_each(|file| {
        append(reader.path(&format!("in[1]/{file}")), format!("head\n{}", numbered(file..file + 1)))
    });
    append(reader.path("in[1]/.swap"), "hidden\nhidden\n");
    let source = FileSource { skip_lines: 1, ..FileSource::new(["in[1]", "in*/1*"]) };
    let resuming = FileSource { resume: Some(true), ..source.clone() };
    for source in [&source, &source, &resuming] {
        assert!(!reader.path("storm-local").exists());
        reader.start(source).wait(PATIENCE).unwrap();
        reader.expect(&numbered(0..100));
    }
    append(reader.path("in[1]/7"), "open");
    assert_eq!(reader.run(&resuming).unwrap(), ["open"]);
    append(reader.path("in[1]/7"), "\r\nnext\n");
    assert_eq!(reader.run(&resuming).unwrap(), ["next"]);
}

#[test]
fn every_line_comes_once_through_rotations_restarts_and_rebalances() {
    for (seed, pattern) in (0..).zip(["app.log", "app.log*"].repeat(3)) {
        let (mut reader, mut random) = (LineReader::with_tasks(1), fastrand::Rng::with_seed(seed));
        let (log, saved, source) = (reader.path("app.log"), reader.path("saved"), following(pattern));
        let (mut running, mut written) = (reader.start(&source), 0);
        let mut write = |count| {
            written += count;
            append(&log, numbered(written - count..written));
            numbered(written - count..written)
        };
        reader.expect(&write(10));
        for round in 0..8 {
            let is_down = random.bool();
            if is_down {
                running.kill(PATIENCE).unwrap();
            }
            let (before, rotated) = (write(random.usize(1..9000)), reader.path(&format!("app.log.{round}")));
            match random.u8(..3) {
                0 => fs::rename(&log, rotated).unwrap(),
                1 => drop((fs::copy(&log, rotated).unwrap(), fs::File::create(&log).unwrap())),
                _ => drop((fs::copy(&log, &saved).unwrap(), fs::rename(&saved, &log))),
            }
            let after = write(random.usize(1..9000));
            if is_down {
                reader.tasks = random.u32(1..4);
                running = reader.start(&source);
            }
            reader.expect(&(before + &after));
        }
        running.kill(PATIENCE).unwrap();
        assert_eq!(reader.take(), [""; 0], "seed {seed}");
    }
}

#[test]
fn a_copy_that_lacks_the_newest_lines_is_not_read_again() {
    let reader = LineReader::with_tasks(1);
    append(reader.path("app.log"), numbered(0..500));
    let running = reader.start(&following("app.log*"));
    reader.expect(&numbered(0..500));
    fs::copy(reader.path("app.log"), reader.path("copy")).unwrap();
    append(reader.path("app.log"), numbered(500..510));
    reader.expect(&numbered(500..510));
    fs::rename(reader.path("copy"), reader.path("app.log.1")).unwrap();
    fs::write(reader.path("app.log"), numbered(510..520)).unwrap();
    reader.expect(&numbered(510..520));
    running.kill(PATIENCE).unwrap();
    assert_eq!(reader.take(), [""; 0]);
}

#[test]
fn a_followed_line_waits_for_its_end_unless_a_time_is_set() {
    let reader = LineReader::with_tasks(1);
    append(reader.path("log"), "one\ntw");
    let running = reader.start(&following("log"));
    reader.expect("one");
    append(reader.path("log"), "o\nthree");
    reader.expect("two");
    running.kill(PATIENCE).unwrap();
    let _running = reader.start(&FileSource { last_line_secs: Some(1), ..following("log") });
    reader.expect("three");
}

#[test]
fn a_restart_goes_back_to_an_unacked_line_and_repeats_none_after_a_drain() {
    let reader = LineReader::with_tasks(1);
    append(reader.path("log"), "a\nb\nc\n");
    let paths = [reader.path("log").display().to_string()];
    let source = FileSource { fields: vec![LineField::Offset], resume: Some(true), ..FileSource::new(paths) };
    let config = Config::from_iter([("gale.state.store", reader.path("state").display().to_string())]);
    for (acks, expected) in [([false, true], [0, 2]), ([true, true], [0, 2]), ([false, false], [4, 0])] {
        let mut kit = SpoutKit::with_config(source.spout(), config.clone()).unwrap();
        for (is_acked, offset) in acks.into_iter().zip(expected) {
            let emitted = kit.next_tuple().unwrap().pop();
            assert_eq!(emitted.as_ref().map_or(0, |emitted| emitted.get::<u64>("offset").unwrap()), offset);
            emitted.iter().filter(|_| is_acked).for_each(|emitted| kit.ack(emitted).unwrap());
        }
        kit.spout.close().unwrap();
    }
}

#[test]
fn a_job_ends_though_its_file_has_grown() {
    let log = tempfile::NamedTempFile::new().unwrap();
    append(log.path(), "a\n");
    let mut kit = SpoutKit::new(FileSource::new([log.path().display().to_string()]).spout()).unwrap();
    append(log.path(), numbered(0..50_000));
    assert!((0..100_000).any(|_| kit.next_tuple().is_ok() && kit.is_finished()));
}

#[test]
fn relative_paths_are_in_the_submit_directory_and_a_killed_worker_resumes() {
    let cluster = Cluster::start(&[1]);
    let yaml =
        copy_yaml("options: {paths: [resources/packed, '*.log'], follow: ${follow}}", "options: {path: out}");
    fs::create_dir_all(cluster.path("project/resources")).unwrap();
    append(cluster.path("project/resources/packed"), "packed\n");
    append(cluster.path("a.log"), "first\n");
    append(cluster.path("project/once.yaml"), yaml.replace("${follow}", "false"));
    append(cluster.path("project/follow.yaml"), yaml.replace("${follow}", "true"));
    cluster.gale(["package", "project/once.yaml"]).ok();
    cluster.gale(["local", "copy.gale"]).ok();
    assert_eq!(lines_in(cluster.path("out")), ["first", "packed"]);
    fs::remove_dir_all(cluster.path("out")).unwrap();

    cluster.gale(["submit", "project/follow.yaml"]).refused("gale.state.store");
    let store = format!("gale.state.store={}", cluster.path("state").display());
    cluster.gale(["submit", "project/follow.yaml", "-c", &store]).ok();
    wait_until("both positions", || {
        let stored = super::files_in(cluster.path("state")).into_iter().flat_map(super::files_in);
        let records =
            String::from_iter(stored.filter_map(|folder| fs::read_to_string(folder.join("lasting")).ok()));
        records.contains(r#""offset":6"#) && records.contains(r#""offset":7"#)
    });
    send(cluster.running_workers("copy", 1)[0].1, Signal::KILL);
    append(cluster.path("a.log"), "second\n");
    wait_until("the new line", || lines_in(cluster.path("out")).contains(&"second".to_owned()));
    cluster.gale(["kill", "copy"]).ok();
    let mut lines = lines_in(cluster.path("out"));
    lines.sort();
    assert_eq!(lines, ["first", "packed", "second"]);
    assert!(super::files_in(cluster.path("out")).iter().all(|file| file.extension().unwrap() == "txt"));
}
