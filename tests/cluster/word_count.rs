//! The example against coreutils, on a real book.

use std::fs;
use std::process::Command;

use gale_tests::{Cluster, assert_says, binary, gale_command, program};

use crate::security::secured;

const BOOK: &str = "/usr/share/dictd/gcide.dict.dz";
const DEMO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/run-demo.sh");

fn shell(cluster: &Cluster, script: &str) -> String {
    let mut command = Command::new("bash");
    command.args(["-e", "-o", "pipefail", "-c", script]).env("LC_ALL", "C");
    cluster.spawn(command).finish().ok()
}

#[test]
fn the_counts_are_those_of_coreutils_run_directly_and_on_three_workers_over_tls() {
    let cluster = secured(1, 1, &[2, 2]);
    shell(&cluster, &format!("zcat {BOOK} > book"));
    let book = fs::read(cluster.path("book")).unwrap();
    assert!(book.len() > 39_000_000 && str::from_utf8(&book).is_err(), "the book has stray bytes");
    shell(
        &cluster,
        r"tr -s '[:space:]' '\n' < book | grep -a . | sort | uniq -c | sed -E 's/^ *([0-9]+) (.*)/\2\t\1/' | sort > expected",
    );

    let program = program("word-count");
    cluster.launch(&program, &["book", "--out", "direct"]).finish().ok();
    let submit =
        ["submit", "--wait", "-c", "topology.workers=3", &program, "--", "book", "--out", "submitted"];
    assert_says(cluster.gale(submit).ok(), &["word-count finished in"]);
    assert_eq!(shell(&cluster, "ls logs/workers-artifacts/word-count-1-*/*/worker.log | wc -l"), "3\n");
    for run in ["direct", "submitted"] {
        shell(&cluster, &format!("sort {run}/* | cmp - expected"));
    }
    cluster.assert_empty();
}

#[test]
fn the_demo_counts_a_text_and_cleans_up() {
    let cluster = Cluster::plan(0, 0);
    fs::write(cluster.path("text"), "to be or not to be\nto\n").unwrap();
    fs::create_dir(cluster.path("tmp")).unwrap();
    let mut demo = Command::new(DEMO);
    demo.arg("text").env("TMPDIR", cluster.path("tmp"));
    demo.env("GALE", gale_command()).env("WORD_COUNT", binary("word-count"));
    let printed = cluster.spawn(demo).finish().ok();
    let words = Vec::from_iter(printed.split_whitespace()).join(" ");
    assert!(words.contains("3 to 2 be") && words.contains("7 words in"), "{printed}");
    assert_eq!(fs::read_dir(cluster.path("tmp")).unwrap().count(), 0);
    assert!(gale_tests::processes_in(&cluster.path("")).is_empty());
}
