//! DRPC through the real daemon, with each kind of client.

mod batches;
mod clients;
mod faults;
mod local;
mod security;

use std::process::Command;

use gale_proto::v1::DrpcCall;
use gale_rpc::v1::drpc_service_client::DrpcServiceClient;
use gale_tests::{Cluster, Outcome, Process, binary, free_port, wait_until};
use tonic::Status;
use tonic::transport::Channel;

/// `make needs` installs this Python, with Thrift.
const PYTHON: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/tools/thrift/bin/python");
const THRIFT_CLIENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/cluster/drpc/thrift_client.py");

/// A `gale drpc` and its ports.
struct Daemon {
    process: Process,
    grpc: u16,
    thrift: u16,
    http: u16,
}

impl Daemon {
    fn start(cluster: &Cluster, grpc: u16, settings: &[&str]) -> Self {
        let (thrift, http) = (free_port(), free_port());
        let ports = [
            format!("drpc.invocations.port={grpc}"),
            format!("drpc.port={thrift}"),
            format!("drpc.http.port={http}"),
        ];
        let mut process =
            cluster.daemon("drpc", thrift, &[&ports.each_ref().map(String::as_str), settings].concat());
        process.start();
        process.wait_for_line("DRPC listens");
        Self { process, grpc, thrift, http }
    }

    fn thrift_command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(PYTHON);
        command.env("PYTHONUTF8", "1");
        command.args([THRIFT_CLIENT, "--port", &self.thrift.to_string()]).args(arguments);
        command
    }

    fn thrift(&self, cluster: &Cluster, arguments: &[&str]) -> Outcome {
        cluster.spawn(self.thrift_command(arguments)).finish()
    }

    /// A curl command that prints the body, a space and the status.
    fn curl_command(&self, scheme_and_host: &str, path: &str, options: &[&str]) -> Command {
        let mut command = Command::new("curl");
        command.args(["-sS", "--noproxy", "*", "--connect-to", "::127.0.0.1:", "-w", " %{http_code}"]);
        command.args(options).arg(format!("{scheme_and_host}:{}{path}", self.http));
        command
    }

    fn curl(&self, cluster: &Cluster, path: &str, options: &[&str]) -> String {
        cluster.spawn(self.curl_command("http://localhost", path, options)).finish().ok()
    }

    async fn client(&self) -> Client {
        Client(DrpcServiceClient::new(crate::api::channel(self.grpc).await))
    }
}

#[derive(Clone)]
struct Client(DrpcServiceClient<Channel>);

impl Client {
    /// Calls the function `f`.
    async fn call(mut self, args: impl Into<String>) -> Result<String, Status> {
        Ok(self.0.execute(DrpcCall { function: "f".into(), args: args.into() }).await?.into_inner().result)
    }
}

/// Starts a planned cluster with so many DRPC daemons, and the function `f` on two workers.
fn serve<const N: usize>(cluster: Cluster, settings: &[&str]) -> (Cluster, [Daemon; N]) {
    let ports = [(); N].map(|()| free_port());
    let servers = Vec::from_iter(ports.map(|port| format!("127.0.0.1:{port}")));
    let cluster = cluster.with("drpc.servers", servers).started(&[3]);
    let daemons = ports.map(|port| Daemon::start(&cluster, port, settings));
    submit(&cluster, "f", &["topology.workers=2"]);
    daemons.iter().for_each(|daemon| wait_until_served(daemon, "f"));
    (cluster, daemons)
}

/// A submit returns when the workers run, which is a moment before their spouts attach.
fn wait_until_served(daemon: &Daemon, function: &str) {
    wait_until("a spout to attach", || daemon.process.stderr().contains(&format!("serves {function:?}")));
}

fn submit(cluster: &Cluster, function: &str, settings: &[&str]) {
    let mut command = cluster.command(settings.iter().flat_map(|setting| ["-c", setting]));
    command.arg("submit").arg(binary("drpc-topology")).arg(function);
    cluster.spawn(command).finish().ok();
}

/// Waits until the topology has a call whose arguments start with "hold".
fn wait_until_held(cluster: &Cluster, args: &str) {
    wait_until("the topology to hold a request", || cluster.path(args).exists());
}
