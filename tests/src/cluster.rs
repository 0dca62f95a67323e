//! etcd, nimbuses and supervisors in one temporary folder, driven through the `gale` command.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    Outcome, Process, Signal, files_in, free_port, gale_command, processes_in, send, sorted, wait_for,
    wait_until,
};

/// A cluster's processes. Dropping it kills them and their workers.
pub struct Cluster {
    /// The members of etcd.
    pub etcd: Vec<Process>,
    /// Each member's `host:port`.
    pub etcd_endpoints: Vec<String>,
    /// The nimbuses.
    pub nimbuses: Vec<Process>,
    /// Each nimbus's port.
    pub nimbus_ports: Vec<u16>,
    /// The supervisors.
    pub supervisors: Vec<Process>,
    /// Each supervisor's own port, followed by those of its slots.
    pub supervisor_ports: Vec<Vec<u16>>,
    commands_run: AtomicU32,
    /// The scheme of etcd's URLs.
    scheme: &'static str,
    root: PathBuf,
    _folder: TempDir,
}

impl Cluster {
    /// One etcd member, one nimbus, and a supervisor with each number of slots, all ready.
    pub fn start(slots: &[usize]) -> Self {
        Self::start_with(1, 1, slots)
    }

    /// So many etcd members and nimbuses, and a supervisor with each number of slots, all ready. The first
    /// nimbus leads.
    pub fn start_with(members: usize, nimbuses: usize, slots: &[usize]) -> Self {
        Self::plan(members, nimbuses).started(slots)
    }

    /// Starts a planned cluster, with a supervisor for each number of slots.
    pub fn started(mut self, slots: &[usize]) -> Self {
        self.start_daemons();
        slots.iter().for_each(|&slots| drop(self.add_supervisor(slots, &[])));
        self
    }

    /// [Configures](Self::configure) a planned cluster.
    pub fn with(self, key: &str, value: impl Into<Value>) -> Self {
        self.configure(key, value.into());
        self
    }

    /// A folder and a storm.yaml for `gale dev`, with a free port for nimbus, the supervisor and each of these keys.
    pub fn plan_dev(port_keys: &[&str]) -> Self {
        let cluster = Self::plan(0, 1).with("supervisor.thrift.port", free_port());
        cluster.configure("nimbus.thrift.port", cluster.nimbus_ports[0].into());
        port_keys.iter().fold(cluster, |cluster, key| cluster.with(key, free_port()))
    }

    /// A folder and a storm.yaml for these daemons, none of which is started.
    pub fn plan(members: usize, nimbuses: usize) -> Self {
        Self::plan_on("http", "127.0.0.1", members, nimbuses)
    }

    /// As [`Self::plan`], at this address and with the credentials that `gale init` makes, in `keys/`.
    pub fn plan_secured(host: &str, members: usize, nimbuses: usize) -> Self {
        let mut cluster = Self::plan_on("https", host, members, nimbuses);
        cluster.gale(["init", "keys"]).ok();
        cluster.configure("gale.credentials.file", json!("keys/admin"));
        cluster.configure("storm.local.hostname", json!(host));
        for prefix in ["--", "--peer-"] {
            for Process { command, .. } in &mut cluster.etcd {
                command.arg(format!("{prefix}client-cert-auth"));
                for (flag, file) in [("trusted-ca", "ca"), ("cert", "cert"), ("key", "key")] {
                    command.arg(format!("{prefix}{flag}-file=keys/etcd-{host}/{file}.pem"));
                }
            }
        }
        cluster
    }

    fn plan_on(scheme: &'static str, host: &str, members: usize, nimbuses: usize) -> Self {
        let folder = tempfile::Builder::new().prefix("gale-test-").tempdir().unwrap();
        let mut cluster = Self {
            etcd: Vec::new(),
            etcd_endpoints: (0..members.max(1)).map(|_| format!("{host}:{}", free_port())).collect(),
            nimbuses: Vec::new(),
            nimbus_ports: (0..nimbuses).map(|_| free_port()).collect(),
            supervisors: Vec::new(),
            supervisor_ports: Vec::new(),
            commands_run: AtomicU32::new(0),
            scheme,
            root: folder.path().canonicalize().unwrap(),
            _folder: folder,
        };
        let seeds: Vec<_> = cluster.nimbus_ports.iter().map(|port| format!("{host}:{port}")).collect();
        cluster.configure("gale.etcd.endpoints", json!(cluster.etcd_endpoints));
        cluster.configure("nimbus.seeds", json!(seeds));
        cluster.configure("gale.etcd.key.file", json!("etcd-key"));
        let peers: Vec<_> = (0..members).map(|_| format!("{scheme}://{host}:{}", free_port())).collect();
        cluster.etcd = (0..members).map(|member| cluster.etcd_member(member, &peers)).collect();
        let nimbus = |port| cluster.daemon("nimbus", port, &[&format!("nimbus.thrift.port={port}")]);
        cluster.nimbuses = cluster.nimbus_ports.iter().copied().map(nimbus).collect();
        cluster
    }

