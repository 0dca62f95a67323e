//! Scheduling and the care of processes, shown with shell scripts in the place of workers.

use std::fs;

use gale_tests::{Cluster, Process, Signal, assert_says, is_alive, occupy, send, wait_for, wait_until};
use serde_json::Value;

use crate::packages::submit_script;

/// A worker's script that starts a child, notes both pids in the cluster's folder, and waits.
pub const IDLE: &str = "sleep 600 & echo $$ $! >> ../../../../../../started; wait";

/// Waits for the start with this number, from 1, and returns the pids of that worker and its child.
pub fn started(cluster: &Cluster, number: usize) -> [u32; 2] {
    wait_for("a worker to start", || {
        let lines = fs::read_to_string(cluster.path("started")).ok()?;
        let (worker, child) =
            lines.split_inclusive('\n').nth(number - 1)?.strip_suffix('\n')?.split_once(' ')?;
        Some([worker.parse().unwrap(), child.parse().unwrap()])
    })
}

fn column(topology: &Value, key: &str) -> Vec<Value> {
    topology["workers"].as_array().unwrap().iter().map(|worker| worker[key].clone()).collect()
}

#[test]
fn executors_are_dealt_evenly_and_workers_spread_over_supervisors() {
    let cluster = Cluster::start(&[3, 3]);
    submit_script(&cluster, "even", IDLE, &["topology.workers=3"]);
    let topology = cluster.wait_for("even", "an assignment", |topology| topology["workers"][0].is_object());
    assert_eq!(column(&topology, "executors"), [5, 5, 5]);
    let supervisors = column(&topology, "supervisor");
    assert_ne!(supervisors[0], supervisors[1]);
    started(&cluster, 3);
    let table = cluster.gale(["list"]).ok();
    let row = table.lines().nth(2).unwrap();
    assert_eq!(Vec::from_iter(row.split_whitespace().take(4)), ["even", "ACTIVE", "15", "3"]);
}

#[test]
fn a_topology_waits_for_slots_and_says_so() {
    let mut cluster = Cluster::start(&[]);
    submit_script(&cluster, "first", IDLE, &[]);
    let warnings = cluster.gale(["list"]).stderr;
    assert_says(warnings, &["first: waiting for slots, with 0 of 1 workers: no supervisor"]);
    cluster.add_supervisor(1, &[]);
    let first = started(&cluster, 1);

    submit_script(&cluster, "second", IDLE, &[]);
    cluster.wait_for_problem("second", "too few slots are free");
    cluster.gale(["kill", "first", "-w", "0"]).ok();
    started(&cluster, 2);
    wait_until("the first worker and its child to be gone", || !first.into_iter().any(is_alive));
}

