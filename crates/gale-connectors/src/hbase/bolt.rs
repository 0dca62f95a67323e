//! A batch as requests to the gateway, and their replies as its records' outcomes.

use std::time::Instant;

use anyhow::{Context as _, Result, anyhow, ensure};
use foldhash::{HashMap, HashSet};
use gale_clients::hbase::REQUEST_BYTES;
use gale_engine::{Context, Streams};
use gale_kit::{Batch, BatchOptions, Batched, Connector, Fault, FaultKind, check_distinct, input_fields};
use gale_model::value::{Row, RowWriter};

use super::columns::Mapping;
use super::{CellType, HBaseClient, Puts, cells};

/// The increments that are sent before their replies are read. A broken connection can double so many.
const INCREMENT_WINDOW: usize = 32;
const MAX_GETS: usize = 1000;
/// What Thrift adds to a cell or key, besides the column's name.
const CELL_OVERHEAD: usize = 24;
const COUNT: &str = "count";
/// The fields to keep follow the key.
const FIRST_KEPT: usize = 1;

/// Any of the HBase bolts.
pub type HBaseBolt = Batched<HBaseConnector>;

/// What is inside an [`HBaseBolt`].
pub struct HBaseConnector {
    mapping: Mapping,
    action: Action,
    batch: BatchOptions,
}

pub(super) enum Action {
    Put,
    Add { has_amounts: bool },
    Lookup { keep: Vec<String>, emit_missing: bool },
}

/// The records of one request, each as its key and then its cells.
#[derive(Default)]
struct Encoded {
    indexes: Vec<usize>,
    bytes: Vec<u8>,
    /// Where each key or cell starts, and the last one ends.
    bounds: Vec<usize>,
    width: usize,
}

impl Encoded {
    fn part(&self, record: usize, column: usize) -> &[u8] {
        let at = record * self.width + column;
        &self.bytes[self.bounds[at]..self.bounds[at + 1]]
    }

    fn keys(&self) -> impl DoubleEndedIterator<Item = &[u8]> + ExactSizeIterator {
        (0..self.indexes.len()).map(|record| self.part(record, 0))
    }
}

impl Connector for HBaseConnector {
    type Session = HBaseClient;

    fn batch_options(&self) -> &BatchOptions {
        &self.batch
    }

    fn declare(&self, streams: &mut Streams) {
        streams.reads(self.record_fields());
        if let Action::Lookup { keep, .. } = &self.action {
            streams.declare(keep.iter().chain(self.mapping.fields()));
        }
    }

    fn prepare(&mut self, context: &Context) -> Result<Vec<String>> {
        if self.takes_all_fields() {
            let mut fields = input_fields(context)?;
            fields.retain(|field| *field != self.mapping.row_field);
            fields.iter().for_each(|field| self.mapping.add_field(field));
        }
        self.mapping.check()?;
        self.check()?;
        Ok(self.record_fields())
    }

    async fn connect(&self) -> Result<HBaseClient, Fault> {
        self.mapping.connect().await
    }

    async fn exchange(&self, client: &mut HBaseClient, batch: &mut Batch) -> Result<(), Fault> {
        let mut pending = Vec::from_iter(batch.pending()).into_iter();
        loop {
            let records = self.encode(batch, &mut pending);
            match self.action {
                _ if records.indexes.is_empty() => return Ok(()),
                Action::Put => self.put(client, batch, &records).await,
                Action::Add { .. } => self.add(client, batch, &records).await,
                Action::Lookup { emit_missing, .. } => {
                    self.look_up(client, batch, &records, emit_missing).await
                }
            }
            .map_err(|fault| self.mapping.add_context(fault))?;
        }
    }
}

impl HBaseConnector {
    pub(super) fn new(mut mapping: Mapping, action: Action, batch: BatchOptions) -> Self {
        if matches!(action, Action::Add { has_amounts: false }) {
            mapping.add_field(COUNT);
        }
        Self { mapping, action, batch }
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.takes_all_fields() { self.mapping.check_server_and_table() } else { self.mapping.check() }?;
        match &self.action {
            Action::Put => {}
            Action::Add { .. } => {
                let mut kinds = self.mapping.columns.iter().filter_map(|column| column.kind);
                ensure!(kinds.all(|kind| kind == CellType::Long), "a counter's type is always `long`");
            }
            Action::Lookup { keep, .. } => {
                check_distinct("`keep` and `columns`", keep.iter().chain(self.mapping.fields()))?;
            }
        }
        self.batch.check()
    }

    fn record_fields(&self) -> Vec<String> {
        let mut fields = vec![self.mapping.row_field.clone()];
        match &self.action {
            Action::Put | Action::Add { has_amounts: true } => fields.extend(self.mapping.fields().cloned()),
            Action::Add { has_amounts: false } => {}
            Action::Lookup { keep, .. } => fields.extend_from_slice(keep),
        }
        fields
    }

    fn takes_all_fields(&self) -> bool {
        matches!(self.action, Action::Put) && self.mapping.columns.is_empty()
    }

