//! A job whose results may be incomplete never ends as if they were whole.

use anyhow::bail;
use gale::prelude::*;

use crate::support::*;

fn loss(topology: &TopologyBuilder) -> String {
    failure(topology).strip_prefix("results may be incomplete: ").unwrap().to_owned()
}

#[test]
fn an_untracked_tuple_that_fails_or_is_dropped_is_a_loss() {
    for holds in [false, true] {
        let (mut topology, _) = Numbers::up_to(3).topology();
        let careless = step(move |_, input, out| {
            if !holds {
                bail!("no");
            }
            drop(out.hold(input));
            Ok(())
        });
        topology.config("topology.acker.executors", 0).bolt("b", careless).shuffle_grouping("a");
        assert_eq!(loss(&topology), "`b` failed or dropped an untracked tuple, which nothing replays");
    }
}

/// Emits one tuple, of this many values, and has no `fail`.
struct Once {
    values: usize,
    is_tracked: bool,
}

impl Spout for Once {
    type Id = ();

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n"]);
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<()>) -> Result<()> {
        match self.values {
            0 => {}
            values if self.is_tracked => out.emit_with_id(vec![0; values], ()),
            values => out.emit(vec![0; values]),
        }
        self.values = 0;
        out.finish();
        Ok(())
    }
}

#[test]
fn a_refused_emit_or_a_fail_that_nothing_replays_is_a_loss() {
    let cases = [
        (false, "`a` task 1: an untracked tuple was not sent: emit of 2"),
        (true, "`a` task 1: a tuple failed"),
    ];
    for (is_tracked, expected) in cases {
        let mut topology = TopologyBuilder::new("test");
        topology.spout("a", move || Once { values: 2, is_tracked });
        topology.bolt("b", relay).shuffle_grouping("a");
        assert!(loss(&topology).starts_with(expected), "{}", loss(&topology));
    }
}

/// Emits on an undeclared stream, in its first flush only.
struct BadFirstFlush(bool);

impl Bolt for BadFirstFlush {
    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        let held = out.hold(input);
        out.ack(held);
        Ok(())
    }

    fn flush(&mut self, out: &mut Collector) -> Result<()> {
        if std::mem::take(&mut self.0) {
            out.emit((1,));
        }
        Ok(())
    }
}

#[test]
fn a_flush_that_fails_is_a_loss_even_if_a_later_one_succeeds() {
    let (mut topology, _) = Numbers::up_to(3).topology();
    topology.bolt("b", || BadFirstFlush(true)).shuffle_grouping("a");
    topology.bolt("c", HoldUntilFlush::default).shuffle_grouping("a");
    assert!(loss(&topology).contains("`b` task 2: flush failed: emit on stream `default`"));
}

struct RecordsEnding(&'static Log<Option<Ending>>);

impl Bolt for RecordsEnding {
    fn execute(&mut self, _: &Tuple, out: &mut Collector) -> Result<()> {
        assert_eq!(out.ending(), None);
        Ok(())
    }

    fn cleanup(&mut self, out: &mut Collector) -> Result<()> {
        self.0.push(out.ending());
        Ok(())
    }
}

#[test]
fn a_bolt_learns_why_it_ends() {
    in_each_layout(|workers| {
        for ending in [Ending::InputEnded, Ending::Drained, Ending::Halted] {
            let end = if ending == Ending::InputEnded { 10 } else { ENDLESS };
            let ((mut topology, tally), seen) = (Numbers::up_to(end).topology(), shared());
            topology.bolt("b", relay).shuffle_grouping("a");
            topology.bolt("c", move || RecordsEnding(seen)).shuffle_grouping("b");
            let cluster = start(&topology, workers);
            wait_until(|| tally.acked.len() >= 10);
            match ending {
                Ending::InputEnded => drop(cluster.wait(DEADLINE).unwrap()),
                Ending::Drained => drop(cluster.kill(DEADLINE).unwrap()),
                Ending::Halted => drop(cluster),
            }
            wait_until(|| seen.len() == 1);
            assert_eq!(seen.all(), [Some(ending)]);
        }
    });
}
