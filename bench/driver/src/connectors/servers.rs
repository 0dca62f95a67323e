//! Servers that are set up for throughput, unlike the small ones of the tests. SQL commits are durable.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::bench_path;
use crate::process::{PATIENCE, Process, free_ports, wait_for};

#[derive(Clone, Copy, PartialEq)]
pub enum Service {
    Kafka,
    Redis,
    MariaDb,
    Postgres,
    /// Only a folder.
    Disk,
}

/// Dropping it stops it and removes its data.
pub struct Server {
    pub service: Service,
    pub address: String,
    _process: Option<Process>,
    _data: TempDir,
}

struct Recipe {
    set_up: Option<Command>,
    serve: Command,
    /// What it logs once it serves.
    ready: &'static str,
    address: String,
}

impl Server {
    pub fn start(service: Service, folder: &Path) -> Result<Self> {
        let (data, log) = (tempfile::tempdir_in(folder)?, folder.join("server.log"));
        let [port, second_port] = free_ports()?;
        let Recipe { set_up, mut serve, ready, address } = match service {
            Service::Kafka => kafka(data.path(), port, second_port)?,
            Service::Redis => redis(port),
            Service::MariaDb => mariadb(data.path(), port),
            Service::Postgres => postgres(port)?,
            Service::Disk => {
                return Ok(Self {
                    service,
                    address: data.path().display().to_string(),
                    _process: None,
                    _data: data,
                });
            }
        };
        if let Some(mut set_up) = set_up {
            Process::spawn(set_up.current_dir(&data), &folder.join("set-up.log"))?.finish()?;
        }
        let mut process = Process::spawn(serve.current_dir(&data), &log)?;
        wait_for("the server to start", PATIENCE, || {
            ensure!(!process.exited()?, "the server stopped; see {}", log.display());
            Ok(fs::read_to_string(&log)?.contains(ready))
        })?;
        Ok(Self { service, address, _process: Some(process), _data: data })
    }
}

fn kafka(data: &Path, port: u16, controller: u16) -> Result<Recipe> {
    let ports = format!(
        "listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}\n\
         controller.quorum.voters=1@127.0.0.1:{controller}\n"
    );
    fs::write(data.join("kafka.properties"), ports + include_str!("kafka.properties"))?;
    let java = |arguments: &str| {
        let mut command = Command::new("java");
        command.arg("-cp").arg(bench_path("../target/tools/kafka/*"));
        command.args(["-Xmx1g", "-XX:+UseParallelGC", "-Djava.io.tmpdir=."]).args(arguments.split(' '));
        command
    };
    Ok(Recipe {
        set_up: Some(java("kafka.tools.StorageTool format -c kafka.properties -t Z2FsZS1iZW5jaC1rYWZrYQ")),
        serve: java("kafka.Kafka kafka.properties"),
        ready: "Kafka Server started",
        address: format!("127.0.0.1:{port}"),
    })
}

fn redis(port: u16) -> Recipe {
    // Debian's `redis-server` is a link to this program, in a package that also starts a service.
    let mut serve = Command::new("redis-check-rdb");
    serve.arg0("redis-server").args(["--bind", "127.0.0.1", "--save", "", "--port", &port.to_string()]);
    Recipe { set_up: None, serve, ready: "Ready to accept", address: format!("redis://127.0.0.1:{port}") }
}

fn mariadb(data: &Path, port: u16) -> Recipe {
    let program = |name: &str| {
        let mut command = unprivileged(Path::new(name));
        command.arg("--no-defaults").arg(format!("--datadir={}/data", data.display()));
        command.args(["--innodb-buffer-pool-size=1G", "--innodb-log-file-size=1G", "--skip-name-resolve"]);
        command
    };
    let mut serve = program("mariadbd");
    serve.args(["--bind-address=127.0.0.1", "--socket=socket", "--skip-grant-tables"]);
    serve.arg(format!("--port={port}"));
    Recipe {
        set_up: Some(program("mariadb-install-db")),
        serve,
        ready: "ready for connections",
        address: format!("mysql://bench@127.0.0.1:{port}/test"),
    }
}

fn postgres(port: u16) -> Result<Recipe> {
    let versions = fs::read_dir("/usr/lib/postgresql")?.flatten().map(|version| version.path().join("bin"));
    let bin = versions.filter(|bin| bin.join("initdb").exists()).max().context("PostgreSQL is missing")?;
    let [mut set_up, mut serve] = ["initdb", "postgres"].map(|name| unprivileged(&bin.join(name)));
    set_up.args(["-Ddata", "-Ubench", "-Atrust", "-EUTF8", "--no-locale", "--no-sync"]);
    serve.args(["-Ddata", "-h127.0.0.1", &format!("-p{port}"), "--unix_socket_directories="]);
    serve.args(["--shared_buffers=1GB", "--max_wal_size=4GB", "--dynamic_shared_memory_type=mmap"]);
    Ok(Recipe {
        set_up: Some(set_up),
        serve,
        ready: "ready to accept connections",
        address: format!("postgres://bench@127.0.0.1:{port}/postgres"),
    })
}

/// The SQL servers refuse to run as root, which the driver is in its namespace. Their shared memory goes
/// with them.
fn unprivileged(program: &Path) -> Command {
    let mut command = Command::new("unshare");
    command.args(["--map-user=1", "--map-group=1", "--ipc"]).arg(program);
    command
}
