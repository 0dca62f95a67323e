//! Servers that are set up for throughput, unlike the small ones of the tests. SQL commits are durable.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::bench_path;
use crate::process::{PATIENCE, Process, free_ports, wait_for};

/// Those that `scripts/seaweedfs.sh` sets.
const S3_KEYS: &str = "access_key=gale-access&secret_key=open-sesame-7";

#[derive(Clone, Copy, PartialEq)]
pub enum Service {
    Kafka,
    Redis,
    MariaDb,
    Postgres,
    HBase,
    Hdfs,
    /// SeaweedFS. Its address is the URL of its bucket, with the endpoint and keys after a `?`.
    S3,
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
    ready: Ready,
    address: String,
}

/// The sign that it serves.
enum Ready {
    Logs(&'static str),
    Passes(Box<Command>),
}

impl Server {
    pub fn start(service: Service, folder: &Path) -> Result<Self> {
        let (data, log) = (tempfile::tempdir_in(folder)?, folder.join("server.log"));
        let ports @ [port, ..] = free_ports::<8>()?;
        let local = format!("127.0.0.1:{port}");
        let Recipe { set_up, mut serve, mut ready, address } = match service {
            Service::Kafka => scripted("kafka", &ports[..2], local),
            Service::HBase => scripted("hbase", &ports[..2], local),
            Service::Hdfs => scripted("hdfs", &ports[..3], format!("hdfs://{local}")),
            Service::S3 => {
                scripted("seaweedfs", &ports, format!("s3://gale?endpoint=http://{local}&{S3_KEYS}"))
            }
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
            Ok(match &mut ready {
                Ready::Logs(text) => fs::read_to_string(&log)?.contains(*text),
                Ready::Passes(probe) => probe.current_dir(&data).output()?.status.success(),
            })
        })?;
        Ok(Self { service, address, _process: Some(process), _data: data })
    }
}

/// One that a script in `scripts/` runs, as it does for the tests. Clients use the first of its ports.
fn scripted(name: &str, ports: &[u16], address: String) -> Recipe {
    let [mut serve, probe] = ["serve", "ready"].map(|verb| {
        let mut command = Command::new(bench_path(&format!("../scripts/{name}.sh")));
        command.arg(verb).args(ports.iter().map(u16::to_string));
        command
    });
    serve.envs(
        [("KAFKA_JVM", "1g"), ("HBASE_JVM", "4g"), ("HDFS_JVM", "1g")]
            .map(|(variable, heap)| (variable, format!("-Xmx{heap} -XX:+UseParallelGC"))),
    );
    Recipe { set_up: None, serve, ready: Ready::Passes(Box::new(probe)), address }
}

fn redis(port: u16) -> Recipe {
    // Debian's `redis-server` is a link to this program, in a package that also starts a service.
    let mut serve = Command::new("redis-check-rdb");
    serve.arg0("redis-server").args(["--bind", "127.0.0.1", "--save", "", "--port", &port.to_string()]);
    Recipe {
        set_up: None,
        serve,
        ready: Ready::Logs("Ready to accept"),
        address: format!("redis://127.0.0.1:{port}"),
    }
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
        ready: Ready::Logs("ready for connections"),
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
        ready: Ready::Logs("ready to accept connections"),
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
