//! What the commands, the REST API and Prometheus say when something is wrong, and the timeline.

mod components;
mod daemons;
mod stores;

use gale_tests::{Cluster, wait_until};
use serde_json::Value;

use crate::pipelines::{append, copy_yaml, lines_in};

/// Starts `copy`, which follows the file `in` into the folder `out`, and waits until its first line is there.
pub fn start_copy(cluster: &Cluster, settings: &[&str]) {
    let sink = "options: {path: out, roll_secs: 0.1}";
    cluster.write("copy.yaml", copy_yaml("options: {paths: [in], follow: true}", sink));
    append(cluster.path("in"), "first\n");
    let store = format!("gale.state.store={}", cluster.path("state").display());
    let settings = [&*store].into_iter().chain(settings.iter().copied()).flat_map(|it| ["-c", it]);
    cluster.gale(["submit", "copy.yaml"].into_iter().chain(settings)).ok();
    wait_until("the first line", || lines_in(cluster.path("out")).contains(&"first".to_owned()));
}

/// Puts a file in the place of the sink's folder, and gives the sink more to write.
pub fn break_sink(cluster: &Cluster) {
    cluster.shell("mv out out.away; touch out; seq 1000 >> in");
}

fn top(cluster: &Cluster, name: &str) -> Value {
    serde_json::from_str::<Value>(&cluster.gale(["top", name, "--json"]).ok()).unwrap()[0].take()
}

fn wait_until_well(cluster: &Cluster, name: &str) {
    cluster.wait_for(name, "no problem", |topology| topology["problems"][0].is_null());
}
