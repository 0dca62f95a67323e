//! Ranks the results of each window.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use gale_engine::{
    Bolt, Checkpoint, Clock, Collector, Context, EventTime, Key, Keyed, States, Streams, Timer, Tuple, Wiring,
};
use gale_model::graph::Grouping;
use gale_model::time::{TimeUnit, roles};
use gale_model::value::{OwnedRow, Row, RowWriter, Value};
use serde::{Deserialize, Serialize};

use crate::bolt::inputs;
use crate::clock::EventTimes;
use crate::late::LateTuples;
use crate::{Bounds, LATE_STREAM, Number};

const MAX_PLACES: usize = 10_000;
const START: &str = Bounds::FIELDS[0];
const END: &str = Bounds::FIELDS[1];
const TIME: &str = Bounds::FIELDS[2];

/// A bolt that emits the best few of what an [`Aggregated`](crate::Aggregated) bolt gives for each window.
///
/// Its input needs a global grouping, or a fields grouping by `window_end`. It emits `rank` from 1, the item's fields,
/// the score, `window_start`, `window_end` and `window_time`. Of equal scores, the lesser item ranks first.
pub struct TopN {
    places: usize,
    key: Vec<String>,
    item: Vec<String>,
    score: String,
    /// By the windows' `window_time`.
    rankings: Keyed<BTreeMap<i64, Ranking>>,
    event_time: Option<(EventTimes, LateTuples)>,
    barriers: Option<Barriers>,
    scratch: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Ranking {
    bounds: Bounds,
    /// Scores and items, the best first.
    best: Vec<(Number, OwnedRow)>,
}

/// Windows in processing time have no watermark to say that all their results are in. But once one result has come
/// before a checkpoint, every task has closed that window before the next checkpoint.
struct Barriers {
    /// The latest `window_time` that had a result by the last checkpoint.
    seen: i64,
    ranked: i64,
}

impl TopN {
    /// Ranks items, which these fields name, by the number in the field `score`, the greatest first.
    pub fn new(places: usize, item: impl IntoIterator<Item: Into<String>>, score: impl Into<String>) -> Self {
        let (item, score) = (crate::names(item), score.into());
        let (key, rankings, scratch) = Default::default();
        Self { places, key, item, score, rankings, event_time: None, barriers: None, scratch }
    }

    /// Gives each key its own ranking, with the key's fields before `rank`. They are those of its fields grouping.
    pub fn per_key(self, fields: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { key: crate::names(fields), ..self }
    }

    /// Says why it cannot run, if it cannot.
    pub fn check(&self) -> Result<()> {
        check(self.places, &self.item)
    }

    fn wiring_check(&self) -> impl Fn(&Wiring) -> Result<()> + use<> {
        let (places, key, item) = (self.places, self.key.clone(), self.item.clone());
        let read = [&item[..], &crate::names([&self.score, START, END, TIME])].concat();
        move |wiring| {
            check(places, &item)?;
            inputs::check_fields(wiring, &read)?;
            if !key.is_empty() {
                return inputs::check_key(wiring, &key);
            }
            for (input, _) in inputs::declared(wiring) {
                ensure!(
                    input.grouping == Grouping::Global
                        || input.grouping == Grouping::Fields(crate::names([END])),
                    "it ranks whole windows, so its input from `{}` needs a global grouping, or a fields grouping \
                     by `{END}`",
                    input.component
                );
            }
            Ok(())
        }
    }

    fn emit_through(&mut self, key: &Key, time: i64, out: &mut Collector) -> Result<()> {
        let Some(rankings) = self.rankings.get_mut(key) else { return Ok(()) };
        let prefix = if self.key.is_empty() { Row::default() } else { key.values() };
        for (_, Ranking { bounds, best }) in rankings.extract_if(..=time, |_, _| true) {
            for (rank, (score, item)) in (1u32..).zip(best) {
                let row = RowWriter::new(&mut self.scratch).extend(prefix).push(&rank)?.extend(item.as_row());
                out.emit(bounds.write(row.push(&score.value())?)?.finish()?);
            }
        }
        if rankings.is_empty() {
            self.rankings.remove(key);
        }
        Ok(())
    }
}

fn check(places: usize, item: &[String]) -> Result<()> {
    ensure!((1..=MAX_PLACES).contains(&places), "a ranking has 1 to {MAX_PLACES} places, not {places}");
    ensure!(!item.is_empty(), "a ranking needs the fields that name its items");
    Ok(())
}

impl Bolt for TopN {
    fn declare(&self, streams: &mut Streams) {
        let after = crate::names([&self.score, START, END, TIME]);
        streams.declare([&self.key[..], &["rank".to_owned()], &self.item, &after].concat());
        streams
            .event_time(EventTime::field(TIME).unit(TimeUnit::Elapsed).lag(Duration::ZERO))
            .check(self.wiring_check());
        LateTuples::declare(streams, LATE_STREAM);
    }

