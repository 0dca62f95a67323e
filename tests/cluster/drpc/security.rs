//! Who may call a function, and who may serve one.

use std::os::unix::process::CommandExt;

use gale_cluster::authority::issue_worker;
use gale_model::format::Versioned;
use gale_proto::v1::{DrpcHello, DrpcReport};
use gale_rpc::credentials::Credentials;
use gale_rpc::v1::drpc_invocation_service_client::DrpcInvocationServiceClient;
use gale_tests::web::token;
use gale_tests::{Cluster, assert_says, free_port};
use tonic::Code;

use super::{Daemon, serve};
use crate::security::NOBODY;

#[test]
fn without_credentials_neither_another_user_nor_another_sites_page_may_call() {
    let cluster = Cluster::plan(0, 1);
    let daemon = Daemon::start(&cluster, free_port(), &[]);
    let link = ["-H", "Sec-Fetch-Site: cross-site", "-H", "Sec-Fetch-Dest: document"];
    for headers in [&link[..], &["-H", "Origin: http://other.invalid"], &["-H", "Host: other.invalid"]] {
        assert_says(daemon.curl(&cluster, "/drpc/f/x", headers), &["FORBIDDEN", " 403"]);
    }
    cluster.gale(["drpc-client", "f", "x", "-c", "drpc.servers=other.invalid"]).refused("keeps to loopback");
    // Only root can act as another user.
    if rustix::process::geteuid().is_root() {
        let as_nobody = |daemon: &Daemon| {
            let output = daemon.curl_command("http://localhost", "/drpc/f/x", &[]).uid(NOBODY).output();
            String::from_utf8(output.unwrap().stdout).unwrap()
        };
        assert_says(as_nobody(&daemon), &["only the user who started it", " 403"]);
        let open = Daemon::start(&cluster, free_port(), &["gale.drpc.callers=anyone"]);
        assert_says(as_nobody(&open), &["UNKNOWN_FUNCTION"]);
    }
}

#[tokio::test]
async fn with_credentials_the_setting_decides_who_may_call() {
    let (cluster, [daemon]) = serve(Cluster::plan_secured("127.0.0.1", 1, 1), &[]);
    for role in ["admin", "reader"] {
        let identity = Credentials::read(&cluster.path("keys").join(role)).unwrap().identity;
        cluster.write("ca.pem", identity.authority);
        cluster.write(format!("{role}.pem"), identity.certificate + &identity.key);
    }
    let https = |daemon: &Daemon, token: &str| {
        let options = ["--cacert", "ca.pem", "--oauth2-bearer", token];
        let options = if token.is_empty() { &options[..2] } else { &options };
        cluster.spawn(daemon.curl_command("https://daemon.gale.invalid", "/drpc/f/x", options)).finish().ok()
    };
    let thrift = |daemon: &Daemon, role: &str| {
        daemon.thrift(&cluster, &["--tls=ca.pem", &format!("--identity={role}.pem"), "f=x"]).ok()
    };
    let command = |role: &str| {
        cluster.gale(["drpc-client", "--raw", "f", "x", "-c", &format!("gale.credentials.file={role}")])
    };
    let (admin, reader) = (token(&cluster, true), token(&cluster, false));

    let answers = [https(&daemon, &admin), thrift(&daemon, "admin"), command("keys/admin").ok()];
    assert_eq!(answers, ["x! 200", "x!\n", "x!\n"]);
    assert_says(https(&daemon, &reader), &["gale.drpc.callers", " 403"]);
    assert_says(thrift(&daemon, "reader"), &["AuthorizationException"]);
    command("keys/reader").refused("gale.drpc.callers");
    assert_says(https(&daemon, ""), &[" 401"]);
    assert_says(https(&daemon, &reader.replace("reader", "admin")), &[" 401"]);
    assert_says(daemon.curl(&cluster, "/drpc/f/x", &[]), &["https://", " 400"]);
    assert_says(daemon.thrift(&cluster, &["f=x"]).ok(), &["AuthorizationException", "TLS"]);
    assert!(!daemon.thrift(&cluster, &["--tls=ca.pem", "f=x"]).status.success());
    command("null").refused("gale.credentials.file");

    let owner = cluster.id_of("f");
    let other = issue_worker(&Credentials::read(&cluster.path("keys/daemon")).unwrap(), "other-9-9").unwrap();
    cluster.write("other", other.encode());
    command("other").refused("do not allow");
    for (file, id, code) in [
        ("other", &*owner, Code::PermissionDenied),
        ("other", "other-9-9", Code::AlreadyExists),
        ("keys/admin", &owner, Code::PermissionDenied),
    ] {
        let channel =
            gale_rpc::connect(&format!("127.0.0.1:{}", daemon.grpc), Some(&cluster.path(file))).await;
        let hello = Some(DrpcHello { topology_id: id.into(), function: "f".into(), window: 1 });
        let reports = tokio_stream::once(DrpcReport { hello, ..DrpcReport::default() });
        let refusal = DrpcInvocationServiceClient::new(channel.unwrap()).attach(reports).await.unwrap_err();
        assert_eq!(refusal.code(), code);
    }

    let restart = |daemon: Daemon, setting| {
        let port = daemon.grpc;
        drop(daemon);
        let daemon = Daemon::start(&cluster, port, &[setting]);
        daemon.process.wait_for_line("serves");
        daemon
    };
    let daemon = restart(daemon, "gale.drpc.callers=reader");
    let answers = [https(&daemon, &reader), thrift(&daemon, "reader"), command("keys/reader").ok()];
    assert_eq!(answers, ["x! 200", "x!\n", "x!\n"]);
    assert_says(https(&daemon, ""), &[" 401"]);
    let daemon = restart(daemon, "gale.drpc.callers=anyone");
    assert_eq!([https(&daemon, ""), daemon.curl(&cluster, "/drpc/f/x", &[])], ["x! 200"; 2]);
    assert_eq!(daemon.thrift(&cluster, &["f=x"]).ok(), "x!\n");
}
