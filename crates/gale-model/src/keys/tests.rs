use serde_json::json;

use super::*;

#[test]
fn slips_of_the_hand_find_their_key() {
    let cases = [
        ("nimbus.seed", "nimbus.seeds"),
        ("supervisor.slot.port", "supervisor.slots.ports"),
        ("storm.zookeeper.server", "storm.zookeeper.servers"),
        ("TOPOLOGY_WORKERS", "topology.workers"),
        ("topology.message.timeout", "topology.message.timeout.secs"),
        ("topology.message.timeout.seconds", "topology.message.timeout.secs"),
        ("topology.spout.max.pending", "topology.max.spout.pending"),
        ("max.spout.pending", "topology.max.spout.pending"),
        ("ui.prot", "ui.port"),
    ];
    for (typed, meant) in cases {
        assert_eq!(meaning(typed, &json!(1)), Meaning::Misspelt(meant));
    }
}

#[test]
fn any_one_dropped_letter_is_noticed() {
    for key in USED {
        for index in 0..key.len() {
            let typed = format!("{}{}", &key[..index], &key[index + 1..]);
            assert!(slip(&typed, &json!(1)).is_some(), "{typed}");
        }
    }
}

#[test]
fn storms_other_keys_and_users_own_get_no_warning() {
    for key in [
        "worker.childopts.6601",
        "topology.transfer.buffer.size",
        "storm.zookeeper.port",
        "drpc.worker.threads",
    ] {
        assert!(matches!(meaning(key, &json!(1)), Meaning::Ignored(_)), "{key}");
    }
    for key in ["topology.dedup", "workers", "db.port", "kafka.ssl.keystore.path", "topology.word.filter"] {
        assert_eq!((meaning(key, &json!("x")), slip(key, &json!("x"))), (Meaning::Unknown, None), "{key}");
    }
}

#[test]
fn a_key_inside_another_is_noticed() {
    let cases = [
        ("storm", json!({"local": {"dir": "/data"}}), "`storm.local.dir`"),
        ("pacemaker.servers", json!({"nimbus.host": "a"}), "`nimbus.host`"),
    ];
    for (key, value, inner) in cases {
        assert!(slip(key, &value).unwrap().contains(inner));
    }
}

#[test]
fn access_control_counts_only_where_it_is_turned_on() {
    let cases = [
        ("nimbus.authorizer", json!("a.SimpleACLAuthorizer"), json!("a.NoopAuthorizer")),
        ("storm.thrift.transport", json!("a.KerberosSaslTransportPlugin"), json!("a.SimpleTransportPlugin")),
        ("ui.filter", json!("a.Filter"), json!(null)),
        ("ui.https.keystore.path", json!("keys.jks"), json!("")),
        ("drpc.https.port", json!("443"), json!(-1)),
        ("supervisor.run.worker.as.user", json!("true"), json!(false)),
    ];
    for (key, on, off) in cases {
        assert_eq!(meaning(key, &on), Meaning::AccessControl, "{key}");
        assert!(matches!(meaning(key, &off), Meaning::Ignored(_)), "{key}");
    }
}

#[test]
fn secrets_are_known_by_their_key_or_their_shape() {
    assert!(holds_secret("db.Password", &json!("x")));
    assert!(holds_secret("db", &json!({"url": "postgres://me:x@db/orders"})));
    assert!(!holds_secret("gale.credentials.file", &json!("/etc/gale/daemon")));
}
