use gale::LocalCluster;
use gale::connectors::redis::RedisServer;
use gale::connectors::state::RedisMap;
use gale::prelude::*;
use gale::trident::{Combiner, Count, FixedBatchSpout, Map, Sum, Trident};
use gale::windows::Window;
use gale_tests::stores::Redis;
use gale_tests::{PATIENCE, wait_until};

const END: u64 = 9000;
const KEYS: u64 = 7;

/// Counts how many windows of each size there were, and adds up their sums.
fn topology(redis: &Redis, parallelism: u32) -> TopologyBuilder {
    let (trident, map) = (Trident::new("windows"), |name| RedisMap::new(RedisServer::new(redis.url()), name));
    let numbers = || FixedBatchSpout::new(["key", "n"], 37, Vec::from_iter((0..END).map(|n| (n % KEYS, n))));
    let totals = Count.named("size").and(Sum::<u64>::of("n").named("sum"));
    let by_key = trident.stream("numbers", numbers).group_by(["key"]);
    let windows = by_key.window(Window::tumbling(100), map("open"), totals).parallelism(parallelism);
    windows.group_by(["size"]).persistent_aggregate(Map::opaque(map("sizes")), Count, "windows");
    windows.persistent_aggregate(Map::opaque(map("sums")), Sum::<u64>::of("sum"), "total");
    let mut topology = trident.build().unwrap();
    topology.config("gale.state.store", redis.url());
    topology
}

#[test]
fn half_full_windows_outlive_killed_workers_and_a_rescale() {
    let redis = Redis::start("");
    let full = || redis.run("HGET sizes 100").concat().parse::<u64>().unwrap_or(0);
    let cluster = LocalCluster::start_on(&topology(&redis, 2), 3).unwrap();
    for worker in 0..3 {
        wait_until("more windows", || full() > 7 * worker as u64);
        cluster.stop_worker(worker);
        cluster.restart_worker(worker).unwrap();
    }
    cluster.kill(PATIENCE).unwrap();
    LocalCluster::run(&topology(&redis, 5), PATIENCE).unwrap();

    // Five keys have 1286 numbers, and two have 1285.
    let sizes = [100, 86, 85].map(|size| redis.run(&format!("HGET sizes {size}")).concat());
    assert_eq!(sizes, ["84", "5", "2"]);
    assert_eq!(redis.run("HVALS sums"), [(0..END).sum::<u64>().to_string()]);
}
