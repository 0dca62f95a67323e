//! `gale config check`.

use std::fs;

use serde_json::{Value, json};

use super::with_file;

const FILE: &str = "\
storm.zookeeper.servers: [localhost]
nimbus.host: localhost
ui.port: 8080
ui.port: '8081'
nimbus.childopts: -Xmx1g -Ddb.password=hunter2
supervisor.slot.ports: [6700]
topology.environment: {DB: hunter2}
my.key: hunter2
";

#[test]
fn each_key_is_listed_with_its_meaning_and_no_secret() {
    let cluster = with_file(FILE);
    let outcome = cluster.gale(["config", "check", "-c", "topology.debug=yes"]);
    assert_eq!(
        outcome.stderr,
        "warning: line 4: `ui.port` is set again, so line 3 has no effect\n\
         warning: line 6: `supervisor.slot.ports` has no effect: did you mean `supervisor.slots.ports`?\n"
    );
    let table = r#"Line  Key                      Status      Meaning
   1  storm.zookeeper.servers  translated  ["localhost"]: read as gale.etcd.endpoints, on etcd's port
   2  nimbus.host              translated  "localhost": read as nimbus.seeds
   4  ui.port                  used        8081
   5  nimbus.childopts         ignored     only a jar's worker has a JVM
   6  supervisor.slot.ports    unknown     did you mean `supervisor.slots.ports`?
   7  topology.environment     used
   8  my.key                   unknown     passed on to topologies
  -c  topology.debug           used        true
storm.yaml: 3 used, 2 translated, 1 ignored, 2 unknown.
"#;
    assert_eq!(outcome.ok(), table);

    let printed = cluster.gale(["config", "check", "--json", "-c", "gale.etcd.endpoints=localhost"]).ok();
    assert!(!printed.contains("hunter2"));
    assert_eq!(
        serde_json::from_str::<Value>(&printed).unwrap()["keys"][0],
        json!({"key": "storm.zookeeper.servers", "line": 1, "status": "ignored", "value": null,
               "note": "gale.etcd.endpoints is set"})
    );
}

#[test]
fn every_wrong_value_is_named_with_its_line() {
    let cluster = with_file("");
    let wrong = ["topology.ackers: many", "ui.port: 80800", "supervisor.slots.ports:\n -6700\n -6701"];
    fs::write(cluster.path("other.yaml"), wrong.join("\n")).unwrap();
    let outcome = cluster.gale(["config", "check", "other.yaml"]);
    assert_eq!((outcome.status.code(), outcome.stderr.lines().count()), (Some(1), 3), "{outcome:#?}");
    for ((message, setting), line) in outcome.stderr.lines().zip(wrong).zip(1..) {
        let key = setting.split(':').next().unwrap();
        assert!(message.starts_with(&format!("error: line {line}: setting `{key}` must be")), "{message}");
    }
}

#[test]
fn a_file_that_is_no_map_or_has_no_end_is_refused() {
    with_file("# ports\nui.port:8080\n")
        .gale(["config", "check"])
        .refused("line 2: expected lines of the form");
    with_file("").gale(["config", "check", "/dev/zero"]).refused("larger than 4 MiB");
}

#[test]
fn a_line_that_yaml_would_fold_into_the_value_above_is_refused() {
    let cluster = with_file("storm.local.dir: /data\n ui.port:8080\n");
    cluster
        .gale(["config", "check"])
        .refused("line 1: `ui.port` has become part of the value of storm.local.dir");
}

#[test]
fn hosts_beyond_loopback_get_a_word_about_credentials() {
    let cluster = with_file("nimbus.host: nimbus.invalid");
    assert!(cluster.gale(["config", "check"]).stderr.contains("nimbus.host names `nimbus.invalid`"));
    let outcome = cluster.gale(["config", "check", "-c", "gale.credentials.file=/on/another/host"]);
    assert_eq!((outcome.status.code(), &*outcome.stderr), (Some(0), ""));
}

#[test]
fn values_that_only_another_daemon_or_a_task_would_refuse_are_checked_too() {
    let wrong = [
        "gale.drpc.callers: everyone",
        "gale.state.store: ftp://localhost/state",
        "topology.multilang.serializer: pickle",
        "topology.subprocess.timeout.secs: long",
        "topology.spout.max.batch.size: 0",
        "ui.actions.enabled: sometimes",
        "ui.host: [a]",
        "drpc.queue.size: 0",
        "drpc.request.timeout.secs: long",
        "drpc.invocations.port: -1",
        "storm.zookeeper.servers:\n  -localhost",
    ];
    for setting in wrong {
        let key = setting.split(':').next().unwrap();
        with_file(setting).gale(["config", "check"]).refused(&format!("line 1: setting `{key}` must be"));
    }
    let warnings = with_file("ui.host: 0.0.0.0").gale(["config", "check"]).stderr;
    assert!(warnings.contains("ui.host names `0.0.0.0`, but without credentials"), "{warnings}");
}

#[test]
#[cfg_attr(not(feature = "all"), ignore = "make test-all")]
fn no_key_that_gale_acts_on_takes_just_any_value() {
    // Nimbus sets these two for each topology.
    let mut keys = gale_model::keys::USED.to_vec();
    keys.retain(|key| !["storm.id", "topology.name"].contains(key));
    let file = String::from_iter(keys.iter().map(|key| format!("{key}: [[true]]\n")));
    let errors = with_file(file).gale(["config", "check"]).stderr;
    keys.retain(|key| !errors.contains(&format!("setting `{key}` must be")));
    assert_eq!(keys, [""; 0]);
}

#[test]
fn drpc_ports_may_be_turned_off() {
    let table = with_file("drpc.port: 0\ndrpc.http.port: -1\n").gale(["config", "check"]).ok();
    assert!(table.ends_with("2 used.\n"), "{table}");
}
