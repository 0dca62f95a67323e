//! YAML topologies on a cluster.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use gale_tests::{Cluster, wait_until};

use super::{NAMES, gale};

#[test]
fn a_packaged_file_needs_neither_its_includes_nor_its_filter_and_shows_no_secret() {
    let cluster = Cluster::start(&[2]);
    let guarded = "
config: {topology.workers: ${workers}}
bolts:
  - {id: guarded, className: shell-bolt, options: {command: [sh, -c, 'echo $1 > $OUT', sh, ${secret}], env: {OUT: ${ENV-OUT}}}}
streams: [{from: words, to: guarded, grouping: {type: ALL}}]
";
    cluster.write("names.yaml", format!("{NAMES}includes: [{{file: more.yaml}}]"));
    cluster.write("more.yaml", guarded);
    cluster.write("site.properties", "workers=2\nsecret=hunter2 #x\n");
    let mut package = cluster.command(["package", "names.yaml", "-f", "site.properties", "-e"]);
    package.env("OUT", cluster.path("received"));
    cluster.spawn(package).finish().ok();
    assert_eq!(fs::metadata(cluster.path("names.gale")).unwrap().permissions().mode() & 0o077, 0);
    let outline = gale(&cluster, "submit --dry-run names.gale").ok();
    cluster.assert_empty();
    for file in ["names.yaml", "more.yaml", "site.properties"] {
        fs::remove_file(cluster.path(file)).unwrap();
    }

    gale(&cluster, "submit names.gale").ok();
    wait_until("the child to get the secret", || {
        fs::read_to_string(cluster.path("received")).is_ok_and(|text| text == "hunter2 #x\n")
    });
    let listed =
        cluster.wait_for("names", "the child's exit", |it| it["errors"].to_string().contains("guarded"));
    assert_eq!(listed["workers"].as_array().unwrap().len(), 2);
    let shown =
        [outline, listed.to_string(), gale(&cluster, "list").ok(), cluster.worker_logs().concat()].concat();
    assert!(!shown.contains("hunter2"), "{shown}");
}

#[test]
fn a_file_is_submitted_inactive_and_later_activated_rebalanced_and_killed() {
    let cluster = Cluster::start(&[2]);
    cluster.write("names.yaml", NAMES);
    gale(&cluster, "submit names.yaml -c topology.workers=0").refused("`topology.workers` must be");
    gale(&cluster, "submit names.yaml more").refused("takes no arguments");
    gale(&cluster, "jar names.yaml --remote --no-splash --inactive").ok();
    cluster.wait_for("names", "it to be inactive", |topology| topology["status"] == "INACTIVE");
    gale(&cluster, "activate names").ok();
    wait_until("a name to be logged", || cluster.worker_logs().concat().contains("source: words:2"));
    gale(&cluster, "rebalance names -n 2 -e log=2").ok();
    wait_until("a name from the renumbered spout", || {
        cluster.worker_logs().concat().contains("source: words:3")
    });
    gale(&cluster, "kill names").ok();
    cluster.assert_empty();
}
