//! Counts the words of the lines that Flume sends to Kafka, exactly once, into HBase. See examples/flume-hbase.

use clap::Parser;
use gale::connectors::hbase::{HBaseMap, HBaseServer};
use gale::kafka::{KafkaBatchSpout, KafkaSpoutOptions};
use gale::prelude::*;
use gale::trident::{Count, Map, Partitioned, Trident};

#[derive(Parser)]
struct Arguments {
    /// Kafka's `host:port`.
    kafka: String,
    /// That of HBase's Thrift2 gateway.
    hbase: String,
}

pub(crate) fn main() -> Result<()> {
    let Arguments { kafka, hbase } = Arguments::parse();
    let lines = KafkaSpoutOptions::new(kafka, "flume-count", ["log-lines"]);
    let counts = HBaseMap::new(HBaseServer::new(hbase), "word_counts");

    let trident = Trident::new("flume-count");
    trident
        .stream("lines", move || {
            // A log may hold any bytes, and a line that failed would stop every batch.
            Partitioned::opaque(KafkaBatchSpout::new(lines.clone()).translate(["word"], |record, out| {
                let line = String::from_utf8_lossy(record.value().unwrap_or_default());
                line.split_ascii_whitespace().for_each(|word| out.emit((word,)));
                Ok(())
            }))
        })
        .parallelism(2)
        .group_by(["word"])
        .persistent_aggregate(Map::opaque(counts), Count, "count")
        .parallelism(2);

    let mut topology = trident.build()?;
    topology.config("topology.workers", 2);
    gale::run(topology)
}
