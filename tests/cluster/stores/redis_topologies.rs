//! Redis as a Cluster, behind Sentinel, and over TLS.

use std::process::Command;

use gale::connectors::redis::{RedisIncrement, RedisServer, RedisTls};
use gale_tests::stores::conformance::{self, FIELDS};
use gale_tests::stores::{Feed, Redis, RedisCluster};
use gale_tests::{free_port, wait_until};

use super::assert_refused;
use super::redis::{Lists, lists};

#[test]
fn a_cluster_conforms() {
    let mut cluster = RedisCluster::start();
    let server = RedisServer::cluster([cluster.nodes[1].url()]);
    conformance::check(&mut Lists { server, nodes: &mut cluster.nodes });
    assert!(cluster.nodes.iter().all(|node| node.run("DBSIZE") != ["0"]));
}

#[test]
fn increments_follow_a_slot_that_moves_and_none_is_doubled() {
    let cluster = RedisCluster::start();
    let [to, other, from] = &cluster.nodes;
    let nobody = format!("redis://127.0.0.1:{}", free_port());
    let counter = RedisIncrement::new(RedisServer::cluster([nobody, other.url()]), "key");
    let feed = Feed::start(&["key"], move || counter.bolt());
    let count = || {
        feed.deliver([("{a}moved",), ("b",), ("{a}left",), ("c",)].repeat(100));
    };
    let migrate = |key: &str| {
        from.run(&format!("MIGRATE 127.0.0.1 {} {key} 0 60000 AUTH {}", to.server.port, Redis::PASSWORD));
    };
    let (slot, id) = (&from.run("CLUSTER KEYSLOT a")[0], |node: &Redis| node.run("CLUSTER MYID").remove(0));
    count();
    to.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", id(from)));
    from.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", id(to)));
    migrate("{a}moved");
    // A script needs all its keys on one node, so these wait for the end of the move.
    feed.send_all([("{a}moved",), ("b",), ("{a}left",), ("c",)].repeat(100));
    feed.wait_for_error("TRYAGAIN");
    migrate("{a}left");
    for node in [to, from, other] {
        node.run(&format!("CLUSTER SETSLOT {slot} NODE {}", id(to)));
    }
    count();
    let counts = [to.run("GET {a}moved"), to.run("GET {a}left"), to.run("GET b"), other.run("GET c")];
    assert_eq!(counts, [["300"]; 4]);

    let mistaken = Feed::start(&FIELDS, lists(RedisServer::new(other.url())));
    assert_refused(&mistaken, "name it in `server.cluster`");
}

#[test]
fn writes_follow_a_sentinels_failover() {
    let mut master = Redis::start("");
    let [replica, sentinel] = master.replica_and_sentinel();
    let server = |name: &str| RedisServer {
        password: Some(Redis::PASSWORD.into()),
        database: Some(2),
        ..RedisServer::sentinel(name, [sentinel.url()])
    };
    assert_refused(&Feed::start(&FIELDS, lists(server("other"))), "knows no master `other`");

    let feed = Feed::start(&FIELDS, lists(server("main")));
    feed.deliver([("k", "before")]);
    wait_until("the copy", || replica.run("-n 2 LLEN k") == ["1"]);
    master.server.stop();
    feed.deliver([("k", "after")]);
    assert_eq!(replica.run("-n 2 LRANGE k 0 -1"), ["before", "after"]);
}

#[test]
fn tls_checks_both_certificates() {
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    let path = |name: &str| folder.path().join(name);
    let certify = |name: &str, more: &str| {
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
             -keyout {name}.key -out {name}.crt {more}"
        );
        let output = Command::new("openssl").args(request.split_whitespace()).current_dir(&folder).output();
        assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    };
    certify("ca", "");
    certify("stranger", "");
    certify(
        "own",
        "-CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    );
    let redis = Redis::start(&format!(
        "tls-port {port}\ntls-cert-file {:?}\ntls-key-file {:?}\ntls-ca-cert-file {:?}",
        path("own.crt"),
        path("own.key"),
        path("ca.crt"),
    ));
    let trusting = |authority: &str| {
        let tls = RedisTls {
            ca_file: Some(path(authority)),
            cert_file: Some(path("own.crt")),
            key_file: Some(path("own.key")),
        };
        let url = format!("rediss://:{}@127.0.0.1:{port}", Redis::PASSWORD);
        Feed::start(&FIELDS, lists(RedisServer { tls, ..RedisServer::new(url) }))
    };
    let feed = trusting("ca.crt");
    feed.deliver([("k", "v")]);
    assert_eq!(redis.run("LRANGE k 0 -1"), ["v"]);
    assert_refused(&trusting("stranger.crt"), "invalid peer certificate");
    assert_refused(&trusting("absent.crt"), "absent.crt");
}
