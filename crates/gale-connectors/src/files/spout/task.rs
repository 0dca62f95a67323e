//! One task at work: it emits the lines of its blocks, and sees each through to its ack.

use std::io::{self, ErrorKind};
use std::mem::take;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use gale_engine::state::Fenced;
use gale_engine::{Context, Failure, Restart, SpoutCollector};
use gale_model::value::Value;

use super::output::Line;
use super::partitions::Partitions;
use super::positions::{self, Keeper, Position, Saved, Share};
use super::shelf::{Shelf, Trouble};
use super::source::Source;
use super::{DEAD_LETTER_STREAM, FileSource};
use crate::files::lines::{Block, Mark};
use crate::files::patterns::Patterns;
use crate::kit::retry::{Fate, History, Policy, Schedule};
use crate::kit::{Metrics, Outage};

const SAVE_INTERVAL: Duration = Duration::from_secs(1);
/// Each look at a remote store is a request, which S3 charges for.
const SHORTEST_REMOTE_POLL_MS: u32 = 1000;

pub(super) type Out = SpoutCollector<LineId>;

/// What a [`FileSpout`](super::FileSpout) knows an emitted line by.
pub struct LineId(Id);

enum Id {
    First { slot: u32, line: Range<u32> },
    Again(Box<Failed>),
}

/// A copy of a line, since its file may be gone by the time of the replay.
struct Failed {
    source: u64,
    /// Held until the line is acked or dropped.
    mark: Mark,
    path: Arc<str>,
    offset: u64,
    bytes: Box<[u8]>,
    history: History,
}

/// A block with lines still to be emitted or settled.
struct Flight {
    block: Block,
    source: u64,
    path: Arc<str>,
    open_lines: usize,
}

pub struct Task {
    options: FileSource,
    shelf: Shelf,
    /// With checkpoints there is none.
    keeper: Option<Keeper>,
    partitions: Partitions,
    flights: Vec<Option<Flight>>,
    free_slots: Vec<usize>,
    /// The slot of the block that is being emitted.
    current: Option<usize>,
    unacked_bytes: usize,
    retries: Schedule<Box<Failed>>,
    policy: Policy,
    acks: u64,
    /// Lines emitted since the metrics were last told.
    uncounted: u64,
    next_scan: Instant,
    next_read: Instant,
    next_save: Instant,
    scratch: String,
    outage: Outage,
    metrics: Metrics,
}

impl Task {
    pub fn open(options: &FileSource, context: &Context, out: &mut Out) -> Result<Self> {
        let patterns = Patterns::new(&options.paths, context.submit_dir(), &options.remote)?;
        let (has_remote, mut options) = (patterns.has_remote(), options.clone());
        if has_remote {
            options.poll_ms = options.poll_ms.max(SHORTEST_REMOTE_POLL_MS);
        }
        let resumes = options.resume.unwrap_or(options.follow);
        let (keeper, stored) = if context.is_checkpointed() {
            ensure!(
                options.follow || !resumes,
                "with checkpoints, `resume` needs `follow`: a job whose input has ended starts afresh"
            );
            (None, positions::restore(context, resumes)?)
        } else {
            Keeper::open(context, resumes).map(|(keeper, stored)| (Some(keeper), stored))?
        };
        let mut shelf = Shelf::open(&options, patterns, Share::of(context), stored);
        let Trouble { outages, errors, .. } = &mut shelf.trouble;
        let is_refusal = |it: &io::Error| has_remote && it.kind() == ErrorKind::PermissionDenied;
        if !options.follow || errors.first().and_then(|error| error.downcast_ref()).is_some_and(is_refusal) {
            errors.drain(..).chain(outages.drain(..)).next().map_or(Ok(()), Err)?;
        }
        let mut partitions = Partitions::new(options.follow);
        partitions.update_all(&shelf, out);
        let (metrics, now) = (Metrics::new(context), Instant::now());
        out.wake_at(now);
        Ok(Self {
            policy: Policy::new(context, options.max_retries),
            options,
            shelf,
            keeper,
            partitions,
            flights: Vec::new(),
            free_slots: Vec::new(),
            current: None,
            unacked_bytes: 0,
            retries: Schedule::<Box<Failed>>::new(|line| (line.source, line.offset)),
            acks: 0,
            uncounted: 0,
            next_scan: now,
            next_read: now,
            next_save: now,
            scratch: String::new(),
            outage: Outage::new(&metrics),
            metrics,
        })
    }

    #[inline]
    pub fn next_tuple(&mut self, out: &mut Out) {
        if let Some(failed) = self.retries.pop_due() {
            return self.replay(failed, out);
        }
        while !self.emit_next(out) && self.load(out) {}
    }

