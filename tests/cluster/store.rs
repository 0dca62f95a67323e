//! One suite for both stores of cluster records: etcd and the embedded one.

use std::sync::Arc;
use std::time::Duration;

use gale_cluster::outage::Outage;
use gale_cluster::settings::EtcdSettings;
use gale_cluster::store::*;
use gale_cluster::storm_yaml;
use gale_tests::{Cluster, PATIENCE};

fn put(key: &str, value: &str) -> Write {
    Write::Put { key: key.to_owned(), value: value.into(), lease: None }
}

fn at(key: &str, revision: Revision) -> Condition {
    Condition { key: key.to_owned(), revision }
}

async fn commit(store: &dyn Store, writes: &[Write]) -> Revision {
    store.commit(&[], writes).await.unwrap().unwrap()
}

async fn commits_are_conditional_and_whole(store: &dyn Store) {
    let first = store.commit(&[at("a", ABSENT)], &[put("a", "1"), put("b", "1")]).await.unwrap().unwrap();
    let stale = [at("a", first), at("b", ABSENT)];
    assert_eq!(store.commit(&stale, &[put("a", "2"), put("c", "2")]).await, Ok(None));
    let second = store.commit(&[at("a", first)], &[Write::Delete("b".into())]).await.unwrap().unwrap();
    let entries = [("a".to_owned(), Stored { value: b"1".to_vec(), revision: first })].into();
    assert_eq!(store.snapshot().await, Ok(Snapshot { revision: second, entries }));
}

async fn watches_miss_nothing(store: &dyn Store) {
    let before = commit(store, &[put("w", "0")]).await;
    let earlier = commit(store, &[put("w", "1")]).await;
    let mut watch = store.watch(before).await.unwrap();
    let later = commit(store, &[Write::Delete("w".into())]).await;
    let mut changes = Vec::new();
    while changes.len() < 2 {
        changes.extend(watch.next().await.unwrap());
    }
    let change = |value, revision| Change { key: "w".into(), value, revision };
    assert_eq!(changes, [change(Some(b"1".to_vec()), earlier), change(None, later)]);
}

async fn keys_end_with_their_lease(store: &dyn Store) {
    for revoke in [true, false] {
        let lease = store.grant(Duration::from_secs(2)).await.unwrap();
        let leased = [Write::Put { key: "l".into(), value: vec![], lease: Some(lease) }];
        let mut watch = store.watch(commit(store, &leased).await).await.unwrap();
        assert_eq!(store.renew(lease).await, Ok(true));
        if revoke {
            store.revoke(lease).await.unwrap();
        }
        assert!(matches!(&watch.next().await.unwrap()[..], [Change { key, value: None, .. }] if key == "l"));
        assert_eq!(store.renew(lease).await, Ok(false));
        assert!(matches!(store.commit(&[], &leased).await, Err(StoreError::Refused(_))));
    }
}

async fn snapshots_span_pages_and_values_have_a_limit(store: &dyn Store) {
    for hundred in 0..2 {
        commit(store, &Vec::from_iter((0..100).map(|key| put(&format!("many/{hundred}/{key}"), "")))).await;
    }
    let largest = "x".repeat(MAX_VALUE_BYTES);
    for key in 0..4 {
        commit(store, &[put(&format!("many/large/{key}"), &largest)]).await;
    }
    let entries = store.snapshot().await.unwrap().entries;
    assert_eq!(entries.keys().filter(|key| key.starts_with("many/")).count(), 204);
    let refusal = store.commit(&[], &[put("over", &(largest + "x"))]).await.unwrap_err();
    assert!(refusal.to_string().contains("over the limit"));
}

/// `compact` makes the store forget the revisions before the one that it is given.
async fn suite(store: &dyn Store, compact: impl AsyncFnOnce(Revision)) {
    let all = async {
        commits_are_conditional_and_whole(store).await;
        watches_miss_nothing(store).await;
        keys_end_with_their_lease(store).await;
        snapshots_span_pages_and_values_have_a_limit(store).await;
        compact(store.snapshot().await.unwrap().revision).await;
        assert_eq!(store.watch(1).await.unwrap().next().await, Err(StoreError::Compacted));
    };
    tokio::time::timeout(PATIENCE, all).await.unwrap();
}

/// The store of a cluster whose etcd has been started, once it answers.
pub async fn connect(cluster: &Cluster, root: &str) -> Arc<EtcdStore> {
    let config = storm_yaml::load(Some(&cluster.path("storm.yaml"))).unwrap();
    let settings =
        EtcdSettings::read(&config.merged(&[("gale.etcd.root", root)].into_iter().collect())).unwrap();
    let (store, mut outage) = (EtcdStore::new(&settings).await.unwrap(), Outage::default());
    let ready = async {
        while store.snapshot().await.is_err() {
            outage.pause().await;
        }
    };
    tokio::time::timeout(PATIENCE, ready).await.expect("etcd must start");
    Arc::new(store)
}

pub async fn compact(cluster: &Cluster, revision: Revision) {
    let mut client = etcd_client::Client::connect(&cluster.etcd_endpoints[..1], None).await.unwrap();
    client.compact(revision, None).await.unwrap();
}

#[tokio::test]
async fn the_embedded_store_passes_the_suite() {
    let store = EmbeddedStore::default();
    let push_out_history = async |_| {
        for _ in 0..300 {
            commit(&store, &[put("filler", "")]).await;
        }
    };
    suite(&store, push_out_history).await;
}

#[tokio::test]
async fn etcd_passes_the_suite_beside_another_cluster() {
    let mut cluster = Cluster::plan(1, 0);
    cluster.start_daemons();
    let neighbour = connect(&cluster, "/gale2").await;
    commit(&*neighbour, &[put("theirs", "")]).await;
    suite(&*connect(&cluster, "/gale").await, async |revision| compact(&cluster, revision).await).await;
    assert_eq!(neighbour.snapshot().await.unwrap().entries.len(), 1);
}
