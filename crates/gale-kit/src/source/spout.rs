//! The spout that drives a source: it lists the partitions, reads them in turn, and emits their records.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Error, Result, anyhow};
use gale_engine::{
    BadRecord, Checkpoint, Context, OriginRange, Partition as Status, Restart, Spout, SpoutCollector, Streams,
};
use gale_model::settings::ComponentSettings;

use super::delivery::{Outcome, origins_of};
use super::positions::Positions;
use super::retry::{Policy, Schedule};
use super::{Batch, DEAD_LETTER_STREAM, Listing, Partitions, Position, Read, RecordId, Source};
use crate::{Metrics, Outage, opened};

/// How many records that give no tuple one call may go through.
const MAX_SKIPPED: usize = 1000;
/// Stands, in event time, for the partitions that a [`Listing::Partial`] lacks. No partition has this id.
const UNLISTED: u64 = 0;

pub(super) type Out = SpoutCollector<RecordId>;

/// Emits each record of a [`Source`] at least once. In a checkpointed topology its positions are in the checkpoint,
/// so each record reaches the state exactly once.
pub struct SourceSpout<S: Source> {
    source: S,
    task: Option<Task<S>>,
}

/// An open spout. This file lists and reads its partitions, and `delivery.rs` emits and retries their records.
pub(super) struct Task<S: Source> {
    pub partitions: Partitions<S>,
    pub is_checkpointed: bool,
    pub policy: Policy,
    pub retries: Schedule,
    pub acks: u64,
    pub has_read_all: bool,
    /// `None` if the source stores its positions itself.
    positions: Option<Positions<S>>,
    /// The slot whose records are being emitted.
    current: Option<usize>,
    /// The origins of those records.
    pub origins: Option<OriginRange>,
    /// The records that have timed out, and are not yet settled.
    pub timed_out: BTreeSet<RecordId>,
    pub component: String,
    /// The origins of records that an operator wants set aside.
    pub skipped: Vec<String>,
    listing: Listing,
    is_listing_failing: bool,
    next_listing: Instant,
    listing_time: Duration,
    listing_request: Arc<ListingRequest>,
    outage: Outage,
    pub metrics: Metrics,
}

/// Tells the source's own wake-ups from those of retries, which should not each cost a listing.
struct ListingRequest {
    is_made: AtomicBool,
    waker: Waker,
}

impl Wake for ListingRequest {
    fn wake(self: Arc<Self>) {
        self.is_made.store(true, SeqCst);
        self.waker.wake_by_ref();
    }
}

impl<S: Source> SourceSpout<S> {
    pub(super) fn new(source: S) -> Self {
        Self { source, task: None }
    }

    /// The source, to set it up further.
    pub fn source_mut(&mut self) -> &mut S {
        &mut self.source
    }
}

impl<S: Source> Spout for SourceSpout<S> {
    type Id = RecordId;

    fn declare(&self, streams: &mut Streams) {
        self.source.declare(streams);
        streams.declare_stream(DEAD_LETTER_STREAM, S::Batch::DEAD_LETTER_FIELDS.iter().copied()).replayable();
        if S::Batch::HAS_OFFSETS {
            streams.has_origins();
        }
        if !self.source.options().stores_positions {
            streams.needs_state_store();
        }
    }

    fn open(&mut self, context: &Context, out: &mut Out) -> Result<()> {
        self.task = Some(Task::open(&mut self.source, context, out)?);
        Ok(())
    }

    #[inline]
    fn next_tuple(&mut self, out: &mut Out) -> Result<()> {
        let task = opened(&mut self.task)?;
        for _ in 0..MAX_SKIPPED {
            let outcome = match (task.retries.pop_due(), task.current) {
                (Some(id), _) => task.replay(id, out),
                (None, Some(slot)) if !task.partitions.entries[slot].unemitted.is_empty() => {
                    task.emit_next(slot, out)
                }
                _ if task.read(&mut self.source, out)? => continue,
                _ => return Ok(()),
            };
            if outcome == Outcome::Emitted {
                return Ok(());
            }
        }
        // Or the executor would take this for an idle spout, and rest.
        out.wake_at(Instant::now());
        Ok(())
    }