    fn state(&mut self, states: &mut States) {
        states.keep("rankings", &mut self.rankings);
    }

    fn prepare(&mut self, context: &Context, _: &mut Collector) -> Result<()> {
        self.wiring_check()(&context.wiring())?;
        self.event_time = Some((EventTimes::new(context), LateTuples::new(context, LATE_STREAM)));
        let roles = roles(context.graph())?;
        let is_processing_time =
            inputs::declared(&context.wiring()).all(|(input, _)| roles[&*input.component].follows.is_empty());
        self.barriers = is_processing_time.then_some(Barriers { seen: i64::MIN, ranked: i64::MIN });
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        if input.is_tick() {
            return Ok(());
        }
        let (times, late) = self.event_time.as_mut().context("it is not prepared")?;
        let time = times.of(input)?;
        if time < out.watermark() || self.barriers.as_ref().is_some_and(|barriers| time <= barriers.ranked) {
            late.send(input, time, out);
            return Ok(());
        }
        let Some(score) = Number::read(input, &self.score)? else { return Ok(()) };
        let key = input.key()?;
        let known = self.rankings.get(&key).and_then(|rankings| rankings.get(&time));
        let worst = known.and_then(|ranking| ranking.best.get(self.places - 1));
        if worst.is_some_and(|(worst, _)| score.compare(*worst).is_lt()) {
            return Ok(());
        }
        let item = input.select(&self.item, &mut self.scratch)?.finish()?;
        let is_ahead = |(other, its): &(Number, OwnedRow)| {
            score.compare(*other).then_with(|| compare_rows(its.as_row(), item)).is_le()
        };
        if worst.is_some_and(is_ahead) {
            return Ok(());
        }
        let bounds = Bounds { start: input.get(START)?, end: input.get(END)?, time };
        let ranking = self.rankings.get_or_default(&key).entry(time).or_insert_with(|| {
            out.set_timer(&key, Clock::Event, time + 1);
            Ranking { bounds, best: Vec::new() }
        });
        ranking.best.insert(ranking.best.partition_point(is_ahead), (score, item.into()));
        ranking.best.truncate(self.places);
        Ok(())
    }

    fn timer(&mut self, timer: &Timer, out: &mut Collector) -> Result<()> {
        self.emit_through(&timer.key, timer.time - 1, out)
    }

    fn flush(&mut self, out: &mut Collector) -> Result<()> {
        let Some(barriers) = &mut self.barriers else { return Ok(()) };
        barriers.ranked = barriers.seen;
        let through = barriers.ranked;
        let times = self.rankings.iter().flat_map(|(key, rankings)| {
            rankings.range(..=through).map(move |(time, _)| (*time, key.clone().into_owned()))
        });
        let mut due = Vec::from_iter(times);
        due.sort_by_key(|(time, _)| *time);
        for (time, key) in due {
            out.cancel_timer(&key, Clock::Event, time + 1);
            self.emit_through(&key, time, out)?;
        }
        Ok(())
    }

    fn checkpoint(&mut self, _: &mut Checkpoint, _: &mut Collector) -> Result<()> {
        if let Some(barriers) = &mut self.barriers {
            let latest =
                self.rankings.iter().filter_map(|(_, rankings)| rankings.keys().next_back().copied());
            barriers.seen = latest.fold(barriers.seen, i64::max);
        }
        Ok(())
    }
}

/// Numbers go by value and text by its bytes. Other values have some fixed order.
fn compare_rows(left: Row, right: Row) -> Ordering {
    let kind = |value| match value {
        Value::Null => 0,
        Value::Bool(_) => 1,
        Value::Integer(_) | Value::BigInteger(_) | Value::Float(_) => 2,
        Value::Text(_) => 3,
        Value::Bytes(_) => 4,
        Value::List(_) => 5,
        Value::Map(_) => 6,
    };
    let mut orders = left.zip(right).map(|pair| match (pair, Number::of(pair.0).zip(Number::of(pair.1))) {
        (_, Some((left, right))) => left.compare(right),
        ((Value::Bool(left), Value::Bool(right)), _) => left.cmp(&right),
        ((Value::Text(left), Value::Text(right)), _) => left.cmp(right),
        ((Value::Bytes(left), Value::Bytes(right)), _) => left.cmp(right),
        ((Value::List(left), Value::List(right)) | (Value::Map(left), Value::Map(right)), _) => {
            compare_rows(left, right)
        }
        ((left, right), _) => kind(left).cmp(&kind(right)),
    });
    orders.find(|order| order.is_ne()).unwrap_or_else(|| left.len().cmp(&right.len()))
}
