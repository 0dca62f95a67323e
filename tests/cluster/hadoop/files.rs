//! The file spout and sink on HDFS.

use gale::connectors::files::{FileSink, FileSource};
use gale_clients::remote::RemoteOptions;
use gale_tests::hdfs::Hdfs;
use gale_tests::stores::{Feed, conformance};
use gale_tests::{Cluster, Signal, assert_says, processes_in, send, wait_until};
use serde_json::json;

use crate::pipelines::reading::LineReader;
use crate::pipelines::remote::{Conforming, check_reading};
use crate::pipelines::site::{Site, sorted_lines};
use crate::pipelines::{copy_yaml, exact, numbered};

#[test]
#[ignore = "make test-hadoop"]
fn the_sink_conforms() {
    let mut hdfs = Hdfs::start();
    let wrong =
        (RemoteOptions { user: Some("stranger".into()), ..RemoteOptions::default() }, "Permission denied");
    conformance::check(&mut Conforming { site: &Site::hdfs(&hdfs), server: &mut hdfs.server, wrong });
}

#[test]
#[ignore = "make test-hadoop"]
fn it_is_read_and_followed_through_an_outage() {
    let mut hdfs = Hdfs::start();
    let (site, reader) = (Site::hdfs(&hdfs), LineReader::with_tasks(2));
    check_reading(&site, &mut hdfs.server);

    let sink = site.sink("open");
    let writer = Feed::start(&["line"], move || sink.bolt());
    writer.send(("line 000000",));
    writer.acked();
    let drafts = site.source("open/.gale-open/*/*");
    assert_says(reader.run(&drafts).unwrap_err(), &["it is still being written"]);
    let paths = [&drafts.paths[..], &[site.url("open")]].concat();
    let running = reader.start(&FileSource { follow: true, paths, ..drafts });
    site.put("open/closed", &numbered(1..2));
    reader.expect(&numbered(1..2));
    assert!(!format!("{:?}", running.report()).contains("still being written"));
}

#[test]
#[ignore = "make test-hadoop"]
fn new_files_follow_the_umask() {
    let (hdfs, settings) = (Hdfs::start(), Cluster::plan(0, 0));
    let umask = "<property><name>fs.permissions.umask-mode</name><value>027</value></property>";
    settings.write("core-site.xml", format!("<configuration>{umask}</configuration>"));
    let (site, conf_dir) = (Site::hdfs(&hdfs), Some(settings.path("").display().to_string()));
    let sink =
        FileSink { remote: RemoteOptions { conf_dir, ..site.remote_options() }, ..site.sink("masked") };
    let feed = Feed::start(&["line"], move || sink.bolt());
    feed.send(("text",));
    feed.finish().unwrap();
    assert_says(site.status_in_hdfs("masked"), &[r#""permission":"640""#]);
}

#[test]
#[ignore = "make test-hadoop"]
fn with_checkpoints_it_is_exact() {
    let mut hdfs = Hdfs::start();
    exact::check_all(&Site::hdfs(&hdfs), &mut hdfs.server);
}

#[test]
#[ignore = "make test-hadoop"]
fn without_checkpoints_files_roll_and_a_crash_loses_nothing() {
    let (hdfs, here) = (Hdfs::start(), Cluster::plan(0, 0));
    let site = Site::hdfs(&hdfs);
    let sink = FileSink { roll_bytes: 10, roll_secs: 1.0, ..site.sink("rolled") };
    let feed = Feed::start(&["n"], move || sink.bolt());
    feed.send_all(["by its size", "by time"].map(|text| (text,)));
    wait_until("both files", || site.visible("rolled").into_values().eq(["by its size\n", "by time\n"]));

    let yaml = |input: &str| {
        std::fs::write(here.path("in"), input).unwrap();
        let sink = json!({"path": site.url("out"), "partition": "{:%C}"});
        let topology = copy_yaml("options: {paths: [in], follow: true}", &format!("options: {sink}"));
        std::fs::write(here.path("copy.yaml"), topology).unwrap();
        here.spawn(here.command(["local", "copy.yaml", "--local-ttl", "0"]))
    };
    let mut crashing = yaml(&numbered(0..100));
    wait_until("the draft", || sorted_lines(&site.files("out")) == numbered(0..100));
    processes_in(&here.path("")).into_iter().for_each(|pid| send(pid, Signal::KILL));
    crashing.finish();
    assert!(site.visible("out").is_empty());
    let mut next = yaml(&numbered(100..200));
    wait_until("the next draft", || sorted_lines(&site.files("out")) == numbered(0..200));
    next.stop(Signal::INT);
    assert!(site.visible("out").keys().all(|path| path.starts_with("20/copy-") && path.ends_with(".txt")));
    assert!(sorted_lines(&site.visible("out")) == numbered(0..200));
}
