//! The bolt that runs windows on keyed state and timers.

mod aggregates;
pub mod firing;
pub mod inputs;
mod sources;
mod timing;
mod tuples;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::{Context as _, Result, ensure};
use gale_engine::{
    Bolt, Checkpoint, Clock, Collector, Context, Ending, Key, Restart, States, Streams, Timer, Tuple, Wiring,
};
use serde::{Deserialize, Serialize};

pub(crate) use self::aggregates::Aggregates;
use self::timing::Timing;
pub(crate) use self::tuples::Tuples;
use crate::Window;
use crate::clock::{EventTimes, MAX_TIME};
use crate::late::LateTuples;
use crate::logic::{Assigner, Cursor, END_OF_INPUT};

/// The bolt that [`Window::aggregate`] makes.
pub type Aggregated<A> = WindowBolt<Aggregates<A>>;
/// The bolt that [`Window::bolt`] makes.
pub type Windowed<B> = WindowBolt<Tuples<B>>;

/// A bolt whose windows are in its keyed state: an [`Aggregated`] or a [`Windowed`].
pub struct WindowBolt<S> {
    window: Window,
    operator: S,
    running: Option<Running>,
}

struct Running {
    timing: Timing,
    event_time: Option<(EventTimes, LateTuples)>,
    task_key: Key<'static>,
    /// Whether the count windows of tasks that a rescale removed have been closed.
    has_closed_orphans: bool,
    /// Whether cursors may be ahead of the watermark, as after `gale state reset-watermark`.
    must_rewind: bool,
}

/// Every key's windows, and what becomes of one that closes.
#[allow(unused_variables)]
pub trait WindowOperator: 'static {
    /// Whether its results look the same for part of a window's tuples as for all.
    const IS_AGGREGATE: bool = false;

    fn declare(&self, key: &[String], streams: &mut Streams);
    fn state(&mut self, states: &mut States);

    /// The input fields that it needs.
    fn reads(&self) -> Vec<String> {
        Vec::new()
    }

    fn prepare(&mut self, context: &Context, out: &mut Collector) -> Result<()> {
        Ok(())
    }

    /// Adds a tuple to its key's windows, and updates the key's timer. Returns a time to advance to at once, if any.
    fn add(
        &mut self,
        timing: &Timing,
        key: &Key,
        time: i64,
        input: &Tuple,
        out: &mut Collector,
    ) -> Result<Option<i64>>;

    /// Closes a key's windows up to a time, and returns when the next is due.
    fn advance(&mut self, timing: &Timing, key: &Key, until: i64, out: &mut Collector)
    -> Result<Option<i64>>;

    /// Each key, with the time at which it is due.
    fn keys(&self) -> Vec<(Key<'static>, Option<i64>)>;

    fn cursor(&mut self, key: &Key) -> Option<&mut Cursor>;

    /// Describes what is stored, so that state from another kind of window is refused.
    fn contents(&self) -> String;

    fn cleanup(&mut self, out: &mut Collector) -> Result<()> {
        Ok(())
    }
}

/// What each task saves beside its keyed state.
#[derive(Serialize, Deserialize)]
struct Saved {
    version: u32,
    /// A description of the windows that wrote the state.
    windows: String,
    /// The watermark, by which a reset is noticed.
    #[serde(default)]
    watermark: Option<i64>,
}

const VERSION: u32 = 1;

impl<S: WindowOperator> WindowBolt<S> {
    pub(crate) fn new(window: Window, operator: S) -> Self {
        Self { window, operator, running: None }
    }

    fn wiring_check(&self) -> impl Fn(&Wiring) -> Result<()> + use<S> {
        let (window, fields) = (self.window.clone(), self.operator.reads());
        move |wiring| {
            window.check()?;
            if !window.key.is_empty() {
                inputs::check_key(wiring, &window.key)?;
            }
            inputs::check_fields(wiring, &fields)
        }
    }

    fn describe(&self) -> Result<String> {
        let Window { key, event_time, .. } = &self.window;
        let owner = if key.is_empty() { "task".to_owned() } else { key.join(", ") };
        let clock = if event_time.is_some() { "event" } else { "processing" };
        let (assigner, contents) = (Assigner::new(&self.window)?, self.operator.contents());
        Ok(format!("{assigner} for each {owner}, in {clock} time, with {contents}"))
    }

    /// In event time, a watermark beyond all times may be passed on well before the last flush.
    fn has_ended(&self, out: &Collector) -> bool {
        out.ending() == Some(Ending::InputEnded)
            || self.window.event_time.is_some() && out.watermark() > MAX_TIME
    }

    /// Closes every window, in order of time across the keys.
    fn end(&mut self, out: &mut Collector) -> Result<()> {
        let Some(running) = &self.running else { return Ok(()) };
        let keys = self.operator.keys();
        let turn = |due: Option<i64>, at: usize| Reverse((due.unwrap_or(END_OF_INPUT), at));
        let mut turns = BinaryHeap::from_iter((0..).zip(&keys).map(|(at, (_, due))| turn(*due, at)));
        while let Some(Reverse((until, at))) = turns.pop() {
            let due = self.operator.advance(&running.timing, &keys[at].0, until, out)?;
            turns.extend((until != END_OF_INPUT).then(|| turn(due, at)));
        }
        Ok(())
    }

