//! Streams, values, order and promptness (contracts 2 and 3).

use gale::prelude::*;
use serde::{Deserialize, Serialize};

use crate::support::*;

#[test]
fn streams_split_and_merge_and_tuples_know_their_source() {
    in_each_layout(|workers| {
        let ((mut topology, _), seen) = (Numbers::up_to(2).topology(), shared::<Log<_>>());
        let split = step(|_, input, out| {
            let stream = if input.get::<u64>(0)? % 2 == 1 { "odd" } else { "default" };
            assert_eq!(out.stream(stream).emit(input.values()), [3]);
            Ok(())
        });
        let merge = step(move |_, input, _| {
            let (component, stream, task) =
                (input.source_component(), input.source_stream(), input.source_task());
            seen.push(format!("{component}/{stream}/{task}: {}", input.get::<u8>("n")?));
            Ok(())
        });
        topology.bolt("b", split).shuffle_grouping("a");
        topology.bolt("c", merge).all_grouping("a").all_grouping("b").all_grouping(("b", "odd"));
        run(&topology, workers);
        assert_eq!(seen.sorted(), ["a/default/1: 0", "a/default/1: 1", "b/default/2: 0", "b/odd/2: 1"]);
    });
}

#[test]
fn serde_types_and_tuples_larger_than_any_buffer_arrive_whole() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Order {
        note: Option<String>,
        prices: Vec<f64>,
    }
    let order = |n: u64| Order { note: Some("é".repeat(n.pow(9) as usize)), prices: vec![0.5; n as usize] };
    in_each_layout(|workers| {
        let ((mut topology, tally), seen) = (Numbers::up_to(7).topology(), shared::<Log<Order>>());
        let send = step(move |_, input, out| {
            out.emit((order(input.get("n")?), (), b"\xFF".as_slice()));
            Ok(())
        });
        let receive = step(move |_, input, _| {
            assert_eq!((input.get::<Option<u8>>(1)?, input.get::<&[u8]>(2)?), (None, &b"\xFF"[..]));
            seen.push(input.get("n")?);
            Ok(())
        });
        topology.bolt("b", send).shuffle_grouping("a");
        topology.bolt("c", receive).shuffle_grouping("b");
        run(&topology, workers);
        assert!(seen.all() == (0..7).map(order).collect::<Vec<_>>());
        assert_eq!(tally.acked.len(), 7);
    });
}

#[test]
fn order_is_kept_and_nothing_is_lost_or_doubled_tracked_or_not() {
    for (workers, ackers) in [(1, 1), (3, 1), (1, 0), (3, 0)] {
        let ((mut topology, tally), arrivals) = (Numbers::up_to(100_000).topology(), shared());
        topology.config("topology.acker.executors", ackers);
        topology.bolt("b", relay).shuffle_grouping("a");
        topology.bolt("c", move || sink(arrivals)).shuffle_grouping("b");
        let report = run(&topology, workers);
        assert!(arrivals.at(0) == numbers(0..100_000) && tally.acked.sorted() == numbers(0..100_000));
        let counts = report.component("b").unwrap().counts;
        assert_eq!([counts.executed, counts.emitted, counts.transferred, counts.acked], [100_000; 4]);
    }
}

#[test]
fn emits_and_acks_leave_while_their_caller_blocks() {
    in_each_layout(|workers| {
        let ((mut topology, tally), arrivals) = (Numbers::up_to(20).topology(), shared::<Arrivals>());
        let emit_and_block = step(move |_, input, out| {
            let n = input.get::<usize>("n")?;
            wait_until(|| tally.acked.len() == n);
            for copies in 1..=2 {
                out.emit(input.values());
                wait_until(|| arrivals.len() == 2 * n + copies);
            }
            Ok(())
        });
        topology.bolt("b", emit_and_block).shuffle_grouping("a");
        topology.bolt("c", move || sink(arrivals)).shuffle_grouping("b");
        run(&topology, workers);
        assert_eq!(tally.acked.all(), numbers(0..20));
    });
}

struct BlockingSpout(&'static Arrivals);

impl Spout for BlockingSpout {
    type Id = ();

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n"]);
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<()>) -> Result<()> {
        for n in 0..20 {
            out.emit((n,));
            wait_until(|| self.0.len() > n);
        }
        out.finish();
        Ok(())
    }
}

#[test]
fn a_spouts_emit_leaves_while_it_blocks() {
    in_each_layout(|workers| {
        let (mut topology, arrivals) = (TopologyBuilder::new("test"), shared());
        topology.spout("a", move || BlockingSpout(arrivals));
        topology.bolt("b", move || sink(arrivals)).shuffle_grouping("a");
        run(&topology, workers);
        assert_eq!(arrivals.at(0), numbers(0..20));
    });
}

#[test]
fn a_wrong_emit_or_read_fails_its_input_and_names_the_cause() {
    let (mut topology, tally) = Numbers::up_to(6).topology();
    let blunder = step(|_, input, out| {
        match input.get::<u8>("n")? {
            0 => out.emit((1,)),
            1 => _ = out.stream("even").emit(input.values()),
            2 => _ = out.stream("picked").emit(input.values()),
            3 => _ = out.stream("picked").direct(1).emit(input.values()),
            4 => _ = input.get::<&str>("key")?,
            _ => out.emit(input.values()),
        }
        Ok(())
    });
    topology.bolt("b", blunder).shuffle_grouping("a");
    topology.bolt("c", relay).direct_grouping(("b", "picked")).shuffle_grouping("b");
    let expected = [
        r#"emit of 1 values on stream `default` of `b`, whose fields are ["n", "key", "padding"]"#,
        "emit on stream `even`, which is not declared (declared: `default`, `odd`, `picked`)",
        "stream `picked` of `b` has a direct subscriber, so an emit must name its task",
        "direct emit to task 1, which has no direct grouping on stream `picked` of `b`",
        "field `key` of stream `default` of `a`: invalid type: integer `4`, expected a borrowed string",
    ];
    let expected = expected.iter().enumerate().map(|(n, cause)| format!(r#"{cause} (input [{n}, {n}, ""])"#));
    let expected = Vec::from_iter(expected);
    assert_eq!(errors(&run(&topology, 1), "b"), expected);
    assert_eq!((tally.failed.sorted(), tally.acked.all()), (numbers(0..5), vec![5]));
}
