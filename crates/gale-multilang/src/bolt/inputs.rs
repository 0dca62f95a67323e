//! The tuples that a bolt's child was given, and what its messages do to them.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow};
use foldhash::HashMap;
use gale_engine::{Collector, Receipt, Tuple, fingerprint};
use gale_model::value::{Row, Value};

use super::window::Window;
use crate::child::Outbox;
use crate::protocol::{Emit, Input, Message, Raw};

const SYSTEM_TASK: i64 = -1;
/// Ticks and heartbeats share this id. It is in no tree, so a child may settle it as often as it likes.
const SYSTEM_ID: i64 = -1;
const BATCH_FAILED: &str = "the child failed it with others, after an error";

pub struct Inputs {
    pub window: Window,
    /// Whether the child asks which tasks its emits reach, and so waits for Gale after each.
    pub waits_for_tasks: bool,
    /// The time of the latest exchange.
    pub now: Instant,
    /// A tuple's id is this plus its number, so that ids differ between children as they do in Storm.
    id_base: i64,
    unsettled: HashMap<i64, Unsettled>,
    anchors: Vec<i64>,
    /// What the child has reported since it last settled a tuple. It is the cause of the next that fails.
    latest_error: Option<String>,
    /// Whether the last tuple that the child settled was failed.
    has_just_failed: bool,
    /// Whether it has reported an error while it held several tuples, which an adapter then fails together.
    is_failing_batch: bool,
    /// Whether some inputs are to be given to the child alone.
    may_isolate: bool,
}

struct Unsettled {
    receipt: Receipt,
    sent_at: Instant,
    fingerprint: u64,
    /// Whether the child got it alone, so that it is the cause of a failure.
    is_isolated: bool,
    /// Why an emit that was anchored to it was refused. The child's ack must then fail it.
    refusal: Option<String>,
}

impl Inputs {
    pub fn new(out: &Collector) -> Self {
        Self {
            window: Window::new(),
            waits_for_tasks: false,
            now: Instant::now(),
            id_base: (RandomState::new().hash_one(()) >> 2) as i64,
            unsettled: HashMap::default(),
            anchors: Vec::new(),
            latest_error: None,
            has_just_failed: false,
            is_failing_batch: false,
            may_isolate: out.failed_inputs().has_any_to_isolate(),
        }
    }

    pub fn unsettled(&self) -> usize {
        self.unsettled.len()
    }

    pub fn must_isolate(&self, tuple: &Tuple, out: &Collector) -> bool {
        self.may_isolate && out.failed_inputs().must_isolate(fingerprint(tuple))
    }

    /// Keeps the trees of a busy child's tuples from timing out before the child does, which would replay each.
    pub fn reset_timeouts(&self) {
        self.unsettled.values().for_each(|tuple| tuple.receipt.reset_timeout());
    }

    /// Whether the child has read a tuple and kept it.
    fn holds_tuples(&self) -> bool {
        let first_unread = self.id_base + (self.window.next_number() - self.window.unread()) as i64;
        self.unsettled.keys().any(|&id| id < first_unread)
    }

    pub fn send_tuple(
        &mut self,
        tuple: &Tuple,
        is_isolated: bool,
        outbox: &mut Outbox,
        out: &mut Collector,
    ) -> Result<()> {
        let id = self.id_base + self.window.next_number() as i64;
        let (comp, stream) = (Some(tuple.source_component()), tuple.source_stream());
        let input =
            Input { id, comp, stream, task: tuple.source_task().into(), tuple: Value::List(tuple.values()) };
        outbox.push(&input).context("the tuple cannot be written for the child")?;
        self.window.sent_tuple();
        let (receipt, sent_at, fingerprint) = (out.defer(), self.now, fingerprint(tuple));
        self.unsettled.insert(id, Unsettled { receipt, sent_at, fingerprint, is_isolated, refusal: None });
        Ok(())
    }

    pub fn send_tick(&mut self, rate: Row, outbox: &mut Outbox) -> Result<()> {
        self.window.sent_tuple();
        outbox.push(&system_input(Some("__system"), "__tick", rate))
    }

    pub fn send_heartbeat(&mut self, outbox: &mut Outbox) -> Result<()> {
        self.window.sent_heartbeat(Instant::now());
        outbox.push(&system_input(None, "__heartbeat", Row::default()))
    }

    /// Fails the tuples that the child has had for this long.
    pub fn give_up_older_than(&mut self, age: Duration, out: &mut Collector) {
        let overdue = self.unsettled.extract_if(|_, tuple| self.now - tuple.sent_at >= age);
        let count = overdue.map(|(_, tuple)| out.fail(tuple.receipt)).count();
        if count > 0 {
            tracing::warn!(
                "{count} tuples fail, since the child has neither acked nor failed them in {age:?}; it must \
                 settle each, even with no ackers"
            );
        }
    }

    pub fn handle(&mut self, message: Message, outbox: &mut Outbox, out: &mut Collector) -> Result<()> {
        match message {
            Message::Emit(emit) => self.emit(&emit, outbox, out)?,
            Message::Ack(id) => self.settle(id, true, out),
            Message::Fail(id) => self.settle(id, false, out),
            Message::Sync => self.window.answered(Instant::now()),
            other => {
                let error = other.into_error();
                self.latest_error = Some(format!("{error:#}"));
                self.is_failing_batch = self.unsettled.len() > 1 && self.holds_tuples();
                out.report_error(error);
            }
        }
        Ok(())
    }

