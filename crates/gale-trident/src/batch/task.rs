//! The ordinary bolt that runs a batch bolt: it sorts tuples into batches, and sees when each is whole.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, anyhow};
use foldhash::HashMap;
use gale_engine::{Bolt, Collector, Context, Receipt, Restart, Result, Shape, Streams, Tuple};
use gale_model::assignment::TaskId;
use gale_model::settings::TopologySettings;
use gale_model::value::Values;

use super::collector::{HIDDEN_FIELDS, Sent, split_hidden};
use super::partitioning::task_index_of;
use super::wiring::{Arrival, BatchGroup, REPLY_FIELDS, Wiring, mark_stream, reply_stream};
use super::{BatchBolt, BatchId, MARK_FIELDS, Mark};
use crate::BatchCollector;

pub struct BatchTask<B: BatchBolt> {
    runner: Runner<B>,
    /// By batch group.
    groups: Vec<GroupState<B::Batch>>,
    /// Each stream's index in the wiring's arrivals. The key is the address of the stream's field names, which spares
    /// comparing text for each tuple.
    arrivals: HashMap<usize, usize>,
    message_timeout: Duration,
    has_committed: bool,
}

struct Runner<B> {
    bolt: B,
    wiring: Arc<Wiring>,
    scratch: [Vec<u8>; 2],
    task_index: usize,
    task_count: usize,
}

#[derive(Default)]
struct GroupState<T> {
    /// How many early marks and late marks make a batch whole.
    expected: [usize; 2],
    readers: Vec<TaskId>,
    mark_stream: String,
    is_of_requests: bool,
    takes_requests: bool,
    floor: u64,
    /// By attempt.
    open: HashMap<u64, OpenBatch<T>>,
}

#[derive(Default)]
struct OpenBatch<T> {
    gathered: T,
    sent: Sent,
    received: u64,
    announced: u64,
    marks: [usize; 2],
    receipts: Vec<Receipt>,
    has_failed: bool,
    /// No mark says that a failed DRPC request is over, so one that is still open at two sweeps is dropped.
    was_swept: bool,
}

impl<B: BatchBolt> BatchTask<B> {
    pub fn new(bolt: B, wiring: Arc<Wiring>) -> Self {
        let runner = Runner { bolt, wiring, scratch: Default::default(), task_index: 0, task_count: 1 };
        let (groups, arrivals) = Default::default();
        Self { runner, groups, arrivals, message_timeout: Duration::MAX, has_committed: false }
    }

    fn take_tuple(
        &mut self,
        group: BatchGroup,
        id: BatchId,
        from: Option<usize>,
        tuple: &Tuple,
        out: &mut Collector,
    ) -> Result<()> {
        let state = &mut self.groups[group];
        if id.attempt < state.floor {
            return Ok(());
        }
        let open = state.open.entry(id.attempt).or_default();
        open.received += u64::from(from.is_some());
        if !open.has_failed {
            let scope = CallScope { group, id, input: from, takes_requests: state.takes_requests };
            open.has_failed = !self
                .runner
                .call(scope, &mut open.sent, out, |bolt, out| bolt.execute(&mut open.gathered, tuple, out))?;
        }
        Ok(())
    }

    /// Starts a batch with its one input tuple: the spouts' plans, or a DRPC request's arguments.
    fn start(
        &mut self,
        group: BatchGroup,
        mark: Mark,
        (shape, text): (&Shape, &str),
        out: &mut Collector,
    ) -> Result<()> {
        let (values, mut scratch) = ((text,), Vec::new());
        self.take_tuple(group, mark.id, None, &shape.tuple(values.to_row(&mut scratch)?, TaskId::MAX), out)?;
        self.take_mark(group, mark, false, out)
    }

