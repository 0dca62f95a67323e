//! etcd's records, the daemons' folders, packages and credentials.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use gale_cluster::records::{DrainedHosts, NimbusRecord, SupervisorRecord, TopologyRecord};
use gale_cluster::store::{Store, Write};
use gale_model::format::Versioned;
use gale_model::launch::Launch;
use gale_model::manifest::{DESCRIBE_VARIABLE, Description, Manifest};
use gale_tests::{Cluster, Process, Signal, binary, free_port, wait_until};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::sample::{Sample, StandIn, entries, files_below, sample_folders, samples};
use crate::pipelines::append;
use crate::store::connect;

const ROOT: &str = "/gale";

/// A topology that logs one line from its package, and then waits for more.
fn write_topology(cluster: &Cluster, line: &str) {
    let yaml = "name: sample
config: {topology.max.spout.pending: 7}
spouts: [{id: lines, className: file-spout, options: {paths: [resources/text], follow: true, resume: false}}]
bolts: [{id: log, className: log-bolt, parallelism: 2}]
streams: [{from: lines, to: log, grouping: {type: FIELDS, args: [line]}}]
";
    cluster.write("resources/text", format!("{line}\n"));
    cluster.write("sample.yaml", yaml);
}

fn start_with_one_slot(cluster: Cluster) -> Cluster {
    cluster.configure("gale.state.store", json!(cluster.path("state")));
    cluster.started(&[1])
}

fn has_logged(cluster: &Cluster, line: &str) -> bool {
    let says = |path| fs::read_to_string(path).is_ok_and(|log| log.contains(&format!("[{line}]")));
    files_below(&cluster.path("logs/workers-artifacts")).into_iter().any(says)
}

fn wait_for_log(cluster: &Cluster, line: &str) {
    wait_until(line, || has_logged(cluster, line));
}

fn wait_for_emits(cluster: &Cluster, least: u64) {
    wait_until("the figures", || {
        let top: Value = serde_json::from_str(&gale(cluster, "top sample --json -w 0")).unwrap();
        top[0]["components"]["lines"]["emitted"].as_u64() >= Some(least)
    });
}

#[track_caller]
fn gale(cluster: &Cluster, line: &str) -> String {
    cluster.gale(line.split(' ')).ok()
}

/// Asserts that a document is read, and that none of its values is lost by that.
fn assert_read_whole<T: Versioned>(path: &Path) {
    fn covers(new: &Value, old: &Value) -> bool {
        match (new, old) {
            (Value::Object(_), Value::Object(old)) => old.iter().all(|(key, old)| covers(&new[key], old)),
            (Value::Array(new), Value::Array(old)) => {
                new.len() == old.len() && new.iter().zip(old).all(|(new, old)| covers(new, old))
            }
            _ => new == old,
        }
    }
    let text = fs::read_to_string(path).unwrap();
    let new = serde_json::to_value(T::decode(text.as_bytes()).unwrap()).unwrap();
    let old = serde_json::from_str(text.split_once('\n').unwrap().1).unwrap();
    assert!(covers(&new, &old), "{old} was read as {new}");
}

fn stand_ins(cluster: &Cluster, [supervisor, slot]: [u16; 2]) -> [StandIn; 4] {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    [
        (cluster.nimbus_ports[0].to_string(), "@nimbus@"),
        (supervisor.to_string(), "@supervisor@"),
        (slot.to_string(), "@slot@"),
        (boot.trim().to_owned(), "@boot@"),
    ]
}