    /// Says whether it has emitted.
    #[inline]
    fn emit_next(&mut self, out: &mut Out) -> bool {
        while let Some(slot) = self.current {
            let flight = self.flights[slot].as_mut().expect("the current block has its slot");
            let Some(line) = flight.block.next() else {
                self.current = None;
                self.land_if_settled(slot);
                break;
            };
            flight.open_lines += 1;
            self.uncounted += 1;
            let id = Id::First { slot: slot as u32, line: line.start as u32..line.end as u32 };
            let (fields, offset) = (&self.options.fields, flight.block.offset(line.start));
            match flight.block.decode(line, self.options.encoding, &mut self.scratch) {
                Ok(value) => out.emit_with_id(Line { fields, value, path: &flight.path, offset }, LineId(id)),
                Err(error) => {
                    let failed = self.detach(id);
                    self.give_up(failed, error.to_string(), out);
                    let Some(dead_letter) = self.retries.pop_due() else { continue };
                    self.replay(dead_letter, out);
                }
            }
            return true;
        }
        false
    }

    /// Says whether there is a new block.
    #[cold]
    fn load(&mut self, out: &mut Out) -> bool {
        let may_read = self.retries.has_room(self.unacked_bytes)
            && self.shelf.has_turns()
            && Instant::now() >= self.next_read;
        let found = if may_read { self.shelf.read() } else { None };
        self.partitions.turn_to(found.as_ref().map(|&(source, _)| source), &self.shelf, out);
        if (may_read || !self.shelf.has_turns()) && !self.options.follow {
            self.report_trouble(out);
        }
        let Some((source, block)) = found else {
            if !self.options.follow
                && !self.shelf.has_turns()
                && let Some(failed) = self.retries.finish(out)
            {
                self.replay(failed, out);
            }
            return false;
        };
        self.unacked_bytes += block.bytes().len();
        self.metrics.bytes.add(block.end().offset - block.start().offset);
        let slot = self.free_slots.pop().unwrap_or(self.flights.len());
        self.flights.resize_with(self.flights.len().max(slot + 1), || None);
        let path = self.shelf.sources[&source].at.path.as_str().into();
        (self.flights[slot], self.current) =
            (Some(Flight { block, source, path, open_lines: 0 }), Some(slot));
        true
    }

    fn replay(&mut self, mut failed: Box<Failed>, out: &mut Out) {
        failed.history.note_replay(self.acks);
        let (bytes, path, offset) = (failed.bytes.clone(), Arc::clone(&failed.path), failed.offset);
        let decoded = failed.mark.units.decode(&bytes, self.options.encoding, &mut self.scratch);
        let (value, cause) = (decoded.unwrap_or(Value::Bytes(&bytes)), failed.history.cause_of_death.clone());
        let id = LineId(Id::Again(failed));
        match cause {
            None => out.emit_with_id(Line { fields: &self.options.fields, value, path: &path, offset }, id),
            Some(cause) => {
                _ = out.stream(DEAD_LETTER_STREAM).emit_with_id((&*path, offset, value, cause), id)
            }
        }
    }

    #[inline]
    pub fn ack(&mut self, LineId(id): LineId) {
        self.acks += 1;
        match id {
            Id::First { slot, .. } => self.settle(slot as usize),
            Id::Again(failed) => self.forget(&failed),
        }
    }

    pub fn fail(&mut self, LineId(id): LineId, out: &mut Out) {
        let mut failed = self.detach(id);
        let fate = self.policy.after_failure(&mut failed.history, out.failure(), self.acks);
        let (path, offset, failures) = (&failed.path, failed.offset, failed.history.failures);
        let Fate::Retry(delay) = fate else {
            return self.give_up(failed, format!("it has failed {failures} times"), out);
        };
        if out.failure() != Failure::Lost && failed.history.is_worth_reporting() {
            out.report_error(anyhow!("the line at byte {offset} of {path} has failed {failures} times"));
        }
        self.retries.retry(failed, delay, out);
    }

    /// Takes a line out of its block, which need not wait for it.
    #[cold]
    fn detach(&mut self, id: Id) -> Box<Failed> {
        let (slot, line) = match id {
            Id::First { slot, line } => (slot as usize, line.start as usize..line.end as usize),
            Id::Again(failed) => return failed,
        };
        let Flight { block, source, path, .. } =
            self.flights[slot].as_ref().expect("an open line has its block");
        let failed = Box::new(Failed {
            source: *source,
            mark: *block.start(),
            path: Arc::clone(path),
            offset: block.offset(line.start),
            bytes: block.bytes()[line].into(),
            history: History::default(),
        });
        self.unacked_bytes += failed.bytes.len();
        self.shelf.sources.entry(failed.source).and_modify(|source| source.hold(&failed.mark));
        self.settle(slot);
        failed
    }

