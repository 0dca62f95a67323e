//! Redis alone, as a sentinel, and as a cluster.

use std::os::unix::process::CommandExt;
use std::process::Command;

use super::Server;
use super::server::lines_of;
use crate::{Signal, free_port, wait_until};

const SLOTS: usize = 16384;

/// One Redis process, which writes each change to its log before it answers.
pub struct Redis {
    /// The process.
    pub server: Server,
}

impl Redis {
    /// The password of every server.
    pub const PASSWORD: &str = "hunter2-redis";

    /// Starts a server with these further lines in its configuration.
    pub fn start(settings: &str) -> Self {
        let password = Self::PASSWORD;
        let common = "save \"\"\nappendonly yes\nappendfsync no\nrepl-diskless-sync-delay 0";
        Self::launch(&format!("{common}\nmasterauth {password}\n{settings}"), &[])
    }

    /// Starts a replica of this server, and a sentinel that watches both as `main` and needs no other to fail over.
    pub fn replica_and_sentinel(&self) -> [Self; 2] {
        let (port, password) = (self.server.port, Self::PASSWORD);
        let replica = Self::start(&format!("replicaof 127.0.0.1 {port}"));
        wait_until("the replica", || replica.says("INFO replication", "master_link_status:up"));
        let settings = format!(
            "sentinel monitor main 127.0.0.1 {port} 1\nsentinel auth-pass main {password}\n\
             sentinel down-after-milliseconds main 1000\nsentinel failover-timeout main 3000"
        );
        let (sentinel, port) = (Self::launch(&settings, &["--sentinel"]), replica.server.port.to_string());
        wait_until("the sentinel", || sentinel.says("SENTINEL REPLICAS main", &port));
        [replica, sentinel]
    }

    fn launch(settings: &str, arguments: &[&str]) -> Self {
        let (folder, port, password) = (tempfile::tempdir().unwrap(), free_port(), Self::PASSWORD);
        let file = folder.path().join("redis.conf");
        std::fs::write(&file, format!("bind 127.0.0.1\nport {port}\nrequirepass {password}\n{settings}\n"))
            .unwrap();
        // Debian's `redis-server` is a link to this program, in a package that also starts a service.
        let mut command = Command::new("redis-check-rdb");
        command.arg0("redis-server").arg(file).args(arguments);
        let mut probe = client(port);
        probe.arg("PING");
        Self { server: Server::launch(folder, port, command, probe, Signal::KILL) }
    }

    /// Its URL, with the password.
    pub fn url(&self) -> String {
        format!("redis://:{}@127.0.0.1:{}", Self::PASSWORD, self.server.port)
    }

    /// Runs a command, whose words are split at spaces, and returns the lines of the reply.
    #[track_caller]
    pub fn run(&self, command: &str) -> Vec<String> {
        let mut lines = lines_of(client(self.server.port).args(command.split(' ')));
        lines.retain(|line| !line.is_empty());
        lines
    }

    /// Whether a line of a command's reply contains this text.
    pub fn says(&self, command: &str, text: &str) -> bool {
        self.run(command).iter().any(|line| line.contains(text))
    }
}

fn client(port: u16) -> Command {
    let mut client = Command::new("redis-cli");
    client.env("REDISCLI_AUTH", Redis::PASSWORD).args(["-e", "-h", "127.0.0.1", "-p", &port.to_string()]);
    client
}

/// Three masters, each with a third of the slots, in order.
pub struct RedisCluster {
    /// The masters.
    pub nodes: [Redis; 3],
}

impl RedisCluster {
    /// Starts the nodes and joins them.
    pub fn start() -> Self {
        let buses = [(); 3].map(|()| free_port());
        let nodes = buses.map(|bus| Redis::start(&format!("cluster-enabled yes\ncluster-port {bus}")));
        for (index, node) in nodes.iter().enumerate() {
            node.run(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
            node.run(&format!("CLUSTER ADDSLOTSRANGE {} {}", index * SLOTS / 3, (index + 1) * SLOTS / 3 - 1));
            for (earlier, bus) in nodes[..index].iter().zip(buses) {
                node.run(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", earlier.server.port));
            }
        }
        wait_until("the cluster", || nodes.iter().all(|node| node.says("CLUSTER INFO", "cluster_state:ok")));
        Self { nodes }
    }
}