    #[inline]
    fn ack(&mut self, id: RecordId, _: &mut Out) -> Result<()> {
        opened(&mut self.task).map(|task| task.ack(id))
    }

    fn fail(&mut self, id: RecordId, out: &mut Out) -> Result<()> {
        opened(&mut self.task)?.fail(id, out)
    }

    /// Listing happens here, so that it goes on while the spout is held back or inactive.
    fn wake(&mut self, out: &mut Out) -> Result<()> {
        let (task, now) = (opened(&mut self.task)?, Instant::now());
        task.retries.advance(now);
        task.retries.next_time().into_iter().for_each(|time| out.wake_at(time));
        let is_due = task.listing_request.is_made.swap(false, SeqCst) || now >= task.next_listing;
        let listed = if is_due { task.list(&mut self.source, now, out) } else { Ok(()) };
        out.wake_at(task.next_listing);
        listed
    }

    fn checkpoint(&mut self, checkpoint: &mut Checkpoint, _: &mut Out) -> Result<()> {
        let task = opened(&mut self.task)?;
        match &task.positions {
            Some(positions) => positions.checkpoint(&task.partitions, checkpoint),
            None => self.source.checkpoint(&task.partitions, checkpoint),
        }
    }

    fn committed(&mut self, _: &mut Out) -> Result<()> {
        self.source.committed();
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        let Some(Task { partitions, positions, .. }) = self.task.take() else { return Ok(()) };
        let stored = positions.map_or(Ok(()), |positions| positions.close(&partitions));
        self.source.close(&partitions).and(stored)
    }
}

impl<S: Source> Task<S> {
    fn open(source: &mut S, context: &Context, out: &mut Out) -> Result<Self> {
        let (options, metrics) = (source.options(), Metrics::new(context));
        let listing_request = Arc::new(ListingRequest { is_made: false.into(), waker: out.waker() });
        let task = (context.task_index(), context.task_count());
        let mut partitions = Partitions::new(task, Arc::clone(&listing_request).into());
        let outage = Outage::new(&metrics);
        source.open(context, &mut partitions)?;
        let listing = source.list(&mut partitions)?;
        // Input that ends is read whole by each run.
        let restore = || Positions::restore(context, listing != Listing::Final, &mut partitions);
        let has_dead_letters = context.graph().has_reader(context.component_id(), DEAD_LETTER_STREAM);
        let mut task = Self {
            positions: (!options.stores_positions).then(restore).transpose()?,
            partitions,
            is_checkpointed: context.is_checkpointed(),
            policy: Policy { options, has_dead_letters },
            retries: Schedule::default(),
            acks: 0,
            has_read_all: false,
            current: None,
            origins: None,
            timed_out: BTreeSet::new(),
            component: context.component_id().to_owned(),
            skipped: ComponentSettings::read(context.config())?.skipped_records,
            listing: Listing::Current,
            is_listing_failing: false,
            next_listing: Instant::now() + options.poll_interval,
            listing_time: Duration::ZERO,
            listing_request,
            outage,
            metrics,
        };
        task.note_listing(listing, out);
        out.wake_at(task.next_listing);
        Ok(task)
    }

    fn list(&mut self, source: &mut S, now: Instant, out: &mut Out) -> Result<()> {
        let listing = source.list(&mut self.partitions);
        self.positions.iter_mut().for_each(|positions| positions.apply(&mut self.partitions));
        self.note_listing(listing.as_ref().map_or(self.listing, |&listing| listing), out);
        let was_failing = std::mem::replace(&mut self.is_listing_failing, listing.is_err());
        if was_failing && listing.is_ok() {
            self.outage.recovered();
        }
        let pause = listing.err().map_or(Ok(Duration::ZERO), |error| self.note_outage(error, out))?;
        if now < self.next_listing {
            return Ok(());
        }
        // However many partitions there are, listing them takes only a fifth of the time. One slow listing
        // does not put off the next.
        let usual_time = std::mem::replace(&mut self.listing_time, now.elapsed()).min(self.listing_time);
        self.next_listing = now + self.policy.options.poll_interval.max(pause).max(usual_time * 5);
        self.partitions.compact();
        self.metrics.pending.set(self.partitions.totals.records as f64);
        self.positions.as_mut().map_or(Ok(()), |positions| positions.save(&self.partitions))
    }

