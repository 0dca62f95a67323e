//! Whom a worker's own port lets in.

use std::fs;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use gale_cluster::authority::issue_worker;
use gale_rpc::credentials::{Credentials, Identity, Role};
use gale_tests::tally::Audit;
use gale_tests::{Cluster, PATIENCE};
use rustls::client::ResolvesClientCert;
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, ClientConnection, SignatureScheme, StreamOwned};
use serde_json::json;

use crate::numbers::{self, NAME};
use crate::security::{NOBODY, secured};

/// A worker answers it if it admits the caller, and then hangs up because it is for an older assignment.
fn hello(topology_id: &str) -> Vec<u8> {
    let seat = |worker| json!({"worker": worker, "epoch": 1});
    let fields = json!({"topology_id": topology_id, "generation": 0, "from": seat(0), "to": seat(1)});
    let body = format!("gale-hello 1\n{fields}");
    [&(body.len() as u32).to_le_bytes(), body.as_bytes()].concat()
}

fn is_answered(mut stream: impl Read + Write, hello: &[u8]) -> bool {
    let mut start = [0; 14];
    let exchange: io::Result<()> = stream.write_all(hello).and_then(|()| stream.read_exact(&mut start));
    exchange.is_ok() && start.ends_with(b"gale-hello")
}

#[derive(Debug)]
struct NoCertificate;

impl ResolvesClientCert for NoCertificate {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        None
    }

    fn has_certs(&self) -> bool {
        false
    }
}

#[test]
fn with_credentials_a_worker_admits_only_the_workers_of_its_own_topology() {
    let cluster = secured(1, 1, &[1, 1]);
    let tally = numbers::start(&cluster, 2, &[]);
    let (id, workers) = (cluster.id_of(NAME), cluster.running_workers(NAME, 2));
    let dial = || {
        let socket = TcpStream::connect(("127.0.0.1", workers[1].0)).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket
    };
    let admits = |config: ClientConfig| {
        let session = ClientConnection::new(config.into(), Role::worker(&id).name().try_into().unwrap());
        is_answered(StreamOwned::new(session.unwrap(), dial()), &hello(&id))
    };
    cluster.gale(["init", "other-keys"]).ok();
    let read = |file| Credentials::read(&cluster.path(file)).unwrap();
    let worker = |daemon, id| issue_worker(&read(daemon), id).unwrap().identity;
    let own = worker("keys/daemon", &id);
    assert!(admits(own.client_config().unwrap()));

    assert!(!is_answered(dial(), &hello(&id)), "without TLS");
    let mut anonymous = own.client_config().unwrap();
    anonymous.client_auth_cert_resolver = Arc::new(NoCertificate);
    assert!(!admits(anonymous), "without a certificate");
    for (who, identity) in [
        ("another topology", worker("keys/daemon", "other-9-9")),
        ("another cluster", Identity { authority: own.authority, ..worker("other-keys/daemon", &id) }),
        ("an admin", read("keys/admin").identity),
    ] {
        assert!(!admits(identity.client_config().unwrap()), "{who}");
    }
    tally.wait_for_progress();
    assert_eq!(cluster.running_workers(NAME, 2), workers);
    assert_eq!(numbers::finish(&cluster), Audit::default());
}

#[test]
#[ignore = "needs root, to act as another user"]
fn without_credentials_a_worker_admits_only_its_own_user() {
    let cluster = Cluster::start(&[2]);
    numbers::start(&cluster, 2, &[]);
    let port = cluster.running_workers(NAME, 2)[1].0;
    fs::write(cluster.path("hello"), hello(&cluster.id_of(NAME))).unwrap();
    let admits = |user| {
        let mut caller = Command::new("bash");
        caller.args(["-c", &format!("exec 3<>/dev/tcp/127.0.0.1/{port}; cat >&3; head -c 14 <&3")]);
        let output = caller.uid(user).stdin(fs::File::open(cluster.path("hello")).unwrap()).output();
        output.unwrap().stdout.ends_with(b"gale-hello")
    };
    assert_eq!([0, NOBODY].map(admits), [true, false]);
    assert_eq!(numbers::finish(&cluster), Audit::default());
}
