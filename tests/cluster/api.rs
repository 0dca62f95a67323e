//! The gRPC API, called as another client or a worker would.

use gale_cluster::client;
use gale_proto::v1::submit_topology_request::Part;
use gale_proto::v1::*;
use gale_rpc::v1::worker_service_client::WorkerServiceClient;
use gale_tests::{Cluster, assert_says};
use tokio_stream::StreamExt;
use tonic::{Code, Streaming};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;

use crate::packages::{SHELL, manifest, pack, submit_script};

pub async fn channel(port: u16) -> tonic::transport::Channel {
    gale_rpc::connect(&format!("127.0.0.1:{port}"), None).await.unwrap()
}

async fn nimbus(cluster: &Cluster) -> client::Nimbus {
    client::Nimbus::new(channel(cluster.nimbus_ports[0]).await)
}

/// Opens a worker's stream with one report, and keeps it open.
async fn attach(cluster: &Cluster, report: WorkerReport) -> Streaming<WorkerDirective> {
    let mut client = WorkerServiceClient::new(channel(cluster.nimbus_ports[0]).await);
    client.attach(tokio_stream::once(report).chain(tokio_stream::pending())).await.unwrap().into_inner()
}

async fn next(directives: &mut Streaming<WorkerDirective>) -> WorkerDirective {
    directives.message().await.unwrap().unwrap()
}

#[tokio::test]
async fn daemons_list_their_services_and_say_whether_they_serve() {
    let cluster = Cluster::start_with(1, 2, &[1]);
    let daemons = [
        (cluster.nimbus_ports[0], "gale.v1.NimbusService", ServingStatus::Serving),
        (cluster.nimbus_ports[1], "gale.v1.NimbusService", ServingStatus::NotServing),
        (cluster.supervisor_ports[0][0], "gale.v1.SupervisorService", ServingStatus::Serving),
    ];
    for (port, service, expected) in daemons {
        let request = HealthCheckRequest { service: service.into() };
        let health = HealthClient::new(channel(port).await).check(request).await;
        assert_eq!(health.unwrap().into_inner().status(), expected);

        let list = Some(MessageRequest::ListServices(String::new()));
        let request =
            tokio_stream::once(ServerReflectionRequest { host: String::new(), message_request: list });
        let replies = ServerReflectionClient::new(channel(port).await).server_reflection_info(request).await;
        let reply = replies.unwrap().into_inner().message().await.unwrap().unwrap();
        let Some(MessageResponse::ListServicesResponse(list)) = reply.message_response else {
            panic!("{reply:?}")
        };
        assert!(list.service.iter().any(|listed| listed.name == service));
    }
    let mut standby = client::Nimbus::new(channel(cluster.nimbus_ports[1]).await);
    let refusal = standby.list_supervisors(ListSupervisorsRequest {}).await.unwrap_err();
    assert_says(refusal.message(), &["stands by"]);
}

#[tokio::test]
async fn a_worker_hears_each_command_and_is_dismissed_once_it_has_drained() {
    let cluster = Cluster::start(&[1]);
    submit_script(&cluster, "t", "sleep 600", &[]);
    let listed = cluster.wait_for("t", "an assignment", |topology| topology["workers"][0].is_object());
    let topology_id = listed["id"].as_str().unwrap().to_owned();
    let report = WorkerReport { generation: 1, epoch: 1, pid: 7, ..Default::default() };
    let report = WorkerReport { topology_id: topology_id.clone(), ..report };
    assert!(next(&mut attach(&cluster, WorkerReport { epoch: 0, ..report.clone() }).await).await.dismissed);

    let (mut directives, mut nimbus) = (attach(&cluster, report.clone()).await, nimbus(&cluster).await);
    let first = next(&mut directives).await;
    assert_eq!(first.status(), WorkerStatus::Active);
    assert_eq!(first.peers[0].port, u32::from(cluster.supervisor_ports[0][1]));
    nimbus.deactivate_topology(TopologyName::any("t")).await.unwrap();
    assert_eq!(next(&mut directives).await.status(), WorkerStatus::Inactive);
    let kill = |id: &str| KillTopologyRequest { name: "t".into(), id: id.into(), wait_ms: Some(600_000) };
    assert_eq!(nimbus.kill_topology(kill("t-0-0")).await.unwrap_err().code(), Code::FailedPrecondition);
    nimbus.kill_topology(kill(&topology_id)).await.unwrap();
    let draining = next(&mut directives).await;
    assert!(draining.status() == WorkerStatus::Draining && (1..=600_000).contains(&draining.drain_ms));

    let done =
        WorkerReport { phase: WorkerPhase::Done.into(), losses: vec!["a task restarted".into()], ..report };
    let _last_stream = attach(&cluster, done).await;
    assert!(next(&mut directives).await.dismissed);
    let mut summaries =
        nimbus.watch_topology(WatchTopologyRequest { topology_id }).await.unwrap().into_inner();
    let last = summaries.message().await.unwrap().unwrap();
    assert_eq!((last.ending(), last.losses), (Ending::Killed, vec!["a task restarted".to_owned()]));
    cluster.assert_empty();
}

#[tokio::test]
async fn a_broken_upload_is_refused_and_leaves_nothing() {
    let cluster = Cluster::start(&[]);
    let package = pack(&manifest("t", ""), SHELL.as_ref());
    let header = |package_bytes| Part::Header(SubmitHeader { package_bytes, ..Default::default() });
    let chunk = || Part::Chunk(PackageChunk { data: package.clone().into() });
    let cases = [
        (vec![], "must start with its header"),
        (vec![header(package.len() as u64 + 1), chunk()], "was cut off"),
        (vec![header(1), chunk()], "longer than"),
        (vec![header(1 << 40)], "over the limit"),
    ];
    for (parts, expected) in cases {
        let requests = tokio_stream::iter(parts).map(|part| SubmitTopologyRequest { part: Some(part) });
        let refusal = nimbus(&cluster).await.submit_topology(requests).await.unwrap_err();
        assert!(refusal.code() == Code::InvalidArgument && refusal.message().contains(expected), "{refusal}");
    }
    cluster.assert_empty();
}