    fn settle(&mut self, raw_id: Raw, is_ack: bool, out: &mut Collector) {
        let id = parse_id(raw_id);
        let Some((id, tuple)) = id.and_then(|id| self.unsettled.remove_entry(&id)) else {
            return report_unknown_id(raw_id, "settled", out);
        };
        self.window.has_read((id - self.id_base) as u64);
        self.has_just_failed = !is_ack;
        let reported = self.latest_error.take().filter(|_| !is_ack);
        self.is_failing_batch &= !is_ack;
        if is_ack && tuple.is_isolated {
            out.failed_inputs().stop_isolating(tuple.fingerprint);
        }
        if self.is_failing_batch && !tuple.is_isolated {
            self.may_isolate = true;
            return out.release_to_isolate(
                tuple.receipt,
                tuple.fingerprint,
                reported.as_deref().unwrap_or(BATCH_FAILED),
            );
        }
        match tuple.refusal.or(reported) {
            Some(error) => out.fail_because(tuple.receipt, &error),
            None if is_ack => out.ack(tuple.receipt),
            None => out.fail(tuple.receipt),
        }
    }

    /// Settles what a child that has died or hung leaves behind, so that only the tuple that it was at is charged.
    pub fn abandon(&mut self, cause: &Error, out: &mut Collector) {
        let (holds_tuples, cause) = (self.holds_tuples(), format!("{cause:#}"));
        let mut tuples = Vec::from_iter(self.unsettled.drain());
        tuples.sort_unstable_by_key(|(id, _)| *id);
        // An adapter that exits at an exception fails its tuple first.
        let is_explained = self.has_just_failed && self.latest_error.is_none();
        let suspect = match tuples.last() {
            Some((_, last)) if last.is_isolated => Some(tuples.len() - 1),
            // A child that holds tuples may have stumbled over any of them.
            _ => (!holds_tuples).then_some(0),
        };
        for (position, (_, Unsettled { receipt, fingerprint, .. })) in tuples.into_iter().enumerate() {
            match suspect {
                _ if is_explained => out.release(receipt),
                Some(suspect) if position == suspect => out.fail_as_suspect(receipt, &cause),
                Some(_) => out.release(receipt),
                None => out.release_to_isolate(receipt, fingerprint, &cause),
            }
        }
    }

    fn emit(&mut self, emit: &Emit, outbox: &mut Outbox, out: &mut Collector) -> Result<()> {
        self.anchors.clear();
        let mut add_anchor = |raw_id| {
            match parse_id(raw_id).filter(|id| self.unsettled.contains_key(id)) {
                Some(id) => self.anchors.push(id),
                None => report_unknown_id(raw_id, "anchored to", out),
            }
            Ok(())
        };
        match emit.anchors {
            Some(list) if list.is_list() => list.each(add_anchor, |error| error)?,
            Some(only) => add_anchor(only)?,
            None => {}
        }
        let anchors = self.anchors.iter().map(|id| &self.unsettled[id].receipt);
        let emission = out.stream(&emit.stream).unanchored().anchored(anchors);
        // A plain `emit` would fail the tuple being executed, which the child has yet to see.
        let sent = match emit.task {
            Some(task) => emission.direct(task).try_emit(emit.tuple),
            None => emission.try_emit(emit.tuple),
        };
        let tasks = match sent {
            Ok(tasks) => tasks,
            Err(error) => {
                self.note_refusal(error, out);
                &[]
            }
        };
        self.waits_for_tasks = emit.wants_tasks;
        if emit.wants_tasks { outbox.push(tasks) } else { Ok(()) }
    }

    #[cold]
    fn note_refusal(&mut self, error: Error, out: &Collector) {
        if self.anchors.is_empty() {
            out.report_loss(format_args!("an unanchored tuple was not sent: {error:#}"));
        }
        for &id in &self.anchors {
            self.unsettled.entry(id).and_modify(|tuple| tuple.refusal = Some(format!("{error:#}")));
        }
        out.report_error(error);
    }
}

fn system_input<'a>(comp: Option<&'a str>, stream: &'a str, values: Row<'a>) -> Input<'a> {
    Input { id: SYSTEM_ID, comp, stream, task: SYSTEM_TASK, tuple: Value::List(values) }
}

fn parse_id(id: Raw) -> Option<i64> {
    let Some(word) = id.word() else { return id.scalar()?.read().ok() };
    let (sign, digits) = word.strip_prefix(b"-").map_or((1, word), |digits| (-1, digits));
    let append = |number: i64, &digit: &u8| {
        number.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)?.into())
    };
    Some(sign * digits.iter().try_fold(0, append)?)
}

#[cold]
fn report_unknown_id(id: Raw, deed: &str, out: &Collector) {
    if parse_id(id) != Some(SYSTEM_ID) {
        out.report_error(anyhow!(
            "the child {deed} tuple {id}, which it was not given or has settled already"
        ));
    }
}