    fn take_mark(&mut self, group: BatchGroup, mark: Mark, is_late: bool, out: &mut Collector) -> Result<()> {
        let (state, phase, id) = (&mut self.groups[group], usize::from(is_late), mark.id);
        if mark.floor > state.floor {
            state.floor = mark.floor;
            state.open.retain(|&attempt, _| attempt >= mark.floor);
        }
        let receipt = out.defer();
        if id.attempt < state.floor {
            out.fail(receipt);
            return Ok(());
        }
        let open = state.open.entry(id.attempt).or_default();
        open.receipts.push(receipt);
        open.marks[phase] += 1;
        open.announced += mark.tuples;
        // The coordinator commits only after all early marks were acked. If some are missing, this task has restarted
        // and lost the batch.
        open.has_failed |= mark.has_failed || (is_late && open.marks[0] < state.expected[0]);
        if state.is_of_requests && open.sent.return_info.is_empty() {
            open.sent.return_info = mark.note.to_owned();
        } else if is_late && !mark.note.is_empty() {
            open.sent.commit_time = serde_json::from_str(mark.note)?;
        }
        if open.marks[phase] < state.expected[phase] {
            return Ok(());
        }
        let receipts = std::mem::take(&mut open.receipts);
        let has_failed =
            if is_late || state.expected[1] == 0 { self.finish(group, id, out)? } else { open.has_failed };
        receipts
            .into_iter()
            .for_each(|receipt| if has_failed { out.fail(receipt) } else { out.ack(receipt) });
        Ok(())
    }

    /// Returns whether the batch has failed. Readers get their marks either way, so that they let go of it too.
    fn finish(&mut self, group: BatchGroup, id: BatchId, out: &mut Collector) -> Result<bool> {
        let (state, wiring) = (&mut self.groups[group], &self.runner.wiring);
        let OpenBatch { gathered, mut sent, received, announced, has_failed, .. } =
            state.open.remove(&id.attempt).unwrap_or_default();
        if wiring.is_volatile
            && wiring.groups[&group].commits
            && !std::mem::replace(&mut self.has_committed, true)
            && id.txid > 1
        {
            out.report_loss(format_args!("its state is in memory, and lacks the batches before {id}"));
        }
        let scope = CallScope { group, id, input: None, takes_requests: state.takes_requests };
        let has_failed = has_failed
            || received != announced
            || !self.runner.call(scope, &mut sent, out, |bolt, out| bolt.finish(gathered, out))?;
        for &task in &state.readers {
            let tuples = sent.counts.get(task as usize).copied().unwrap_or(0);
            let mark = Mark { tuples, has_failed, ..Mark::new(id, state.floor, &sent.return_info) };
            out.direct(task).stream(&state.mark_stream).emit(mark.values());
        }
        Ok(has_failed)
    }
}

#[derive(Clone, Copy)]
struct CallScope {
    group: BatchGroup,
    id: BatchId,
    input: Option<usize>,
    takes_requests: bool,
}

impl<B: BatchBolt> Runner<B> {
    /// Calls the bolt, and says whether that succeeded. An error fails the batch, and only a `Restart` is returned.
    #[inline]
    fn call(
        &mut self,
        CallScope { group, id, input, takes_requests }: CallScope,
        sent: &mut Sent,
        out: &mut Collector,
        call: impl FnOnce(&mut B, &mut BatchCollector) -> Result<()>,
    ) -> Result<bool> {
        let is_chosen =
            input.is_none() && (takes_requests || task_index_of(id.txid, self.task_count) == self.task_index);
        let (outputs, scratch) = (&self.wiring.outputs, &mut self.scratch);
        let mut collector =
            BatchCollector { out, outputs, scratch, sent, id, error: None, group, input, is_chosen };
        match call(&mut self.bolt, &mut collector).and(collector.error.map_or(Ok(()), Err)) {
            Ok(()) => Ok(true),
            Err(error) if error.is::<Restart>() => Err(error),
            Err(error) => {
                let is_request = self.wiring.groups[&group].is_of_requests;
                let what = if is_request { "a request".to_owned() } else { id.to_string() };
                out.report_error(error.context(format!("{what} failed")));
                Ok(false)
            }
        }
    }
}

