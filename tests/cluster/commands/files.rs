//! Real files load, and are found and layered as in Storm. No host that a sample names is contacted.

use std::fs;
use std::path::Path;
use std::process::Command;

use gale_tests::{Cluster, Signal, free_port, gale_command};
use serde_json::{Map, Value};

use super::with_file;

fn as_printed(value: &Value) -> String {
    match value {
        Value::Array(items) => Vec::from_iter(items.iter().map(as_printed)).join(" "),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

#[test]
#[cfg_attr(not(feature = "all"), ignore = "make test-all")]
fn every_sample_gives_its_values_or_its_error() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/samples/storm-yaml");
    let expected: Map<String, Value> =
        serde_json::from_slice(&fs::read(samples.join("expected.json")).unwrap()).unwrap();
    assert!(expected.len() >= 12);
    for (name, expected) in expected {
        let cluster = with_file(fs::read(samples.join(&name)).unwrap());
        let check = cluster.gale(["config", "check", "--json"]);
        if let Some(error) = expected["error"].as_str() {
            // What follows in brackets is a remark about Storm.
            check.refused(&format!("line {}: {}", expected["line"], error.split(" (").next().unwrap()));
            continue;
        }
        let review: Value = serde_json::from_str(&check.stdout).unwrap();
        let errors = review["errors"].as_array().unwrap();
        assert!(
            errors.iter().all(|error| error.to_string().contains("access control")),
            "{name}: {errors:?}"
        );
        assert!(!review["warnings"].to_string().contains("did you mean"), "{name}: {review}");
        for (key, value) in expected.as_object().unwrap() {
            let printed = cluster.gale(["localconfvalue", key]).ok();
            assert_eq!(printed, format!("{key}: {}\n", as_printed(value)), "{name}");
        }
    }
}

#[test]
fn values_are_layered_and_printed_as_storm_does() {
    let cluster = with_file("\u{feff} nimbus.seeds: [a, b]\r\n n: 1\r\n n: 2\r\n db.password: hunter2\r\n");
    let cases: [(&[&str], _); 9] = [
        (&["n"], "2"),
        (&["n", "-c", "n=3", "-c", "n=a=b"], "a=b"),
        (&["n", "-c", "n={k:[1,x],'l':no}"], "{k=[1, x], l=no}"),
        (&["unset"], "null"),
        (&["supervisor.slots.ports"], "6700 6701 6702 6703"),
        (&["nimbus.seeds"], "a b"),
        (&["nimbus.seeds", "-c", "nimbus.host=c"], "c"),
        (&["gale.etcd.endpoints", "-c", "storm.zookeeper.servers=[y,z]"], "y:2379 z:2379"),
        (&["db.password", "--reveal"], "hunter2"),
    ];
    for (arguments, value) in cases {
        let printed = cluster.gale([&["localconfvalue"], arguments].concat()).ok();
        assert_eq!(printed, format!("{}: {value}\n", arguments[0]));
    }
    cluster.gale(["localconfvalue", "db.password"]).refused("--reveal");
    cluster.gale(["localconfvalue", "n", "-c", "n=“x”"]).refused("curly quotes");
}

#[test]
fn commands_prefer_the_users_file_and_daemons_the_clusters() {
    let cluster = with_file("whose: cluster");
    let whose = |verb| {
        let mut command = Command::new(gale_command());
        command.args([verb, "whose"]).env("HOME", cluster.path("")).env("STORM_CONF_DIR", cluster.path(""));
        cluster.spawn(command).finish().ok()
    };
    assert_eq!(whose("localconfvalue"), "whose: cluster\n");
    fs::create_dir(cluster.path(".storm")).unwrap();
    fs::write(cluster.path(".storm/storm.yaml"), "whose: user").unwrap();
    assert_eq!(["localconfvalue", "remoteconfvalue"].map(whose), ["whose: user\n", "whose: cluster\n"]);
    fs::remove_file(cluster.path("storm.yaml")).unwrap();
    assert_eq!(whose("remoteconfvalue"), "whose: user\n");
}

#[test]
fn a_daemon_finds_etcd_on_zookeepers_hosts_and_says_so() {
    // etcd's port is fixed, so this test has a loopback address of its own.
    let host = format!("127.{}.{}.{}", fastrand::u8(1..255), fastrand::u8(..), fastrand::u8(1..255));
    let (port, client, peer) = (free_port(), format!("http://{host}:2379"), format!("http://{host}:2380"));
    let cluster = with_file(format!(
        " storm.zookeeper.servers:\n   - \"{host}\"\n storm.zookeeper.port: 2181\n nimbus.host: \"localhost\"\n \
         nimbus.thrift.port: \"{port}\"\n nimbus.childopts: \"-Xmx1024m\"\n topology.worker: 2\n"
    ));
    let mut etcd = Command::new("etcd");
    etcd.args(["--listen-client-urls", &client, "--advertise-client-urls", &client]);
    etcd.args(["--listen-peer-urls", &peer]);
    etcd.args(["--initial-advertise-peer-urls", &peer, "--initial-cluster", &format!("default={peer}")]);
    let _etcd = cluster.spawn(etcd);
    let mut nimbus = cluster.spawn(cluster.command(["nimbus"]));
    nimbus.wait_for_line("this nimbus leads");
    cluster.assert_empty();
    let log = nimbus.stop(Signal::TERM).stderr;
    assert!(log.contains(&format!("the hosts of storm.zookeeper.servers: {host}:2379")), "{log}");
    assert!(log.contains("did you mean `topology.workers`?"), "{log}");
}

#[test]
fn access_control_that_cannot_be_honoured_stops_each_daemon() {
    let cluster = Cluster::plan(0, 1)
        .with("nimbus.authorizer", "org.apache.storm.security.auth.authorizer.SimpleACLAuthorizer")
        .with("ui.https.keystore.password", "hunter2");
    for daemon in ["nimbus", "supervisor", "dev"] {
        let outcome = cluster.gale([daemon]);
        for part in ["cannot honour", "nimbus.authorizer", "ui.https.keystore.password", "`gale init`"] {
            outcome.refused(part);
        }
        assert!(!outcome.stderr.contains("hunter2") && !cluster.path("storm-local").exists());
    }
}
