//! The one path by which every tuple is encoded, routed and written.

mod foreign;

use std::cell::Cell;
use std::mem::take;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{anyhow, bail, ensure};
use gale_model::assignment::TaskId;
use gale_model::graph::DEFAULT_STREAM;
use gale_model::time::TimeReader;
use gale_model::validate::listed;
use gale_model::value::{Encoded, Row, Values};

use super::route::{self, Choice, Route, Target};
use crate::api::tuple::Schema;
use crate::executor::TaskEnvironment;
use crate::flow::mail::SenderId;
use crate::flow::output::Output;
use crate::flow::record::{self, Ack, Header, MAX_RECORD_BYTES, ORIGIN_BYTES, Root, Verdict, edge_at};
use crate::metrics::Tally;
use crate::origin::OriginId;
use crate::shared::random;
use crate::time::RecentTimes;
use crate::{Error, Result, Tuple};

/// The encoding buffer of one huge tuple is not kept.
const KEPT_SCRATCH_BYTES: usize = 1 << 20;
const NO_STREAM: usize = u16::MAX as usize;
const COUNTS_INTERVAL: Duration = Duration::from_millis(10);

/// A tuple's part in one tree.
pub struct Link {
    pub root: Root,
    /// What its ack will report: its own edge, XORed with those of the tuples anchored to it.
    pub edges: Cell<u64>,
}

impl Link {
    #[inline]
    pub fn new(root: Root, edges: u64) -> Self {
        Self { root, edges: Cell::new(edges) }
    }

    #[inline(always)]
    pub fn add(&self, edges: u64) {
        self.edges.set(self.edges.get() ^ edges);
    }

    #[inline]
    pub fn report(&self, verdict: Verdict) -> Ack {
        let edges = if verdict == Verdict::Progress { self.edges.get() } else { 0 };
        Ack { verdict, root: self.root, edges }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Address<'a> {
    pub stream: Option<&'a str>,
    pub task: Option<TaskId>,
}

/// Sees each emit, with its direct target and its trees.
pub type Tap = Arc<dyn Fn(&Tuple, Option<TaskId>, &[Link]) + Send + Sync>;

pub struct Outlet {
    scratch: Vec<u8>,
    counts_due: Instant,
    router: Router,
}

struct Router {
    streams: Vec<StreamRoutes>,
    /// The default stream's index, or [`NO_STREAM`] while a tap needs its tuples to take the full route.
    shortcut_stream: usize,
    default_stream: Option<usize>,
    /// The stream of the latest emit that did not take the shortcut.
    routed_stream: usize,
    tally: Tally,
    /// The latest event times that were emitted since they were last taken.
    times: RecentTimes,
    first_task: TaskId,
    component: usize,
    tap: Option<Tap>,
    /// As in Storm, an emit that no bolt reads may have any number of values. In a test kit, the test reads it.
    checks_unread_emits: bool,
    writer: RecordWriter,
    /// The targets of the latest emit.
    chosen: Vec<TaskId>,
}

struct StreamRoutes {
    schema: Arc<Schema>,
    field_count: usize,
    is_direct: bool,
    /// The position and the reader of the event time, if this stream is stamped.
    time: Option<Box<(usize, TimeReader)>>,
    /// Shortcut emits that are not yet in the tally, each of which made one copy. They are counted here because the
    /// shortcut has this struct in the cache already.
    shortcuts: u64,
    routes: Vec<Route>,
}

struct RecordWriter {
    output: Output,
    /// Counts, from a random start, the edges that belong to no record.
    edges_made: u64,
    /// What the next tuples carry, if `origin_bytes` is not 0.
    origin: OriginId,
    origin_bytes: usize,
}

impl Outlet {
    pub fn new(env: &TaskEnvironment, is_handle: bool, overdraft: u64) -> Self {
        let id = SenderId { executor: env.executor, is_handle };
        let output = Output::new(Arc::clone(&env.shared), env.incarnation(), id, overdraft);
        let component = env.component();
        let mut streams: Vec<_> = (component.streams.iter().enumerate())
            .map(|(index, schema)| StreamRoutes {
                schema: Arc::clone(schema),
                field_count: schema.fields.len(),
                is_direct: false,
                time: component.time.stamps.get(&index).cloned().map(Box::new),
                shortcuts: 0,
                routes: Vec::new(),
            })
            .collect();
        for subscription in &component.subscriptions {
            let route = Route::new(subscription, &output);
            streams[subscription.stream].is_direct |= matches!(route.choice, Choice::Direct);
            streams[subscription.stream].routes.push(route);
        }
        let router = Router {
            streams,
            shortcut_stream: NO_STREAM,
            default_stream: component.stream_index(DEFAULT_STREAM),
            routed_stream: NO_STREAM,
            tally: Tally::new(component),
            times: RecentTimes::default(),
            first_task: component.tasks.start,
            component: env.component_index(),
            tap: env.tap.clone(),
            checks_unread_emits: env.tap.is_some() && !component.settings.debug,
            writer: RecordWriter {
                output,
                edges_made: random(),
                origin: OriginId::default(),
                origin_bytes: if env.shared.plan.has_origins { ORIGIN_BYTES } else { 0 },
            },
            chosen: Vec::new(),
        };
        Self { scratch: Vec::new(), counts_due: Instant::now(), router }
    }

