//! examples/flume-hbase, with Flume, Kafka, HBase and HDFS themselves.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::process::Command;

use gale::Result;
use gale_tests::hbase::HBase;
use gale_tests::hdfs::Hdfs;
use gale_tests::kafka::Broker;
use gale_tests::{Cluster, Signal, binary, gale_command, send, wait_until};
use serde_json::json;

use crate::kafka::client::Topic;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/flume-hbase");
const TOPOLOGIES: [&str; 2] = ["flume-count", "flume-archive"];
const LINES_AT_ONCE: usize = 200;

/// One word is in every line, some recur, and each line has one of its own.
fn line(number: usize) -> String {
    format!("line often{} only{number}", number % 97)
}

/// The lines of the finished files, which never go away.
fn archived(hdfs: &Hdfs) -> Vec<String> {
    let remote = hdfs.remote();
    let mut lines = Vec::new();
    for file in remote.list("archive").unwrap().into_iter().filter(|entry| !entry.is_folder) {
        let bytes = remote.read(&file.path, 0, file.bytes as usize).unwrap().unwrap();
        lines.extend(String::from_utf8(bytes).unwrap().lines().map(str::to_owned));
    }
    lines.sort();
    lines
}

fn counted(hbase: &mut HBase) -> BTreeMap<String, usize> {
    let rows = hbase.run("scan word_counts m:value:text");
    let pairs = rows.iter().map(|row| row.split_once('|').unwrap()).filter(|(_, count)| !count.is_empty());
    pairs.map(|(word, count)| (word.to_owned(), count.parse().unwrap())).collect()
}

#[test]
#[ignore = "make test-hadoop"]
fn the_counts_and_the_archive_are_exact_after_workers_are_killed() -> Result<()> {
    let (broker, hdfs, mut hbase) = (Broker::launch(), Hdfs::start(), HBase::start());
    let (topic, cluster) = (Topic::on(&broker, "log-lines", 2, &[]), Cluster::start(&[2, 2]));
    let mut agent = Command::new(format!("{EXAMPLE}/agent.sh"));
    agent.env("KAFKA", &broker.address).env("LOG_FILE", cluster.path("app.log"));
    let (_agent, mut log) = (cluster.spawn(agent), File::create(cluster.path("app.log"))?);

    let (store, program) = (format!("gale.state.store={}", json!(hdfs.url("state"))), binary("flume-hbase"));
    cluster
        .gale(["submit", "-c", &store, program.to_str().unwrap(), "--", &topic.brokers, &hbase.address()])
        .ok();
    let site = format!("kafka={}\narchive={}\nroll_secs=1\n", topic.brokers, hdfs.url("archive"));
    fs::write(cluster.path("site.properties"), site)?;
    cluster.gale(["submit", "-c", &store, &format!("{EXAMPLE}/archive.yaml"), "-f", "site.properties"]).ok();
    wait_until("the table", || hbase.run("exists word_counts_intents") == ["true"]);

    let mut lines = Vec::new();
    let mut write = |lines: &mut Vec<String>| {
        let more = Vec::from_iter((lines.len()..lines.len() + LINES_AT_ONCE).map(line));
        log.write_all((more.join("\n") + "\n").as_bytes()).unwrap();
        lines.extend(more);
    };
    for victims in [&[0][..], &[1], &[0, 1], &[]] {
        // Lines keep coming until both topologies have got further, so each kill meets work under way.
        let before = (counted(&mut hbase).get("line").copied(), archived(&hdfs).len());
        wait_until("progress", || {
            write(&mut lines);
            std::thread::sleep(std::time::Duration::from_millis(300));
            counted(&mut hbase).get("line").copied() > before.0 && archived(&hdfs).len() > before.1
        });
        for name in TOPOLOGIES {
            let workers = cluster.running_workers(name, 2);
            write(&mut lines);
            victims.iter().for_each(|&victim| send(workers[victim].1, Signal::KILL));
        }
    }

    wait_until("every line", || {
        counted(&mut hbase).get("line") >= Some(&lines.len()) && archived(&hdfs).len() >= lines.len()
    });
    TOPOLOGIES.into_iter().for_each(|name| drop(cluster.gale(["kill", name]).ok()));
    cluster.wait_until_clean();
    let mut counts = BTreeMap::new();
    for word in lines.iter().flat_map(|line| line.split(' ')) {
        *counts.entry(word.to_owned()).or_default() += 1;
    }
    lines.sort();
    assert!(counted(&mut hbase) == counts, "the counts of {} lines are wrong", lines.len());
    assert!(archived(&hdfs) == lines, "{} of {} lines are archived", archived(&hdfs).len(), lines.len());
    Ok(())
}

#[test]
#[ignore = "make test-hadoop"]
fn the_examples_one_command_finds_its_own_results_exact() -> Result<()> {
    let mut command = Command::new(format!("{EXAMPLE}/run.sh"));
    let output = command.env("GALE", gale_command()).env("COUNTER", binary("flume-hbase")).output()?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && stdout.ends_with("Both are exact.\n"), "{stdout}{stderr}");
    Ok(())
}