    /// Each one, in the order in which they can start.
    pub fn daemons(&mut self) -> impl DoubleEndedIterator<Item = &mut Process> {
        self.etcd.iter_mut().chain(&mut self.nimbuses).chain(&mut self.supervisors)
    }

    /// Starts etcd and the nimbuses of a planned cluster. The first nimbus leads.
    pub fn start_daemons(&mut self) {
        self.etcd.iter_mut().for_each(Process::start);
        for (index, nimbus) in self.nimbuses.iter_mut().enumerate() {
            nimbus.start();
            nimbus.wait_for_line(if index == 0 { "this nimbus leads" } else { "standing by" });
        }
    }

    /// Adds a setting to the storm.yaml that every daemon and command reads when it starts.
    pub fn configure(&self, key: &str, value: Value) {
        let earlier = fs::read_to_string(self.path("storm.yaml")).unwrap_or_default();
        fs::write(self.path("storm.yaml"), format!("{earlier}{key}: {value}\n")).unwrap();
    }

    fn etcd_member(&self, member: usize, peers: &[String]) -> Process {
        let (name, client) =
            (format!("etcd-{member}"), format!("{}://{}", self.scheme, self.etcd_endpoints[member]));
        let all: Vec<_> =
            peers.iter().enumerate().map(|(index, url)| format!("etcd-{index}={url}")).collect();
        let mut command = Command::new("etcd");
        command.current_dir(&self.root).args(["--name", &name, "--initial-cluster", &all.join(",")]);
        command.args(["--listen-client-urls", &client, "--advertise-client-urls", &client]);
        command.args(["--listen-peer-urls", &peers[member], "--initial-advertise-peer-urls", &peers[member]]);
        Process::new(command, self.path(name))
    }

    /// A daemon with these settings, not yet started.
    pub fn daemon(&self, verb: &str, port: u16, settings: &[&str]) -> Process {
        let credentials = (self.scheme == "https").then_some(&"gale.credentials.file=keys/daemon");
        let settings = credentials.into_iter().chain(settings).flat_map(|setting| ["-c", setting]);
        Process::new(self.command([verb].into_iter().chain(settings)), self.path(format!("{verb}-{port}")))
    }

    /// Starts a supervisor with these settings, waits until it has registered, and returns its slots' ports.
    pub fn add_supervisor(&mut self, slots: usize, settings: &[&str]) -> Vec<u16> {
        self.add_supervisor_under(&["env"], slots, settings)
    }

    /// The same, through a command that runs its arguments.
    pub fn add_supervisor_under(&mut self, wrapper: &[&str], slots: usize, settings: &[&str]) -> Vec<u16> {
        let mut ports = sorted((0..=slots).map(|_| free_port()));
        let own = [
            format!("supervisor.thrift.port={}", ports[0]),
            format!("supervisor.slots.ports={:?}", &ports[1..]),
        ];
        let mut supervisor = self.daemon("supervisor", ports[0], &[&[&*own[0], &*own[1]], settings].concat());
        let mut wrapped = Command::new(wrapper[0]);
        wrapped.current_dir(&self.root).args(&wrapper[1..]);
        wrapped.arg(supervisor.command.get_program()).args(supervisor.command.get_args());
        supervisor.command = wrapped;
        supervisor.start();
        self.supervisors.push(supervisor);
        self.supervisor_ports.push(ports.clone());
        wait_until("a supervisor to register", || {
            self.json(["hosts", "--json"]).iter().any(|supervisor| supervisor["port"] == ports[0])
        });
        ports.split_off(1)
    }

    /// The index of the supervisor that has this slot.
    pub fn supervisor_of(&self, slot: u16) -> usize {
        let index = self.supervisor_ports.iter().position(|ports| ports.contains(&slot));
        index.expect("some supervisor has the slot")
    }