/// A cluster with a drained host, and a topology that has been replaced once and has a log level.
fn write_cluster(sample: &Sample) {
    let mut cluster = start_with_one_slot(Cluster::plan(1, 1));
    for line in ["first release", "second release"] {
        write_topology(&cluster, line);
        let mut submit = cluster.command(["submit", "--replace", "sample.yaml"]);
        submit.env("USER", "operator");
        cluster.spawn(submit).finish().ok();
        wait_for_log(&cluster, line);
    }
    wait_for_emits(&cluster, 2);
    let (history, counted) =
        (cluster.home("nimbus", cluster.nimbus_ports[0]).join("history"), SystemTime::now());
    let is_later =
        |path: PathBuf| path.metadata().and_then(|it| it.modified()).is_ok_and(|time| time > counted);
    wait_until("the history to be saved", || files_below(&history).into_iter().any(is_later));
    gale(&cluster, "set_log_level sample -l ROOT=INFO:0");
    cluster.add_supervisor(1, &[]);
    gale(&cluster, &format!("drain 127.0.0.1:{}", cluster.supervisor_ports[1][0]));
    cluster.running_workers("sample", 1);
    let read = async { connect(&cluster, ROOT).await.snapshot().await.unwrap() };
    for (key, stored) in Runtime::new().unwrap().block_on(read).entries {
        cluster.write(format!("etcd/{key}"), stored.value);
    }
    let ports = cluster.supervisor_ports[0][..].try_into().unwrap();
    sample.save(&cluster, &["etcd", "storm-local", "state"], &stand_ins(&cluster, ports));
}

/// Writes the records that outlast a lease.
async fn load_records(cluster: &Cluster) {
    let mut writes = Vec::new();
    for path in files_below(&cluster.path("etcd")) {
        let key = path.strip_prefix(cluster.path("etcd")).unwrap().display().to_string();
        match key.split('/').next().unwrap() {
            "leader" | "nimbuses" => assert_read_whole::<NimbusRecord>(&path),
            "supervisors" => assert_read_whole::<SupervisorRecord>(&path),
            _ => writes.push(Write::Put { key, value: fs::read(path).unwrap(), lease: None }),
        }
    }
    connect(cluster, ROOT).await.commit(&[], &writes).await.unwrap().unwrap();
}

#[test]
fn daemons_run_the_topology_in_their_records_and_folders() {
    for sample in samples("cluster", write_cluster) {
        let (mut cluster, ports) = (Cluster::plan(1, 1), [free_port(), free_port()]);
        let mut stand_ins = stand_ins(&cluster, ports);
        // The worker's pid may be another process's by now.
        stand_ins[3].0 = "an earlier boot".to_owned();
        sample.unpack_into(&cluster, &stand_ins);
        assert_read_whole::<TopologyRecord>(&cluster.path("etcd/topologies/sample"));
        assert_read_whole::<DrainedHosts>(&cluster.path("etcd/drained"));
        let home = cluster.home("supervisor", ports[0]);
        assert_read_whole::<Launch>(&home.join(format!("slots/{}/launch", ports[1])));

        cluster.configure("gale.state.store", json!(cluster.path("state")));
        cluster.etcd.iter_mut().for_each(Process::start);
        Runtime::new().unwrap().block_on(load_records(&cluster));
        let own = format!("supervisor.thrift.port={}", ports[0]);
        let slots = format!("supervisor.slots.ports=[{}]", ports[1]);
        cluster.supervisors.push(cluster.daemon("supervisor", ports[0], &[&own, &slots]));
        cluster.supervisors[0].start();
        cluster.start_daemons();
        // The stored position is at the end of the package's text, so only a line that is added comes out.
        cluster.running_workers("sample", 1);
        for path in files_below(&home).into_iter().filter(|path| path.ends_with("resources/text")) {
            append(path, "added\n");
        }
        wait_for_log(&cluster, "added");
        assert!(!has_logged(&cluster, "second release"));
        // Only the slot's record tells of the worker's first start.
        cluster.wait_for("sample", "a restart", |it| it["workers"][0]["restarts"] == 1);
        // One worker emits one line, so the rest is from nimbus's history.
        wait_for_emits(&cluster, 2);
        gale(&cluster, "rollback sample");
        wait_for_log(&cluster, "first release");
        gale(&cluster, "kill sample");

        write_topology(&cluster, "third release");
        gale(&cluster, "submit sample.yaml");
        let listed = cluster.wait_for("sample", "a new topology", |_| true);
        assert!(listed["id"].as_str().unwrap().starts_with("sample-2-"), "{listed}");
    }
}

