//! Every form of window against the model, on shuffled and late input, with restarts.

use std::collections::BTreeMap;

use anyhow::Result;
use gale::windows::{Aggregate, Bounds, Firing, LATE_STREAM, Window, WindowedBolt};
use gale_engine::testkit::Emitted;
use gale_engine::{Bolt, Collector, Streams, Tuple};
use gale_model::value::RowWriter;

use super::model::{Expected, Form};
use super::{kit, timed};

/// Each tuple's number, so that a result says just which tuples it is of.
struct Numbers;

impl Aggregate for Numbers {
    type Value = Vec<u32>;

    fn fields(&self) -> Vec<String> {
        vec!["numbers".into()]
    }

    fn value_of(&self, input: &Tuple) -> Result<Vec<u32>> {
        Ok(vec![input.get("n")?])
    }

    fn merge(&self, numbers: &mut Vec<u32>, more: &Vec<u32>) {
        numbers.extend(more);
    }

    fn write<'a>(&self, numbers: &Vec<u32>, row: RowWriter<'a>) -> Result<RowWriter<'a>> {
        Ok(row.push(numbers)?)
    }
}

impl WindowedBolt for Numbers {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(["key", "numbers", "new", "expired", "is_last"].into_iter().chain(Bounds::FIELDS));
    }

    fn execute(&mut self, window: &Firing, out: &mut Collector) -> Result<()> {
        let n = |tuple: Tuple| tuple.get::<u32>("n").unwrap();
        let lists: [Vec<_>; 3] = [
            window.tuples().map(n).collect(),
            window.new_tuples().map(n).collect(),
            window.expired().map(n).collect(),
        ];
        let (key, Bounds { start, end, time }) = (window.key().values().next(), window.bounds());
        out.emit((key, &lists[0], &lists[1], &lists[2], window.is_last(), start, end, time));
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Case {
    seed: u64,
    form: Form,
    is_per_key: bool,
    has_event_time: bool,
}

impl Case {
    fn window(self) -> Window {
        let window = self.form.window().per_key(self.is_per_key.then_some("key"));
        if self.has_event_time { timed(window) } else { window }
    }

    /// Feeds random input. It returns each key's emits with the watermarks before and after, and its timely tuples.
    fn play<B: Bolt>(self, make: impl Fn() -> B) -> BTreeMap<u8, OfKey> {
        let (mut random, mut kit) = (fastrand::Rng::with_seed(self.seed), kit(make()));
        let (mut keys, mut now, mut watermark) =
            (BTreeMap::<u8, OfKey>::new(), random.i64(-200..50), i64::MIN);
        let (steps, disorder) = (random.u32(1..150), random.i64(1..25));
        for n in 0..=steps {
            let (before, mut late) = (watermark, None);
            match random.u8(..20) {
                _ if n == steps => {
                    watermark = i64::MAX;
                    kit.end_input().unwrap();
                }
                0 => kit.restart(make()).unwrap(),
                1 => now += random.i64(0..60),
                2..7 if self.has_event_time => {
                    watermark = watermark.max(now - random.i64(0..=disorder));
                    kit.watermark(watermark).unwrap();
                }
                _ => {
                    now += random.i64(0..3);
                    let (key, time) =
                        (random.u8(..3), if self.has_event_time { now - random.i64(0..disorder) } else { 0 });
                    kit.execute((key, time, n)).unwrap();
                    match self.form.is_late(time, watermark) {
                        true => late = Some(n),
                        false => {
                            keys.entry(key * u8::from(self.is_per_key)).or_default().tuples.push((time, n))
                        }
                    }
                }
            }
            let (lates, results): (Vec<_>, Vec<_>) =
                kit.emitted().into_iter().partition(|emit| emit.tuple().source_stream() == LATE_STREAM);
            let number =
                |emit: &Emitted| emit.get::<BTreeMap<String, i64>>("late_tuple").unwrap()["n"] as u32;
            assert_eq!(Vec::from_iter(lates.iter().map(number)), Vec::from_iter(late), "seed {}", self.seed);
            for emit in results {
                let key = if self.is_per_key { emit.get("key").unwrap() } else { 0 };
                keys.entry(key).or_default().results.push((emit, before, watermark));
            }
        }
        keys
    }

    fn check<B: Bolt>(self, make: impl Fn() -> B, sees_tuples: bool) {
        for OfKey { tuples, results } in self.play(make).into_values() {
            let (expected, mut previous) = (self.form.windows(tuples), Vec::new());
            let about = format!("seed {}, {:?}, per key: {}", self.seed, self.form, self.is_per_key);
            assert_eq!(results.len(), expected.len(), "{about}");
            for ((emit, before, after), Expected { start, end, mut numbers, closes_at }) in
                results.into_iter().zip(expected)
            {
                let list = |field: &str| emit.get::<Vec<u32>>(field).unwrap();
                let mut found = list("numbers");
                if sees_tuples {
                    let without = |all: &[u32], these: &[u32]| {
                        Vec::from_iter(all.iter().copied().filter(|n| !these.contains(n)))
                    };
                    assert_eq!(list("new"), without(&numbers, &previous), "{about}");
                    assert_eq!(list("expired"), without(&previous, &numbers), "{about}");
                    previous = if emit.get("is_last").unwrap() { Vec::new() } else { numbers.clone() };
                } else {
                    found.sort();
                    numbers.sort();
                }
                assert_eq!(found, numbers, "{about}");
                if self.has_event_time {
                    let bounds = (emit.get("window_start").unwrap(), emit.get("window_end").unwrap());
                    assert_eq!(bounds, (start, end), "{about}");
                    assert!(
                        before < closes_at && closes_at <= after,
                        "{about}: {closes_at} closed at {after}"
                    );
                    assert_eq!(emit.get::<i64>("window_time").unwrap(), before.max(end - 1), "{about}");
                }
            }
        }
    }
}

#[derive(Default)]
struct OfKey {
    tuples: Vec<(i64, u32)>,
    results: Vec<(Emitted, i64, i64)>,
}

fn check(has_event_time: bool, form: fn(i64, i64) -> Form) {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(!seed);
        let length = random.i64(1..14);
        let form = form(length, if seed % 5 == 0 { length } else { random.i64(1..9) });
        let case = Case { seed, form, is_per_key: seed % 3 > 0, has_event_time };
        case.check(|| case.window().aggregate(Numbers), false);
        case.check(|| case.window().bolt(Numbers), true);
    }
}

#[test]
fn times_that_slide_by_time() {
    check(true, Form::TimeByTime);
}

#[test]
fn times_that_slide_by_count() {
    check(true, Form::TimeByCount);
}

#[test]
fn counts_that_slide_by_time() {
    check(true, Form::CountByTime);
}

#[test]
fn counts_that_slide_by_count_in_either_time() {
    check(true, Form::CountByCount);
    check(false, Form::CountByCount);
}

#[test]
fn sessions() {
    check(true, |gap, _| Form::Session(gap));
}
