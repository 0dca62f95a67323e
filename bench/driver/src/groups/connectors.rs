//! Each connector against Storm's, or against a loop that calls the same client library.

use crate::connectors::Case;
use crate::inputs::Input;
use crate::measure::Metric::{CpuPerRecord, Throughput};
use crate::row::Row;
use crate::trial::{Engine, Load, Trial};

const SHARE_OF_LOOP: f64 = 0.8;

pub fn rows() -> Vec<Row> {
    let row = |id, title, metric, case, peer| {
        Row::new(format!("connectors/{id}"), title, metric, trial(case)).against(trial(case).on(peer))
    };
    let race = |id, title, case| row(id, title, Throughput, case, Engine::Loop).at_least(SHARE_OF_LOOP);
    vec![
        race("kafka", "Kafka bolt: a bare producer", Case::Kafka),
        race("spout", "Kafka spout: a bare consumer", Case::Spout),
        row("copy/loop", "Kafka to Kafka, CPU: bare clients", CpuPerRecord, Case::Copy, Engine::Loop),
        row("copy", "Kafka to Kafka, CPU: Storm", CpuPerRecord, Case::Copy, Engine::Storm).at_most(0.2),
        row("copy/rate", "Kafka to Kafka: Storm", Throughput, Case::Copy, Engine::Storm),
        race("redis", "Redis store: pipelined MSET", Case::Redis),
        race("mysql", "MySQL insert: many-row INSERT", Case::Mysql),
        race("postgres", "PostgreSQL insert: INSERT of arrays", Case::Postgres),
        Row::new("connectors/postgres/copy", "PostgreSQL insert: COPY", Throughput, trial(Case::Postgres))
            .against(trial(Case::PostgresBulk).on(Engine::Loop)),
        race("hbase/put", "HBase put: putMultiple", Case::HbasePut),
        race("hbase/counter", "HBase counter: pipelined increments", Case::HbaseCounter),
        race("files", "file sink: JSON Lines, synced", Case::Files),
        race("hdfs", "HDFS sink: JSON Lines, synced", Case::Hdfs),
        race("s3", "S3 sink: JSON Lines, an object a batch", Case::S3),
    ]
}

/// The programs make their own records, and read no input.
fn trial(case: Case) -> Trial {
    Trial::gale(Input::Dictionary).under(Load::Connector(case))
}
