//! Windows that keep their tuples, in collections of which a checkpoint writes only the changes.

use anyhow::{Context as _, Result};
use gale_engine::{Collector, Context, Key, Keyed, List, Map, States, Streams, Tuple};

use super::WindowOperator;
use super::sources::{Sources, Stored};
use super::timing::{Progress, Timing};
use crate::logic::{Cursor, END_OF_INPUT, Span, Store};
use crate::{Firing, WindowedBolt};

/// By time, and then by order of arrival.
type Waiting = Map<(i64, u64), Stored>;

pub struct Tuples<B> {
    bolt: B,
    sources: Sources,
    /// Each key's progress, its count of arrivals, and the streams that its tuples came on.
    progress: Keyed<(Progress, u64, Sources)>,
    waiting: Keyed<Waiting>,
    /// The tuples in the current window, each with its position.
    inside: Keyed<List<(i64, Stored)>>,
    expired: Keyed<List<Stored>>,
}

/// One key's collections, as a `Store`.
struct OfKey<'a> {
    waiting: &'a mut Waiting,
    inside: &'a mut List<(i64, Stored)>,
    expired: &'a mut List<Stored>,
}

fn first(waiting: &Waiting) -> Option<Span> {
    waiting.first().map(|((time, _), _)| Span::at(*time))
}

impl Store for OfKey<'_> {
    fn first_waiting(&self) -> Option<Span> {
        first(self.waiting)
    }

    fn admit(&mut self, position: i64) -> Result<()> {
        let (_, stored) = self.waiting.pop_first().context("no tuple waits")?;
        self.inside.push((position, stored));
        Ok(())
    }

    fn evict(&mut self, before: i64, fresh: usize) -> Result<()> {
        while self.inside.front().is_some_and(|(position, _)| *position < before) {
            let was_shown = self.inside.len() > fresh;
            if let Some((_, stored)) = self.inside.pop_front().filter(|_| was_shown) {
                self.expired.push(stored);
            }
        }
        Ok(())
    }
}

impl<B> Tuples<B> {
    pub fn new(bolt: B) -> Self {
        let (progress, waiting, inside, expired) = Default::default();
        Self { bolt, sources: Sources::default(), progress, waiting, inside, expired }
    }
}

impl<B: WindowedBolt> WindowOperator for Tuples<B> {
    fn declare(&self, _: &[String], streams: &mut Streams) {
        self.bolt.declare(streams);
    }

    fn state(&mut self, states: &mut States) {
        states.keep("window-progress", &mut self.progress);
        states.keep("window-waiting", &mut self.waiting);
        states.keep("window-tuples", &mut self.inside);
        states.keep("window-expired", &mut self.expired);
        self.bolt.state(states);
    }

    fn prepare(&mut self, context: &Context, out: &mut Collector) -> Result<()> {
        self.bolt.prepare(context, out)
    }

    fn add(
        &mut self,
        timing: &Timing,
        key: &Key,
        time: i64,
        input: &Tuple,
        out: &mut Collector,
    ) -> Result<Option<i64>> {
        let ((progress, arrivals, sources), waiting) =
            (self.progress.get_or_default(key), self.waiting.get_or_default(key));
        let time = timing.time_for(progress, time);
        *arrivals += 1;
        waiting.insert((time, *arrivals), sources.store(input, &mut self.sources));
        if timing.advances_at_once() {
            return Ok(Some(time + 1));
        }
        timing.reset_timer(key, progress, first(waiting), out);
        Ok(None)
    }

    fn advance(
        &mut self,
        timing: &Timing,
        key: &Key,
        until: i64,
        out: &mut Collector,
    ) -> Result<Option<i64>> {
        let Some((progress, _, sources)) = self.progress.get_mut(key) else { return Ok(None) };
        let mut store = OfKey {
            waiting: self.waiting.get_or_default(key),
            inside: self.inside.get_or_default(key),
            expired: self.expired.get_or_default(key),
        };
        progress.timer.take_if(|time| *time <= until);
        timing.assigner.advance(&mut progress.cursor, &mut store, until, |store, closed| {
            let window = Firing {
                key,
                bounds: timing.not_behind_watermark(closed.bounds),
                inside: store.inside.as_deque(),
                expired: store.expired.as_deque(),
                fresh: closed.fresh,
                is_last: closed.is_last && timing.is_per_key,
                sources,
            };
            self.bolt.execute(&window, out)?;
            if window.is_last {
                store.inside.clear();
            }
            store.expired.clear();
            Ok(())
        })?;
        let waiting = store.first_waiting();
        timing.reset_timer(key, progress, waiting, out);
        let due = progress.timer;
        if until == END_OF_INPUT
            || store.expired.is_empty() && timing.assigner.is_spent(&progress.cursor, waiting)
        {
            self.progress.remove(key);
            self.waiting.remove(key);
            self.inside.remove(key);
            self.expired.remove(key);
        }
        Ok(due)
    }

    fn keys(&self) -> Vec<(Key<'static>, Option<i64>)> {
        self.progress.iter().map(|(key, (progress, ..))| (key.into_owned(), progress.timer)).collect()
    }

    fn cursor(&mut self, key: &Key) -> Option<&mut Cursor> {
        self.progress.get_mut(key).map(|(progress, ..)| &mut progress.cursor)
    }

    fn contents(&self) -> String {
        "their tuples".to_owned()
    }

    fn cleanup(&mut self, out: &mut Collector) -> Result<()> {
        self.bolt.cleanup(out)
    }
}
