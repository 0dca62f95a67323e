//! Where workers go when slots fail, requests are made, and the cluster is large.

use std::time::Instant;

use gale_cluster::client;
use gale_cluster::package::this_platform;
use gale_cluster::records::{SupervisorRecord, supervisor_key};
use gale_cluster::store::{Store, Write};
use gale_model::format::Versioned;
use gale_proto::v1::submit_topology_request::Part;
use gale_proto::v1::{PackageChunk, SubmitHeader, SubmitTopologyRequest};
use gale_tests::{Cluster, occupy, wait_for};
use serde_json::Value;

use crate::api::channel;
use crate::packages::{SHELL, manifest, pack, submit_script};
use crate::store;
use crate::supervision::{IDLE, started};

#[test]
fn a_worker_whose_port_is_taken_moves_to_another_slot() {
    let cluster = Cluster::start(&[2]);
    let _other_program = occupy(cluster.supervisor_ports[0][1]);
    submit_script(&cluster, "t", IDLE, &[]);
    started(&cluster, 1);
    cluster.wait_for("t", "the other slot", |topology| {
        topology["workers"][0]["port"] == cluster.supervisor_ports[0][2]
    });
}

#[test]
fn a_topology_goes_only_where_its_requests_fit() {
    let mut cluster = Cluster::start(&[]);
    cluster.add_supervisor(4, &["supervisor.memory.capacity.mb=1000"]);
    submit_script(&cluster, "t", IDLE, &["topology.component.resources.onheap.memory.mb=128.0"]);
    cluster.wait_for_problem("t", "no room for the 0% CPU and 1920 MB");
    let large = cluster.add_supervisor(1, &["supervisor.memory.capacity.mb=2000"]);
    cluster.wait_for("t", "the larger supervisor", |topology| topology["workers"][0]["port"] == large[0]);
    assert!(cluster.gale(["hosts"]).ok().contains("1920/2000"));
}

#[test]
fn a_host_that_cannot_be_emptied_says_so_and_can_be_undrained() {
    let cluster = Cluster::start(&[2]);
    submit_script(&cluster, "stays", IDLE, &[]);
    started(&cluster, 1);
    cluster.gale(["drain", "elsewhere"]).refused("no supervisor is on `elsewhere`");
    cluster.gale(["drain", "127.0.0.1"]).refused("no room elsewhere for `stays`");
    submit_script(&cluster, "waits", IDLE, &[]);
    cluster.wait_for_problem("waits", "waiting for slots");
    cluster.gale(["drain", "--undo", "127.0.0.1"]).ok();
    started(&cluster, 2);
}

/// Run with `--nocapture` to see how long the listing took.
#[tokio::test]
async fn one_nimbus_holds_500_supervisors_and_200_topologies() {
    let cluster = Cluster::start(&[]);
    let etcd = store::connect(&cluster, "/gale").await;
    let registration = |number: u16| {
        let (id, host) = (format!("{number:016}"), format!("127.1.{}.{}", number / 250, 1 + number % 250));
        let (slots, (capacity, about)) = (vec![6700, 6701, 6702, 6703], Default::default());
        let record =
            SupervisorRecord { id, host, port: 6628, platform: this_platform(), slots, capacity, about };
        Write::Put { key: supervisor_key(&record.id), value: record.encode(), lease: None }
    };
    for batch in Vec::from_iter((0..500).map(registration)).chunks(100) {
        etcd.commit(&[], batch).await.unwrap();
    }
    let package = pack(&manifest("t", ""), SHELL.as_ref());
    let mut nimbus = client::Nimbus::new(channel(cluster.nimbus_ports[0]).await);
    for number in 0..200 {
        let config_json = format!(r#"{{"topology.name": "t{number}", "topology.workers": 10}}"#);
        let header = SubmitHeader { package_bytes: package.len() as u64, config_json, ..Default::default() };
        let parts = [Part::Header(header), Part::Chunk(PackageChunk { data: package.clone().into() })];
        let requests = parts.map(|part| SubmitTopologyRequest { part: Some(part) });
        nimbus.submit_topology(tokio_stream::iter(requests)).await.unwrap();
    }
    let topologies = wait_for("every topology to have its workers", || {
        let topologies: Vec<Value> = serde_json::from_str(&cluster.gale(["list", "--json"]).ok()).unwrap();
        topologies.iter().all(|topology| topology["workers"][9].is_object()).then_some(topologies)
    });
    let workers = topologies.iter().flat_map(|topology| topology["workers"].as_array().unwrap());
    let slots: std::collections::HashSet<_> =
        workers.map(|worker| (&worker["host"], &worker["port"])).collect();
    assert_eq!(slots.len(), 2000);

    let asked = Instant::now();
    assert_eq!(cluster.gale(["list"]).ok().lines().count(), 2 + 200);
    println!("gale list took {:?}", asked.elapsed());
}
