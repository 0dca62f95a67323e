//! Records as the bytes of their files, sorted by folder until they are written.

use anyhow::Result;
use foldhash::HashMap;
use gale_engine::Context;
use gale_kit::input_fields;
use gale_model::value::Row;

use super::FileSink;
use super::format::Formatter;
use super::partition::{Partitioner, check_folder};

/// Roughly what a bucket takes besides its name and records.
const BUCKET_OVERHEAD_BYTES: usize = 256;

#[derive(Default)]
pub struct Buckets {
    /// The fields that make up a record: the partition's, and then the ones to write.
    pub fields: Vec<String>,
    partitioner: Partitioner,
    pub formatter: Formatter,
    buckets: Vec<Bucket>,
    by_folder: HashMap<String, usize>,
    folder: String,
    pub memory_bytes: usize,
}

#[derive(Default)]
pub struct Bucket {
    /// Below the sink's. It is empty, or ends with `/`.
    pub folder: String,
    bytes: Vec<u8>,
    /// Where each record ends, and the caller's number for it.
    records: Vec<(usize, usize)>,
    /// How many of them have been written.
    pub written: usize,
}

impl Buckets {
    pub fn new(options: &FileSink, context: &Context) -> Result<Self> {
        let written = options.fields.clone().map_or_else(|| input_fields(context), Ok)?;
        let partitioner = options.partitioner()?;
        Ok(Self {
            fields: [&partitioner.fields[..], &written].concat(),
            buckets: Vec::from_iter(partitioner.is_empty().then(Bucket::default)),
            partitioner,
            formatter: Formatter::new(options, &written),
            ..Self::default()
        })
    }

    /// A bad record is an error, and leaves nothing of itself.
    #[inline]
    pub fn push(&mut self, record: Row, number: usize) -> Result<()> {
        let index = if self.partitioner.is_empty() { 0 } else { self.index_of(record)? };
        let Bucket { bytes, records, .. } = &mut self.buckets[index];
        let start = bytes.len();
        let formatted = self.formatter.write(record.after(self.partitioner.fields.len()), bytes);
        formatted.inspect_err(|_| bytes.truncate(start))?;
        records.push((bytes.len(), number));
        self.memory_bytes += bytes.len() - start + size_of::<(usize, usize)>();
        Ok(())
    }

    fn index_of(&mut self, record: Row) -> Result<usize> {
        self.folder.clear();
        self.partitioner.write(record, &mut self.folder)?;
        if let Some(&index) = self.by_folder.get(&self.folder) {
            return Ok(index);
        }
        check_folder(&self.folder)?;
        self.memory_bytes += 2 * self.folder.len() + BUCKET_OVERHEAD_BYTES;
        self.by_folder.insert(self.folder.clone(), self.buckets.len());
        self.buckets.push(Bucket { folder: format!("{}/", self.folder), ..Bucket::default() });
        Ok(self.buckets.len() - 1)
    }

    pub fn unwritten(&mut self) -> impl Iterator<Item = &mut Bucket> {
        self.buckets.iter_mut().filter(|bucket| !bucket.is_written())
    }

    /// The numbers of the records that have been written.
    pub fn written(&self) -> impl Iterator<Item = usize> {
        self.buckets.iter().flat_map(|bucket| &bucket.records[..bucket.written]).map(|&(_, number)| number)
    }

    pub fn clear(&mut self) {
        self.memory_bytes = 0;
        self.by_folder.clear();
        self.buckets.truncate(self.partitioner.is_empty().into());
        for Bucket { bytes, records, written, .. } in &mut self.buckets {
            bytes.clear();
            records.clear();
            *written = 0;
        }
    }
}

impl Bucket {
    pub fn is_written(&self) -> bool {
        self.written == self.records.len()
    }

    /// The next records that fit in so many bytes, but at least `fewest`: their number and their bytes.
    pub fn next(&self, room: u64, fewest: usize) -> (usize, &[u8]) {
        let end_of = |count: usize| self.records[..count].last().map_or(0, |&(end, _)| end);
        let start = end_of(self.written);
        let fitting = self.records[self.written..].partition_point(|&(end, _)| (end - start) as u64 <= room);
        let count = fitting.max(fewest);
        (count, &self.bytes[start..end_of(self.written + count)])
    }
}