impl<B: BatchBolt> Bolt for BatchTask<B> {
    fn declare(&self, streams: &mut Streams) {
        let wiring = &self.runner.wiring;
        for output in &wiring.outputs {
            let fields = HIDDEN_FIELDS.into_iter().chain(output.fields.iter().map(String::as_str));
            streams.declare_stream(&output.stream, fields);
        }
        for (&group, own) in &wiring.groups {
            if !own.readers.is_empty() {
                streams.declare_direct(&mark_stream(group), MARK_FIELDS);
            }
            if own.replies {
                streams.declare_stream(&reply_stream(group), REPLY_FIELDS);
            }
        }
        if !wiring.is_volatile {
            streams.recovers_alone();
        }
    }

    fn prepare(&mut self, context: &Context, out: &mut Collector) -> Result<()> {
        let tasks = |component: &String| context.component_tasks(component).unwrap_or_default();
        for (&group, own) in &self.runner.wiring.groups {
            self.groups.resize_with(group, GroupState::default);
            self.groups.push(GroupState {
                expected: own.senders.each_ref().map(|senders| {
                    senders.iter().map(|sender| sender.as_ref().map_or(1, |all| tasks(all).len())).sum()
                }),
                readers: own.readers.iter().flat_map(tasks).collect(),
                mark_stream: mark_stream(group),
                is_of_requests: own.is_of_requests,
                takes_requests: own.takes_requests,
                ..GroupState::default()
            });
        }
        (self.runner.task_index, self.runner.task_count) = (context.task_index(), context.task_count());
        self.message_timeout = TopologySettings::read(context.config())?.message_timeout;
        self.wake(out)?;
        self.runner.bolt.prepare(context)
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        if input.is_tick() {
            return Ok(());
        }
        let wiring = Arc::clone(&self.runner.wiring);
        let arrival = match self.arrivals.get(&input.fields().as_ptr().addr()) {
            Some(&known) => known,
            None => {
                let (component, stream) = (input.source_component(), input.source_stream());
                let found =
                    wiring.arrivals.iter().position(|known| known.0 == component && known.1 == stream);
                let found = found.ok_or_else(|| anyhow!("`{component}` does not emit batches"))?;
                *self.arrivals.entry(input.fields().as_ptr().addr()).or_insert(found)
            }
        };
        match wiring.arrivals[arrival].2 {
            Arrival::Tuple { group, input: from, ref shape } => {
                let (id, row) = split_hidden(input)?;
                self.take_tuple(group, id, Some(from), &shape.tuple(row, input.source_task()), out)
            }
            Arrival::Mark { group, is_late } => self.take_mark(group, Mark::read(input)?, is_late, out),
            Arrival::Plan { group, ref shape } => {
                let mark = Mark::read(input)?;
                self.start(group, mark, (shape, mark.note), out)
            }
            Arrival::Request { group, ref shape } => {
                let number = fastrand::u64(..1 << 63);
                let id = BatchId { txid: number, attempt: number & !BatchId::REPLAY_BIT };
                let mark = Mark::new(id, 0, input.get(1).context("a request")?);
                self.start(group, mark, (shape, input.get(0)?), out)
            }
        }
    }

    fn wake(&mut self, out: &mut Collector) -> Result<()> {
        for group in self.groups.iter_mut().filter(|group| group.is_of_requests) {
            group.open.retain(|_, open| !std::mem::replace(&mut open.was_swept, true));
            out.wake_at(Instant::now() + 2 * self.message_timeout);
        }
        Ok(())
    }

    fn flush(&mut self, out: &mut Collector) -> Result<()> {
        // Whatever is still open belongs to attempts that failed.
        if out.ending().is_some() {
            self.groups.iter_mut().for_each(|group| group.open.clear());
        }
        Ok(())
    }
}
