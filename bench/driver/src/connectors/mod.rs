//! Moves a fixed number of records through one connector, or through its peer, on a real server.
//!
//! The Rust programs are in `crates/gale-bench`. They check what arrived, for Storm too.

#[path = "../../../../crates/gale-bench/src/cases.rs"]
mod cases;
mod servers;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};
use bench_common::report;
use clap::ValueEnum;
use serde::Deserialize;

pub use self::cases::Case;
use self::servers::{Server, Service};
use crate::bench_path;
use crate::engines::{gale, storm};
use crate::measure::{Metric, Outcome};
use crate::process::{Process, wait_for};
use crate::trial::Engine;

const LONGEST_RUN: Duration = Duration::from_secs(900);
const KAFKA_COPY: &str = "gale.bench.storm.KafkaCopy";

impl Case {
    /// Its server, and its records for each second of `MEASURE`. The latter is near Gale's rate.
    fn needs(self) -> (Service, u64) {
        match self {
            Self::Copy | Self::Spout | Self::Kafka => (Service::Kafka, 2_000_000),
            Self::Redis => (Service::Redis, 1_000_000),
            Self::Mysql => (Service::MariaDb, 400_000),
            Self::Postgres | Self::PostgresBulk => (Service::Postgres, 500_000),
            Self::HbasePut => (Service::HBase, 100_000),
            Self::HbaseCounter => (Service::HBase, 5000),
            Self::Files => (Service::Disk, 2_000_000),
            Self::Hdfs => (Service::Hdfs, 1_000_000),
            Self::S3 => (Service::S3, 500_000),
        }
    }
}

#[derive(Deserialize)]
struct Pass {
    records: f64,
    secs: f64,
    cpu_secs: f64,
}

/// Keeps the latest server, so that Gale and its peers meet the same one.
#[derive(Default)]
pub struct Stage {
    server: Option<Server>,
    runs: usize,
}

impl Stage {
    pub fn run(&mut self, engine: Engine, case: Case, measure_secs: u64, folder: &Path) -> Result<Outcome> {
        fs::create_dir_all(folder)?;
        let (service, rate) = case.needs();
        let kept = self.server.take().filter(|server| server.service == service);
        let server = kept.map_or_else(|| Server::start(service, folder), Ok)?;
        self.runs += 1;
        let job = [server.address.clone(), format!("run_{}", self.runs), (rate * measure_secs).to_string()];
        let (report, log) = (folder.join("pass.json"), folder.join("client.log"));
        let finish = |mut command: Command| {
            let mut process = Process::spawn(command.args(&job).arg(&report), &log)?;
            wait_for("the run to end", LONGEST_RUN, || process.exited())
        };
        let copy_with_jar = |submit: Command| {
            finish(program(case, "prepare"))?;
            finish(submit)?;
            wait_for("the jar to copy the topic", LONGEST_RUN, || Ok(report.exists()))?;
            finish(program(case, "verify"))
        };
        match engine {
            Engine::Gale => finish(program(case, "gale"))?,
            Engine::Loop => finish(program(case, "loop"))?,
            Engine::Storm => {
                let cluster = storm::Cluster::start(folder)?;
                copy_with_jar(cluster.main_of(KAFKA_COPY))?;
            }
            Engine::GaleJava => {
                let _cluster = gale::Cluster::start(folder)?;
                copy_with_jar(gale::main_of(folder, KAFKA_COPY))?;
            }
            _ => bail!("{engine} has no connectors"),
        }
        self.server = Some(server);
        let Pass { records, secs, cpu_secs } = report::read(&report)?;
        Ok(Outcome::from_iter([
            (Metric::Throughput, records / secs),
            (Metric::CpuPerRecord, cpu_secs / records),
            (Metric::Cpu, cpu_secs / secs),
        ]))
    }

    pub fn stop_server(&mut self) {
        self.server = None;
    }
}

fn program(case: Case, role: &str) -> Command {
    let mut command = Command::new(bench_path("../target/release/bench-connectors"));
    command.args([case.to_possible_value().expect("no case is hidden").get_name(), role]);
    command
}
