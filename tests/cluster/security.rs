//! Who is let in, with credentials and without.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use gale_cluster::client::Nimbus;
use gale_proto::v1::*;
use gale_rpc::credentials::Credentials;
use gale_rpc::v1::package_service_client::PackageServiceClient;
use gale_rpc::v1::worker_service_client::WorkerServiceClient;
use gale_tests::{Cluster, Process, gale_command, is_alive, wait_until};
use tonic::Code;
use tonic::transport::{Certificate, Channel, ClientTlsConfig};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::packages::submit_script;
use crate::supervision::{IDLE, started};

pub const NOBODY: u32 = 65_534;

pub fn secured(members: usize, nimbuses: usize, slots: &[usize]) -> Cluster {
    Cluster::plan_secured("127.0.0.1", members, nimbuses).started(slots)
}

async fn channel(port: u16, credentials: &Path) -> Channel {
    gale_rpc::connect(&format!("127.0.0.1:{port}"), Some(credentials)).await.unwrap()
}

async fn answers(channel: Option<Channel>) -> bool {
    let Some(channel) = channel else { return false };
    HealthClient::new(channel).check(HealthCheckRequest::default()).await.is_ok()
}

#[tokio::test]
async fn every_daemon_and_etcd_refuse_a_caller_without_this_clusters_credentials() {
    let cluster = secured(1, 1, &[1]);
    cluster.gale(["init", "other-keys"]).ok();
    let read = |file| Credentials::read(&cluster.path(file)).unwrap();
    let (admin, daemon, foreign) =
        (read("keys/admin").identity, read("keys/daemon"), read("other-keys/admin").identity);
    let etcd_port = cluster.etcd_endpoints[0].rsplit(':').next().unwrap().parse().unwrap();
    let etcd = daemon.etcd.unwrap();
    let listeners = [
        (cluster.nimbus_ports[0], "daemon.gale.invalid", &admin, &foreign),
        (cluster.supervisor_ports[0][0], "daemon.gale.invalid", &admin, &foreign),
        (etcd_port, "127.0.0.1", &etcd, &admin),
    ];
    for (port, name, right, wrong) in listeners {
        let trusting = || {
            ClientTlsConfig::new().ca_certificate(Certificate::from_pem(&right.authority)).domain_name(name)
        };
        let showing = |identity: &gale_rpc::credentials::Identity| {
            trusting().identity(tonic::transport::Identity::from_pem(&identity.certificate, &identity.key))
        };
        for (tls, expected) in [(showing(right), true), (showing(wrong), false), (trusting(), false)] {
            let endpoint =
                Channel::from_shared(format!("https://127.0.0.1:{port}")).unwrap().tls_config(tls).unwrap();
            assert_eq!(answers(endpoint.connect().await.ok()).await, expected, "port {port}");
        }
        assert!(!answers(gale_rpc::connect(&format!("127.0.0.1:{port}"), None).await.ok()).await);
    }
    cluster.gale(["list", "-c", "gale.credentials.file=null"]).refused("gale.credentials.file");
    cluster.gale(["list", "-c", "gale.credentials.file=other-keys/admin"]).refused("certificate");
}

