//! A task's side: it reads ranges of offsets, one partition at a time, while all of its partitions are fetched ahead.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::task::Wake;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use gale_engine::Context;
use gale_model::settings::TopologySettings;

use crate::native::{Fetched, Fetcher};
use crate::properties::Role;
use crate::record::Content;
use crate::topics::Partition;
use crate::{KafkaSpoutOptions, Record};

/// What a spout's tasks in one worker may set aside between them, and the least for one task. Their clients fetch
/// ahead half as much again.
const ASIDE_BYTES: [usize; 2] = [64 << 20, 4 << 20];
/// librdkafka spends about this much on each fetched record, besides its bytes.
const RECORD_OVERHEAD_BYTES: usize = 512;
/// A partition that is started waits for the fetch under way, and so does a range that ends in a transaction's marker.
const FETCH_WAIT_MS: &str = "25";
const LOOK_INTERVAL: Duration = Duration::from_millis(100);

pub struct Reader {
    /// Whether only a new client can go on.
    pub is_broken: bool,
    fetcher: Fetcher,
    wakes: Receiver<()>,
    lanes: Vec<Lane>,
    places: BTreeMap<Partition, usize>,
    aside_bytes: usize,
    most_aside_bytes: usize,
    /// How long a partition may give nothing.
    patience: Duration,
}

#[derive(Default)]
struct Lane {
    /// Where the last range ended, if all of it was read.
    next: Option<i64>,
    /// Every record before this offset has been read or set aside.
    fetched: i64,
    is_fetching: bool,
    aside: Aside,
}

struct Bell(SyncSender<()>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        _ = self.0.try_send(());
    }
}

impl Reader {
    pub fn connect(options: &KafkaSpoutOptions, context: &Context, reads_headers: bool) -> Result<Self> {
        let own = context.component_tasks(context.component_id()).unwrap_or_default();
        let siblings = context.worker_tasks().into_iter().filter(|task| own.contains(task)).count();
        let bytes = (ASIDE_BYTES[0] / siblings.max(1)).max(ASIDE_BYTES[1]);
        let [kib, records] = [1024, RECORD_OVERHEAD_BYTES].map(|unit| (bytes / 2 / unit).to_string());
        let defaults = [
            ("queued.max.messages.kbytes", &*kib),
            ("queued.min.messages", &*records),
            ("fetch.wait.max.ms", FETCH_WAIT_MS),
        ];
        let config = options.properties.client_config(Role::Consumer, &options.brokers, &defaults)?;
        let (bell, wakes) = sync_channel(1);
        Ok(Self {
            is_broken: false,
            fetcher: Fetcher::new(&config, reads_headers, Arc::new(Bell(bell)).into())?,
            wakes,
            lanes: Vec::new(),
            places: BTreeMap::new(),
            aside_bytes: 0,
            most_aside_bytes: bytes,
            patience: TopologySettings::read(context.config())?.message_timeout / 2,
        })
    }

    /// Hands over each record in a range. If the partition lacks an offset, it stops there and returns that.
    pub fn read(
        &mut self,
        partition: &Partition,
        offsets: Range<i64>,
        mut take: impl FnMut(&Record) -> Result<()>,
    ) -> Result<Option<i64>> {
        let place = *self.places.entry(partition.clone()).or_insert_with(|| {
            self.lanes.push(Lane::default());
            self.lanes.len() - 1
        });
        if self.lanes[place].next.take() != Some(offsets.start) {
            self.halt(place);
            self.lanes[place] = Lane { fetched: offsets.start, ..Lane::default() };
        }
        self.aside_bytes = self.lanes.iter().map(|lane| lane.aside.bytes()).sum();
        let lane = &mut self.lanes[place];
        if !lane.is_fetching && (lane.fetched < offsets.end || self.aside_bytes < self.most_aside_bytes / 2) {
            self.fetcher.start(place, partition, lane.fetched)?;
            lane.is_fetching = true;
        }
        let mut take = |offset, content: Content| {
            take(&Record { topic: &partition.topic, partition: partition.number, offset, content })
        };
        self.aside_bytes -= lane.aside.take_before(offsets.end, &mut take)?;
        let missing = self.fetch(partition, place, offsets.end, take)?;
        self.lanes[place].next = missing.is_none().then_some(offsets.end);
        Ok(missing)
    }

