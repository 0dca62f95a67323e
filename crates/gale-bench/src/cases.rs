//! The cases. The driver in `bench/` compiles this file too, as it is in another workspace.

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Case {
    Copy,
    Spout,
    Kafka,
    Redis,
    Mysql,
    Postgres,
    /// The loop uses `COPY`.
    PostgresBulk,
    Files,
    HbasePut,
    HbaseCounter,
    Hdfs,
    S3,
}
