//! The records of each workload: made once, from a fixed seed, and dealt out to the sources.

use std::fs::{self, File};
use std::io::{BufWriter, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use bench_common::{Shape, records};
use fastrand::Rng;
use flate2::read::GzDecoder;

use crate::trial::SOURCES;

const DICTIONARY: &str = "/usr/share/dictd/gcide.dict.dz";
const SEED: u64 = 1;
const PAYLOAD_FILE_BYTES: usize = 16 << 20;
const EVENTS: usize = 100_000;
const CAMPAIGNS: usize = 100;
const CUSTOMERS: usize = 10_000;
const KEY_RECORDS: usize = 2_000_000;
const SKEWED_KEYS: usize = 100_000;
/// The hottest key gets a fifth of the records.
const ZIPF_EXPONENT: f64 = 1.2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    Dictionary,
    Payloads { bytes: usize },
    AdEvents,
    Orders,
    SkewedKeys,
    UniformKeys { keys: usize },
}

impl Input {
    pub fn name(self) -> String {
        match self {
            Self::Dictionary => "words".into(),
            Self::Payloads { bytes } if bytes < 1024 => format!("pass-{bytes}b"),
            Self::Payloads { bytes } => format!("pass-{}k", bytes / 1024),
            Self::AdEvents => "ads".into(),
            Self::Orders => "wide".into(),
            Self::SkewedKeys => "skew".into(),
            Self::UniformKeys { keys } => format!("keys-{keys}"),
        }
    }

    pub fn shape(self) -> Shape {
        match self {
            Self::Dictionary => Shape::Words,
            Self::Payloads { .. } => Shape::PassThrough,
            Self::AdEvents => Shape::Ads,
            Self::Orders => Shape::Orders,
            Self::SkewedKeys | Self::UniformKeys { .. } => Shape::Keys,
        }
    }

    /// Roughly.
    pub fn record_bytes(self) -> usize {
        match self {
            Self::Payloads { bytes } => bytes,
            Self::AdEvents | Self::Orders => 256,
            Self::Dictionary | Self::SkewedKeys | Self::UniformKeys { .. } => 32,
        }
    }

    fn records(self) -> Result<Vec<String>> {
        let rng = &mut Rng::with_seed(SEED);
        Ok(match self {
            Self::Dictionary => dictionary()?,
            Self::Payloads { bytes } => (0..PAYLOAD_FILE_BYTES / bytes).map(|_| text(rng, bytes)).collect(),
            Self::AdEvents => {
                let campaigns: Vec<_> = (0..CAMPAIGNS).map(|_| text(rng, 36)).collect();
                (0..EVENTS).map(|_| ad_event(rng, &campaigns)).collect()
            }
            Self::Orders => (0..EVENTS).map(|id| order(rng, id)).collect(),
            Self::SkewedKeys => skewed_keys(rng),
            Self::UniformKeys { keys } => (0..KEY_RECORDS).map(|_| key(rng.usize(..keys))).collect(),
        })
    }
}

/// The input's file for each source, written if it is not there yet.
pub fn prepare(input: Input) -> Result<Vec<PathBuf>> {
    let folder = crate::bench_path("target/inputs");
    let paths: Vec<_> = (0..SOURCES).map(|index| folder.join(format!("{}.{index}", input.name()))).collect();
    if paths.iter().all(|path| path.exists()) {
        return Ok(paths);
    }
    fs::create_dir_all(&folder)?;
    let records = input.records()?;
    for (index, path) in paths.iter().enumerate() {
        let mut draft = BufWriter::new(tempfile::NamedTempFile::new_in(&folder)?);
        for record in records.iter().skip(index).step_by(SOURCES) {
            records::write(&mut draft, record)?;
        }
        draft.flush()?;
        draft.into_inner()?.persist(path)?;
    }
    Ok(paths)
}

fn dictionary() -> Result<Vec<String>> {
    let file = File::open(DICTIONARY).context("cannot open the dictionary; install dict-gcide")?;
    let mut bytes = Vec::new();
    GzDecoder::new(file).read_to_end(&mut bytes)?;
    // Replacing the few stray bytes here spares each language its own idea of how to.
    Ok(String::from_utf8_lossy(&bytes).lines().map(String::from).collect())
}

fn text(rng: &mut Rng, bytes: usize) -> String {
    (0..bytes).map(|_| rng.alphanumeric()).collect()
}

fn key(rank: usize) -> String {
    format!("key-{rank:08}")
}

fn pick<'a, T>(rng: &mut Rng, choices: &'a [T]) -> &'a T {
    &choices[rng.usize(..choices.len())]
}

fn ad_event(rng: &mut Rng, campaigns: &[String]) -> String {
    let event = serde_json::json!({
        "user_id": text(rng, 36),
        "page_id": text(rng, 36),
        "campaign_id": pick(rng, campaigns),
        "ad_type": pick(rng, &["banner", "modal", "sponsored-search", "mail", "mobile"]),
        "event_type": pick(rng, &["view", "click", "purchase"]),
        "event_time": rng.u64(1_700_000_000_000..1_800_000_000_000),
        "ip_address": format!("192.0.2.{}", rng.u8(..)),
    });
    event.to_string()
}

fn order(rng: &mut Rng, id: usize) -> String {
    let customer = key(rng.usize(..CUSTOMERS));
    let (quantity, cents, express) = (rng.u32(1..20), rng.u32(100..100_000), rng.bool());
    let channel = pick(rng, &["web", "store", "phone"]);
    let [product, note, street, city] = [12, 60, 24, 10].map(|bytes| text(rng, bytes));
    let (zip, floor) = (rng.u32(10_000..100_000), rng.u32(..30));
    format!(
        "{customer},{id},{quantity},{cents},{express},{product},{channel},{note},{street},{city},{zip},{floor}"
    )
}

fn skewed_keys(rng: &mut Rng) -> Vec<String> {
    let mut total = 0.0;
    let mut cumulative = Vec::new();
    for rank in 1..=SKEWED_KEYS {
        total += (rank as f64).powf(-ZIPF_EXPONENT);
        cumulative.push(total);
    }
    let draws = (0..KEY_RECORDS).map(|_| rng.f64() * total);
    draws.map(|draw| key(cumulative.partition_point(|&sum| sum < draw))).collect()
}