#[tokio::test]
async fn a_reader_only_looks_and_a_worker_speaks_for_its_own_topology_only() {
    let cluster = secured(1, 1, &[2]);
    let ids = ["own", "other"].map(|name| {
        submit_script(&cluster, name, IDLE, &[]);
        cluster.wait_for(name, "a worker", |topology| topology["workers"][0].is_object());
        cluster.id_of(name)
    });
    started(&cluster, 2);
    let as_reader = ["-c", "gale.credentials.file=keys/reader"];
    assert!(cluster.gale([&["list"][..], &as_reader].concat()).ok().contains("other"));
    for verb in ["submit", "deactivate", "kill", "rebalance", "rollback", "drain"] {
        cluster.gale([&[verb, "own"][..], &as_reader].concat()).refused("reader credentials do not allow");
    }

    let [port, slot, _] = cluster.supervisor_ports[0][..] else { panic!() };
    let worker = cluster.home("supervisor", port).join(format!("slots/{slot}/credentials"));
    let to_nimbus = channel(cluster.nimbus_ports[0], &worker).await;
    let attach = async |topology_id: &String| {
        let report =
            WorkerReport { topology_id: topology_id.clone(), generation: 1, epoch: 1, ..Default::default() };
        let mut client = WorkerServiceClient::new(to_nimbus.clone());
        client.attach(tokio_stream::once(report)).await?.into_inner().message().await
    };
    assert!(!attach(&ids[0]).await.unwrap().unwrap().dismissed);
    let mut packages = PackageServiceClient::new(channel(port, &worker).await);
    let refusals = [
        attach(&ids[1]).await.unwrap_err(),
        Nimbus::new(to_nimbus.clone()).kill_topology(KillTopologyRequest::default()).await.unwrap_err(),
        packages.download_package(PackageName::default()).await.unwrap_err(),
    ];
    assert_eq!(refusals.map(|refusal| refusal.code()), [Code::PermissionDenied; 3]);
}

#[test]
fn credentials_are_renewed_and_a_host_is_added_without_a_restart() {
    let mut cluster = secured(3, 2, &[1]);
    submit_script(&cluster, "first", IDLE, &[]);
    let worker = started(&cluster, 1);
    fs::copy(cluster.path("keys/admin"), cluster.path("old-admin")).unwrap();
    assert!(cluster.gale(["init", "keys", "--days", "1000"]).ok().starts_with("Renewed"));
    let [port, slot] = cluster.supervisor_ports[0][..] else { panic!() };
    let expiry = |file: &Path| Credentials::read(file).unwrap().expires_unix_secs;
    let of_worker = cluster.home("supervisor", port).join(format!("slots/{slot}/credentials"));
    wait_until("the worker's to be renewed", || expiry(&of_worker) == expiry(&cluster.path("keys/daemon")));

    cluster.add_supervisor(1, &[]);
    submit_script(&cluster, "second", IDLE, &["gale.credentials.file=old-admin"]);
    started(&cluster, 2);
    assert!(worker.into_iter().all(is_alive) && cluster.nimbuses.iter_mut().all(Process::is_running));
    assert_eq!(fs::metadata(cluster.path("keys/admin")).unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn other_hosts_need_credentials_and_a_daemon_needs_its_own() {
    let cluster = Cluster::plan(0, 1);
    let cases = [
        ("nimbus", "storm.local.hostname=node.invalid"),
        ("nimbus", "gale.etcd.endpoints=node.invalid"),
        ("supervisor", "nimbus.seeds=node.invalid"),
        ("list", "nimbus.seeds=node.invalid"),
    ];
    for (verb, setting) in cases {
        cluster.gale([verb, "-c", setting]).refused("`gale init`");
    }
    cluster.gale(["init", "."]).refused("holds other files");
    cluster.gale(["init", "keys"]).ok();
    cluster.gale(["nimbus", "-c", "gale.credentials.file=keys/admin"]).refused("is not for daemons");
    cluster
        .gale(["list", "-c", "gale.credentials.file=keys/authority"])
        .refused("not a gale-credentials document");
}

#[test]
#[ignore = "needs root, to act as another user"]
fn without_credentials_another_user_of_the_host_is_refused() {
    let cluster = Cluster::start(&[1]);
    fs::copy(gale_command(), cluster.path("gale")).unwrap();
    fs::set_permissions(cluster.path(""), fs::Permissions::from_mode(0o755)).unwrap();
    for port in [cluster.nimbus_ports[0], cluster.supervisor_ports[0][0]] {
        let mut command = Command::new(cluster.path("gale"));
        command
            .args(["list", "--config", "storm.yaml", "-c", &format!("nimbus.seeds=127.0.0.1:{port}")])
            .uid(NOBODY);
        cluster.spawn(command).finish().refused("serves only the user who started it");
    }
}