fn start_drpc(cluster: &Cluster, port: u16) -> Process {
    cluster.configure("drpc.servers", json!([format!("127.0.0.1:{port}")]));
    let ports = [("drpc.invocations.port", i32::from(port)), ("drpc.port", -1), ("drpc.http.port", -1)];
    ports.into_iter().for_each(|(key, port)| cluster.configure(key, port.into()));
    let mut daemon =
        cluster.daemon("drpc", port, &["gale.drpc.wait.secs=3600", "drpc.request.timeout.secs=3"]);
    daemon.start();
    daemon.wait_for_line("DRPC listens");
    daemon
}

#[test]
fn a_drpc_daemon_knows_its_functions() {
    for sample in samples("functions", |sample| {
        let (cluster, port) = (Cluster::plan(1, 1), free_port());
        let _daemon = start_drpc(&cluster, port);
        let cluster = start_with_one_slot(cluster);
        gale(&cluster, &format!("submit {}", binary("drpc-exclamation").display()));
        let home = format!("storm-local/gale/drpc-{port}");
        wait_until("the owner to be saved", || cluster.path(&home).join("functions/owners").exists());
        sample.save(&cluster, &[&home], &[(port.to_string(), "@port@")]);
    }) {
        let (cluster, port) = (Cluster::plan(0, 1), free_port());
        sample.unpack_into(&cluster, &[(port.to_string(), "@port@")]);
        let _daemon = start_drpc(&cluster, port);
        // The call waits for the function's topology, where that of an unknown function would be refused.
        cluster.gale(["drpc-client", "exclamation", "hello"]).refused("Timed Out");
    }
}

#[test]
fn a_package_runs_and_a_programs_manifest_is_read() {
    for folder in sample_folders("package", &["sample.gale", "gale-manifest", "description"], |folder| {
        let program = binary("word-count");
        gale(folder, &format!("package -o program.gale {} -- text --out counts", program.display()));
        let (name, manifest) = entries(&folder.path("program.gale")).remove(0);
        folder.write(name, manifest);
        let mut describe = Command::new(program);
        describe.args(["text", "--out", "counts"]).env(DESCRIBE_VARIABLE, "description");
        folder.spawn(describe).finish().ok();
        write_topology(folder, "packed");
        gale(folder, "package -o sample.gale sample.yaml");
    }) {
        assert_read_whole::<Manifest>(&folder.path("gale-manifest"));
        assert_read_whole::<Description>(&folder.path("description"));
        let mut run = folder.spawn(folder.command(["local", "--local-ttl", "0", "sample.gale"]));
        run.wait_for_line("[packed]");
        run.stop(Signal::INT).ok();
    }
}

/// The samples' keys were made for this test, and protect nothing.
#[test]
fn credentials_are_accepted_and_renewed() {
    for sample in samples("credentials", |sample| {
        let folder = Cluster::plan(0, 0);
        gale(&folder, "init keys --days 36500");
        sample.save(&folder, &["keys"], &[]);
    }) {
        let cluster = Cluster::plan_secured("127.0.0.1", 1, 1);
        sample.unpack_into(&cluster, &[]);
        let cluster = start_with_one_slot(cluster);
        write_topology(&cluster, "secured");
        gale(&cluster, "submit sample.yaml");
        wait_for_log(&cluster, "secured");

        // Only the admin's are renewed, and the daemons still have the sample's.
        cluster.write("renewed/authority", cluster.read("keys/authority"));
        gale(&cluster, "init renewed");
        assert!(gale(&cluster, "list -c gale.credentials.file=keys/reader").contains("sample"));
        gale(&cluster, "kill sample -c gale.credentials.file=renewed/admin");
    }
}
