use gale::prelude::*;
use gale::trident::*;
use serde_json::{Value, json};

use super::run_trident;
use crate::support::*;

/// Two batches, of three sales and of two.
fn sales(trident: &Trident) -> Stream {
    let rows = [("ann", Some(5)), ("bob", Some(7)), ("ann", Some(1)), ("cy", None), ("ann", Some(9))];
    trident.stream("sales", move || FixedBatchSpout::new(["who", "amount"], 3, rows)).parallelism(2)
}

/// Checks each batch's tuples, in any order.
#[track_caller]
fn check(wire: impl Fn(Stream) -> Stream, expected: Value) {
    check_with_trident(|_, sales| wire(sales), expected);
}

/// As [`check`], for wiring that adds a spout of its own.
#[track_caller]
fn check_with_trident(wire: impl Fn(&Trident, Stream) -> Stream, expected: Value) {
    in_each_layout(|workers| {
        let (trident, seen) = (Trident::new("test"), shared::<Log<(u64, String)>>());
        wire(&trident, sales(&trident)).flat_map([""; 0], move |input, out| {
            seen.push((out.batch().txid, json!(gale::Value::List(input.values())).to_string()));
            Ok(())
        });
        run_trident(&trident, workers);
        let batches = (1..).zip(expected.as_array().unwrap());
        let mut wanted = Vec::from_iter(batches.flat_map(|(txid, rows)| {
            rows.as_array().unwrap().iter().map(move |row| (txid, row.to_string()))
        }));
        wanted.sort();
        assert_eq!(seen.sorted(), wanted);
    });
}

struct Longest;

impl Reducer for Longest {
    type Value = usize;

    fn init(&self) -> usize {
        0
    }

    fn reduce(&self, longest: usize, input: &Tuple) -> Result<usize> {
        Ok(longest.max(input.get::<&str>("who")?.len()))
    }
}

struct Distinct;

impl Aggregator for Distinct {
    type Partial = std::collections::BTreeSet<String>;

    fn aggregate(&self, names: &mut Self::Partial, input: &Tuple) -> Result<()> {
        names.insert(input.get("who")?);
        Ok(())
    }

    fn complete(&self, names: Self::Partial, out: &mut Emitter) -> Result<()> {
        names.into_iter().for_each(|name| out.emit((name,)));
        Ok(())
    }
}

fn amounts() -> Aggregation {
    Count
        .named("count")
        .and(Sum::<i64>::of("amount").named("sum"))
        .and(Min::<i64>::of("amount").named("min"))
        .and(Max::<i64>::of("amount").named("max"))
}

#[test]
fn tuple_operations_append_replace_and_drop() {
    let letters = |input: &Tuple, out: &mut Emitter| {
        input.get::<&str>("who")?.chars().take(2).for_each(|letter| out.emit((letter,)));
        Ok(())
    };
    let large = |sales: Stream| sales.filter_nulls().filter(|input| Ok(input.get::<i64>("amount")? > 5));
    check(
        |sales| large(sales).each(["letter"], letters).shuffle().project(["letter", "amount"]),
        json!([[["b", 7], ["o", 7]], [["a", 9], ["n", 9]]]),
    );
    let double = |input: &Tuple| Ok((2 * input.get::<i64>(1)?,));
    check(
        |sales| large(sales).map(["double"], double).broadcast().peek(|_| Ok(())).parallelism(2),
        json!([[[14], [14]], [[18], [18]]]),
    );
    check(
        |sales| sales.largest(2, "amount").identity_partition().project(["amount"]),
        json!([[[7], [5]], [[9]]]),
    );
    check(|sales| sales.global().min_by("amount").parallelism(2), json!([[["ann", 1]], [["ann", 9]]]));
}

#[test]
fn aggregates_of_each_kind_cover_a_partition_a_batch_or_a_key() {
    check(|sales| sales.aggregate(amounts()).parallelism(3), json!([[[3, 13, 1, 7]], [[2, 9, 9, 9]]]));
    check(
        |sales| sales.filter(|_| Ok(false)).aggregate(amounts()).parallelism(3),
        json!([[[0, 0, null, null]], [[0, 0, null, null]]]),
    );
    check(
        |sales| sales.batch_global().partition_aggregate(Count.named("count")).parallelism(2),
        json!([[[3], [0]], [[2], [0]]]),
    );
    check(
        |sales| {
            let parts = sales.batch_global().partition_aggregate(Count.named("count")).parallelism(2);
            parts.aggregate(Sum::<u64>::of("count").named("sum").and(Count.named("parts")))
        },
        json!([[[3, 2]], [[2, 2]]]),
    );
    check(
        |sales| sales.group_by(["who"]).aggregate(amounts()).parallelism(2),
        json!([[["ann", 2, 6, 1, 5], ["bob", 1, 7, 7, 7]], [["cy", 1, 0, null, null], ["ann", 1, 9, 9, 9]]]),
    );
    check(
        |sales| sales.aggregate(Distinct.named(["who"]).and(Longest.named("longest"))),
        json!([[["ann", 3], ["bob", 3]], [["ann", 3], ["cy", 3]]]),
    );
}

