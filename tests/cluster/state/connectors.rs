//! Bolts whose work is on other threads: a barrier waits for it, so a rollback loses none.

use std::collections::BTreeSet;
use std::time::Duration;

use gale::LocalCluster;
use gale::connectors::redis::{RedisIncrement, RedisServer};
use gale::connectors::sql::{SqlInsert, SqlServer};
use gale::connectors::{Async, AsyncBolt, BatchOptions, Emits};
use gale::kafka::{KafkaBolt, KafkaBoltOptions};
use gale::prelude::*;
use gale_tests::PATIENCE;
use gale_tests::stores::{Database, Dialect, Redis};
use rdkafka::Message;

use super::ledger::{Ledger, Numbers};
use crate::kafka::client::Topic;

const COUNT: i64 = 3000;
const REFUSALS: [i64; 4] = [500, 1300, 2100, COUNT - 1];

struct Delay;

impl AsyncBolt for Delay {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n"]);
    }

    async fn execute(&self, input: &Tuple<'_>, out: &mut Emits) -> Result<()> {
        let n: u64 = input.get("n")?;
        tokio::time::sleep(Duration::from_millis(n * 7 % 40)).await;
        out.emit((n,));
        Ok(())
    }
}

#[test]
fn what_async_calls_emit_reaches_the_state_once() {
    let ledger = Ledger::new(REFUSALS);
    let mut topology = ledger.topology("dawdle");
    topology.config("topology.workers", 2).spout("numbers", || Numbers::below(COUNT));
    topology.bolt("dawdle", || Async::new(Delay)).parallelism(2).shuffle_grouping("numbers");
    LocalCluster::run(&topology, PATIENCE).unwrap();
    ledger.wait_for(0..COUNT);
    assert!(ledger.seen().refusals.is_empty());
}

#[test]
fn kafka_redis_and_sql_get_every_tuple_that_a_checkpoint_covers() {
    let (topic, redis, database) =
        (Topic::new("barriers", 2), Redis::start(""), Database::start(Dialect::Postgres));
    database.run("CREATE TABLE numbers (n BIGINT)");
    // Only a barrier makes these batches leave.
    let batch = BatchOptions { max_wait_ms: 3_600_000, ..BatchOptions::default() };
    let increment =
        RedisIncrement { batch: batch.clone(), ..RedisIncrement::new(RedisServer::new(redis.url()), "n") };
    let insert = SqlInsert { batch, ..SqlInsert::new(SqlServer::new(database.url()), "numbers") };
    let records = KafkaBoltOptions { value_field: Some("n".into()), ..topic.bolt() };

    let ledger = Ledger::new(REFUSALS);
    let mut topology = ledger.topology("numbers");
    topology.spout("numbers", || Numbers::below(COUNT));
    topology.bolt("kafka", move || KafkaBolt::new(records.clone())).shuffle_grouping("numbers");
    topology.bolt("redis", move || increment.bolt()).shuffle_grouping("numbers");
    topology.bolt("sql", move || insert.bolt()).shuffle_grouping("numbers");
    LocalCluster::run(&topology, PATIENCE).unwrap();
    ledger.wait_for(0..COUNT);

    let records =
        topic.read().into_iter().map(|record| record.payload_view::<str>().unwrap().unwrap().to_owned());
    for written in [records.collect(), redis.run("KEYS [0-9]*"), database.run("SELECT n FROM numbers")] {
        let distinct = BTreeSet::from_iter(written.iter().map(|n| n.parse::<i64>().unwrap()));
        assert!(distinct.into_iter().eq(0..COUNT));
    }
}
