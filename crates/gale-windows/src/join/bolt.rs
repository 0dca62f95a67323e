//! The bolt that runs a join. Each key with tuples has one timer, for the first moment at which any is due.

use anyhow::{Result, ensure};
use gale_engine::{Bolt, Checkpoint, Clock, Collector, Context, Ending, Key, States, Streams, Timer, Tuple};
use gale_model::value::Value;

use super::buffer::Buffers;
use super::reach::{Reach, Rules};
use super::select::{Output, Selection, Selector};
use super::{Join, Side, Source, wiring};
use crate::clock::EventTimes;
use crate::late::Late;

/// The version of what a join stores.
const FORMAT: u32 = 1;

/// A [`Join`] with its output fields.
pub struct JoinBolt {
    join: Join,
    selectors: Vec<Selector>,
    buffers: Buffers,
    task: Option<Task>,
}

/// What `prepare` works out.
struct Task {
    sources: [Source; 2],
    reach: Reach,
    selection: Selection,
    /// What gives stored tuples and timers their meaning.
    layout: serde_json::Value,
    event_time: Option<(EventTimes, Late)>,
    /// The latest processing time, so that a clock which is set back opens no closed window.
    now: i64,
    stored: Vec<u8>,
    emitted: Vec<u8>,
}

impl JoinBolt {
    pub(super) fn new(join: Join, fields: &str) -> Self {
        Self { join, selectors: Selector::parse_all(fields), buffers: Buffers::default(), task: None }
    }

    /// Refuses a join that makes no sense. `prepare` does too, and also checks the bolt's inputs.
    pub fn check(&self) -> Result<()> {
        let (sources, reach) = self.join.checked()?;
        Selection::new(&self.selectors, sources, reach.times()).map(drop)
    }

    /// How many keys have tuples waiting in this task.
    pub fn waiting_keys(&self) -> usize {
        self.buffers.keys()
    }
}

impl Task {
    fn clock(&self) -> Clock {
        if self.event_time.is_some() { Clock::Event } else { Clock::Wall }
    }

    fn output<'a>(&'a mut self, out: &'a mut Collector) -> Output<'a> {
        Output { columns: &self.selection.columns, scratch: &mut self.emitted, out }
    }
}

fn rules(keeps: [bool; 2], key: &Key) -> Rules {
    Rules { keeps, can_match: key.values().all(|value| !matches!(value, Value::Null)) }
}

impl Bolt for JoinBolt {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(self.selectors.iter().map(|selector| &selector.name));
        if let Some(event_time) = self.join.event_time.clone() {
            let delay = self.join.reach.as_ref().map(|reach| reach.output_delay());
            streams.event_time(event_time.delay_output(delay.unwrap_or_default()));
            Late::declare(streams, &self.join.late_stream);
        }
    }

    fn state(&mut self, states: &mut States) {
        self.buffers.keep(states);
    }

    fn prepare(&mut self, context: &Context, _: &mut Collector) -> Result<()> {
        let (join, (sources, reach)) = (&self.join, self.join.checked()?);
        let selection = Selection::new(&self.selectors, sources, reach.times())?;
        wiring::check(context, sources, &selection.columns)?;

        let stored =
            Side::BOTH.map(|side| Vec::from_iter(selection.columns.iter().filter_map(|it| it.path(side))));
        let layout =
            serde_json::json!([FORMAT, sources, join.keeps, reach, join.event_time.is_some(), stored]);
        ensure!(
            self.buffers.keys() == 0
                || context.restored::<serde_json::Value>()?.iter().all(|old| *old == layout),
            "the stored tuples are of a join with other streams, keys, times or selected fields; \
             change it back, or start afresh with `gale state discard`"
        );
        let event_time = join.event_time.as_ref();
        self.task = Some(Task {
            event_time: event_time.map(|_| (EventTimes::new(context), Late::new(context, &join.late_stream))),
            sources: sources.clone(),
            reach,
            selection,
            layout,
            now: i64::MIN,
            stored: Vec::new(),
            emitted: Vec::new(),
        });
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        let Some(task) = self.task.as_mut().filter(|_| !input.is_tick()) else { return Ok(()) };
        let side = wiring::side_of(input.source_component(), input.source_stream(), &task.sources)?;
        let time = if let Some((times, late)) = &mut task.event_time {
            let time = times.of(input)?;
            if task.reach.is_late(time, out.watermark()) {
                late.send(input, time, out);
                return Ok(());
            }
            time
        } else {
            task.now = task.now.max(Clock::now());
            task.now
        };
        let (key, clock) = (input.key()?, task.clock());
        let rules = rules(self.join.keeps, &key);
        if !rules.can_match && !rules.keeps[side as usize] {
            return Ok(());
        }
        let row = task.selection.stored(side, input, &mut task.stored)?;
        let mut buffer = self.buffers.of(&key);
        let due = task.reach.due(side, time);
        if buffer.timer().is_none_or(|timer| due < timer) {
            if let Some(later) = buffer.timer().replace(due) {
                out.cancel_timer(&key, clock, later);
            }
            out.set_timer(&key, clock, due);
        }
        let mut output = Output { columns: &task.selection.columns, scratch: &mut task.emitted, out };
        task.reach.arrive((side, time, row), &mut buffer, rules, &mut output)
    }

    fn timer(&mut self, timer: &Timer, out: &mut Collector) -> Result<()> {
        let Some(task) = &mut self.task else { return Ok(()) };
        let (key, reach) = (&timer.key, task.reach);
        let (mut buffer, rules) = (self.buffers.of(key), rules(self.join.keeps, key));
        task.now = task.now.max(timer.time);
        let mut next = reach.settle(timer.time, &mut buffer, rules, &mut task.output(out))?;
        // No timer that is set at the end of input would fire.
        while let Some(due) = next.filter(|_| out.ending() == Some(Ending::InputEnded)) {
            next = reach.settle(due, &mut buffer, rules, &mut task.output(out))?;
        }
        *buffer.timer() = next;
        match next {
            Some(due) => out.set_timer(key, timer.clock, due),
            None => self.buffers.remove(key),
        }
        Ok(())
    }

    fn checkpoint(&mut self, checkpoint: &mut Checkpoint, _: &mut Collector) -> Result<()> {
        self.task.as_ref().map_or(Ok(()), |task| checkpoint.save(&task.layout))
    }
}
