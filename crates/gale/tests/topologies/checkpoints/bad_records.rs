//! Each way in which an input fails, with acks and with checkpoints.

use anyhow::{anyhow, bail};
use gale::BadRecord;
use gale::source::{Listing, Partitions, Read, Source, Tuples};
use gale_engine::dead_letters::DeadLetterStore;

use super::*;

const END: u64 = 1000;

fn is_bad(n: u64) -> bool {
    n % 100 == 7
}

fn bad_numbers() -> Vec<u64> {
    (0..END).filter(|&n| is_bad(n)).collect()
}

/// The numbers below its own.
struct Counting(u64);

impl Source for Counting {
    type Partition = u64;
    type Batch = Tuples<u64>;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(FIELDS).finite();
    }

    fn list(&mut self, partitions: &mut Partitions<Self>) -> Result<Listing> {
        partitions.add(0, 0);
        Ok(Listing::Final)
    }

    fn read(&mut self, _: &u64, &from: &u64) -> Result<Read<Tuples<u64>>> {
        let mut tuples = Tuples::new(from);
        (from..self.0.min(from + 100)).try_for_each(|n| tuples.push((n, n % KEYS, ""), n + 1))?;
        Ok(if from == self.0 { Read::Ended } else { Read::Records(tuples) })
    }
}

fn counting(end: u64, is_checkpointed: bool) -> (TopologyBuilder, TempDir) {
    let (mut topology, folder) = (TopologyBuilder::new("test"), TempDir::new().unwrap());
    topology.config("gale.state.store", folder.path().to_str()).config(INTERVAL, 5);
    topology.config("gale.checkpoints", is_checkpointed).spout("a", move || Counting(end).spout());
    (topology, folder)
}

/// The first value and the error of each stored letter.
fn stored(topology: &TopologyBuilder) -> Vec<(u64, String)> {
    let store = gale_stores::open(&topology.description().config, "/".as_ref()).unwrap();
    let mut found = Vec::new();
    let take = |_, letters: Vec<gale::testkit::DeadLetter>| {
        found.extend(
            letters.into_iter().map(|it| (it.values.as_row().get(0).unwrap().read().unwrap(), it.error)),
        );
        Ok(())
    };
    DeadLetterStore::new(store, "test").read_all(None, take).unwrap();
    found.sort();
    found
}

type Failure = fn(&Tuple, &mut Collector) -> Result<()>;

/// Passes the good numbers on, and fails the others in this way.
fn failing(fail: Failure) -> impl Bolt {
    step(move |_, input, out| {
        if is_bad(input.get("n")?) {
            return fail(input, out);
        }
        out.emit(input.values());
        Ok(())
    })()
}

#[track_caller]
fn assert_set_aside(has_dead_letters: bool, cause: &str, fail: Failure) {
    for (workers, is_checkpointed) in [(1, false), (1, true), (3, false), (3, true)] {
        let ((mut topology, _store), arrivals) = (counting(END, is_checkpointed), shared::<Arrivals>());
        let mut picky = topology.bolt("picky", move || failing(fail));
        picky.config("gale.dead.letters", has_dead_letters).shuffle_grouping("a");
        let copies = shared::<Published>();
        if is_checkpointed {
            add_copy(&mut topology, "picky", copies);
        } else {
            topology.bolt("sink", move || sink(arrivals)).shuffle_grouping("picky");
        }
        let case = format!("{workers} workers, checkpoints: {is_checkpointed}");
        assert_says(start(&topology, workers).wait(DEADLINE).unwrap_err(), &["were set aside"]);
        let (kept, errors): (Vec<_>, Vec<_>) = stored(&topology).into_iter().unzip();
        assert_eq!(kept, bad_numbers(), "{case}");
        errors.iter().for_each(|error| assert_says(error, &[cause]));
        let mut passed = [arrivals.numbers(), copies.sorted().iter().map(|it| it.1).collect()].concat();
        passed.sort();
        assert_eq!(passed, Vec::from_iter((0..END).filter(|&n| !is_bad(n))), "{case}");
    }
}

#[test]
fn a_bad_record_is_kept_with_no_setting() {
    assert_set_aside(false, "it is planted", |_, _| Err(BadRecord::because(anyhow!("it is planted"))));
    assert_set_aside(false, "it is planted", |input, out| {
        let held = out.hold(input);
        out.refuse(held, anyhow!("it is planted"));
        Ok(())
    });
}

#[test]
fn dead_letters_take_an_error() {
    assert_set_aside(true, "it is planted", |_, _| bail!("it is planted"));
}

#[test]
fn dead_letters_take_a_panic() {
    assert_set_aside(true, "it is planted", |_, _| std::panic::resume_unwind(Box::new("it is planted")));
}

#[test]
fn dead_letters_take_a_refused_emit() {
    assert_set_aside(true, "nowhere", |input, out| {
        out.stream("nowhere").emit(input.values());
        Ok(())
    });
}

#[test]
fn dead_letters_take_a_held_tuple_however_it_is_failed() {
    assert_set_aside(true, "it is planted", |input, out| {
        let held = out.hold(input);
        out.fail_with(held, anyhow!("it is planted"));
        Ok(())
    });
    assert_set_aside(true, "fail", |input, out| {
        let held = out.hold(input);
        std::thread::spawn(|| held.fail());
        Ok(())
    });
}

#[test]
fn a_refused_record_goes_to_its_spouts_stream_and_reaches_no_other_sink_twice() {
    in_each_layout(|workers| {
        let (mut topology, _store) = counting(END, false);
        let (arrivals, letters) = (shared::<Arrivals>(), shared::<Log<u64>>());
        let refuse: Failure = |_, _| Err(BadRecord::because(anyhow!("it is planted")));
        topology.bolt("picky", move || failing(refuse)).shuffle_grouping("a");
        topology.bolt("other", move || sink(arrivals)).shuffle_grouping("a");
        let record = move |_: &Context, input: &Tuple, _: &mut Collector| {
            assert_says(input.get::<&str>("error")?, &["`picky` refused it: it is planted"]);
            letters.push(input.get("position")?);
            Ok(())
        };
        topology.bolt("letters", step(record)).shuffle_grouping(("a", "dead_letter"));
        run(&topology, workers);
        assert_eq!((letters.sorted(), stored(&topology)), (bad_numbers(), Vec::new()));
        assert_eq!(arrivals.numbers(), numbers(0..END));
    });
}

#[test]
fn a_finite_job_that_refuses_everything_stops_and_says_why() {
    for is_checkpointed in [false, true] {
        let (mut topology, _store) = counting(ENDLESS, is_checkpointed);
        let refuse = |_: &Context, _: &Tuple, _: &mut Collector| Err(BadRecord::because(anyhow!("no good")));
        topology.bolt("picky", step(refuse)).shuffle_grouping("a");
        assert_says(failure(&topology), &["`picky` refuses nearly everything", "no good"]);
    }
}