    /// Sends a tuple that joins the trees of `links`, adds its edges to those, and returns its size.
    #[inline]
    pub fn emit(&mut self, from: TaskId, to: Address, links: &[Link], values: impl Values) -> Result<usize> {
        self.router.chosen.clear();
        self.router.routed_stream = NO_STREAM;
        let row = values.to_row(&mut self.scratch)?;
        self.router.route(from, to, links, row)?;
        Ok(row.as_bytes().len())
    }

    /// As [`emit`](Self::emit) on the default stream, without noting the targets.
    #[inline(always)]
    pub fn emit_plainly(&mut self, from: TaskId, links: &[Link], values: impl Values) -> Result<usize> {
        if let Some(blob) = values.as_lone_blob()
            && self.router.try_shortcut(from, links, blob)
        {
            return Ok(blob.size());
        }
        self.encode_and_emit(from, links, values)
    }

    #[inline]
    fn encode_and_emit(&mut self, from: TaskId, links: &[Link], values: impl Values) -> Result<usize> {
        let row = values.to_row(&mut self.scratch)?;
        if !self.router.try_shortcut(from, links, row) {
            self.router.chosen.clear();
            self.router.route(from, Address::default(), links, row)?;
        }
        Ok(row.size())
    }

    /// Turns the shortcut off while the default stream is tapped. Call it before each slice of work.
    #[inline]
    pub fn start_slice(&mut self) {
        let Router { tap, writer, component, default_stream, shortcut_stream, .. } = &mut self.router;
        let is_unseen =
            |&stream: &usize| tap.is_none() && !writer.output.shared.taps.is_watched(*component, stream);
        *shortcut_stream = default_stream.filter(is_unseen).unwrap_or(NO_STREAM);
    }

    /// The position of the default stream, or of that of the latest [`emit`](Self::emit). One that was not
    /// declared is out of range.
    #[inline(always)]
    pub fn stream_position(&self, is_default: bool) -> u16 {
        let Router { default_stream, routed_stream, .. } = self.router;
        (if is_default { default_stream.unwrap_or(NO_STREAM) } else { routed_stream }) as u16
    }

    pub fn origin(&self) -> OriginId {
        self.router.writer.origin
    }

    #[inline(always)]
    pub fn set_origin(&mut self, origin: OriginId) {
        self.router.writer.origin = origin;
    }

    pub fn times(&mut self) -> &mut RecentTimes {
        &mut self.router.times
    }

    /// The tasks that got the latest emit.
    pub fn chosen(&self) -> &[TaskId] {
        &self.router.chosen
    }

    #[inline]
    pub fn new_edge(&mut self) -> u64 {
        self.router.writer.new_edge()
    }

    #[inline]
    pub fn output(&mut self) -> &mut Output {
        &mut self.router.writer.output
    }

    #[inline]
    pub fn tally(&mut self) -> &mut Tally {
        &mut self.router.tally
    }

    pub fn publish_counts_if_stale(&mut self, now: Instant) {
        if now >= self.counts_due {
            self.counts_due = now + COUNTS_INTERVAL;
            self.publish_counts();
        }
    }

    fn publish_counts(&mut self) {
        let Router { writer: RecordWriter { output, .. }, streams, tally, .. } = &mut self.router;
        for (stream, figures) in streams.iter_mut().zip(&mut tally.outputs) {
            figures.emitted += stream.shortcuts;
            figures.transferred += take(&mut stream.shortcuts);
        }
        output.shared.meters[output.sender.id.executor].take_in(tally);
    }

    /// Sends and publishes everything, as before a pause.
    pub fn ship(&mut self) {
        self.publish_counts();
        self.output().ship();
        if self.scratch.capacity() > KEPT_SCRATCH_BYTES {
            self.scratch = Vec::new();
        }
    }

    /// Whether a spout should wait for credit before it is polled again.
    #[inline]
    pub fn is_starved(&mut self) -> bool {
        self.output().may_be_exhausted && self.router.is_starved()
    }

    /// After this long, a starved spout may be able to steer round the task that holds it up.
    pub fn patience_left(&self) -> Option<Duration> {
        route::patience_left(&self.router.writer.output)
    }
}

impl Router {
    /// Most streams have one subscriber, by shuffle or by fields. For those this does all that
    /// [`route`](Self::route) would, in a third of the instructions.
    #[inline(always)]
    fn try_shortcut(&mut self, from: TaskId, links: &[Link], row: impl Encoded) -> bool {
        match links {
            [] => self.shortcut(from, &[], row),
            [link] => self.shortcut(from, std::array::from_ref(link), row),
            _ => false,
        }
    }

