//! Files in S3. The public checks also run on HDFS.

use gale::LocalCluster;
use gale::connectors::BatchOptions;
use gale::connectors::files::{FileBolt, FileSink, FileSource};
use gale::trident::{Count, FileLines, Map, Memory, Partitioned, Trident};
use gale_clients::remote::RemoteOptions;
use gale_tests::seaweed::Seaweed;
use gale_tests::stores::conformance::{self, Sink, WRONG_SECRET};
use gale_tests::stores::{Feed, Server};
use gale_tests::{PATIENCE, assert_says, wait_until};
use serde_json::{Value, json};

use super::reading::LineReader;
use super::site::Site;
use super::{exact, numbered};

/// A remote store under the conformance suite.
pub struct Conforming<'a> {
    pub site: &'a Site,
    pub server: &'a mut Server,
    /// Options that the server refuses, and words of its refusal.
    pub wrong: (RemoteOptions, &'static str),
}

impl<'a> Sink for Conforming<'a> {
    type Bolt = FileBolt;

    fn bolt(&self) -> impl Fn() -> FileBolt + Send + Sync + 'static + use<'a> {
        let batch = BatchOptions { max_wait_ms: 10, ..BatchOptions::default() };
        let sink = FileSink { roll_bytes: 300_000, batch, ..self.site.sink("conforming") };
        move || sink.bolt()
    }

    fn misconfigured(&self) -> (impl Fn() -> FileBolt + Send + Sync + 'static + use<'a>, &'static str) {
        let sink = FileSink { remote: self.wrong.0.clone(), ..self.site.sink("conforming") };
        (move || sink.bolt(), self.wrong.1)
    }

    fn bad_record(&mut self) -> ([Value; 2], &'static str) {
        ([json!("bad"), json!("two\nlines")], "field `value` has a line break")
    }

    fn stored_keys(&mut self) -> Vec<String> {
        let files = self.site.files("conforming");
        let lines = files.values().flat_map(|text| text.lines());
        lines.map(|line| line.split('\t').next().unwrap().into()).collect()
    }

    fn stop(&mut self) {
        self.server.stop();
    }

    fn start(&mut self) {
        self.server.start();
    }
}

pub fn check_reading(site: &Site, server: &mut Server) {
    let reader = LineReader::with_tasks(2);
    site.put("read/a.log", &format!("\u{FEFF}{}", numbered(0..60_000).replace('\n', "\r\n")));
    site.put("read/b c%20+.log", &numbered(60_000..60_010));
    site.put("read/empty.log", "");
    site.put("read/day=1/c.log", numbered(60_010..60_020).trim_end());
    for path in ["read/_SUCCESS", "read/.d.log", "read/_temporary/e.log"] {
        site.put(path, "hidden\n");
    }
    for (glob, lines) in
        [("read/", 0..60_010), ("read/**/*.log", 0..60_020), ("read/day=1/c.log", 60_010..60_020)]
    {
        reader.start(&site.source(glob)).wait(PATIENCE).unwrap();
        reader.expect(&numbered(lines));
    }
    assert_says(reader.run(&site.source("read/*.csv")).unwrap_err(), &["no file matches `*.csv`"]);

    let (url, options) = (site.url("read/*.log"), site.remote_options());
    let (trident, counts) = (Trident::new("count"), Memory::new());
    let lines = move || Partitioned::transactional(FileLines::new([&url]).remote(options.clone()));
    let stream = trident.stream("lines", lines).parallelism(2).group_by(["line"]);
    stream.persistent_aggregate(Map::transactional(counts.clone()), Count, "count");
    LocalCluster::start_from(&trident.build().unwrap(), 1, &reader.path("")).unwrap().wait(PATIENCE).unwrap();
    assert!(counts.entries().len() == 60_010 && counts.entries().iter().all(|&(_, count)| count == 1));

    let following = FileSource { follow: true, ..site.source("followed") };
    let running = reader.start(&following);
    site.put("followed/a", &numbered(0..200));
    reader.expect(&numbered(0..200));
    server.stop();
    wait_until("the cause", || format!("{:?}", running.report()).contains("will try again"));
    server.start();
    site.put("followed/a", &numbered(0..300));
    reader.expect(&numbered(200..300));
    running.kill(PATIENCE).unwrap();
    site.put("followed/b", &numbered(300..310));
    let running = reader.start(&following);
    reader.expect(&numbered(300..310));
    site.rename("followed/a", "followed/a.done");
    site.put("followed/c", &numbered(310..320));
    reader.expect(&numbered(310..320));
    running.kill(PATIENCE).unwrap();
    site.rename("followed/b", "followed/b.done");
    site.put("followed/d", &numbered(320..330));
    let running = reader.start(&following);
    reader.expect(&numbered(320..330));
    running.kill(PATIENCE).unwrap();
    reader.expect("");
}