    /// Lets each key take tuples from the watermark on again. A cursor that stayed ahead would evict them unseen.
    #[cold]
    fn rewind(&mut self, out: &mut Collector) -> Result<()> {
        let Some(running) = self.running.as_mut().filter(|running| running.must_rewind) else {
            return Ok(());
        };
        running.must_rewind = false;
        let (timing, watermark) = (&running.timing, running.timing.passed);
        for (key, _) in self.operator.keys() {
            if self.operator.cursor(&key).is_some_and(|cursor| !timing.assigner.rewind(cursor, watermark)) {
                self.operator.advance(timing, &key, END_OF_INPUT, out).map_err(Restart::because)?;
            }
        }
        Ok(())
    }

    /// Closes the count windows of tasks that a rescale removed. They get no more tuples, so they would never fill.
    fn close_orphaned_windows(&mut self, out: &mut Collector) -> Result<()> {
        let Some(running) = self.running.as_mut().filter(|running| !running.has_closed_orphans) else {
            return Ok(());
        };
        running.has_closed_orphans = true;
        if !running.timing.is_per_key && running.timing.assigner.counts_tuples() {
            for (key, _) in self.operator.keys().iter().filter(|(key, _)| *key != running.task_key) {
                self.operator.advance(&running.timing, key, END_OF_INPUT, out)?;
            }
        }
        Ok(())
    }
}

impl<S: WindowOperator> Bolt for WindowBolt<S> {
    fn declare(&self, streams: &mut Streams) {
        self.operator.declare(&self.window.key, streams.check(self.wiring_check()));
        if S::IS_AGGREGATE && self.window.key.is_empty() && !self.window.is_per_task {
            streams.needs_all_input();
        }
        if let Some(time) = &self.window.event_time {
            streams.event_time(time.clone());
            LateTuples::declare(streams, self.window.late_id());
        }
    }

    fn state(&mut self, states: &mut States) {
        if self.window.key.is_empty() {
            states.by_task().unshared();
        }
        self.operator.state(states);
    }

    fn prepare(&mut self, context: &Context, out: &mut Collector) -> Result<()> {
        self.wiring_check()(&context.wiring())?;
        inputs::check_settings(context)?;
        let (is_per_key, has_event_time) = (!self.window.key.is_empty(), self.window.event_time.is_some());
        let windows = self.describe()?;
        let mut must_rewind = false;
        for saved in context.restored::<Saved>()? {
            must_rewind |= has_event_time && saved.watermark.is_none_or(|time| time > out.watermark());
            ensure!(saved.version <= VERSION, "its stored windows are from a later Gale");
            ensure!(
                saved.windows == windows,
                "its stored state is of {}, but it now has {windows}; remove the state with `gale state discard`, \
                 or give the bolt another id and set gale.state.drop.unclaimed",
                saved.windows
            );
        }
        let clock = if has_event_time { Clock::Event } else { Clock::Wall };
        let passed = if has_event_time { out.watermark() } else { i64::MIN };
        self.running = Some(Running {
            timing: Timing { assigner: Assigner::new(&self.window)?, clock, is_per_key, passed },
            event_time: has_event_time
                .then(|| (EventTimes::new(context), LateTuples::new(context, self.window.late_id()))),
            task_key: context.task_key(),
            has_closed_orphans: false,
            must_rewind,
        });
        self.operator.prepare(context, out)
    }

    #[inline]
    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        if input.is_tick() {
            return Ok(());
        }
        if self.running.as_ref().is_some_and(|running| running.must_rewind) {
            self.rewind(out)?;
        }
        let Running { timing, event_time, task_key, .. } =
            self.running.as_mut().context("it is not prepared")?;
        let time = match event_time {
            None => Clock::now().max(timing.passed),
            Some((times, late)) => {
                let time = times.of(input)?;
                if timing.assigner.is_late(time, out.watermark()) {
                    late.send(input, time, out);
                    return Ok(());
                }
                time
            }
        };
        let own;
        let key = if timing.is_per_key {
            own = input.key()?;
            &own
        } else {
            &*task_key
        };
        if let Some(until) = self.operator.add(timing, key, time, input, out)? {
            // The input is in the state by now, so it is too late to make a dead letter of it.
            self.operator.advance(timing, key, until, out).map_err(Restart::because)?;
        }
        Ok(())
    }

    fn timer(&mut self, timer: &Timer, out: &mut Collector) -> Result<()> {
        if self.has_ended(out) {
            return self.end(out);
        }
        let timing = &mut self.running.as_mut().context("it is not prepared")?.timing;
        if timing.is_processing_time() {
            timing.passed = timing.passed.max(timer.time);
        }
        self.operator.advance(timing, &timer.key, timer.time, out).map(drop)
    }

    fn watermark(&mut self, out: &mut Collector) -> Result<()> {
        self.rewind(out)?;
        if self.has_ended(out) {
            return self.end(out);
        }
        let running = self.running.as_mut().filter(|running| running.event_time.is_some());
        running.into_iter().for_each(|running| running.timing.passed = out.watermark());
        Ok(())
    }

    fn flush(&mut self, out: &mut Collector) -> Result<()> {
        self.rewind(out)?;
        if self.has_ended(out) { self.end(out) } else { self.close_orphaned_windows(out) }
    }

    fn checkpoint(&mut self, checkpoint: &mut Checkpoint, out: &mut Collector) -> Result<()> {
        checkpoint.save(&Saved {
            version: VERSION,
            windows: self.describe()?,
            watermark: Some(out.watermark()),
        })
    }

    fn cleanup(&mut self, out: &mut Collector) -> Result<()> {
        self.operator.cleanup(out)
    }
}