    fn note_listing(&mut self, listing: Listing, out: &mut Out) {
        let was_partial = std::mem::replace(&mut self.listing, listing) == Listing::Partial;
        if listing == Listing::Partial && !was_partial {
            out.partition(UNLISTED, Status::Behind);
        }
        self.partitions.publish(out);
        if listing != Listing::Partial && was_partial {
            out.partition(UNLISTED, Status::Ended);
        }
    }

    /// Returns the pause before the next try.
    fn note_outage(&mut self, error: Error, out: &Out) -> Result<Duration> {
        if error.is::<Restart>() {
            return Err(error);
        }
        Ok(self.outage.failed(error, |error| out.report_error(error)))
    }

    /// Looks for a partition with records to emit, and says whether there is one.
    #[cold]
    fn read(&mut self, source: &mut S, out: &mut Out) -> Result<bool> {
        self.current = None;
        let (mut pending, poll_interval) = (Vec::new(), self.policy.options.poll_interval);
        while self.current.is_none()
            && self.has_room()
            && let Some(slot) =
                source.next_partition(&mut self.partitions).and_then(|it| self.partitions.slot(&it))
            && !pending.contains(&slot)
            && !self.partitions.entries[slot].is_backing_off()
        {
            let entry = &mut self.partitions.entries[slot];
            let read = checked_read(source, &entry.name, &entry.position);
            if !matches!(read, Err(_) | Ok(Read::Pending)) && std::mem::take(&mut entry.is_failing) {
                self.outage.recovered();
            }
            match read {
                Ok(Read::Records(batch)) if !batch.is_empty() || batch.position(0) != entry.position => {
                    self.metrics.records.add(batch.len() as u64);
                    self.metrics.bytes.add(batch.bytes() as u64);
                    self.origins = origins_of(&batch, &entry.name, &mut entry.origins, out);
                    self.partitions.push(slot, batch);
                    self.current = Some(slot);
                }
                Ok(Read::Pending) => pending.push(slot),
                Ok(Read::Records(_) | Read::CaughtUp) => self.rest(slot, Status::CaughtUp, poll_interval),
                Ok(Read::Ended) => self.partitions.set_status_of(slot, Status::Ended),
                Err(error) => {
                    entry.is_failing = true;
                    let pause = self.note_outage(error, out)?;
                    self.rest(slot, Status::Behind, pause);
                    break;
                }
            }
            // Or very many slow reads would keep acks and checkpoints waiting.
            if Instant::now() >= self.next_listing {
                break;
            }
        }
        self.partitions.publish(out);
        if let Some(slot) = self.current {
            out.partition(self.partitions.entries[slot].id, Status::Reading);
        } else if self.listing == Listing::Final && self.partitions.unended == 0 {
            self.finish(out);
        }
        Ok(self.current.is_some())
    }

    fn rest(&mut self, slot: usize, status: Status, pause: Duration) {
        self.partitions.set_status_of(slot, status);
        self.partitions.entries[slot].rests_until = Some(Instant::now() + pause);
    }
}

/// Reads, and names the place in an error. The sources that have offsets name their own files and partitions.
fn checked_read<S: Source>(
    source: &mut S,
    partition: &S::Partition,
    from: &Position<S>,
) -> Result<Read<S::Batch>> {
    let read = source.read(partition, from);
    if S::Batch::HAS_OFFSETS {
        return read;
    }
    let read = match read {
        Ok(Read::Records(batch)) if !batch.is_empty() && batch.position(batch.len()) == *from => {
            Err(anyhow!("its records end where they began; give each the position that follows it"))
        }
        Err(error) if error.is::<BadRecord>() => {
            Err(error.context("to set a record aside, use `Tuples::refuse`"))
        }
        read => read,
    };
    read.with_context(|| format!("cannot read the partition `{partition}` at {}", serde_json::json!(from)))
}
