//! Storm's spellings of verbs and flags.

use std::fs;
use std::process::Command;

use gale_tests::{Cluster, Signal, assert_says, free_port};
use serde_json::{Value, json};

use super::with_file;
use crate::numbers::{self, NAME};

#[test]
fn a_verb_without_meaning_gets_one_line_and_a_typo_the_usage() {
    let cluster = with_file("");
    for line in
        ["classpath", "blobstore list", "upload-credentials t -f x", "admin zk_cli", "pacemaker", "repl"]
    {
        let outcome = cluster.gale(line.split(' '));
        outcome.refused(&format!("`{}` has no meaning in Gale: ", line.split(' ').next().unwrap()));
        assert_eq!(outcome.stderr.lines().count(), 1);
    }
    let typo = cluster.gale(["lsit"]);
    assert!(typo.status.code() == Some(2) && typo.stderr.contains("'list'"), "{typo:?}");
}

#[test]
fn bash_completes_verbs_and_flags_even_beside_a_broken_file() {
    let cluster = with_file("a: [");
    fs::write(cluster.path("gale.bash"), cluster.gale(["completions", "bash"]).ok()).unwrap();
    for (words, completed) in [("kill_w", "kill_workers\n"), ("config check --js", "--json\n")] {
        let script =
            r#". ./gale.bash; COMP_WORDS=(gale "$@"); COMP_CWORD=$#; _gale gale "${!#}" ""; echo $COMPREPLY"#;
        let mut bash = Command::new("bash");
        bash.args(["-c", script, "bash"]).args(words.split(' '));
        assert_eq!(cluster.spawn(bash).finish().ok(), completed);
    }
    for shell in ["zsh", "fish"] {
        assert!(cluster.gale(["completions", shell]).ok().contains("localconfvalue"));
    }
}

#[test]
fn a_script_written_for_storm_runs_against_dev_zookeeper() {
    let cluster = Cluster::plan_dev(&["ui.port", "logviewer.port"]).with("nimbus.seeds", ["localhost"]);
    cluster.configure("supervisor.slots.ports", json!([free_port()]));
    let mut dev = cluster.spawn(cluster.command(["dev-zookeeper"]));
    dev.wait_for_line("this nimbus leads");
    numbers::start(&cluster, 1, &[]);
    let json = |arguments: &[&str]| serde_json::from_str::<Value>(&cluster.gale(arguments).ok()).unwrap();

    let topology = cluster.wait_for(NAME, "counts", |topology| topology["components"] != json!({}));
    let component = topology["components"].as_object().unwrap().keys().next().unwrap();
    let requests = format!("{{'{component}': {{onheap.memory.mb: 7}}}}");
    let flags =
        ["--wait", "60", "--executors", "__acker=2", "-t", "{topology.max.spout.pendng: 9}", "-r", &requests];
    let rebalanced = cluster.gale(["rebalance", NAME].into_iter().chain(flags));
    assert_says(&rebalanced.stderr, &["`__acker` is left out", "did you mean `topology.max.spout.pending`?"]);
    rebalanced.ok();
    let requested = json(&["hosts", "--json"])[0]["memory_mb_requested"].as_f64().unwrap();
    assert!(requested > 0.0 && requested % 7.0 == 0.0, "{requested}");

    assert_eq!(json(&["get-errors", NAME])["Topology Name"], NAME);
    assert!(json(&["get-errors", "other"])["Failure"].is_string());
    cluster.gale(["kill", NAME, "--wait-time-secs", "60"]).ok();
    cluster.assert_empty();
    dev.stop(Signal::TERM).ok();
}