    /// Compaction and transactions leave gaps, so a range is over once anything at or past its end has come.
    fn fetch(
        &mut self,
        partition: &Partition,
        place: usize,
        end: i64,
        mut take: impl FnMut(i64, Content) -> Result<()>,
    ) -> Result<Option<i64>> {
        let (mut seen, mut since, mut trouble) = (self.lanes[place].fetched, Instant::now(), None);
        while self.lanes[place].fetched < end {
            match self.fetcher.next() {
                Some(Fetched::Record { tag, offset, content }) => {
                    let lane = &mut self.lanes[tag];
                    if offset < lane.fetched {
                        continue;
                    }
                    lane.fetched = offset + 1;
                    if tag == place && offset < end {
                        take(offset, content)?;
                        continue;
                    }
                    self.aside_bytes += lane.aside.push(offset, &content);
                    if self.aside_bytes > self.most_aside_bytes {
                        self.halt(tag);
                    }
                }
                Some(Fetched::End { tag, offset }) => {
                    self.lanes[tag].fetched = offset.max(self.lanes[tag].fetched)
                }
                Some(Fetched::OutOfRange { tag, .. }) if tag == place => {
                    return Ok(Some(self.lanes[tag].fetched));
                }
                Some(Fetched::Error { tag, reason }) if tag == place => {
                    bail!("cannot read {partition}: {reason}")
                }
                // It meets the same again when its turn comes.
                Some(Fetched::OutOfRange { tag, .. } | Fetched::Error { tag, .. }) => self.halt(tag),
                None => {
                    trouble = std::iter::from_fn(|| self.fetcher.next_trouble()).last().or(trouble);
                    if seen != self.lanes[place].fetched {
                        (seen, since) = (self.lanes[place].fetched, Instant::now());
                    }
                    if since.elapsed() > self.patience
                        || trouble.as_ref().is_some_and(|it| it.needs_new_client())
                    {
                        self.is_broken = true;
                        let reason = trouble.map_or("Kafka sends nothing".to_owned(), |it| it.to_string());
                        bail!("cannot read {partition} from offset {seen}: {reason}");
                    }
                    _ = self.wakes.recv_timeout(LOOK_INTERVAL);
                }
            }
        }
        Ok(None)
    }

    fn halt(&mut self, place: usize) {
        if std::mem::take(&mut self.lanes[place].is_fetching) {
            self.fetcher.stop(place);
        }
    }
}

/// Records that came before their batch, end to end. They are copies, since a record pins the response it came in.
#[derive(Default)]
struct Aside {
    /// Each record's offset and length, and then its stored form.
    stored: Vec<u8>,
    taken: usize,
}

impl Aside {
    const HEAD: usize = 16;

    fn bytes(&self) -> usize {
        self.stored.len() - self.taken
    }

    /// Returns the bytes that it takes.
    #[inline]
    fn push(&mut self, offset: i64, content: &Content) -> usize {
        let start = self.stored.len();
        self.stored.extend_from_slice(&[0; Self::HEAD]);
        content.store(|piece| self.stored.extend_from_slice(piece));
        let bytes = self.stored.len() - start;
        let head = [offset, bytes as i64].map(i64::to_le_bytes);
        self.stored[start..start + Self::HEAD].copy_from_slice(head.as_flattened());
        bytes
    }

    /// Returns the bytes that it has freed.
    fn take_before(&mut self, end: i64, mut take: impl FnMut(i64, Content) -> Result<()>) -> Result<usize> {
        let before = self.bytes();
        while let ([offset, bytes, ..], _) = self.stored[self.taken..].as_chunks::<8>() {
            let [offset, bytes] = [*offset, *bytes].map(i64::from_le_bytes);
            if offset >= end {
                break;
            }
            take(offset, Content::load(&self.stored[self.taken..][Self::HEAD..bytes as usize]))?;
            self.taken += bytes as usize;
        }
        if self.taken > self.bytes() {
            self.stored = self.stored.split_off(std::mem::take(&mut self.taken));
        }
        Ok(before - self.bytes())
    }
}
