//! Children as processes of a host: their Python environment, and their end.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::UNIX_EPOCH;

use gale_tests::{
    Cluster, Process, Signal, binary, files_in, is_alive, processes_in, program, send, wait_for, wait_until,
};
use serde_json::json;

use super::*;

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    files_in(folder).into_iter().filter(|path| path.extension().unwrap_or_default() == extension).collect()
}

/// Makes resources/ and out/, and returns the setting that names the latter.
fn lay_out(cluster: &Cluster) -> String {
    cluster.write("resources/components.py", include_str!("children/components.py"));
    fs::create_dir(cluster.path("out")).unwrap();
    format!("out={}", cluster.path("out").display())
}

fn add_wheels(cluster: &Cluster, requirements: &str) {
    fs::create_dir_all(cluster.path("resources/wheels")).unwrap();
    for wheel in files(&Path::new(TOOLS).join("wheels"), "whl") {
        fs::copy(&wheel, cluster.path("resources/wheels").join(wheel.file_name().unwrap())).unwrap();
    }
    cluster.write("resources/requirements.txt", requirements);
}

/// The distinct lines of the children's files of one kind.
fn recorded(cluster: &Cluster, kind: &str) -> BTreeSet<String> {
    let texts = files(&cluster.path("out"), kind).into_iter().map(|file| fs::read_to_string(file).unwrap());
    texts.flat_map(|text| Vec::from_iter(text.lines().map(String::from))).collect()
}

fn stalled_child(cluster: &Cluster) -> u32 {
    let file = wait_for("a child to stall", || files(&cluster.path("out"), "stalled").pop());
    file.file_stem().unwrap().to_str().unwrap().parse().unwrap()
}

fn run_by_hand(cluster: &Cluster, settings: &[&str]) -> Process {
    let mut command = Command::new(binary("shell-topology"));
    command.args(settings).env("GALE_CACHE_DIR", cluster.path("cache")).env("TMPDIR", cluster.path("out"));
    cluster.spawn(command)
}

fn submit(cluster: &Cluster, options: &[&str], arguments: &[&str]) {
    cluster.gale([&["submit"], options, &[&program("shell-topology"), "--"], arguments].concat()).ok();
}

fn with_pystorm() -> String {
    format!("topology.environment={}", json!({"PATH": format!("{TOOLS}/python/bin:/usr/bin:/bin")}))
}

#[test]
fn two_workers_share_one_environment_and_a_killed_child_loses_nothing() {
    let cluster = Cluster::start(&[2]);
    let out = lay_out(&cluster);
    add_wheels(&cluster, "pystorm\n");
    cluster.write("out/stall", "");
    let settings = ["-c", "topology.workers=2", "-c", r#"topology.environment={"FLAVOUR": "plain"}"#];
    submit(&cluster, &settings, &[&out, "count=2000"]);
    let child = stalled_child(&cluster);
    let workers = cluster.running_workers("shells", 2);
    send(child, Signal::KILL);
    wait_until("the child to die", || !is_alive(child));
    wait_until("its tuple to be replayed", || files(&cluster.path("out"), "stalled").len() == 2);
    assert_eq!(cluster.running_workers("shells", 2), workers);
    fs::remove_file(cluster.path("out/stall")).unwrap();
    wait_until("every number", || recorded(&cluster, "numbers").len() == 2000);
    cluster.wait_until_clean();

    let cache = cluster.home("supervisor", cluster.supervisor_ports[0][0]).join("cache/python-1");
    let [environment] = &files(&cache, "")[..] else { panic!("there must be one environment") };
    assert_eq!(recorded(&cluster, "python"), [format!("{} plain", environment.display())].into());
    assert_eq!(cluster.worker_logs().concat().matches("building a Python environment").count(), 1);
}

#[test]
fn a_local_run_reuses_its_environment_removes_old_ones_and_explains_a_missing_wheel() {
    let cluster = Cluster::plan(0, 0);
    let out = lay_out(&cluster);
    let cache = cluster.path("cache/python-1");
    let last_used_long_ago = |name: &str| {
        fs::create_dir_all(cache.join(name)).unwrap();
        let lock = File::create(cache.join(name).with_extension("use")).unwrap();
        lock.set_modified(UNIX_EPOCH).unwrap();
        lock
    };
    let (_idle, busy) = (last_used_long_ago("idle"), last_used_long_ago("busy"));
    busy.lock_shared().unwrap();
    add_wheels(&cluster, "-r base.txt\n");
    cluster.write("resources/base.txt", "pystorm\n");
    for is_built in [true, false] {
        let mut run = run_by_hand(&cluster, &[&out, "count=10"]);
        run.finish().ok();
        assert_eq!(run.stderr().contains("building a Python environment"), is_built);
    }
    assert_eq!(recorded(&cluster, "numbers").len(), 10);
    assert!(cache.join("busy").exists() && !cache.join("idle").exists());

    cluster.write("resources/base.txt", "pystorm\nmsgpack\n");
    let outcome = run_by_hand(&cluster, &[&out, "count=10"]).finish();
    assert!(!outcome.status.success() && outcome.stderr.contains("found for msgpack"), "{outcome:#?}");
    assert_eq!(files(&cache, "").len(), 2);
}

#[test]
fn nothing_outlives_a_process_that_is_killed() {
    let cluster = Cluster::plan(0, 0);
    let out = lay_out(&cluster);
    cluster.write("out/stall", "");
    let mut run = run_by_hand(&cluster, &[&out, "count=100", &with_pystorm()]);
    stalled_child(&cluster);
    assert!(processes_in(&cluster.path("resources")).len() >= 3);
    run.kill();
    wait_until("every descendant to end", || processes_in(&cluster.path("")).is_empty());
    assert_eq!(files(&cluster.path("out"), ""), [cluster.path("out/stall")]);
}

#[test]
fn python_means_python3_where_there_is_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let python = fs::canonicalize(format!("{TOOLS}/python/bin/python")).unwrap();
    std::os::unix::fs::symlink(python, folder.path().join("python3")).unwrap();
    let shell = Shell::new(["python", &format!("{CHILDREN}/plain.py"), "Double"])
        .env("PYTHONPATH", format!("{TOOLS}/storm-adapters/resources"));
    let (mut topology, sink) = through(shell.fields(["n"]), 0..3, true);
    run(topology.config("topology.environment", json!({"PATH": folder.path()})));
    assert_eq!(sink.sorted_numbers(), doubles(3));
}

#[test]
fn a_childs_memory_counts_towards_its_workers_limit() {
    let cluster = Cluster::start(&[1]);
    let out = lay_out(&cluster);
    cluster.write("out/stall", "");
    let settings = ["-c", "gale.worker.memory.limit.mb=200", "-c", &with_pystorm()];
    submit(&cluster, &settings, &[&out, "count=100", "ballast=150000000"]);
    cluster.wait_for_problem("shells", "over its 200 MB");
}

#[test]
fn a_program_that_is_run_by_hand_has_its_topologys_environment() {
    let cluster = Cluster::plan(0, 0);
    let out = lay_out(&cluster);
    let variables = json!({"PATH": format!("{TOOLS}/python/bin:/usr/bin:/bin"), "FLAVOUR": "mint"});
    let mut run = run_by_hand(&cluster, &[&out, "count=3", &format!("topology.environment={variables}")]);
    assert_eq!(run.finish().ok(), "the program has the flavour mint\n");
}
