//! Untidy input through the `gale` command.

#[cfg(feature = "all")]
mod kafka;
mod local;
mod operating;

use std::collections::BTreeMap;

use gale_tests::Cluster;
use serde_json::Value;

use crate::multilang::{CHILDREN, TOOLS};
use crate::pipelines::lines_in;

/// 2030-01-01, at midnight.
const START: i64 = 1_893_456_000_000;
const YEAR: i64 = 31_536_000_000;

/// A job that adds up the `amount` of the lines in `in`, by `shop` and window. The arguments are more options.
fn sales_yaml(spout: &str, window: &str) -> String {
    format!(
        "name: sales
spouts: [{{id: lines, className: file-spout, options: {{paths: [in], {spout}}}}}]
bolts:
  - {{id: parse, className: json-parse, options: {{fields: [shop, amount, time]}}}}
  - {{id: sum, className: window-sum, parallelism: 2, options: {{length: 1m, field: amount, {window}}}}}
  - {{id: out, className: file-bolt, options: {{path: out, format: json_lines, roll_secs: 0.1}}}}
streams:
  - {{from: lines, to: parse, grouping: {{type: SHUFFLE}}}}
  - {{from: parse, to: sum, grouping: {{type: FIELDS, args: [shop]}}}}
  - {{from: sum, to: out, grouping: {{type: SHUFFLE}}}}"
    )
}

fn cluster_with_store(slots: &[usize]) -> Cluster {
    let cluster = Cluster::plan(1, 1);
    cluster.configure("gale.state.store", cluster.path("state").to_str().into());
    cluster.started(slots)
}

/// A sale of 0.10 in each of these seconds after [`START`].
fn sales(seconds: impl IntoIterator<Item = i64>) -> String {
    let line = |second| {
        format!("{{\"shop\": \"north\", \"amount\": \"0.10\", \"time\": {}}}\n", START + 1000 * second)
    };
    seconds.into_iter().map(line).collect()
}

fn results(folder: &Cluster) -> Vec<Value> {
    lines_in(folder.path("out")).iter().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// The sums in `out`, by the minutes from [`START`] to their windows.
fn sums(folder: &Cluster) -> BTreeMap<i64, f64> {
    let sum =
        |it: Value| ((it["window_start"].as_i64().unwrap() - START) / 60_000, it["sum"].as_f64().unwrap());
    results(folder).into_iter().map(sum).collect()
}

fn letters(folder: &Cluster, name: &str) -> Vec<Value> {
    let printed = folder.gale(["dead-letters", "print", name]).ok();
    printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The YAML of a bolt that is a class of components.py.
fn python_bolt(id: &str, class: &str, fields: &str, config: &str) -> String {
    let command = format!("[{TOOLS}/python/bin/python, {CHILDREN}/components.py, {class}]");
    format!(
        "{{id: {id}, className: shell-bolt, config: {{{config}}}, options: {{command: {command}, fields: [{fields}]}}}}"
    )
}
