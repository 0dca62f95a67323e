//! The Python word count, on two workers.

use std::fs::{self, File};
use std::io::Write;

use gale_tests::{Cluster, Signal, send, wait_until};

use super::{REPOSITORY, logged_counts};

const LINES: usize = 600;

#[test]
fn no_line_is_lost_when_a_child_is_killed() {
    let cluster = Cluster::start(&[1, 1]);
    // A pipe, so that the test decides when lines come. Opened both ways, it does not wait for its reader.
    cluster.shell("mkfifo text");
    let mut text = File::options().read(true).write(true).open(cluster.path("text")).unwrap();
    let mut feed =
        |lines: std::ops::Range<usize>| lines.for_each(|n| writeln!(text, "first{n} last{n}").unwrap());
    let (example, input) =
        (format!("{REPOSITORY}/examples/python-word-count/topology.yaml"), cluster.path("text"));
    let setting = format!("lines.file={}", input.display());
    let even_shares = "topology.disable.loadaware.messaging=true";
    let mut job =
        cluster.spawn(cluster.command(["submit", "--wait", &example, "-c", &setting, "-c", even_shares]));
    cluster.running_workers("python-word-count", 2);
    let words_seen = || logged_counts(&cluster.worker_logs().concat()).len();

    feed(0..LINES / 2);
    wait_until("the first half to be counted", || words_seen() == LINES);
    let splits = |pid: &u32| {
        fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(|it| it.contains("split.py"))
    };
    let victim = cluster.worker_processes().into_iter().find(splits).expect("a splitter runs");
    send(victim, Signal::STOP);
    feed(LINES / 2..LINES);
    drop(text);
    wait_until("the other splitter to do its share", || words_seen() >= LINES + LINES / 2);
    assert!(words_seen() < 2 * LINES, "the stopped child holds lines");
    send(victim, Signal::KILL);

    let outcome = job.finish();
    let log = cluster.worker_logs().concat();
    let counts = logged_counts(&log);
    for word in (0..LINES).flat_map(|n| [format!("first{n}"), format!("last{n}")]) {
        assert!(counts.contains_key(&*word), "{word} is lost: {outcome:#?}");
    }
    assert!(outcome.stderr.contains("split"), "the death is reported: {outcome:#?}");
    cluster.assert_empty();
}
