use std::cmp::Reverse;
use std::collections::BTreeMap;

use gale::windows::{Bounds, TopN};
use gale_engine::testkit::BoltKit;

use super::shown;
use crate::support::assert_fails;

fn fields() -> impl Iterator<Item = &'static str> {
    ["group", "item", "count"].into_iter().chain(Bounds::FIELDS)
}

#[test]
fn a_ranking_is_the_same_in_any_order_of_arrival() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let places = random.usize(1..6);
        let make = || TopN::new(places, ["item"], "count").per_key(["group"]);
        let (mut kit, mut expected) =
            (BoltKit::new(make(), fields()).unwrap().keyed_by(["group"]), BTreeMap::new());
        let mut rows =
            Vec::from_iter((0..60).map(|at| (at % 2, at / 6 - 3, random.i32(-2..3), 10 + at / 2 % 3 * 10)));
        random.shuffle(&mut rows);
        for (group, item, count, end) in rows.into_iter().skip(random.usize(..60)) {
            kit.execute((group, item, count, end - 10, end, end - 1)).unwrap();
            expected.entry((end, group)).or_insert_with(Vec::new).push((Reverse(count), item));
            if random.u8(..10) == 0 {
                kit.restart(make()).unwrap();
            }
        }
        for end in [10, 20, 30] {
            kit.watermark(i64::from(end) - 1).unwrap();
            assert!(kit.emitted().is_empty());
            kit.watermark(end.into()).unwrap();
            let (mut found, mut wanted) = (shown(kit.emitted()), Vec::new());
            for ((_, group), all) in expected.range_mut((end, 0)..(end + 1, 0)) {
                all.sort();
                wanted.extend((1..=places).zip(all).map(|(rank, (Reverse(count), item))| {
                    format!("[{group}, {rank}, {item}, {count}, {}, {end}, {}]", end - 10, end - 1)
                }));
            }
            found.sort();
            assert_eq!(found, wanted, "seed {seed}");
        }
    }
}

#[test]
fn a_ranking_needs_places() {
    assert_fails(BoltKit::new(TopN::new(0, ["item"], "count"), fields()), "1 to 10000 places");
}