#[test]
fn extremes_pass_over_nan() {
    let readings = |sales: Stream| {
        sales.flat_map(["x"], |_, out| {
            [f64::NAN, 1.5, -f64::NAN].into_iter().for_each(|x| out.emit((x,)));
            Ok(())
        })
    };
    let both = || Min::<f64>::of("x").named("min").and(Max::<f64>::of("x").named("max"));
    check(|sales| readings(sales).aggregate(both()), json!([[[1.5, 1.5]], [[1.5, 1.5]]]));
    check(|sales| readings(sales).largest(1, "x"), json!([[[1.5]], [[1.5]]]));
}

#[test]
fn a_key_is_not_taken_for_a_longer_one_that_starts_with_it() {
    let distinct = |map: &mut MapState<usize>, _: &[Tuple], out: &mut Emitter| {
        let mut wrong = 0;
        for number in 0..5000 {
            // Keys are only compared when part of their hashes is equal, so it takes many pairs.
            let short = json!(format!("{number:0width$}", width = 8 + number % 5));
            let keys = [vec![short.clone(), Value::Null], vec![short]];
            wrong += usize::from(!map.update(keys, |index, _| Ok(index)).is_ok_and(|new| new == [0, 1]));
        }
        out.emit((wrong,));
        Ok(())
    };
    check(
        |sales| {
            sales.global().partition_persist(Map::opaque(Memory::new()), ["wrong"], distinct).new_values()
        },
        json!([[[0]], [[0]]]),
    );
}

#[test]
fn state_spans_batches_and_can_feed_other_state() {
    let longest = |sales: Stream| sales.persistent_reduce(Map::opaque(Memory::new()), Longest, "longest");
    check(|sales| longest(sales).parallelism(2).new_values(), json!([[[3]], [[3]]]));
    let counts = |sales: Stream| {
        let map = Map::transactional(Memory::new());
        sales.group_by(["who"]).persistent_aggregate(map, Count, "count").parallelism(2).new_values()
    };
    check(counts, json!([[["ann", 2], ["bob", 1]], [["ann", 3], ["cy", 1]]]));
    check(
        |sales| {
            counts(sales)
                .persistent_aggregate(Map::transactional(Memory::new()), Sum::<u64>::of("count"), "sum")
                .new_values()
        },
        json!([[[3]], [[7]]]),
    );
    let add = |map: &mut MapState<usize>, tuples: &[Tuple], out: &mut Emitter| {
        out.emit(map.update([("all",)], |_, old| Ok(old.unwrap_or(0) + tuples.len()))?);
        Ok(())
    };
    check(
        |sales| sales.global().partition_persist(Map::opaque(Memory::new()), ["all"], add).new_values(),
        json!([[[3]], [[5]]]),
    );
}

#[test]
fn streams_of_two_spouts_share_their_batches() {
    let towns = |trident: &Trident| {
        trident
            .stream("towns", || FixedBatchSpout::new(["name", "town"], 2, [("bob", "Rome"), ("di", "Oslo")]))
    };
    let joined = |kind| {
        move |trident: &Trident, sales: Stream| {
            let largest = sales.filter_nulls().max_by("amount").largest(2, "amount");
            largest.join(["who"], &towns(trident), ["name"], kind).parallelism(2)
        }
    };
    let (bob, di, ann) =
        (json!(["bob", 7, "Rome"]), json!(["di", null, "Oslo"]), |amount| json!(["ann", amount, null]));
    check_with_trident(joined(Join::Inner), json!([[bob]]));
    check_with_trident(joined(Join::Left), json!([[bob, ann(5)], [ann(9)]]));
    check_with_trident(joined(Join::Right), json!([[bob, di]]));
    check_with_trident(joined(Join::Outer), json!([[bob, di, ann(5)], [ann(9)]]));
    check_with_trident(
        |trident, sales| sales.merge([&towns(trident), &sales]).aggregate(Count.named("count")),
        json!([[[8]], [[4]]]),
    );
}

#[test]
fn neighbours_fuse_and_combiners_run_before_the_network() {
    let trident = Trident::new("test");
    let words = trident.stream("words", || FixedBatchSpout::new(["word"], 1000, vec![("same",); 1000]));
    let grouped = words.filter_nulls().project(["word"]).group_by(["word"]);
    grouped.persistent_aggregate(Map::opaque(Memory::new()), Count, "count");
    let report = run(&trident.build().unwrap(), 1);
    let ids = Vec::from_iter(report.components.iter().map(|component| &*component.id));
    assert_eq!(ids, ["b1-persist", "words", "words-coordinator"]);
    // One partial count, and one mark.
    assert_eq!(report.component("words").unwrap().counts.transferred, 2);
}
