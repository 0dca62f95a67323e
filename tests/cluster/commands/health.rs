//! What probes and systemd learn of a daemon.

use std::os::unix::net::UnixDatagram;

use gale_tests::{Cluster, Outcome, Signal, free_port, occupy, wait_for, wait_until};

fn health(cluster: &Cluster, daemon: &str, port: u16, flags: &[&str]) -> Outcome {
    let port = format!("{daemon}.thrift.port={port}");
    cluster
        .gale([&["health", daemon, "-c", &port, "-c", "gale.credentials.file=keys/daemon"], flags].concat())
}

#[test]
fn a_daemon_is_live_while_it_answers_and_ready_only_with_etcd() {
    let mut cluster = Cluster::plan_secured("127.0.0.1", 1, 2);
    let (leader, standby) = (cluster.nimbus_ports[0], cluster.nimbus_ports[1]);
    health(&cluster, "nimbus", leader, &["--live"]).refused("Connection refused");
    cluster.nimbuses[0].start();
    assert!(health(&cluster, "nimbus", leader, &["--live", "--wait=60"]).ok().ends_with("answers.\n"));
    health(&cluster, "nimbus", leader, &[]).refused("etcd");

    cluster.start_daemons();
    cluster.add_supervisor(1, &["gale.etcd.lease.secs=2"]);
    let supervisor = cluster.supervisor_ports[0][0];
    assert!(health(&cluster, "nimbus", leader, &[]).ok().ends_with("leads.\n"));
    assert!(health(&cluster, "nimbus", standby, &[]).ok().contains(&format!("for 127.0.0.1:{leader}")));
    health(&cluster, "supervisor", supervisor, &["--wait=60"]).ok();
    let version = format!(" {}\n", env!("CARGO_PKG_VERSION"));
    assert!(cluster.gale(["hosts"]).ok().ends_with(&version));

    cluster.etcd[0].kill();
    wait_until("the supervisor to miss etcd", || {
        health(&cluster, "supervisor", supervisor, &[]).stderr.contains("not registered in etcd")
    });
    health(&cluster, "supervisor", supervisor, &["--live"]).ok();
    cluster.supervisors[0].signal(Signal::STOP);
    health(&cluster, "supervisor", supervisor, &["--live"]).refused("is not ready");
}

#[test]
fn systemd_hears_of_a_daemon_that_holds_its_port_even_without_etcd() {
    let (cluster, port) = (Cluster::plan(0, 0), free_port());
    let systemd = UnixDatagram::bind(cluster.path("notify")).unwrap();
    systemd.set_nonblocking(true).unwrap();
    let heard = || {
        let mut message = [0; 64];
        let length = systemd.recv(&mut message).ok()?;
        Some(String::from_utf8_lossy(&message[..length]).into_owned())
    };
    let mut nimbus = cluster.daemon("nimbus", port, &[&format!("nimbus.thrift.port={port}")]);
    nimbus.command.env("NOTIFY_SOCKET", cluster.path("notify")).env("WATCHDOG_USEC", "100000");

    let taken = occupy(port);
    nimbus.start();
    nimbus.finish().refused("in use");
    assert_eq!(heard(), None);

    drop(taken);
    nimbus.start();
    for expected in ["READY=1\n", "WATCHDOG=1\n", "WATCHDOG=1\n"] {
        assert_eq!(wait_for(expected, heard), expected);
    }
}
