//! The file bolt's folders by field and date.

use std::collections::{BTreeMap, BTreeSet};

use gale::connectors::files::FileSink;
use gale_tests::assert_fails;
use gale_tests::stores::Feed;
use serde_json::json;

use super::site::Site;

fn feed(site: &Site, template: &str, max_open_files: usize) -> Feed {
    let (partition, fields) = (Some(template.to_owned()), Some(vec!["n".to_owned()]));
    let sink = FileSink { partition, fields, max_open_files, ..site.sink("out") };
    Feed::start(&["n", "value"], move || sink.bolt())
}

/// By each record's number, its folder.
fn folders(site: &Site) -> BTreeMap<usize, String> {
    let files = site.files("out");
    let records = files.iter().flat_map(|(path, text)| text.lines().map(move |line| (line, path)));
    records.map(|(line, path)| (line.parse().unwrap(), path.rsplit_once('/').unwrap().0.to_owned())).collect()
}

#[test]
fn a_value_is_one_visible_folder_whatever_it_says() {
    let (site, mut random) = (Site::disk(), fastrand::Rng::with_seed(1));
    let known = [
        (json!("Åland"), "Åland"),
        (json!(".."), "%2E."),
        (json!("/a/../b"), "%2Fa%2F..%2Fb"),
        (json!("%2F x:\n"), "%252F%20x%3A%0A"),
        (json!(-1.5), "-1.5"),
        (json!(null), "%5F_HIVE_DEFAULT_PARTITION__"),
    ];
    let signs = ['.', '/', '_', '%', '\\', '\0', ' ', '\u{A0}', 'é', '2', 'E', '{', '*'];
    let texts =
        (0..150).map(|_| String::from_iter((0..random.usize(1..5)).map(|_| random.choice(signs).unwrap())));
    let mut values = Vec::from_iter(known.iter().map(|(value, _)| value.clone()));
    values.extend(BTreeSet::from_iter(texts).into_iter().filter(|text| text != "..").map(|text| json!(text)));
    let feed = feed(&site, "{value}", 64);
    feed.send_all(values.iter().enumerate());
    let too_long = feed.send((0, "x".repeat(256)));
    assert_eq!(feed.refused_tuples(), [too_long]);
    feed.finish().unwrap();

    let folders = folders(&site);
    assert!(folders.values().zip(known).all(|(folder, (_, name))| folder == name), "{folders:?}");
    assert_eq!(BTreeSet::from_iter(folders.values()).len(), values.len());
    assert!(folders.values().all(|folder| !folder.contains('/')) && site.visible("out") == site.files("out"));
    assert_eq!(super::files_in(site.folder()).len(), 1);
    assert_eq!(super::files_in(site.url("out")).len(), values.len());
}

#[test]
fn a_date_comes_from_a_field_or_the_clock() {
    let site = Site::disk();
    let feed = feed(&site, "day={value:%Y-%m-%d}/{value:%H}/century={:%C}/", 64);
    let times = [json!(-1), json!("2026-03-01T00:30:00+01:00"), json!("soon"), json!(i64::MAX), json!(null)];
    feed.send_all(times.iter().enumerate());
    assert_eq!(feed.refused_tuples(), [2, 3, 4]);
    feed.wait_for_error("field `value` is not a time");
    feed.finish().unwrap();
    let expected = ["day=1969-12-31/23/century=20", "day=2026-02-28/23/century=20"];
    assert!(folders(&site).into_values().eq(expected));
}

#[test]
fn the_file_used_longest_ago_makes_way() {
    let site = Site::disk();
    let feed = feed(&site, "{value}", 2);
    for record in ["a", "b", "a", "c", "a"].into_iter().enumerate() {
        feed.send(record);
        feed.acked();
    }
    assert!(site.visible("out").into_values().eq(["1\n"]));
    feed.finish().unwrap();
    assert!(site.files("out").into_values().eq(["0\n2\n4\n", "1\n", "3\n"]));
}

#[test]
fn a_dead_writers_partitioned_file_is_finished() {
    let site = Site::disk();
    site.put("out/.gale-open/other-7/a=1/b=2/old.txt.gale-open", "whole\nhal");
    feed(&site, "{value}", 2).finish().unwrap();
    assert_eq!(site.files("out"), BTreeMap::from([("a=1/b=2/old.txt".to_owned(), "whole\n".to_owned())]));
}

#[test]
fn a_template_that_cannot_work_is_refused() {
    for (template, cause) in [
        ("../{a}", "starts with a dot"),
        ("/{a}", "is empty"),
        ("{a:%T}", "has a colon"),
        ("{a", "has no `}`"),
        ("a}", "has no `{`"),
        ("{%Y}", "for the clock"),
        ("{a:yyyy-MM-dd}", "must be like"),
        ("{:%K}", "`partition` is not valid"),
    ] {
        assert_fails(FileSink { partition: Some(template.into()), ..FileSink::new("out") }.check(), cause);
    }
}

#[test]
fn a_url_that_would_be_misread_is_refused_without_being_quoted() {
    let paths = [
        ("hdfs:/data", "two slashes"),
        ("s3:/gale/lake", "two slashes"),
        ("s3://gale/q?secret_key=open-sesame", "give them in `remote`"),
    ];
    for (path, cause) in paths {
        let error = format!("{:#}", FileSink::new(path).check().unwrap_err());
        assert!(error.contains(cause) && !error.contains("sesame"), "{error}");
    }
    let local = serde_json::json!({"path": "gale/lake", "remote": {"region": "eu-west-1"}});
    assert_fails(serde_json::from_value::<FileSink>(local).unwrap().check(), "`path` is local");
}
