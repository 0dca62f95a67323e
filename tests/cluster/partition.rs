//! A real network, with credentials, made of two network namespaces and a cable that can be pulled.

use std::process::Command;

use gale_tests::{Cluster, Process, is_alive, wait_until};

use crate::numbers::{self, NAME};

const INSIDE: &str = "GALE_TEST_IN_NAMESPACE";
const NEAR: &str = "10.0.0.1";
const FAR: &str = "10.0.0.2";

fn shell(script: &str) {
    assert!(Command::new("sh").args(["-e", "-c", script]).status().unwrap().success(), "{script}");
}

/// Runs the calling test once more in a namespace of its own, so that nothing touches the machine's network.
fn isolated(test: impl FnOnce()) {
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let mut again = Command::new("unshare");
    again.arg("--net").arg(std::env::current_exe().unwrap());
    let output =
        again.args([&name, "--exact", "--ignored", "--nocapture"]).env(INSIDE, "1").output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    println!("{printed}");
    assert!(printed.contains("1 passed"));
}

/// The near host has etcd, nimbus and two slots; the far host has one slot.
struct TwoHosts {
    cluster: Cluster,
    far_slot: u16,
    /// Runs its arguments on the far host.
    enter: String,
    _far_namespace: Process,
}

fn two_hosts() -> TwoHosts {
    shell(&format!(
        "ip link set lo up; ip link add near type veth peer name far; ip addr add {NEAR}/24 dev near; ip link set near up"
    ));
    let mut cluster = Cluster::plan_secured(NEAR, 3, 1);
    let holder = cluster.launch("unshare", &["--net", "sh", "-c", "echo ready >&2; exec sleep 600"]);
    holder.wait_for_line("ready");
    let enter = format!("nsenter --net --target {}", holder.pid());
    shell(&format!(
        "ip link set far netns {}; {enter} ip link set lo up; {enter} ip addr add {FAR}/24 dev far; {enter} ip link set far up",
        holder.pid()
    ));

    cluster.start_daemons();
    cluster.add_supervisor(2, &[]);
    let hostname = format!("storm.local.hostname={FAR}");
    let far_slot = cluster.add_supervisor_under(&Vec::from_iter(enter.split(' ')), 1, &[&hostname])[0];
    TwoHosts { cluster, far_slot, enter, _far_namespace: holder }
}

#[test]
#[ignore = "needs root, to make network namespaces"]
fn a_host_that_is_cut_off_loses_its_workers_and_rejoins_clean() {
    isolated(|| {
        let TwoHosts { cluster, far_slot, enter, _far_namespace } = two_hosts();
        let tally = numbers::start(&cluster, 2, &[]);
        let before = cluster.running_workers(NAME, 2);
        assert_eq!(before[1].0, far_slot);

        // Without its address the far end drops packets silently, as a cut further away would.
        numbers::recover_from("host cut off", &tally, || shell(&format!("{enter} ip addr flush dev far")));
        let after = cluster.running_workers(NAME, 2);
        assert!(after[0] == before[0] && after[1].0 != far_slot && is_alive(before[1].1));

        shell(&format!("{enter} ip addr add {FAR}/24 dev far"));
        wait_until("the stale worker to exit", || !is_alive(before[1].1));
        wait_until("the host to register again", || cluster.gale(["hosts", "--json"]).stdout.contains(FAR));
        assert_eq!(cluster.running_workers(NAME, 2), after);
        numbers::finish_without_loss(&cluster);
    });
}

#[test]
#[ignore = "needs root, to make network namespaces"]
fn a_worker_that_only_its_peers_cannot_reach_is_reported_and_moved() {
    isolated(|| {
        let TwoHosts { cluster, far_slot, _far_namespace, .. } = two_hosts();
        let tally = numbers::start(&cluster, 2, &[]);
        let before = cluster.running_workers(NAME, 2);
        assert_eq!(before[1].0, far_slot);

        numbers::recover_from("port blocked", &tally, || {
            shell(&format!("ip rule add to {FAR} ipproto tcp dport {far_slot} blackhole"));
            // A connection keeps the route that it has found.
            shell("ip route flush cache");
            cluster.wait_for_problem(NAME, &format!("cannot reach worker {FAR}:{far_slot}"));
        });
        let after = cluster.running_workers(NAME, 2);
        assert!(after[0] == before[0] && after[1].0 != far_slot);
        wait_until("the moved worker to exit", || !is_alive(before[1].1));
        numbers::finish_without_loss(&cluster);
    });
}

#[test]
#[cfg(feature = "all")]
#[ignore = "needs root, to make network namespaces"]
fn an_open_page_shows_a_host_that_is_cut_off_and_where_its_worker_went() {
    use crate::browser::driver::{Browser, ENTER};
    use gale_tests::web::{Web, token};

    isolated(|| {
        let TwoHosts { cluster, enter, _far_namespace, .. } = two_hosts();
        numbers::start(&cluster, 2, &[]);
        let browser = Browser::open_with(
            &cluster,
            Web::ui(&cluster, &["ui.host=127.0.0.1"]),
            "",
            &["--ignore-certificate-errors"],
        );
        browser.fill("[name=token]", &format!("{}{ENTER}", token(&cluster, false)));
        browser.see("[data-table=supervisors]", FAR);

        shell(&format!("{enter} ip addr flush dev far"));
        browser.see(".verdicts", &format!("Supervisor {FAR}:"));
        assert!(
            browser
                .see("[data-table=supervisors] tr", &format!("has moved to {NEAR}:"))
                .contains("Down since")
        );
        shell(&format!("{enter} ip addr add {FAR}/24 dev far"));
        browser.see(".tiles", "2 supervisors up");
        browser.click(".top a", "Events");
        browser.see("main", "since its host is lost");
        browser.assert_no_script_errors();
    });
}
