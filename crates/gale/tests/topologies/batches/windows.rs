use std::time::Duration;

use gale::prelude::*;
use gale::state::EventTime;
use gale::trident::*;
use gale::windows::Window;

use super::{Thirds, mishap, run_trident, storing_in};
use crate::support::*;

const END: u64 = 1200;

/// Emits each `n` of a window, so it cannot be merged.
struct Each;

impl Aggregator for Each {
    type Partial = Vec<u64>;

    fn aggregate(&self, numbers: &mut Vec<u64>, input: &Tuple) -> Result<()> {
        numbers.push(input.get("n")?);
        Ok(())
    }

    fn complete(&self, numbers: Vec<u64>, out: &mut Emitter) -> Result<()> {
        numbers.into_iter().for_each(|n| out.emit((n,)));
        Ok(())
    }
}

/// The sum of all windows' numbers, although batches fail before and after the windows' commit.
fn total(window: Window, aggregation: Aggregation) -> u64 {
    let (trident, memory, thirds) = (Trident::new("test"), Memory::new(), Thirds::up_to(END));
    let (early, late, folder) = (mishap(150), mishap(4), tempfile::tempdir().unwrap());
    let numbers = trident.stream("numbers", move || Partitioned::opaque(thirds)).parallelism(2);
    let keyed = numbers.each(["key"], move |input, out| {
        out.emit((input.get::<u64>("n")? % 5,));
        early()
    });
    let results = keyed.group_by(["key"]).window(window, Memory::new(), aggregation).parallelism(3);
    results.shuffle().peek(move |_| late());
    results.persistent_aggregate(Map::opaque(memory.clone()), Sum::<u64>::of("n"), "total");
    // State in memory does not count as safe from a panic, though here it outlives one.
    let cluster = start(&storing_in(&folder, trident.build()), 1);
    assert!(cluster.ends_within(DEADLINE));
    memory.get(()).unwrap()
}

#[test]
fn each_tuple_counts_once_in_each_of_its_windows_whatever_is_replayed() {
    let (ms, sum) = (Duration::from_millis, (0..END).sum::<u64>());
    for aggregation in [Each.named(["n"]), Sum::<u64>::of("n").named("n")] {
        assert_eq!(total(Window::tumbling(7), aggregation.clone()), sum);
        assert_eq!(total(Window::sliding(ms(30), ms(10)), aggregation.clone()), 3 * sum);
        assert_eq!(total(Window::session(ms(5)), aggregation), sum);
    }
}

#[test]
fn a_sliding_count_spans_batches_and_the_end_of_input_closes_the_rest() {
    for (aggregation, expected) in [
        (Sum::<u64>::of("n").named("sum"), &[7, 60, 96][..]),
        (Each.named(["sum"]), &[1, 2, 4, 4, 8, 16, 32, 32, 64]),
    ] {
        let (trident, seen) = (Trident::new("test"), shared::<Log<u64>>());
        trident
            .stream("numbers", || FixedBatchSpout::new(["n"], 2, [1, 2, 4, 8, 16, 32, 64].map(|n| (n,))))
            .sliding_window(4, 3, Memory::new(), aggregation)
            .peek(move |input| input.get("sum").map(|sum| seen.push(sum)));
        run_trident(&trident, 1);
        assert_eq!(seen.all(), expected);
    }
}

/// One batch of two tuples, and then nothing, for ever.
struct OneBatch;

impl BatchSpout for OneBatch {
    type Plan = u8;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n"]);
    }

    fn guarantee(&self) -> Guarantee {
        Guarantee::Transactional
    }

    fn plan(&mut self, previous: Option<&u8>, _: usize) -> Result<Next<u8>> {
        Ok(previous.map_or(Next::Ready { plan: 1, tuples: 2 }, |_| Next::NotYet))
    }

    fn emit(&mut self, _: &u8, out: &mut Emitter) -> Result<()> {
        (0..2).for_each(|n| out.emit((n,)));
        Ok(())
    }
}

#[test]
fn time_closes_a_window_while_no_input_comes_and_a_kill_does_not() {
    let (trident, seen, folder) =
        (Trident::new("test"), shared::<Log<(u64, u64)>>(), tempfile::tempdir().unwrap());
    let numbers = trident.stream("numbers", || OneBatch);
    for length in [Duration::from_millis(100), Duration::from_secs(36_500 * 86_400)] {
        numbers.tumbling_window(length, Memory::new(), Count.named("count")).peek(move |input| {
            let span = input.get::<u64>("window_end")? - input.get::<u64>("window_start")?;
            seen.push((input.get("count")?, span));
            Ok(())
        });
    }
    let cluster = start(&storing_in(&folder, trident.build()), 1);
    wait_until(|| seen.len() > 0);
    cluster.kill(DEADLINE).unwrap();
    assert_eq!(seen.all(), [(2, 100)]);
}

#[test]
fn a_wrong_window_is_refused_with_its_cause() {
    let refusal = |window, map: fn(Memory<u64>) -> Map<u64>| {
        let trident = Trident::new("test");
        let counts =
            trident.stream("numbers", || OneBatch).window(window, Memory::new(), Count.named("count"));
        counts.persistent_aggregate(map(Memory::new()), Count, "windows");
        trident.build().err().unwrap().to_string()
    };
    assert!(refusal(Window::tumbling(0), Map::opaque).contains("length must be from 1"));
    let timed = Window::tumbling(2).event_time(EventTime::field("n"));
    assert_says(refusal(timed, Map::opaque), &["no event time"]);
    assert!(refusal(Window::tumbling(2), Map::transactional).contains("a window may give other tuples"));
}
