//! The file bolt.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use super::{append, copy_yaml, files_in, lines_in, numbered, texts_in};
use gale::connectors::files::{FileBolt, FileFormat, FileSink};
use gale_tests::stores::Feed;
use gale_tests::stores::conformance::{self, Sink};
use gale_tests::{Cluster, gale_command, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;

fn sink(folder: impl AsRef<Path>, format: FileFormat) -> FileSink {
    FileSink { format, ..FileSink::new(folder.as_ref().display().to_string()) }
}

fn feed(fields: &[&str], sink: FileSink) -> Feed {
    Feed::start(fields, move || sink.bolt())
}

/// A volume that is reached through a link, and so can be taken away.
struct Volume(TempDir);

impl Sink for Volume {
    type Bolt = FileBolt;

    fn bolt(&self) -> impl Fn() -> FileBolt + Send + Sync + 'static + use<> {
        let sink =
            FileSink { roll_bytes: 300_000, ..sink(self.0.path().join("mount/out"), FileFormat::Lines) };
        move || sink.bolt()
    }

    fn misconfigured(&self) -> (impl Fn() -> FileBolt + Send + Sync + 'static + use<>, &'static str) {
        append(self.0.path().join("out.txt"), "mine");
        let sink = sink(self.0.path().join("out.txt"), FileFormat::Lines);
        (move || sink.bolt(), "must be a folder")
    }

    fn bad_record(&mut self) -> ([Value; 2], &'static str) {
        ([json!("bad"), json!("two\nlines")], "field `value` has a line break")
    }

    fn stored_keys(&mut self) -> Vec<String> {
        let lines = lines_in(self.0.path().join("volume/out"));
        lines.iter().map(|line| line.split_once('\t').unwrap().0.to_owned()).collect()
    }

    fn stop(&mut self) {
        fs::rename(self.0.path().join("volume"), self.0.path().join("away")).unwrap();
    }

    fn start(&mut self) {
        fs::rename(self.0.path().join("away"), self.0.path().join("volume")).unwrap();
    }
}

#[test]
fn it_conforms() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("volume")).unwrap();
    symlink("volume", folder.path().join("mount")).unwrap();
    conformance::check(&mut Volume(folder));
}

#[test]
fn each_format_keeps_awkward_values_apart() {
    let rows = [json!([1, "say \"a,b\"\n"]), json!([null, ""]), json!([0.5, [true]])];
    let csv = "n,\"a,b\"\n1,\"say \"\"a,b\"\"\n\"\n,\"\"\n0.5,[true]\n";
    let jsonl = r#"{"n":1,"a,b":"say \"a,b\"\n"} {"n":null,"a,b":""} {"n":0.5,"a,b":[true]} "#;
    let jsonl = jsonl.replace("} ", "}\n");
    for (format, expected) in [(FileFormat::Csv, csv), (FileFormat::JsonLines, &jsonl)] {
        let folder = tempfile::tempdir().unwrap();
        let feed = feed(&["n", "a,b"], sink(&folder, format));
        feed.send_all(rows.iter().map(|row| row.as_array().unwrap().clone()));
        feed.finish().unwrap();
        assert_eq!(texts_in(&folder), [expected]);
    }
}

#[test]
fn text_in_csv_does_not_become_a_formula_unless_that_is_asked_for() {
    for (escape_formulas, expected) in [(true, "n\n'=1+1\n-5\n@bob\n"), (false, "n\n=1+1\n-5\n@bob\n")] {
        let folder = tempfile::tempdir().unwrap();
        let feed = feed(&["n"], FileSink { escape_formulas, ..sink(&folder, FileFormat::Csv) });
        feed.send_all(["=1+1", "-5", "@bob"].map(|text| (text,)));
        feed.finish().unwrap();
        assert_eq!(texts_in(&folder), [expected]);
    }
}

#[test]
fn an_unfinished_file_that_is_removed_is_a_loss() {
    let folder = tempfile::tempdir().unwrap();
    let feed = feed(&["n"], sink(&folder, FileFormat::Lines));
    feed.deliver([("acked",)]);
    files_in(&folder).iter().for_each(|file| fs::remove_file(file).unwrap());
    gale_tests::assert_fails(feed.finish(), "has gone before it was finished");
}

#[test]
fn files_roll_by_size_and_while_idle_by_time() {
    let folder = tempfile::tempdir().unwrap();
    let feed = feed(&["n"], FileSink { roll_bytes: 12, roll_secs: 1.0, ..sink(&folder, FileFormat::Csv) });
    feed.deliver(["1111", "2222", "3333", "longer than a file", "5"].map(|text| (text,)));
    wait_until("the last file", || files_in(&folder).iter().all(|file| file.extension().unwrap() == "csv"));
    assert_eq!(texts_in(&folder), ["n\n1111\n2222\n", "n\n3333\n", "n\nlonger than a file\n", "n\n5\n"]);
}

#[test]
fn a_dead_writers_files_are_finished_and_no_others_are_touched() {
    let folder = tempfile::tempdir().unwrap();
    let live = feed(&["n"], sink(&folder, FileFormat::Lines));
    live.send(("before",));
    live.acked();
    let left = [
        ("a.csv.gale-open", "n\n\"x\ny\"\n\"half\n"),
        ("b.txt.gale-open", "5\" nail\nhal"),
        ("c.jsonl.gale-open", "{\"n"),
        ("d.txt", "mine"),
        ("d.txt.gale-open", "clash\n"),
    ];
    left.iter().for_each(|(name, text)| append(folder.path().join(name), text));
    feed(&["n"], sink(&folder, FileFormat::Lines)).finish().unwrap();
    live.send(("after",));
    live.finish().unwrap();
    assert_eq!(texts_in(&folder), ["n\n\"x\ny\"\n", "5\" nail\n", "mine", "clash\n", "before\nafter\n"]);
    assert_eq!(files_in(&folder)[..2], ["a.csv", "b.txt"].map(|name| folder.path().join(name)));
}

#[test]
fn a_write_that_runs_out_of_room_leaves_no_half_line_and_is_tried_again() {
    let here = Cluster::plan(0, 0);
    append(here.path("in"), numbered(0..20_000));
    let yaml = copy_yaml("options: {paths: [in]}", "options: {path: out, batch: {max_records: 1000}}");
    append(here.path("copy.yaml"), yaml);
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"trap '' XFSZ; ulimit -f 101; exec "$0" local copy.yaml --local-ttl 0"#]);
    limited.arg(gale_command());
    let outcome = here.spawn(limited).finish();
    assert!(outcome.stderr.contains("will try again: cannot write in"), "{outcome:?}");
    outcome.ok();
    assert!(texts_in(here.path("out")).concat() == numbered(0..20_000));
}
