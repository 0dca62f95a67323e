//! Copies of a few emitted tuples, for an operator to look at.
//!
//! A stream is watched only while some tap has room left, so even a tapped stream is mostly not. A tap that waits for
//! a rare text looks at every tuple.

use std::cell::LazyCell;
use std::fmt::{self, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::UNIX_EPOCH;

use gale_proto::v1::{TapOrder, TappedTuple};
use parking_lot::Mutex;

use crate::Tuple;
use crate::api::tuple::Schema;
use crate::plan::Plan;

const TUPLE_TEXT_BYTES: usize = 4096;
/// What each value gets even after earlier ones have used up the tuple's share.
const VALUE_TEXT_BYTES: usize = 32;

pub struct Taps {
    /// By component and stream.
    watched: Vec<Vec<AtomicBool>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each order, and how many more tuples it takes before they are collected.
    orders: Vec<(TapOrder, u32)>,
    caught: Vec<TappedTuple>,
}

impl State {
    fn with_room_for(&mut self, schema: &Schema) -> impl Iterator<Item = &mut (TapOrder, u32)> {
        self.orders.iter_mut().filter(move |(TapOrder { component, stream, .. }, room)| {
            *room > 0 && *component == schema.component && (stream.is_empty() || *stream == schema.stream)
        })
    }
}

impl Taps {
    pub fn new(plan: &Plan) -> Self {
        let components = plan.components.iter();
        let watched = components.map(|component| component.streams.iter().map(|_| false.into()).collect());
        Self { watched: watched.collect(), state: Mutex::default() }
    }

    #[inline]
    pub fn is_watched(&self, component: usize, stream: usize) -> bool {
        self.watched[component][stream].load(Relaxed)
    }

    #[cold]
    pub fn offer(&self, component: usize, stream: usize, tuple: &Tuple) {
        let (mut state, mut caught) = (self.state.lock(), Vec::new());
        let values = LazyCell::new(|| clipped(tuple.values(), TUPLE_TEXT_BYTES));
        for (order, room) in state.with_room_for(tuple.schema) {
            if order.containing.is_empty() || values.contains(&order.containing) {
                *room -= 1;
                caught.push(copy(order.id, tuple));
            }
        }
        state.caught.append(&mut caught);
        self.watched[component][stream].store(state.with_room_for(tuple.schema).next().is_some(), Relaxed);
    }

    /// Returns what was caught, and starts to catch more for these orders.
    pub fn exchange(&self, plan: &Plan, orders: &[TapOrder]) -> Vec<TappedTuple> {
        let mut state = self.state.lock();
        state.orders = orders.iter().map(|order| (order.clone(), order.per_report)).collect();
        let schemas = plan.components.iter().flat_map(|component| &component.streams);
        for (schema, watched) in schemas.zip(self.watched.iter().flatten()) {
            watched.store(state.with_room_for(schema).next().is_some(), Relaxed);
        }
        std::mem::take(&mut state.caught)
    }
}

fn copy(tap: u64, tuple: &Tuple) -> TappedTuple {
    let mut room = TUPLE_TEXT_BYTES;
    let values = tuple.values().map(|value| {
        let text = clipped(value, room.max(VALUE_TEXT_BYTES));
        room = room.saturating_sub(text.len());
        text
    });
    TappedTuple {
        tap,
        unix_ms: UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64,
        task: tuple.source_task(),
        stream: tuple.source_stream().to_owned(),
        fields: tuple.fields().to_vec(),
        values: values.collect(),
    }
}

fn clipped(value: impl fmt::Debug, limit: usize) -> String {
    let mut text = Clipped { text: String::new(), limit };
    if write!(text, "{value:?}").is_err() {
        text.text.push('…');
    }
    text.text
}

/// Ends a write at its limit, so that a huge value is not formatted whole.
struct Clipped {
    text: String,
    limit: usize,
}

impl Write for Clipped {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        let fitting = more.floor_char_boundary(self.limit - self.text.len());
        self.text.push_str(&more[..fitting]);
        if fitting == more.len() { Ok(()) } else { Err(fmt::Error) }
    }
}