#[test]
fn a_crash_loop_is_shown_with_the_end_of_the_log_and_can_be_killed() {
    let cluster = Cluster::start_with(3, 1, &[1]);
    let script = "echo printed; echo $GREETING >&2; exit 3";
    submit_script(&cluster, "crashing", script, &[r#"topology.environment={"GREETING": "out of cheese"}"#]);
    let topology = cluster.wait_for_problem("crashing", "exit status: 3");
    assert!(topology["problems"][0].as_str().unwrap().ends_with("printed\nout of cheese"));
    let (id, port) = (topology["id"].as_str().unwrap(), &topology["workers"][0]["port"]);
    let log = format!("logs/workers-artifacts/{id}/{port}/worker.log");
    assert!(fs::read_to_string(cluster.path(log)).unwrap().starts_with("printed\nout of cheese\n"));
    cluster.gale(["kill", "crashing", "-w", "600"]).ok();
    cluster.assert_empty();
}

#[test]
fn a_slots_port_in_use_is_named_and_the_worker_starts_once_it_is_free() {
    let cluster = Cluster::start(&[1]);
    let port = cluster.supervisor_ports[0][1];
    let other_program = occupy(port);
    submit_script(&cluster, "t", IDLE, &[]);
    cluster.wait_for_problem("t", &format!("port {port} is already in use"));
    drop(other_program);
    started(&cluster, 1);
}

#[test]
fn a_new_supervisor_adopts_the_worker_and_looks_after_it_even_without_etcd() {
    let mut cluster = Cluster::start(&[1]);
    submit_script(&cluster, "t", IDLE, &[]);
    let first = started(&cluster, 1);
    cluster.supervisors[0].wait_for_line("started a worker");
    assert!(cluster.supervisors[0].stop(Signal::TERM).status.success());
    cluster.etcd[0].kill();
    cluster.supervisors[0].start();
    cluster.supervisors[0].wait_for_line("adopted a worker");
    assert!(first.into_iter().all(is_alive));

    send(first[0], Signal::KILL);
    started(&cluster, 2);
    wait_until("the dead worker's child to be killed", || !is_alive(first[1]));
    cluster.etcd[0].start();
    cluster.wait_for("t", "the restart to be counted", |topology| topology["workers"][0]["restarts"] == 1);
    cluster.gale(["kill", "t", "-w", "0"]).ok();
    cluster.assert_empty();
}

#[test]
fn a_worker_that_ignores_sigterm_is_killed_and_so_are_the_children_of_one_that_died_unwatched() {
    let mut cluster = Cluster::start(&[1]);
    submit_script(&cluster, "t", &format!("trap '' TERM; {IDLE}"), &[]);
    let [worker, child] = started(&cluster, 1);
    cluster.supervisors[0].wait_for_line("started a worker");
    cluster.supervisors[0].kill();
    send(worker, Signal::KILL);
    wait_until("the worker to die", || !is_alive(worker));
    cluster.supervisors[0].start();
    wait_until("the orphan to be killed", || !is_alive(child));
    started(&cluster, 2);
    cluster.gale(["kill", "t", "-w", "0"]).ok();
    cluster.assert_empty();
}

#[test]
fn a_worker_whose_child_exceeds_the_memory_limit_is_killed() {
    let cluster = Cluster::start(&[1]);
    // `tail` must hold its endless line, of 100 MB, in memory.
    let script = "(head -c 100000000 /dev/zero; sleep 600) | tail & wait";
    submit_script(&cluster, "t", script, &["gale.worker.memory.limit.mb=50"]);
    cluster.wait_for_problem("t", "over its 50 MB");
    assert!(cluster.gale(["get-errors", "t"]).ok().contains("gale.worker.memory.limit.mb"));
}

#[test]
#[ignore = "make test-root"]
fn the_largest_worker_is_killed_before_a_containers_memory_runs_out() {
    let mut cluster = Cluster::start(&[]);
    cluster.write("cgroup/memory.max", (100 << 20).to_string());
    cluster.write("cgroup/memory.stat", "anon 0\n");
    cluster.add_supervisor_under(
        &["unshare", "--mount", "sh", "-c", r#"mount --bind cgroup /sys/fs/cgroup && exec "$@""#, "-"],
        2,
        &[],
    );
    submit_script(&cluster, "small", IDLE, &[]);
    let [small, _] = started(&cluster, 1);
    let grow = "(head -c 80000000 /dev/zero; echo anon 99000000 > ../../../../../../cgroup/memory.stat; sleep 600) | tail & wait";
    submit_script(&cluster, "large", grow, &[]);
    cluster.wait_for_problem("large", "when its host's 100 MB were nearly used up");
    assert!(is_alive(small));
}

#[test]
fn a_log_keeps_its_latest_lines_within_its_limit_with_no_supervisor_and_after_its_writer_died() {
    let mut cluster = Cluster::start(&[]);
    let port = cluster.add_supervisor(1, &["logviewer.max.per.worker.logs.size.mb=1"])[0];
    let go = |name| format!("until [ -e ../../../../../../{name} ]; do sleep 0.05; done");
    let script = format!(
        "trap '' PIPE; {}; seq 500000; {}; while :; do echo later; sleep 0.05; done",
        go("flood"),
        go("go")
    );
    submit_script(&cluster, "t", &script, &[]);
    let folder = cluster.path(format!("logs/workers-artifacts/{}/{port}", cluster.id_of("t")));
    let read = |end| fs::read_to_string(folder.join(format!("worker.log{end}"))).unwrap_or_default();
    cluster.supervisors[0].wait_for_line("started a worker");
    cluster.supervisors[0].kill();
    cluster.write("flood", "");
    wait_until("the last line", || read("").ends_with("\n500000\n"));
    let files = [".3", ".2", ".1", ""].map(read);
    let numbers =
        Vec::from_iter(files.iter().flat_map(|file| file.lines()).map(|line| line.parse::<u32>().unwrap()));
    assert!(files.concat().len() < 1 << 20 && numbers.iter().copied().eq(numbers[0]..=500_000));

    let slot =
        cluster.home("supervisor", cluster.supervisor_ports[0][0]).join(format!("slots/{port}/tenant"));
    let record: Value = serde_json::from_str(cluster.read(slot).split_once('\n').unwrap().1).unwrap();
    send(record["log_writer"]["pid"].as_u64().unwrap() as u32, Signal::KILL);
    cluster.supervisors[0].start();
    cluster.write("go", "");
    wait_until("more output", || read("").ends_with("later\n"));
}

#[test]
fn a_frozen_worker_whose_record_is_lost_is_killed() {
    let mut cluster = Cluster::start(&[1]);
    submit_script(&cluster, "t", IDLE, &[]);
    let lost = started(&cluster, 1);
    cluster.supervisors[0].wait_for_line("started a worker");
    cluster.supervisors[0].kill();
    send(lost[0], Signal::STOP);
    fs::remove_dir_all(cluster.home("supervisor", cluster.supervisor_ports[0][0]).join("slots")).unwrap();
    cluster.supervisors[0].start();
    wait_until("the worker and its child to be killed", || !lost.into_iter().any(is_alive));
    started(&cluster, 2);
}

#[test]
fn silent_connections_are_closed_and_the_limit_on_open_files_is_raised() {
    let mut cluster = Cluster::start(&[]);
    cluster.add_supervisor_under(&["sh", "-c", r#"ulimit -Sn 64; ulimit -Hn 200; exec "$@""#, "-"], 1, &[]);
    let connect = |_| std::net::TcpStream::connect(("127.0.0.1", cluster.supervisor_ports[0][0])).unwrap();
    let silent = Vec::from_iter((0..220).map(connect));
    std::io::Write::write_all(&mut &silent[0], b"PRI").unwrap();
    submit_script(&cluster, "t", "ulimit -n > ../../../../../../limit; sleep 600", &[]);
    wait_until("the worker", || {
        fs::read_to_string(cluster.path("limit")).is_ok_and(|limit| limit == "200\n")
    });
    for mut connection in &silent {
        connection.set_read_timeout(Some(gale_tests::PATIENCE)).unwrap();
        let end = std::io::Read::read(&mut connection, &mut [0]).map_err(|error| error.kind());
        assert!(matches!(end, Ok(0) | Err(std::io::ErrorKind::ConnectionReset)), "{end:?}");
    }
    cluster.supervisors[0].wait_for_line("closing connections that have been silent");
}

#[test]
fn damaged_copies_of_a_package_are_fetched_again() {
    let mut cluster = Cluster::start_with(3, 2, &[1]);
    submit_script(&cluster, "t", IDLE, &[]);
    let copy = |home: std::path::PathBuf| gale_tests::files_in(home.join("packages")).remove(0);
    let sound = fs::read(copy(cluster.home("nimbus", cluster.nimbus_ports[1])))
        .expect("a submit leaves a second copy");
    let [worker, _] = started(&cluster, 1);
    let home = cluster.home("supervisor", cluster.supervisor_ports[0][0]);
    let copies = [copy(home.clone()), copy(cluster.home("nimbus", cluster.nimbus_ports[0]))];
    copies.iter().for_each(|path| fs::write(path, &sound[..sound.len() / 2]).unwrap());
    fs::remove_file(home.join(format!("slots/{}/package/bin/sh", cluster.supervisor_ports[0][1]))).unwrap();
    send(worker, Signal::KILL);
    started(&cluster, 2);
    cluster.add_supervisor(0, &[]);
    wait_until("both copies to be sound", || {
        copies.iter().all(|path| fs::read(path).is_ok_and(|bytes| bytes == sound))
    });
}

#[test]
fn a_full_disk_is_named_and_the_worker_starts_once_there_is_room() {
    let cluster = Cluster::start_with(3, 1, &[1]);
    submit_script(&cluster, "t", IDLE, &[]);
    let [worker, _] = started(&cluster, 1);
    let slot = cluster
        .home("supervisor", cluster.supervisor_ports[0][0])
        .join(format!("slots/{}", cluster.supervisor_ports[0][1]));
    // Every write to this device fails as on a full disk.
    std::os::unix::fs::symlink("/dev/full", slot.join("launch.new")).unwrap();
    send(worker, Signal::KILL);
    cluster.wait_for_problem("t", "No space left on device");
    fs::remove_file(slot.join("launch.new")).unwrap();
    started(&cluster, 2);
}

/// STORM-3664.
#[test]
fn nimbus_leads_although_its_packages_are_lost_and_the_topology_can_be_killed() {
    let mut cluster = Cluster::start(&[]);
    submit_script(&cluster, "broken", IDLE, &[]);
    cluster.nimbuses[0].kill();
    fs::remove_dir_all(cluster.home("nimbus", cluster.nimbus_ports[0]).join("packages")).unwrap();
    cluster.nimbuses[0].start();
    cluster.wait_for_problem("broken", "nimbus has lost its code");
    cluster.add_supervisor(1, &[]);
    cluster.wait_for_problem("broken", "cannot start: no daemon has a sound copy");
    cluster.gale(["kill", "broken"]).ok();
    cluster.assert_empty();
}

/// STORM-1977.
#[test]
fn a_fresh_nimbus_lists_a_topology_and_gets_its_code_from_a_supervisor() {
    let mut cluster = Cluster::start(&[1]);
    submit_script(&cluster, "t", IDLE, &[]);
    let worker = started(&cluster, 1);
    cluster.nimbuses[0].kill();
    let home = cluster.home("nimbus", cluster.nimbus_ports[0]);
    fs::remove_dir_all(&home).unwrap();
    cluster.nimbuses[0].start();
    cluster.nimbuses[0].wait_for_line("fetched a copy of a package");
    cluster.wait_for("t", "a listing without problems", |topology| topology["problems"][0].is_null());
    assert_eq!(fs::read_dir(home.join("packages")).unwrap().count(), 1);
    assert!(worker.into_iter().all(is_alive) && cluster.nimbuses.iter_mut().all(Process::is_running));
}
