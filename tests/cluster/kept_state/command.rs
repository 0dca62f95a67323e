//! What `gale state` prints, refuses and asks.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use gale_tests::{Cluster, Outcome, Signal};
use serde_json::json;

use super::{launch, run_locally, take_sums, wait_for_keys};

fn state(cluster: &Cluster, arguments: &str) -> Outcome {
    cluster.gale(["state"].into_iter().chain(arguments.split(' ')))
}

fn state_answering(cluster: &Cluster, answer: &str, arguments: &str) -> Outcome {
    let (gale, mut shell) = (cluster.command(["state"]), Command::new("sh"));
    shell.args(["-c", r#"echo "$0" | "$@""#, answer]).arg(gale.get_program()).args(gale.get_args());
    shell.args(arguments.split(' '));
    cluster.spawn(shell).finish()
}

#[test]
fn a_local_runs_state_is_listed_saved_restored_and_discarded() {
    let cluster = Cluster::plan(0, 1);
    assert_eq!(state(&cluster, "list").ok(), "No checkpoints in storm-local/gale/state.\n");
    for verb in ["show sums", "save sums saved", "discard sums"] {
        state(&cluster, verb).refused("sums has no checkpoint in storm-local/gale/state");
    }
    assert!(!cluster.path("storm-local").exists() && !cluster.path("saved").exists());

    run_locally(&cluster, &[], "1000 1 2 --end");
    assert_eq!(take_sums(&cluster), [10; 100]);
    let (shown, checkpoint) = (state(&cluster, "show sums").ok(), wait_for_keys(&cluster));
    let rows = Vec::from_iter(shown.lines().skip(2).map(|row| Vec::from_iter(row.split_whitespace())));
    assert_eq!(rows, [["numbers", "1", "0", "0"], ["sum", "2", "100", &checkpoint["bytes"].to_string()]]);
    assert!(state(&cluster, "list").ok().contains("starts anew, since the input ended"));

    assert!(state(&cluster, "save sums saved").ok().contains("(100 keys, "));
    assert_eq!(fs::metadata(cluster.path("saved")).unwrap().permissions().mode() & 0o077, 0);
    state(&cluster, "save sums saved").refused("saved exists");
    state(&cluster, "save sums saved --replace").ok();
    state(&cluster, "save sums absent/saved").refused("cannot write absent/saved");

    let whole = fs::read(cluster.path("saved")).unwrap();
    fs::write(cluster.path("cut"), &whole[..whole.len() - 1]).unwrap();
    state(&cluster, "restore sums cut --replace --yes").refused("cut short");
    state(&cluster, "restore sums storm.yaml --replace --yes").refused("did not write this file");
    state(&cluster, "restore a/b saved").refused("may not contain");
    state(&cluster, "restore sums saved --yes --offline").refused("--replace allows it");
    state(&cluster, "restore sums saved --replace --offline").refused("nothing was changed");
    state(&cluster, "discard sums --offline").refused("nothing was changed");
    let declined = state_answering(&cluster, "n", "discard sums --offline");
    assert!(!declined.status.success() && declined.stderr.starts_with("Discard checkpoint "), "{declined:?}");
    assert_eq!(wait_for_keys(&cluster), checkpoint);

    let elsewhere = format!("gale.state.store={}", cluster.path("elsewhere").display());
    cluster.gale(["state", "restore", "sums", "saved", "-c", &elsewhere]).refused("add --offline");
    cluster.gale(["state", "restore", "sums", "saved", "-c", &elsewhere, "--offline"]).ok();
    run_locally(&cluster, &["-c", &elsewhere], "2000 1000 5 --end");
    assert_eq!(take_sums(&cluster), [10_010; 100]);

    state_answering(&cluster, "y", "restore sums saved --replace").ok();
    assert!(state(&cluster, "list").ok().ends_with("resumes\n"));
    state_answering(&cluster, "Yes", "discard sums").ok();
    run_locally(&cluster, &[], "100 7 1 --end");
    assert_eq!(take_sums(&cluster), [7; 100]);
}

#[test]
fn the_state_of_gale_dev_is_found_in_its_own_folder() {
    let ports = ["supervisor.slots.ports", "ui.port", "drpc.port", "drpc.http.port", "drpc.invocations.port"];
    let cluster = Cluster::plan_dev(&ports).with("storm.local.dir", "elsewhere");
    let mut dev = cluster.spawn(cluster.command(["dev"]));
    dev.wait_for_line("this nimbus leads");
    launch(&cluster, &["submit"], "100 1 1").ok();
    wait_for_keys(&cluster);
    dev.stop(Signal::TERM).ok();
    assert!(state(&cluster, "discard sums --yes").ok().contains("/elsewhere/gale/state"));
}

#[test]
fn a_damaged_checkpoint_is_reported_and_can_be_discarded() {
    let cluster = Cluster::plan(0, 1);
    run_locally(&cluster, &[], "100 1 1 --end");
    let only_entry = |folder| fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
    let folder = only_entry(only_entry(cluster.path("storm-local/gale/state")));
    let paths = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.is_file() && !path.ends_with("checkpoint"))
        .for_each(|blob| fs::write(blob, "other").unwrap());
    state(&cluster, "save sums saved").refused("does not match its checksum");
    assert!(!cluster.path("saved").exists());
    fs::remove_file(folder.join("checkpoint")).unwrap();
    state(&cluster, "list").refused("`checkpoint` is missing");
    state(&cluster, "discard sums --yes --offline").ok();
    assert_eq!(state(&cluster, "list --json").ok(), "[]\n");
}

#[test]
fn a_busy_topology_is_saved_consistently_and_protected_from_changes() {
    let cluster = Cluster::plan(1, 1);
    cluster.configure("gale.state.store", json!(cluster.path("state")));
    let cluster = cluster.started(&[1]);
    launch(&cluster, &["submit"], &format!("{} 1 4", u64::MAX)).ok();
    wait_for_keys(&cluster);
    (0..20).for_each(|_| drop(state(&cluster, "save sums saved --replace").ok()));
    state(&cluster, "discard sums --yes").refused("sums runs on the cluster");
    state(&cluster, "restore sums saved --replace --yes").refused("sums runs on the cluster");
    state(&cluster, "restore copy saved").ok();
    cluster.gale(["kill", "sums"]).ok();

    launch(&cluster, &["submit", "--wait", "-c", "topology.name=copy"], "0 1 2 --end").ok();
    let position: u64 = fs::read_to_string(cluster.path("position")).unwrap().parse().unwrap();
    assert!(position >= 100);
    assert_eq!(take_sums(&cluster).iter().sum::<u64>(), position);
}