    #[cold]
    fn give_up(&mut self, mut failed: Box<Failed>, cause: String, out: &mut Out) {
        self.metrics.bad_records.add(1);
        let place = format!("the line at byte {} of {}", failed.offset, failed.path);
        out.report_error(anyhow!("{place}: {cause}"));
        if self.policy.has_dead_letters {
            failed.history.cause_of_death = Some(cause);
            self.retries.add_due(failed);
        } else {
            out.report_loss(format_args!("{place} was dropped: {cause}"));
            self.forget(&failed);
        }
    }

    fn forget(&mut self, failed: &Failed) {
        self.unacked_bytes -= failed.bytes.len();
        self.release(failed.source, &failed.mark);
    }

    fn release(&mut self, source: u64, mark: &Mark) {
        self.shelf.sources.entry(source).and_modify(|source| source.release(mark));
    }

    #[inline]
    fn settle(&mut self, slot: usize) {
        let flight = self.flights[slot].as_mut().expect("an open line has its block");
        flight.open_lines -= 1;
        if flight.open_lines == 0 && self.current != Some(slot) {
            self.land_if_settled(slot);
        }
    }

    fn land_if_settled(&mut self, slot: usize) {
        if let Some(Flight { block, source, .. }) =
            self.flights[slot].take_if(|flight| flight.open_lines == 0)
        {
            self.unacked_bytes -= block.bytes().len();
            self.free_slots.push(slot);
            self.release(source, block.start());
        }
    }

    fn positions(&self) -> Vec<Position> {
        let current = self.current.and_then(|slot| self.flights[slot].as_ref());
        let settled = current.filter(|flight| flight.open_lines == 0);
        let position = |(&number, source): (&u64, &Source)| match settled {
            // A drain stops in the middle of a block, and must repeat none of it.
            Some(flight) if flight.source == number && source.has_one_hold() => {
                Position { mark: flight.block.mark(), ..source.at.clone() }
            }
            _ => source.acked(),
        };
        self.shelf.sources.iter().map(position).collect()
    }

    /// With checkpoints no line waits for a retry, so all before these places has been emitted.
    pub fn emitted(&self) -> Saved {
        let current = self.current.and_then(|slot| self.flights[slot].as_ref());
        let position = |(&number, source): (&u64, &Source)| {
            source.emitted(current.filter(|flight| flight.source == number).map(|flight| flight.block.mark()))
        };
        Saved::Files(self.shelf.sources.iter().map(position).collect())
    }

    fn report_trouble(&mut self, out: &mut Out) {
        let Trouble { outages, errors, losses } = take(&mut self.shelf.trouble);
        errors.into_iter().for_each(|error| out.report_error(error));
        for loss in losses {
            out.report_error(anyhow!("{loss}"));
            out.report_loss(loss);
        }
        match outages.first() {
            None => self.outage.recovered(),
            Some(cause) => {
                let pause = self.outage.failed(cause, |error| out.report_error(error));
                self.next_read = Instant::now() + if self.options.follow { Duration::ZERO } else { pause };
            }
        }
    }

    /// Scans here, so that rotation is seen also while the spout is held back.
    pub fn wake(&mut self, out: &mut Out) -> Result<()> {
        let now = Instant::now();
        self.retries.advance(now);
        if self.options.follow && now >= self.next_scan {
            self.shelf.scan();
            self.partitions.update_all(&self.shelf, out);
            self.report_trouble(out);
            // With very many files, scans still take only a tenth of the time.
            self.next_scan = now + Duration::from_millis(self.options.poll_ms.into()).max(now.elapsed() * 10);
        }
        let mut saved = Ok(());
        if now >= self.next_save {
            self.next_save = now + SAVE_INTERVAL;
            self.metrics.records.add(take(&mut self.uncounted));
            let open_lines: usize = self.flights.iter().flatten().map(|flight| flight.open_lines).sum();
            self.metrics.pending.set((open_lines + self.retries.waiting()) as f64);
            if let Some(mut keeper) = self.keeper.take() {
                saved = keeper.save(self.positions());
                self.keeper = Some(keeper);
            }
        }
        let times =
            [Some(self.next_save), self.options.follow.then_some(self.next_scan), self.retries.next_time()];
        times.into_iter().flatten().for_each(|time| out.wake_at(time));
        saved.map_err(|error| if error.is::<Fenced>() { Restart::because(error) } else { error })
    }

    pub fn close(self) -> Result<()> {
        self.metrics.records.add(self.uncounted);
        let positions = self.positions();
        self.keeper.map_or(Ok(()), |keeper| keeper.close(positions))
    }
}
