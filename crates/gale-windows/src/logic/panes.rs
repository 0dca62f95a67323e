//! One key's windows as aggregates. A pane is the aggregate of tuples that are in just the same windows.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::assigner::{Rule, pane};
use super::{Assigner, Span, Store};

/// The panes of one key.
///
/// Those in the window are a queue made of two stacks, so a window costs three merges or so however many it spans.
#[derive(Clone, Debug, Deserialize)]
pub struct Panes<V> {
    /// The latest waiting pane. It takes nearly every tuple, so it is kept outside the map.
    latest: Option<(Span, V)>,
    /// The others that wait, by their first time and then in the order in which they were filed.
    earlier: BTreeMap<(i64, u64), (Span, V)>,
    filed: u64,
    /// The window's older panes, the oldest last. Each has its position, and is merged with all that are newer here.
    older: Vec<(i64, V)>,
    /// Its newer panes, the oldest first.
    newer: Vec<(i64, V)>,
    /// The merge of all of `newer` but its last pane, which may still grow.
    sealed: Option<V>,
}

stored_as_list!(Panes<V>: latest, earlier, filed, older, newer, sealed);

impl<V> Default for Panes<V> {
    fn default() -> Self {
        let (older, newer) = Default::default();
        Self { latest: None, earlier: BTreeMap::new(), filed: 0, older, newer, sealed: None }
    }
}

impl<V> Panes<V> {
    /// The panes as a store, given how to merge one value into another.
    #[inline]
    pub fn merging<M: Fn(&mut V, &V) -> Result<()>>(&mut self, merge: M) -> Merging<'_, V, M> {
        Merging { panes: self, merge }
    }

    /// As [`Store::first_waiting`].
    pub fn first_waiting(&self) -> Option<Span> {
        self.earlier.values().next().or(self.latest.as_ref()).map(|(span, _)| *span)
    }

    fn file(&mut self, pane: (Span, V)) {
        let is_latest = self.latest.as_ref().is_none_or(|(latest, _)| latest.first <= pane.0.first);
        if let Some(earlier) = if is_latest { self.latest.replace(pane) } else { Some(pane) } {
            self.filed += 1;
            self.earlier.insert((earlier.0.first, self.filed), earlier);
        }
    }
}

/// [`Panes`] with their way to merge.
pub struct Merging<'a, V, M> {
    panes: &'a mut Panes<V>,
    merge: M,
}

impl<V: Clone, M: Fn(&mut V, &V) -> Result<()>> Merging<'_, V, M> {
    /// Adds the value of a tuple that is not late. It returns true if that made a new pane, after which
    /// [`Assigner::due`] may be sooner.
    #[inline(always)]
    pub fn add(&mut self, assigner: &Assigner, time: i64, value: V) -> Result<bool> {
        match &mut self.panes.latest {
            Some((span, so_far)) if span.first <= time && time <= span.last && !assigner.counts_tuples() => {
                (self.merge)(so_far, &value).map(|()| false)
            }
            _ => self.add_elsewhere(assigner, time, value),
        }
    }

    #[inline(never)]
    fn add_elsewhere(&mut self, assigner: &Assigner, time: i64, value: V) -> Result<bool> {
        let span = match assigner.0 {
            Rule::Session { gap } => return self.add_to_session(gap, time, value),
            Rule::TimeByTime { length, slide } => {
                if self.panes.latest.as_ref().is_some_and(|(latest, _)| time < latest.first)
                    && let Some((_, (span, so_far))) =
                        self.panes.earlier.range_mut(..(time + 1, 0)).next_back()
                    && time <= span.last
                {
                    return (self.merge)(so_far, &value).map(|()| false);
                }
                pane(time, length, slide)
            }
            _ => Span::at(time),
        };
        self.panes.file((span, value));
        Ok(true)
    }

    /// A tuple joins the sessions on both sides of it that are less than the gap away.
    fn add_to_session(&mut self, gap: i64, time: i64, mut value: V) -> Result<bool> {
        let is_near = |span: &Span| span.first < time + gap && time < span.last + gap;
        let Panes { latest, earlier, .. } = &mut *self.panes;
        if let Some((span, so_far)) = latest.as_mut().filter(|(span, _)| span.first <= time && is_near(span))
        {
            span.last = span.last.max(time);
            return (self.merge)(so_far, &value).map(|()| false);
        }
        let mut whole = Span::at(time);
        let mut take_near = || {
            latest.take_if(|(span, _)| is_near(span)).or_else(|| {
                let (&key, _) =
                    earlier.range(..(time + gap, 0)).next_back().filter(|(_, (span, _))| is_near(span))?;
                earlier.remove(&key)
            })
        };
        while let Some((span, mut so_far)) = take_near() {
            (self.merge)(&mut so_far, &value)?;
            (whole, value) =
                (Span { first: whole.first.min(span.first), last: whole.last.max(span.last) }, so_far);
        }
        self.panes.file((whole, value));
        Ok(true)
    }

    /// The aggregate of the window that has closed.
    pub fn total(&self) -> Result<V> {
        let Panes { older, newer, sealed, .. } = &*self.panes;
        let [oldest, newest] = [older, newer].map(|stack| stack.last().map(|(_, value)| value));
        let mut parts = [oldest, sealed.as_ref(), newest].into_iter().flatten();
        let mut total = parts.next().context("an empty window has no total")?.clone();
        parts.try_for_each(|part| (self.merge)(&mut total, part))?;
        Ok(total)
    }
}

impl<V: Clone, M: Fn(&mut V, &V) -> Result<()>> Store for Merging<'_, V, M> {
    fn first_waiting(&self) -> Option<Span> {
        self.panes.first_waiting()
    }

    fn admit(&mut self, position: i64) -> Result<()> {
        let Panes { latest, earlier, newer, sealed, .. } = &mut *self.panes;
        let first = earlier.pop_first().map(|(_, pane)| pane).or_else(|| latest.take());
        let (_, value) = first.context("no pane waits")?;
        match (newer.last_mut(), sealed) {
            (Some((last, so_far)), _) if *last == position => return (self.merge)(so_far, &value),
            (Some((_, whole)), Some(sealed)) => (self.merge)(sealed, whole)?,
            (Some((_, whole)), sealed) => *sealed = Some(whole.clone()),
            (None, _) => {}
        }
        newer.push((position, value));
        Ok(())
    }

    fn evict(&mut self, before: i64, _: usize) -> Result<()> {
        let Panes { older, newer, sealed, .. } = &mut *self.panes;
        while older.pop_if(|(position, _)| *position < before).is_some() {}
        if newer.first().is_some_and(|(position, _)| *position < before) {
            *sealed = None;
            for (position, mut value) in newer.drain(..).rev().take_while(|(position, _)| *position >= before)
            {
                older.last().map_or(Ok(()), |(_, later)| (self.merge)(&mut value, later))?;
                older.push((position, value));
            }
        }
        Ok(())
    }
}
