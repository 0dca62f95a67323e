//! A join on shuffled and late input, with restarts, against nested loops.

use std::time::Duration;

use fastrand::Rng;
use gale::state::EventTime;
use gale::testkit::BoltKit;
use gale::windows::{Join, JoinBolt, LATE_STREAM};
use gale_tests::sorted;

const SOURCES: [&str; 2] = ["a", "b"];

#[derive(Clone, Copy, Debug)]
struct Event {
    side: usize,
    key: Option<u8>,
    time: i64,
    id: u32,
}

#[derive(Clone, Copy, Debug)]
enum Reach {
    Windows { length: i64, slide: i64 },
    Interval { before: i64, after: i64 },
}

#[derive(Clone, Copy, Debug)]
struct Case {
    keeps: [bool; 2],
    reach: Reach,
}

/// The key, the ids of the left and the right tuple, and the result's time.
type Joined = (Option<u8>, Option<u32>, Option<u32>, i64);

impl Case {
    fn random(rng: &mut Rng) -> Self {
        let (keeps, slide) = ([[false; 2], [true, false], [true; 2]][rng.usize(..3)], rng.i64(1..20));
        let reach = match rng.u8(..3) {
            0 => Reach::Windows { length: slide, slide },
            1 => Reach::Windows { length: rng.i64(1..50), slide },
            _ => Reach::Interval {
                before: rng.i64(0..3) * rng.i64(0..15),
                after: rng.i64(0..3) * rng.i64(0..15),
            },
        };
        Self { keeps, reach }
    }

    fn bolt(self) -> JoinBolt {
        let ms = |millis: i64| Duration::from_millis(millis.unsigned_abs());
        let join = Join::new("a", ["key"]).event_time(EventTime::field("time"));
        let join = match self.keeps {
            [false, _] => join.join("b", ["key"]),
            [true, false] => join.left_join("b", ["key"]),
            [true, true] => join.outer_join("b", ["key"]),
        };
        match self.reach {
            Reach::Windows { length, slide } => {
                join.sliding(ms(length), ms(slide)).select("key, a:id, b:id, window_time")
            }
            Reach::Interval { before, after } => {
                join.interval(ms(before), ms(after)).select("key, a:id, b:id, join_time")
            }
        }
    }

    fn is_late(self, time: i64, watermark: i64) -> bool {
        match self.reach {
            Reach::Windows { slide, .. } => (time + 1..=watermark).any(|end| end % slide == 0),
            Reach::Interval { .. } => time < watermark,
        }
    }

    /// All that should have been emitted by this watermark.
    fn expected(self, events: &[Event], watermark: i64) -> Vec<Joined> {
        sorted(match self.reach {
            Reach::Windows { length, slide } => (-100..=watermark.min(200))
                .filter(|end| end % slide == 0)
                .flat_map(|end| {
                    let inside = events.iter().filter(|event| (end - length..end).contains(&event.time));
                    let joined = self.pairs(&Vec::from_iter(inside.copied()), |_| true, |_| true);
                    joined.into_iter().map(move |(key, left, right, _)| (key, left, right, end - 1))
                })
                .collect(),
            Reach::Interval { before, after } => self.pairs(
                events,
                |gap| (-before..=after).contains(&gap),
                |event| event.time + [after, before][event.side] < watermark,
            ),
        })
    }

    fn pairs(
        self,
        events: &[Event],
        is_near: impl Fn(i64) -> bool,
        is_over: impl Fn(&Event) -> bool,
    ) -> Vec<Joined> {
        let matches = |left: &Event, right: &Event| {
            left.side < right.side
                && left.key.is_some()
                && left.key == right.key
                && is_near(right.time - left.time)
        };
        let mut results = Vec::new();
        for event in events {
            for right in events.iter().filter(|right| matches(event, right)) {
                results.push((event.key, Some(event.id), Some(right.id), event.time.max(right.time)));
            }
            let is_alone = !events.iter().any(|other| matches(event, other) || matches(other, event));
            if is_alone && self.keeps[event.side] && is_over(event) {
                let id = |side| (event.side == side).then_some(event.id);
                results.push((event.key, id(0), id(1), event.time));
            }
        }
        results
    }
}

struct Run {
    kit: BoltKit<JoinBolt>,
    results: Vec<Joined>,
    late: usize,
}

impl Run {
    fn results(&mut self) -> &[Joined] {
        for emitted in self.kit.emitted() {
            if emitted.tuple().source_stream() == LATE_STREAM {
                self.late += 1;
            } else {
                let ids = (emitted.get("a:id").unwrap(), emitted.get("b:id").unwrap());
                self.results.push((emitted.get("key").unwrap(), ids.0, ids.1, emitted.get(3).unwrap()));
            }
        }
        self.results.sort_unstable();
        &self.results
    }
}

#[test]
fn every_join_equals_nested_loops_at_every_watermark() {
    let (mut all_late, mut all_results) = (0, 0);
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let (case, keys) = (Case::random(rng), [1, 3, 40][rng.usize(..3)]);
        let kit = BoltKit::new(case.bolt(), ["key", "time", "id"]).unwrap().keyed_by(["key"]);
        let mut run = Run { kit, results: Vec::new(), late: 0 };
        let (mut on_time, mut late, mut watermark) = (Vec::new(), 0, i64::MIN);
        for id in 0..100 {
            let now = i64::from(id) - 50;
            let key = (rng.u8(..10) > 0).then(|| rng.u8(..keys));
            let event = Event { side: rng.usize(..2), key, time: now + rng.i64(-25..25), id };
            run.kit.execute_from(SOURCES[event.side], ["key", "time", "id"], (key, event.time, id)).unwrap();
            if case.is_late(event.time, watermark) {
                late += 1;
            } else {
                on_time.push(event);
            }
            if rng.u8(..10) == 0 {
                watermark = watermark.max(now - rng.i64(10..30));
                run.kit.watermark(watermark).unwrap();
                assert_eq!(run.results(), case.expected(&on_time, watermark), "seed {seed}: {case:?}");
            }
            if rng.u8(..15) == 0 {
                run.results();
                run.kit.restart(case.bolt()).unwrap();
            }
        }
        if rng.bool() { run.kit.end_input() } else { run.kit.watermark(1000) }.unwrap();
        assert_eq!(run.results(), case.expected(&on_time, i64::MAX), "seed {seed}: {case:?}");
        assert_eq!((run.late, run.kit.bolt.waiting_keys()), (late, 0), "seed {seed}: {case:?}");
        (all_late, all_results) = (all_late + late, all_results + run.results.len());
    }
    assert!(all_late > 500 && all_results > 20_000, "{all_late} late, {all_results} results");
}