    /// Takes as many records as one request holds, and rejects those that cannot be encoded.
    fn encode(&self, batch: &mut Batch, pending: &mut impl Iterator<Item = usize>) -> Encoded {
        let names = self.mapping.names();
        let overhead =
            CELL_OVERHEAD + names.iter().map(|it| CELL_OVERHEAD + it.0.len() + it.1.len()).sum::<usize>();
        let (width, most, room) = match self.action {
            Action::Put => (1 + names.len(), usize::MAX, REQUEST_BYTES),
            // The more tuples are added up at once, the fewer calls they take.
            Action::Add { .. } => (1 + names.len(), usize::MAX, usize::MAX),
            Action::Lookup { .. } => (1, MAX_GETS, REQUEST_BYTES),
        };
        let mut records = Encoded { bounds: vec![0], width, ..Encoded::default() };
        for index in pending {
            match self.encode_record(batch.record(index), &mut records) {
                Ok(()) => records.indexes.push(index),
                Err(error) => {
                    batch.reject(index, error);
                    records.bounds.truncate(records.indexes.len() * width + 1);
                    records.bytes.truncate(records.bounds[records.indexes.len() * width]);
                }
            }
            if records.indexes.len() >= most || records.bytes.len() + records.indexes.len() * overhead >= room
            {
                break;
            }
        }
        records
    }

    fn encode_record(&self, mut values: Row, records: &mut Encoded) -> Result<()> {
        let Encoded { bytes, bounds, width, .. } = records;
        self.mapping.write_key(values.next().context("a record starts with its key")?, bytes)?;
        bounds.push(bytes.len());
        for column in &self.mapping.columns[..*width - 1] {
            match (&self.action, values.next()) {
                (Action::Put, Some(value)) => cells::write(column.kind, value, bytes),
                (_, amount) => amount.map_or(Ok(1), cells::whole).map(|it| bytes.extend(it.to_be_bytes())),
            }
            .with_context(|| format!("the field `{}`", column.field))?;
            bounds.push(bytes.len());
        }
        Ok(())
    }

    /// A request's rows get one timestamp and no set order, so only a key's last record is sent.
    async fn put(&self, client: &mut HBaseClient, batch: &mut Batch, records: &Encoded) -> Result<(), Fault> {
        let (names, mut puts) = (self.mapping.names(), Puts::default());
        let mut seen = HashSet::with_capacity_and_hasher(records.indexes.len(), Default::default());
        for (record, key) in records.keys().enumerate().rev().filter(|&(_, key)| seen.insert(key)) {
            let cells = names.iter().enumerate().map(|(at, &name)| (name, records.part(record, 1 + at)));
            puts.push(key, None, cells);
        }
        client.put(&self.mapping.table, &puts).await?;
        records.indexes.iter().for_each(|&index| batch.done(index));
        Ok(())
    }

    /// Each row's tuples are settled as its reply comes, so that a retry adds none of them again.
    async fn add(&self, client: &mut HBaseClient, batch: &mut Batch, records: &Encoded) -> Result<(), Fault> {
        let (names, mut numbers) = (self.mapping.names(), HashMap::default());
        let row_number = |(record, key)| (*numbers.entry(key).or_insert(record), record);
        let mut by_row = Vec::from_iter(records.keys().enumerate().map(row_number));
        by_row.sort_unstable();
        let (mut amounts, started) = (vec![0i64; names.len()], Instant::now());
        for window in Vec::from_iter(by_row.chunk_by(|a, b| a.0 == b.0)).chunks(INCREMENT_WINDOW) {
            // After a timeout the increments under way would be repeated. So stop early, with a record fault, which
            // makes the caller retry the rest in halves.
            if window.len() > 1 && started.elapsed() > self.batch.timeout() / 2 {
                return Err(Fault::record(anyhow!("the batch takes too long")));
            }
            for &row in window {
                for (at, sum) in amounts.iter_mut().enumerate() {
                    let amount = |&(_, record): &(usize, usize)| records.part(record, 1 + at).try_into();
                    // A counter in HBase wraps around too.
                    *sum = row.iter().flat_map(amount).map(i64::from_be_bytes).fold(0, i64::wrapping_add);
                }
                let queued =
                    client.queue_increment(&self.mapping.table, records.part(row[0].1, 0), &names, &amounts);
                queued.map_err(|fault| Fault::setup(fault.error))?;
            }
            let (mut rows, mut result) = (window.iter(), Ok(()));
            let settle = |outcome: Result<(), Fault>| {
                let indexes = rows.next().into_iter().copied().flatten().map(|&(_, it)| records.indexes[it]);
                match outcome {
                    Ok(()) => indexes.for_each(|index| batch.done(index)),
                    Err(fault) if fault.kind != FaultKind::Record => result = Err(fault),
                    Err(fault) => {
                        let fault = self.mapping.add_context(fault);
                        indexes.for_each(|index| batch.reject(index, anyhow!("{fault}")));
                    }
                }
            };
            client.increment(settle).await?;
            result?;
        }
        Ok(())
    }

    async fn look_up(
        &self,
        client: &mut HBaseClient,
        batch: &mut Batch,
        records: &Encoded,
        emit_missing: bool,
    ) -> Result<(), Fault> {
        let (keys, mut scratch) = (Vec::from_iter(records.keys()), Vec::new());
        let found = client.get(&self.mapping.table, &keys, &self.mapping.names()).await?;
        for (&index, (_, cells)) in records.indexes.iter().zip(found.rows()) {
            if emit_missing || !cells.is_empty() {
                match self.mapping.read(cells, RowWriter::new(&mut scratch)).and_then(|it| Ok(it.finish()?)) {
                    Ok(values) => batch.emit(index, FIRST_KEPT, values),
                    Err(error) => batch.reject(index, error),
                }
            }
            batch.done(index);
        }
        Ok(())
    }
}
