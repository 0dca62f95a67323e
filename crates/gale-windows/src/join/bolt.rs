//! The bolt that runs a join.

use anyhow::{Result, ensure};
use foldhash::HashSet;
use gale_engine::{
    BacklogRow, Bolt, Checkpoint, Clock, Collector, Context, Key, RowBucket, States, Streams, Timer, Tuple,
};

use super::buffer::Buffers;
use super::intervals::IntervalJoin;
use super::range::JoinRange;
use super::select::{Output, Selection, Selector};
use super::windows::WindowBuffers;
use super::{Join, Side, Source, can_match, wiring};
use crate::bolt::inputs;
use crate::clock::EventTimes;
use crate::late::LateTuples;
use crate::logic::next_multiple;

/// The version of what a join stores.
const FORMAT: u32 = 1;

/// A [`Join`] with its output fields.
pub struct JoinBolt {
    join: Join,
    selectors: Vec<Selector>,
    buffers: Buffers,
    window_buffers: WindowBuffers,
    task: Option<Task>,
    stored: Vec<u8>,
}

/// What `prepare` works out.
struct Task {
    sources: [Source; 2],
    range: JoinRange,
    keeps: [bool; 2],
    /// The key under which a windowed join sets its timers.
    own_key: Key<'static>,
    selection: Selection,
    /// The join's definition. It is saved with each checkpoint, so that another join's state is refused.
    layout: serde_json::Value,
    event_time: Option<(EventTimes, LateTuples)>,
    /// The latest processing time, so that a clock which is set back opens no closed window.
    now: i64,
    emitted: Vec<u8>,
}

impl JoinBolt {
    pub(super) fn new(join: Join, fields: &str) -> Self {
        let (buffers, window_buffers, stored) = Default::default();
        Self { join, selectors: Selector::parse_all(fields), buffers, window_buffers, task: None, stored }
    }

    /// Refuses a join that makes no sense. A run or a submit does too, and also checks the bolt's inputs.
    pub fn check(&self) -> Result<()> {
        let (sources, range) = self.join.checked()?;
        Selection::new(&self.selectors, sources, range.times()).map(drop)
    }

    /// How many keys have tuples waiting in this task.
    pub fn waiting_keys(&self) -> usize {
        let buffered = self.window_buffers.all().flat_map(RowBucket::iter).map(|tuple| tuple.key.as_bytes());
        self.buffers.keys() + HashSet::from_iter(buffered).len()
    }
}

impl Task {
    fn clock(&self) -> Clock {
        if self.event_time.is_some() { Clock::Event } else { Clock::Wall }
    }

    fn output<'a>(&'a mut self, out: &'a mut Collector) -> Output<'a> {
        Output { columns: &self.selection.columns, keeps: self.keeps, scratch: &mut self.emitted, out }
    }
}

impl Bolt for JoinBolt {
    fn declare(&self, streams: &mut Streams) {
        let (join, selectors) = (self.join.clone(), self.selectors.clone());
        streams.declare(self.selectors.iter().map(|selector| &selector.name)).check(move |wiring| {
            let (sources, range) = join.checked()?;
            wiring::check(wiring, sources, &Selection::new(&selectors, sources, range.times())?.columns)
        });
        if let Some(event_time) = self.join.event_time.clone() {
            let delay = self.join.range.as_ref().map(|range| range.output_delay());
            streams.event_time(event_time.delay_output(delay.unwrap_or_default()));
            LateTuples::declare(streams, &self.join.late_stream);
        }
    }

    fn state(&mut self, states: &mut States) {
        // A windowed join does not use the interval buffers, but its stored snapshots name them.
        self.buffers.keep(states);
        if let Ok(JoinRange::Windows { .. }) = self.join.range {
            self.window_buffers.keep(states);
        }
    }

    fn prepare(&mut self, context: &Context, out: &mut Collector) -> Result<()> {
        let (join, (sources, range)) = (&self.join, self.join.checked()?);
        let selection = Selection::new(&self.selectors, sources, range.times())?;
        inputs::check_settings(context)?;
        wiring::check(&context.wiring(), sources, &selection.columns)?;

        let stored =
            Side::BOTH.map(|side| Vec::from_iter(selection.columns.iter().filter_map(|it| it.path(side))));
        let layout =
            serde_json::json!([FORMAT, sources, join.keeps, range, join.event_time.is_some(), stored]);
        ensure!(
            self.buffers.keys() == 0 && self.window_buffers.next_end().is_none()
                || context.restored::<serde_json::Value>()?.iter().all(|old| *old == layout),
            "the stored tuples are of a join with other streams, keys, times or selected fields; \
             change it back, or start afresh with `gale state discard`"
        );
        let event_time = join.event_time.as_ref();
        let task = Task {
            event_time: event_time
                .map(|_| (EventTimes::new(context), LateTuples::new(context, &join.late_stream))),
            sources: sources.clone(),
            range,
            keeps: join.keeps,
            own_key: context.task_key(),
            selection,
            layout,
            now: i64::MIN,
            emitted: Vec::new(),
        };
        // A rescale moves stored tuples here without the timers of the task that had them.
        if let Some(end) = self.window_buffers.next_end() {
            out.set_timer(&task.own_key, task.clock(), end);
        }
        self.task = Some(task);
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        let Some(task) = self.task.as_mut().filter(|_| !input.is_tick()) else { return Ok(()) };
        let side = wiring::side_of(input.source_component(), input.source_stream(), &task.sources)?;
        let time = if let Some((times, late)) = &mut task.event_time {
            let time = times.of(input)?;
            if task.range.is_late(time, out.watermark()) {
                late.send(input, time, out);
                return Ok(());
            }
            time
        } else {
            task.now = task.now.max(Clock::now());
            task.now
        };
        let (key, clock) = (input.key()?, task.clock());
        let values = key.values();
        if !task.keeps[side as usize] && !can_match(values) {
            return Ok(());
        }
        let row = task.selection.stored(side, input, &mut self.stored)?;
        match task.range {
            JoinRange::Windows { slide, .. } => {
                let end = next_multiple(time, slide);
                if self.window_buffers.add(side, end, &BacklogRow { key: values, time, row }) {
                    out.set_timer(&task.own_key, clock, end);
                }
                Ok(())
            }
            JoinRange::Interval(waits) => {
                let mut output = task.output(out);
                IntervalJoin(waits).arrive((side, time, row), (&key, clock), &mut self.buffers, &mut output)
            }
        }
    }

    fn timer(&mut self, timer: &Timer, out: &mut Collector) -> Result<()> {
        let Some(task) = &mut self.task else { return Ok(()) };
        task.now = task.now.max(timer.time);
        let (length, slide) = match task.range {
            JoinRange::Windows { length, slide, .. } => (length, slide),
            JoinRange::Interval(waits) => {
                return IntervalJoin(waits).settle(timer, &mut self.buffers, &mut task.output(out));
            }
        };
        // A timer that is set at the end of input would never fire, so close every window now.
        let now = if out.watermark() == i64::MAX { i64::MAX } else { timer.time };
        while let Some(end) = self.window_buffers.next_end().filter(|&end| end <= now) {
            self.window_buffers.close(end, (length, slide), &mut task.output(out))?;
        }
        if let Some(end) = self.window_buffers.next_end() {
            out.set_timer(&task.own_key, timer.clock, end);
        }
        Ok(())
    }

    fn checkpoint(&mut self, checkpoint: &mut Checkpoint, _: &mut Collector) -> Result<()> {
        self.task.as_ref().map_or(Ok(()), |task| checkpoint.save(&task.layout))
    }
}