    #[inline(always)]
    fn shortcut<const LINKS: usize>(
        &mut self,
        from: TaskId,
        links: &[Link; LINKS],
        row: impl Encoded,
    ) -> bool {
        let Some(stream) = self.streams.get_mut(self.shortcut_stream) else { return false };
        let ([Route { targets, choice }], true) =
            (&mut stream.routes[..], row.value_count() == stream.field_count)
        else {
            return false;
        };
        let target = match choice {
            Choice::Shuffle { next } => route::shuffle(targets, next, &mut self.writer.output),
            Choice::Fields { key } => route::by_key(targets, key, row),
            _ => return false,
        };
        let header = Header::new(self.shortcut_stream, (from - self.first_task) as usize, LINKS, row);
        self.writer.copy(target, header, links, row);
        stamp(&mut self.times, stream.time.as_deref(), row);
        stream.shortcuts += 1;
        true
    }

    #[inline(never)]
    fn route(&mut self, from: TaskId, to: Address, links: &[Link], row: Row) -> Result<()> {
        let id = to.stream.unwrap_or(DEFAULT_STREAM);
        let Some(index) = self.streams.iter().position(|stream| stream.schema.stream == id) else {
            return Err(self.undeclared(id));
        };
        self.routed_stream = index;
        let stream = &mut self.streams[index];
        if stream.routes.is_empty() && row.len() != stream.field_count && !self.checks_unread_emits {
            self.tally.outputs[index].emitted += 1;
            return Ok(());
        }
        stream.check(to, links, row)?;
        let tuple = Tuple { row, schema: &stream.schema, source_task: from };
        if let Some(tap) = &self.tap {
            tap(&tuple, to.task, links);
        }
        if let taps = &self.writer.output.shared.taps
            && taps.is_watched(self.component, index)
        {
            taps.offer(self.component, index, &tuple);
        }
        let header = Header::new(index, (from - self.first_task) as usize, links.len(), row);
        for route in &mut stream.routes {
            let first = self.chosen.len();
            route.choose(&tuple, to.task, &mut self.writer.output, &mut self.chosen)?;
            for &task in &self.chosen[first..] {
                let stray = || anyhow!("a custom grouping chose task {task}, which is not among its targets");
                self.writer.copy(route.find(task).ok_or_else(stray)?, header, links, row);
                self.tally.outputs[index].transferred += 1;
            }
        }
        stamp(&mut self.times, stream.time.as_deref(), row);
        self.tally.outputs[index].emitted += 1;
        Ok(())
    }

    #[cold]
    fn undeclared(&self, stream: &str) -> Error {
        let declared = listed(self.streams.iter().map(|stream| &stream.schema.stream));
        anyhow!("emit on stream `{stream}`, which is not declared (declared: {declared})")
    }

    fn is_starved(&mut self) -> bool {
        let output = &mut self.writer.output;
        output.may_be_exhausted = (0..output.sender.channels.len()).any(|lane| !output.has_credit(lane));
        output.may_be_exhausted
            && self.streams.iter().flat_map(|stream| &stream.routes).any(|route| route.is_starved(output))
    }
}

/// Notes the row's event time. An invalid time is skipped here, and reported by the bolt that reads
/// it.
#[inline(always)]
fn stamp(times: &mut RecentTimes, field: Option<&(usize, TimeReader)>, row: impl Encoded) {
    if let Some(time) = field.and_then(|(position, reader)| row.time_at(*position, reader)) {
        times.push(time);
    }
}

impl StreamRoutes {
    #[inline]
    fn check(&self, to: Address, links: &[Link], row: Row) -> Result<()> {
        let Self { schema, field_count, .. } = self;
        let (values, fields) = (row.len(), &schema.fields);
        ensure!(values == *field_count, "emit of {values} values on {schema}, whose fields are {fields:?}");
        ensure!(
            record::record_size(links.len(), row) + ORIGIN_BYTES < MAX_RECORD_BYTES,
            "emit with too many anchors"
        );
        let subscribes = |task| self.is_direct && self.routes.iter().any(|route| route.find(task).is_some());
        match to.task {
            None if self.is_direct => {
                bail!("{schema} has a direct subscriber, so an emit must name its task")
            }
            Some(task) if !self.routes.is_empty() && !subscribes(task) => {
                bail!("direct emit to task {task}, which has no direct grouping on {schema}")
            }
            _ => Ok(()),
        }
    }
}

impl RecordWriter {
    #[inline(always)]
    fn copy(&mut self, target: Target, header: Header, links: &[Link], row: impl Encoded) {
        let (size, OriginId(origin)) = (record::record_size(links.len(), row), self.origin);
        let header = header.with_target(target.place).longer_by(self.origin_bytes);
        let end = self.output.append(
            target.lane.into(),
            size + self.origin_bytes,
            #[inline(always)]
            |out| {
                let (record, rest) = out.split_at_mut(size);
                record::write(record, header, links.iter().map(|link| link.root), row);
                if let Some(slot) = rest.first_chunk_mut() {
                    *slot = origin.to_le_bytes();
                }
            },
        );
        // A dropped tuple gets an edge too. Nobody will ack it, so its trees cannot complete without it.
        let edge = end.map_or_else(|| self.new_edge(), edge_at);
        links.iter().for_each(|link| link.add(edge));
    }

    #[inline]
    fn new_edge(&mut self) -> u64 {
        self.edges_made = self.edges_made.wrapping_add(1);
        edge_at(self.edges_made)
    }
}
