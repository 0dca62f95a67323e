//! The tuples that a bolt's child was given, and what its messages do to them.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use foldhash::HashMap;
use gale_engine::{Collector, Receipt, Tuple};
use gale_model::value::{Row, Value};

use super::window::Window;
use crate::child::Outbox;
use crate::protocol::{Emit, Input, Message, Raw};

const SYSTEM_TASK: i64 = -1;
/// Ticks and heartbeats share this id. It is in no tree, so a child may settle it as often as it likes.
const SYSTEM_ID: i64 = -1;

pub struct Inputs {
    pub window: Window,
    /// Whether the child asks which tasks its emits reach, and so waits for Gale after each.
    pub waits_for_tasks: bool,
    /// The time of the latest exchange.
    pub now: Instant,
    /// A tuple's id is this plus its number, so that ids differ between children as they do in Storm.
    id_base: i64,
    unsettled: HashMap<i64, (Receipt, Instant)>,
    anchors: Vec<i64>,
}

impl Inputs {
    pub fn new() -> Self {
        Self {
            window: Window::new(),
            waits_for_tasks: false,
            now: Instant::now(),
            id_base: (RandomState::new().hash_one(()) >> 2) as i64,
            unsettled: HashMap::default(),
            anchors: Vec::new(),
        }
    }

    pub fn unsettled(&self) -> usize {
        self.unsettled.len()
    }

    pub fn send_tuple(&mut self, tuple: &Tuple, outbox: &mut Outbox, out: &mut Collector) -> Result<()> {
        let id = self.id_base + self.window.next_number() as i64;
        let (comp, stream) = (Some(tuple.source_component()), tuple.source_stream());
        let input =
            Input { id, comp, stream, task: tuple.source_task().into(), tuple: Value::List(tuple.values()) };
        outbox.push(&input).context("the tuple cannot be written for the child")?;
        self.window.sent_tuple();
        self.unsettled.insert(id, (out.defer(), self.now));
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
        let overdue = self.unsettled.extract_if(|_, (_, sent_at)| self.now - *sent_at >= age);
        overdue.for_each(|(_, (receipt, _))| out.fail(receipt));
    }

    pub fn hear(&mut self, message: Message, outbox: &mut Outbox, out: &mut Collector) -> Result<()> {
        match message {
            Message::Emit(emit) => self.emit(&emit, outbox, out)?,
            Message::Ack(id) => self.take(id, out).into_iter().for_each(|receipt| out.ack(receipt)),
            Message::Fail(id) => self.take(id, out).into_iter().for_each(|receipt| out.fail(receipt)),
            Message::Sync => self.window.answered(Instant::now()),
            other => out.report_error(other.into_complaint()),
        }
        Ok(())
    }

    fn take(&mut self, raw_id: Raw, out: &Collector) -> Option<Receipt> {
        let id = parse_id(raw_id);
        let Some((id, (receipt, _))) = id.and_then(|id| self.unsettled.remove_entry(&id)) else {
            complain_of(raw_id, "settled", out);
            return None;
        };
        self.window.has_read((id - self.id_base) as u64);
        Some(receipt)
    }

    fn emit(&mut self, emit: &Emit, outbox: &mut Outbox, out: &mut Collector) -> Result<()> {
        self.anchors.clear();
        let mut add_anchor = |raw_id| {
            match parse_id(raw_id).filter(|id| self.unsettled.contains_key(id)) {
                Some(id) => self.anchors.push(id),
                None => complain_of(raw_id, "anchored to", out),
            }
            Ok(())
        };
        match emit.anchors {
            Some(list) if list.is_list() => list.each(add_anchor, |error| error)?,
            Some(only) => add_anchor(only)?,
            None => {}
        }
        let anchors = self.anchors.iter().map(|id| &self.unsettled[id].0);
        let emission = out.stream(&emit.stream).unanchored().anchored(anchors);
        let tasks = match emit.task {
            Some(task) => emission.direct(task).emit(emit.tuple),
            None => emission.emit(emit.tuple),
        };
        self.waits_for_tasks = emit.wants_tasks;
        if emit.wants_tasks { outbox.push(tasks) } else { Ok(()) }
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
fn complain_of(id: Raw, deed: &str, out: &Collector) {
    if parse_id(id) != Some(SYSTEM_ID) {
        out.report_error(anyhow!(
            "the child {deed} tuple {id}, which it was not given or has settled already"
        ));
    }
}
