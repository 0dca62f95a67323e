//! Apache HBase in one process, and its gateways, on loopback ports. `make hbase` fetches them.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use gale::connectors::hbase::HBaseServer;
use tempfile::TempDir;

use crate::stores::Server;
use crate::{Signal, free_port, script};

/// HBase, a Thrift2 gateway, and a Java client.
pub struct HBase {
    shell: Child,
    zookeeper_port: u16,
    server: Server,
}

impl HBase {
    /// Starts a new one.
    pub fn start() -> Self {
        let (folder, port, zookeeper_port) = (tempfile::tempdir().unwrap(), free_port(), free_port());
        let [serve, mut ready] = ["serve", "ready"].map(|verb| command(verb, port, zookeeper_port));
        ready.current_dir(&folder);
        let server = Server::launch(folder, port, serve, ready, Signal::KILL);
        let mut shell = command("run", "Shell", zookeeper_port);
        let shell =
            shell.current_dir(server.folder()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { shell, zookeeper_port, server }
    }

    /// The `host:port` of its gateway.
    pub fn address(&self) -> String {
        server_of(&self.server).address
    }

    /// Its gateway.
    pub fn server(&self) -> HBaseServer {
        server_of(&self.server)
    }

    /// Starts one more gateway, of the kind `thrift` or `thrift2`, with its files in this folder.
    pub fn gateway(&self, folder: TempDir, kind: &str, options: &[&str]) -> Server {
        let (port, mut probe) = (free_port(), Command::new("bash"));
        let mut serve = command(kind, port, self.zookeeper_port);
        serve.args(options);
        probe.arg("-c").arg(format!(": <>/dev/tcp/127.0.0.1/{port}"));
        Server::launch(folder, port, serve, probe, Signal::KILL)
    }

    /// Runs a command of `Shell.java`, which uses no gateway, and returns its lines.
    pub fn run(&mut self, command: &str) -> Vec<String> {
        writeln!(self.shell.stdin.as_mut().unwrap(), "{command}").unwrap();
        let mut lines = BufReader::new(self.shell.stdout.as_mut().unwrap()).lines();
        let next = || lines.next().unwrap_or_else(|| panic!("`{command}` has failed")).ok();
        std::iter::from_fn(next).take_while(|line| !line.is_empty()).collect()
    }
}

impl Drop for HBase {
    fn drop(&mut self) {
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}

/// The option that names a gateway.
pub fn server_of(gateway: &Server) -> HBaseServer {
    HBaseServer::new(format!("127.0.0.1:{}", gateway.port))
}

fn command(verb: &str, first: impl ToString, zookeeper_port: u16) -> Command {
    let mut command = script::command("hbase", verb);
    command.args([first.to_string(), zookeeper_port.to_string()]);
    command
}
