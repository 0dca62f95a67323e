//! Apache Kafka's own broker, as one KRaft node on loopback ports. `make kafka` fetches it.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use tempfile::TempDir;

use crate::{free_port, is_alive, wait_until};

/// The one user of the SASL listener, by PLAIN or SCRAM-SHA-256.
pub const USER: &str = "gale";
/// That user's password.
pub const PASSWORD: &str = "open-sesame-7";

/// Flags that make a small JVM which starts quickly, at the price of its top speed.
const QUICK_JVM: [&str; 4] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xmx512m"];
const READY: &str = "Kafka Server started";

/// Runs its arguments until it reads a line. If its input ends instead, the test's process has dropped the
/// broker or died, so it also removes the folder.
const GUARD: &str = r#"trap '' INT HUP TERM; "$@" & echo $! >pid; read -r _; kept=$?; kill -9 $!; wait
[ $kept = 0 ] || rm -rf -- "$0""#;

/// A broker that keeps its ports and data through restarts. It never outlives the test's process.
pub struct Broker {
    /// `host:port` of the plain listener.
    pub address: String,
    /// That of the listener with TLS and SASL.
    pub sasl_address: String,
    /// That of the listener with TLS, which wants [`keystore`](Self::keystore) as the client's certificate.
    pub tls_address: String,
    guard: Option<Child>,
    folder: TempDir,
}

impl Broker {
    /// The broker for all tests that never stop it. Each uses topics and groups of its own.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Broker> = LazyLock::new(Broker::launch);
        &SHARED
    }

    /// Starts a new broker.
    pub fn launch() -> Self {
        let [address, sasl_address, tls_address] = [(); 3].map(|()| format!("127.0.0.1:{}", free_port()));
        let folder = tempfile::Builder::new().prefix("gale-kafka-").tempdir().unwrap();
        let mut broker = Self { address, sasl_address, tls_address, guard: None, folder };
        fs::write(broker.path("server.properties"), broker.settings()).unwrap();
        let certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=kafka \
                       -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem";
        broker.run(certify.split_whitespace().map(str::to_owned));
        let keystore = ["key.pem", "cert.pem"].map(|name| fs::read(broker.path(name)).unwrap()).concat();
        fs::write(broker.keystore(), keystore).unwrap();
        broker.run(broker.java(&format!(
            "kafka.tools.StorageTool format --config server.properties --cluster-id Z2FsZS10ZXN0cy1rYWZrYQ \
             --add-scram SCRAM-SHA-256=[name={USER},password={PASSWORD}]"
        )));
        broker.start();
        broker
    }

    /// Starts it unless it runs, and waits until it serves.
    pub fn start(&mut self) {
        if self.guard.is_some() {
            return;
        }
        let _ = fs::remove_file(self.path("pid"));
        let log = File::create(self.path("log")).unwrap();
        let mut guard = Command::new("sh");
        guard.args(["-c", GUARD]).arg(self.folder.path()).args(self.java("kafka.Kafka server.properties"));
        guard.current_dir(&self.folder).stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log);
        self.guard = Some(guard.spawn().unwrap());
        wait_until("Kafka to start", || {
            let log = fs::read_to_string(self.path("log")).unwrap();
            assert!(self.pid().is_none_or(is_alive), "Kafka has exited: {log}");
            log.contains(READY)
        });
    }

    /// Ends it as a crash would.
    pub fn stop(&mut self) {
        if let Some(mut guard) = self.guard.take() {
            let _ = guard.stdin.take().unwrap().write_all(b"\n");
            guard.wait().unwrap();
        }
    }

    /// Crashes it, and starts it again.
    pub fn restart(&mut self) {
        self.stop();
        self.start();
    }

    /// Crashes it, and starts it again without the second half of each topic's first partition.
    pub fn truncate(&mut self, topics: &[&str]) {
        self.stop();
        for segment in topics.iter().map(|topic| format!("{topic}-0/{:020}.log", 0)) {
            let open = |folder: PathBuf| File::options().write(true).open(folder.join(&segment)).ok();
            let log = crate::files_in(self.folder.path()).into_iter().find_map(open).unwrap();
            log.set_len(log.metadata().unwrap().len() / 2).unwrap();
        }
        self.start();
    }

    /// The process of its latest run.
    pub fn pid(&self) -> Option<u32> {
        fs::read_to_string(self.path("pid")).ok()?.trim().parse().ok()
    }

    /// Its self-signed certificate, as PEM.
    pub fn certificate(&self) -> PathBuf {
        self.path("cert.pem")
    }

    /// Its key and certificate in one PEM file.
    pub fn keystore(&self) -> PathBuf {
        self.path("keystore.pem")
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn java(&self, arguments: &str) -> Vec<String> {
        let jars = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/tools/kafka");
        assert!(jars.join("complete").exists(), "Kafka is not installed; run `make kafka`");
        let logging = ["defaultLogLevel=warn", "log.kafka.server.KafkaRaftServer=info"];
        let mut words = vec!["java".to_owned(), "-cp".to_owned(), format!("{}/*", jars.display())];
        // Compression libraries are unpacked there, and a crash would leave them behind.
        words.push(format!("-Djava.io.tmpdir={}", self.folder.path().display()));
        words.extend(logging.map(|setting| format!("-Dorg.slf4j.simpleLogger.{setting}")));
        words.extend(QUICK_JVM.into_iter().chain(arguments.split_whitespace()).map(str::to_owned));
        words
    }

    fn run(&self, words: impl IntoIterator<Item = String>) {
        let output = Command::new("env").args(words).current_dir(&self.folder).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    fn settings(&self) -> String {
        let Self { address, sasl_address, tls_address, .. } = self;
        let (controller, login) = (free_port(), "org.apache.kafka.common.security");
        let listeners = format!("PLAINTEXT://{address},SASL_SSL://{sasl_address},SSL://{tls_address}");
        format!(
            "listeners={listeners},CONTROLLER://127.0.0.1:{controller}
             advertised.listeners={listeners}
             controller.quorum.voters=1@127.0.0.1:{controller}
             listener.name.sasl_ssl.plain.sasl.jaas.config={login}.plain.PlainLoginModule required user_{USER}=\"{PASSWORD}\";
             listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config={login}.scram.ScramLoginModule required;
             {}",
            include_str!("server.properties")
        )
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.stop();
    }
}