    /// A path in the cluster's folder, which is also where its commands run.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join(relative)
    }

    /// Writes a file in the cluster's folder, and makes the folders above it.
    pub fn write(&self, relative: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// The text of a file in the cluster's folder.
    #[track_caller]
    pub fn read(&self, relative: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// The folder of the daemon on this port.
    pub fn home(&self, role: &str, port: u16) -> PathBuf {
        self.path(format!("storm-local/gale/{role}-{port}"))
    }

    /// `gale` with this cluster's settings and these arguments.
    pub fn command(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = Command::new(gale_command());
        command.current_dir(&self.root).args(["--config", "storm.yaml"]).args(arguments);
        command
    }

    /// Starts any command in the cluster's folder.
    pub fn spawn(&self, mut command: Command) -> Process {
        command.current_dir(&self.root);
        fs::create_dir_all(self.path("commands")).unwrap();
        let output = self.path(format!("commands/{}", self.commands_run.fetch_add(1, Ordering::Relaxed)));
        let mut process = Process::new(command, output);
        process.start();
        process
    }

    /// Starts a program with these arguments.
    pub fn launch(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Process {
        let mut command = Command::new(program);
        command.args(arguments);
        self.spawn(command)
    }

    /// Runs a shell script, which must succeed, and returns what it prints.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        self.launch("sh", &["-ec", script]).finish().ok()
    }

    /// Runs `gale` to its end.
    #[track_caller]
    pub fn gale(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Outcome {
        self.spawn(self.command(arguments)).finish()
    }

    /// The array that a command prints, or nothing if the command fails.
    fn json<const N: usize>(&self, arguments: [&str; N]) -> Vec<Value> {
        serde_json::from_str(&self.gale(arguments).stdout).unwrap_or_default()
    }

    /// Waits until `gale list --json` shows the topology in a state that meets the condition.
    #[track_caller]
    pub fn wait_for(&self, name: &str, what: &str, condition: impl Fn(&Value) -> bool) -> Value {
        let listed = || self.json(["list", "--json"]).into_iter().find(|topology| topology["name"] == name);
        wait_for(what, || listed().filter(&condition))
    }

    /// Waits until a topology is listed, and returns its id.
    #[track_caller]
    pub fn id_of(&self, name: &str) -> String {
        self.wait_for(name, "its id", |_| true)["id"].as_str().unwrap().to_owned()
    }

    /// Waits until a topology has this many workers, all running, and returns each one's port and pid.
    #[track_caller]
    pub fn running_workers(&self, name: &str, count: usize) -> Vec<(u16, u32)> {
        let number = |value: &Value| value.as_u64().unwrap();
        let workers = |topology: &Value| topology["workers"].as_array().unwrap().clone();
        let runs =
            |worker: &Value| worker["phase"] == "RUNNING" && crate::is_alive(number(&worker["pid"]) as u32);
        let topology = self.wait_for(name, "every worker to run", |topology| {
            topology["status"] != "REBALANCING"
                && workers(topology).iter().filter(|worker| runs(worker)).count() == count
        });
        let port_and_pid = |worker: &Value| (number(&worker["port"]) as u16, number(&worker["pid"]) as u32);
        workers(&topology).iter().map(port_and_pid).collect()
    }

    /// Waits until one of a topology's problems says this.
    #[track_caller]
    pub fn wait_for_problem(&self, name: &str, text: &str) -> Value {
        self.wait_for(name, text, |topology| topology["problems"].to_string().contains(text))
    }

    /// Waits until a topology has an error or a warning of this kind, and returns it.
    #[track_caller]
    pub fn wait_for_kind(&self, name: &str, kind: &str) -> Value {
        let find =
            |topology: &Value| topology["health"].as_array()?.iter().find(|it| it["kind"] == kind).cloned();
        find(&self.wait_for(name, kind, |topology| find(topology).is_some())).unwrap()
    }

    /// Waits until `gale events` prints this, for one topology or else for the cluster, and returns all that it prints.
    #[track_caller]
    pub fn wait_for_event(&self, name: Option<&str>, text: &str) -> String {
        wait_for(text, || {
            Some(self.gale(["events"].into_iter().chain(name)).stdout).filter(|all| all.contains(text))
        })
    }

    /// Every worker's process, and their children.
    pub fn worker_processes(&self) -> Vec<u32> {
        processes_in(&self.path("storm-local"))
    }

    /// The log of each worker that has run.
    pub fn worker_logs(&self) -> Vec<String> {
        let workers = files_in(self.path("logs/workers-artifacts")).into_iter().flat_map(files_in);
        let logs = workers.filter_map(|folder| fs::read(folder.join("worker.log")).ok());
        logs.map(|log| String::from_utf8_lossy(&log).into_owned()).collect()
    }

    /// Waits until no topology is listed, and nothing of one is left.
    #[track_caller]
    pub fn wait_until_empty(&self) {
        wait_until("every topology to go", || self.gale(["list"]).stdout == "No topologies running.\n");
        self.wait_until_clean();
    }

    /// Asserts that no topology is listed, and waits until no process, package or folder of one is left.
    #[track_caller]
    pub fn assert_empty(&self) {
        assert_eq!(self.gale(["list"]).ok(), "No topologies running.\n");
        self.wait_until_clean();
    }

    /// Waits until no process, package or folder of a topology is left.
    #[track_caller]
    pub fn wait_until_clean(&self) {
        wait_until("every worker to exit", || self.worker_processes().is_empty());
        for home in files_in(self.path("storm-local/gale")) {
            for folder in ["packages", "slots", "tmp"].map(|name| home.join(name)) {
                wait_until(&format!("{} to be empty", folder.display()), || files_in(&folder).is_empty());
            }
        }
    }

    fn print_logs(&self) {
        let pattern = "tail -n 25 *-*.err logs/*/*/*/worker.log $(ls -t commands/* | head -n 4)";
        if let Ok(logs) = Command::new("sh").args(["-c", pattern]).current_dir(&self.root).output() {
            eprintln!("{}", String::from_utf8_lossy(&logs.stdout));
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.print_logs();
        }
        [&mut self.supervisors, &mut self.nimbuses, &mut self.etcd].into_iter().for_each(Vec::clear);
        processes_in(&self.root).into_iter().for_each(|pid| send(pid, Signal::KILL));
    }
}
