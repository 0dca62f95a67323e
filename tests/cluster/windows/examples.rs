use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use gale::connectors::files::FileSource;
use gale::windows::Window;
use gale::{LocalCluster, TopologyBuilder};
use gale_tests::PATIENCE;
use serde_json::{Value, json};
use tempfile::TempDir;

/// 2030-01-01T00:00:00Z
const START_MS: i64 = 1_893_456_000_000;

/// Runs an example on two workers over this text, and returns the folder of its results.
fn run(text: &str, example: impl Fn(FileSource, &str) -> TopologyBuilder) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("input"), text).unwrap();
    let topology = example(FileSource::new(["input"]), ".");
    LocalCluster::start_from(&topology, 2, folder.path()).unwrap().wait(PATIENCE).unwrap();
    folder
}

/// These fields of each record in one of the folders, sorted.
fn records(folder: &TempDir, name: &str, fields: &[&str]) -> Vec<Value> {
    let paths = gale_tests::files_in(folder.path().join(name)).into_iter();
    let finished = paths.filter(|path| path.extension().is_some_and(|end| end == "jsonl"));
    let text = String::from_iter(finished.map(|path| fs::read_to_string(path).unwrap()));
    let all = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    sorted(all.map(|record| fields.iter().map(|field| record[field].clone()).collect()))
}

fn sorted(records: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut records = Vec::from_iter(records);
    records.sort_by_cached_key(Value::to_string);
    records
}

fn clock(secs: i64) -> String {
    format!("{:02}:{:02}:{:02}", secs / 3600, secs / 60 % 60, secs % 60)
}

#[test]
fn rolling_top_words_ranks_each_window() {
    let (mut random, mut text) = (fastrand::Rng::with_seed(1), "no time here\n\n".to_owned());
    let mut counts = BTreeMap::<i64, BTreeMap<String, u64>>::new();
    for line in 0..3000 {
        let (secs, word) =
            (line / 5 + random.i64(0..5), format!("w{}", random.u32(..40).min(random.u32(..40))));
        text += &format!("2030-01-01T{}Z {}, \"{word}\"!\r\n", clock(secs), word.to_uppercase());
        for end in (1..=6).map(|later| (secs / 10 + later) * 10) {
            *counts.entry(START_MS + end * 1000).or_default().entry(word.clone()).or_default() += 2;
        }
    }
    let window = Window::sliding(Duration::from_secs(60), Duration::from_secs(10));
    let folder = run(&text, |source, out| gale_examples::rolling_top_words(source, window.clone(), 3, out));

    let expected = counts.into_iter().flat_map(|(end, words)| {
        let mut words = Vec::from_iter(words);
        words.sort_by_key(|(word, count)| (Reverse(*count), word.clone()));
        (1..=3).zip(words).map(move |(rank, (word, count))| json!([end, rank, word, count]))
    });
    assert_eq!(records(&folder, "top", &["window_end", "rank", "word", "count"]), sorted(expected));
    assert_eq!(records(&folder, "rejected", &["source"]), [json!(["lines"])]);
}

#[test]
fn log_sessions_groups_each_visitors_requests() {
    let (mut random, mut text) = (fastrand::Rng::with_seed(2), "a line of the error log\n".to_owned());
    let mut requests = BTreeMap::<_, Vec<(i64, u64)>>::new();
    for line in 0..3000 {
        let (secs, bytes) = (line * 10 + random.i64(0..200), random.u64(..3) * 700);
        let host = ["192.0.2.1", "192.0.2.2", "2001:db8::1", "crawler.example"][random.usize(..4)];
        let agent = [None, Some("Mozilla/5.0 (X11; [en])"), Some(r#"a \"quoted\" bot\\"#)][random.usize(..3)];
        let (time, size) = (clock(secs + 7200), if bytes == 0 { "-".to_owned() } else { bytes.to_string() });
        let tail = agent.map(|agent| format!(r#" "-" "{agent}""#)).unwrap_or_default();
        text += &format!(
            "{host} - ann lee [01/Jan/2030:{time} +0200] \"GET /a\\\"b HTTP/1.1\" 200 {size}{tail}\n"
        );
        requests.entry((host, agent)).or_default().push((START_MS + secs * 1000, bytes));
    }
    let folder = run(&text, |source, out| gale_examples::log_sessions(source, Duration::from_secs(300), out));

    let mut expected = Vec::new();
    for ((host, agent), mut requests) in requests {
        requests.sort();
        expected.extend(requests.chunk_by(|earlier, later| later.0 - earlier.0 < 300_000).map(|session| {
            let bytes: u64 = session.iter().map(|(_, bytes)| bytes).sum();
            json!([host, agent, session[0].0, session[session.len() - 1].0, session.len(), bytes])
        }));
    }
    assert!(expected.len() > 100);
    let fields = ["host", "agent", "window_start", "last_request", "requests", "bytes"];
    assert_eq!(records(&folder, "sessions", &fields), sorted(expected));
    assert_eq!(records(&folder, "rejected", &["source"]), [json!(["lines"])]);
}
