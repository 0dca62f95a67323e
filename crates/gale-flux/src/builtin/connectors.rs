//! The connectors, as far as this build has their features.

use gale_connectors::files::{FileSink, FileSource};
use gale_connectors::json::{JsonParse, JsonWrite};

use crate::Registry;

/// Registers options that have `check` and `bolt`.
macro_rules! bolts {
    ($registry:ident: $($name:literal => $options:ty),*) => {
        $($registry.bolt($name, |options: $options| options.bolt()).check(<$options>::check);)*
    };
}

pub fn register(registry: &mut Registry) {
    registry.spout("file-spout", |options: FileSource| options.spout()).check(FileSource::check);
    bolts!(registry: "file-bolt" => FileSink, "json-parse" => JsonParse, "json-write" => JsonWrite);
    #[cfg(feature = "hbase")]
    {
        use gale_connectors::hbase::{HBaseCounter, HBaseLookup, HBasePut, HBaseScan};
        registry.spout("hbase-scan", |options: HBaseScan| options.spout()).check(HBaseScan::check);
        bolts!(registry: "hbase-put" => HBasePut, "hbase-counter" => HBaseCounter, "hbase-lookup" => HBaseLookup);
    }
    #[cfg(feature = "kafka")]
    {
        use gale_kafka::{KafkaBolt, KafkaBoltOptions, KafkaSpout, KafkaSpoutOptions};
        registry.spout("kafka-spout", KafkaSpout::new).check(KafkaSpoutOptions::check);
        registry.bolt("kafka-bolt", KafkaBolt::new).check(KafkaBoltOptions::check);
    }
    #[cfg(feature = "redis")]
    {
        use gale_connectors::redis::{RedisFilter, RedisIncrement, RedisLookup, RedisStore};
        bolts!(registry: "redis-store" => RedisStore, "redis-increment" => RedisIncrement);
        (registry.bolt("redis-lookup", |options: RedisLookup| options.bolt()))
            .check(RedisLookup::check)
            .adapt(require_pop);
        bolts!(registry: "redis-filter" => RedisFilter);
    }
    #[cfg(feature = "sql")]
    {
        use gale_connectors::sql::{SqlExecute, SqlInsert, SqlLookup, SqlUpsert};
        bolts!(registry: "sql-insert" => SqlInsert, "sql-upsert" => SqlUpsert);
        bolts!(registry: "sql-execute" => SqlExecute, "sql-lookup" => SqlLookup);
    }
}

/// The feature that a name needs, if this build lacks it.
pub fn missing_feature(name: &str) -> Option<&'static str> {
    let features = [
        ("hbase", cfg!(feature = "hbase")),
        ("kafka", cfg!(feature = "kafka")),
        ("redis", cfg!(feature = "redis")),
        ("sql", cfg!(feature = "sql")),
    ];
    let (service, _) = name.split_once('-')?;
    features.into_iter().find(|&(feature, is_on)| feature == service && !is_on).map(|(feature, _)| feature)
}

/// A topology that was accepted without `pop` goes on removing items, and a new one is refused.
#[cfg(feature = "redis")]
fn require_pop(calls: &mut crate::calls::Calls, _: &[&crate::definition::Stream]) -> anyhow::Result<()> {
    let given = |wanted: &str| {
        let folded = crate::reader::folded;
        calls.properties.iter().find(|(name, _)| folded(name) == folded(wanted)).map(|(_, value)| value)
    };
    if given("data_type").is_some_and(|it| it == "list" || it == "LIST") && given("pop").is_none() {
        calls.properties.push(("pop".to_owned(), true.into()));
        calls.refusal_if_new = Some(gale_connectors::redis::RedisLookup::NEEDS_POP);
    }
    Ok(())
}