fn wrong_key(server: &Seaweed) -> RemoteOptions {
    RemoteOptions { secret_key: Some(WRONG_SECRET.into()), ..server.options() }
}

#[test]
fn the_s3_sink_conforms() {
    let mut s3 = Seaweed::start();
    let (site, wrong) = (Site::s3(&s3), (wrong_key(&s3), "refuses these keys"));
    conformance::check(&mut Conforming { site: &site, server: &mut s3.server, wrong });

    let sink = site.sink("large");
    let feed = Feed::start(&["n"], move || sink.bolt());
    feed.send_all((0..100_000).map(|number| (number,)));
    feed.finish().unwrap();
    let sizes = Vec::from_iter(site.files("large").values().map(|text| text.lines().count()));
    assert!(sizes.iter().sum::<usize>() == 100_000 && sizes.iter().any(|&size| size > 5000), "{sizes:?}");
}

#[test]
fn s3_is_read_and_followed_through_an_outage() {
    let mut s3 = Seaweed::start();
    let site = Site::s3(&s3);
    check_reading(&site, &mut s3.server);
    let source = FileSource { follow: true, remote: wrong_key(&s3), ..site.source("read") };
    let refusal = LineReader::with_tasks(2).run(&source).unwrap_err();
    assert!(refusal.contains("refuses these keys") && !refusal.contains(WRONG_SECRET), "{refusal}");
}

#[test]
fn a_named_profile_wins_over_the_environment_and_may_run_a_program() {
    let (s3, here) = (Seaweed::start(), gale_tests::Cluster::plan(0, 0));
    let (site, id, key) = (Site::s3(&s3), Seaweed::ACCESS_KEY, Seaweed::SECRET_KEY);
    site.put("in/a", "text\n");
    here.write("keys.json", json!({"Version": 1, "AccessKeyId": id, "SecretAccessKey": key}).to_string());
    let program = format!("credential_process = cat {}", here.path("keys.json").display());
    let written = format!("aws_access_key_id = {id}\naws_secret_access_key = {key}");
    here.write("aws", format!("[profile written]\n{written}\n[profile program]\n{program}\n"));
    for profile in ["written", "program"] {
        let source =
            json!({"paths": [site.url("in")], "remote": {"endpoint": s3.endpoint(), "profile": profile}});
        here.write(
            "copy.yaml",
            super::copy_yaml(&format!("options: {source}"), &format!("options: {{path: {profile}}}")),
        );
        let mut local = here.command(["local", "copy.yaml"]);
        local.env("AWS_CONFIG_FILE", here.path("aws")).env("AWS_SHARED_CREDENTIALS_FILE", here.path("none"));
        local.env("AWS_ACCESS_KEY_ID", id).env("AWS_SECRET_ACCESS_KEY", WRONG_SECRET);
        here.spawn(local).finish().ok();
        assert_eq!(super::lines_in(here.path(profile)), ["text"]);
    }
}

#[test]
fn in_s3_it_is_exact() {
    let mut s3 = Seaweed::start();
    exact::check_all(&Site::s3(&s3), &mut s3.server);
}
