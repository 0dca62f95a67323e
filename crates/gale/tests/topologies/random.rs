//! Random graphs, whose totals follow from their wiring.

use crate::support::*;

#[test]
fn any_acyclic_topology_delivers_exactly_and_ends() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (count, padding) = (random.u64(..1500), [0, 100, 3000][random.usize(..3)]);
        let (mut topology, tally) = Numbers::up_to(count).padded(padding).topology();
        topology.config("topology.acker.executors", u8::from(random.u8(..4) > 0));
        let mut expected = vec![("a".to_owned(), count)];
        for bolt in 0..random.usize(1..6) {
            let (id, tasks) = (format!("b{bolt}"), random.u32(1..4));
            let mut declarer = match random.u8(..4) {
                0 => topology.bolt(&id, HoldUntilFlush::default),
                _ => topology.bolt(&id, relay),
            };
            declarer.parallelism(random.u32(1..=tasks)).tasks(tasks);
            let mut inputs = 0;
            let sources = random.usize(1..3);
            for (source, emitted) in random.choose_multiple(&expected, sources) {
                inputs += emitted;
                match random.u8(..6) {
                    0 => declarer.shuffle_grouping(source),
                    1 => declarer.local_or_shuffle_grouping(source),
                    2 => declarer.fields_grouping(source, ["key", "n"]),
                    3 => declarer.partial_key_grouping(source, ["key"]),
                    4 => declarer.global_grouping(source),
                    _ => {
                        inputs += emitted * u64::from(tasks - 1);
                        declarer.all_grouping(source)
                    }
                };
            }
            expected.push((id, inputs));
        }
        let report = run(&topology, random.usize(1..5));
        for (id, emitted) in expected {
            assert_eq!(report.component(&id).unwrap().counts.emitted, emitted, "seed {seed}, {id}");
        }
        assert!(tally.acked.sorted() == numbers(0..count), "seed {seed}");
    }
}
