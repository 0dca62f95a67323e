//! One run of the benchmark's `connectors` group. The driver in `bench/` starts the server, and then this.

mod cases;
mod events;
mod files;
mod hbase;
mod kafka;
mod pass;
mod redis;
mod sql;
mod topology;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::cases::Case as CaseName;
use crate::events::Events;
use crate::pass::Pass;

/// Records in a loop's batch: as many as in Gale's.
const BATCH: usize = 5000;
/// A pass with this share of the records warms the server up.
const WARM_UP_DIVISOR: usize = 10;

#[derive(Parser)]
struct Arguments {
    case: CaseName,
    role: Role,
    /// The server's address or URL, or a folder.
    address: String,
    /// A new name for the topic, table or folder to write.
    name: String,
    records: usize,
    /// The file that gets the figures.
    report: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Role {
    Gale,
    Loop,
    /// Only set up, for another engine.
    Prepare,
    /// Only check what another engine has written.
    Verify,
}

/// One job, done in two ways.
trait Case {
    fn by_gale(&self, events: &'static Events) -> Result<Pass>;

    fn by_hand(&self, events: &Events) -> Result<Pass>;

    /// Checks that each event has arrived once and intact, and removes them.
    fn verify(&self, events: &Events) -> Result<()>;
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if matches!(arguments.role, Role::Gale | Role::Loop) {
        run(&arguments, &format!("{}_warm", arguments.name), arguments.records / WARM_UP_DIVISOR)?;
    }
    if let Some(pass) = run(&arguments, &arguments.name, arguments.records)? {
        std::fs::write(&arguments.report, serde_json::to_vec(&pass)?)?;
    }
    Ok(())
}

fn run(arguments: &Arguments, name: &str, records: usize) -> Result<Option<Pass>> {
    let (address, events) = (&arguments.address, &*Box::leak(Box::new(Events::new(records))));
    let case: Box<dyn Case> = match arguments.case {
        CaseName::Copy => Box::new(kafka::Copy::open(address, name, events)?),
        CaseName::Spout => Box::new(kafka::Read::open(address, name, events)?),
        CaseName::Kafka => Box::new(kafka::Topic::create(address, name)?.0),
        CaseName::Redis => Box::new(redis::Keys { url: address.clone() }),
        CaseName::Mysql => Box::new(sql::Table::create(address, name, sql::Statement::Values)?),
        CaseName::Postgres => Box::new(sql::Table::create(address, name, sql::Statement::Unnest)?),
        CaseName::PostgresBulk => Box::new(sql::Table::create(address, name, sql::Statement::Copy)?),
        CaseName::HbasePut => Box::new(hbase::Rows(hbase::Table::create(address, name)?)),
        CaseName::HbaseCounter => Box::new(hbase::Counters(hbase::Table::create(address, name)?)),
        CaseName::Files => Box::new(files::Folder::create(address, name)?),
        CaseName::Hdfs | CaseName::S3 => Box::new(files::RemoteFolder::open(address, name)?),
    };
    let pass = match arguments.role {
        Role::Gale => Some(case.by_gale(events)?),
        Role::Loop => Some(case.by_hand(events)?),
        Role::Prepare => return Ok(None),
        Role::Verify => None,
    };
    case.verify(events)?;
    Ok(pass)
}

fn runtime() -> Result<tokio::runtime::Runtime> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?)
}
