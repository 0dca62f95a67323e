//! A user's `async fn` as a bolt.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use anyhow::{anyhow, bail, ensure};
use gale::Config;
use gale::connectors::{Async, AsyncBolt, Emits, Fault};
use gale::prelude::*;
use gale_tests::stores::Feed;
use gale_tests::{PATIENCE, wait_until};
use tokio::time::sleep;

use super::{assert_failed, assert_refused};

#[derive(Default)]
struct Calls {
    is_open: AtomicBool,
    running: AtomicUsize,
    most_running: AtomicUsize,
    finished: AtomicUsize,
    cannot_prepare: bool,
}

/// Does as its input says, and emits the input's number.
struct Scripted(Arc<Calls>);

impl AsyncBolt for Scripted {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n"]).declare_stream("other", ["n"]);
    }

    async fn prepare(&mut self, _: &Context) -> Result<()> {
        ensure!(!self.0.cannot_prepare, "no client today");
        Ok(())
    }

    async fn execute(&self, input: &Tuple<'_>, out: &mut Emits) -> Result<()> {
        let (calls, n) = (&self.0, input.get::<u64>("n")?);
        out.emit((n,));
        out.emit_on("other", (n,));
        calls.most_running.fetch_max(calls.running.fetch_add(1, SeqCst) + 1, SeqCst);
        match input.get("order")? {
            "wait" => {
                while !calls.is_open.load(SeqCst) {
                    sleep(Duration::from_millis(5)).await;
                }
            }
            "hang" => std::future::pending().await,
            "fail" => bail!("as ordered"),
            "stray" => out.emit_on("undeclared", (n,)),
            "panic" => panic!("as ordered"),
            "call" if !calls.is_open.load(SeqCst) => {
                return Err(Fault::outage(anyhow!("it is closed")).into());
            }
            _ => {}
        }
        calls.running.fetch_sub(1, SeqCst);
        calls.finished.fetch_add(1, SeqCst);
        Ok(())
    }
}

fn start(config: &Config, tune: fn(Async<Scripted>) -> Async<Scripted>) -> (Feed, Arc<Calls>) {
    let calls = Arc::<Calls>::default();
    let shared = Arc::clone(&calls);
    let bolt = move || tune(Async::new(Scripted(Arc::clone(&shared))).timeout(PATIENCE));
    (Feed::with_config(&["order", "n"], config, bolt), calls)
}

#[test]
fn calls_run_at_once_up_to_the_limit() {
    let (feed, calls) = start(&Config::new(), |bolt| bolt.concurrency(30));
    feed.send_all((0..5000).map(|n| ("wait", n)));
    wait_until("30 calls", || calls.running.load(SeqCst) == 30);
    calls.is_open.store(true, SeqCst);
    feed.finish().unwrap();
    assert_eq!(feed.state().acked, 5000);
    assert_eq!((feed.take_output().len(), calls.most_running.load(SeqCst)), (5000, 30));
}

#[test]
fn results_overtake_a_slow_call_unless_they_are_ordered() {
    let tunes: [(fn(_) -> _, _); 2] =
        [(|bolt| bolt, ["[1]", "[2]", "[0]"]), (Async::ordered, ["[0]", "[1]", "[2]"])];
    for (tune, expected) in tunes {
        let (feed, calls) = start(&Config::new(), tune);
        feed.send_all([("wait", 0), ("go", 1), ("go", 2)]);
        wait_until("the quick calls", || calls.finished.load(SeqCst) == 2);
        calls.is_open.store(true, SeqCst);
        assert_eq!(feed.acked(), expected);
    }
}

#[test]
fn an_error_or_a_timeout_fails_one_tuple_and_emits_nothing() {
    let (feed, _) = start(&Config::new(), |bolt| bolt.timeout(Duration::from_millis(100)).ordered());
    feed.send_all([("fail", 0), ("hang", 1), ("go", 2)]);
    assert_failed(&feed, &[0, 1], "as ordered");
    feed.wait_for_error("did not end within 100ms");
    assert_eq!(feed.take_output(), ["[2]"]);
}

#[test]
fn a_refused_emit_fails_only_its_own_input() {
    let (feed, _) = start(&Config::new(), |bolt| bolt.concurrency(1));
    feed.send_all((0..200).map(|n| (if n % 10 == 0 { "stray" } else { "go" }, n)));
    assert_failed(&feed, &Vec::from_iter((0..200).step_by(10)), "undeclared");
}

#[test]
fn a_panic_makes_the_task_anew() {
    let (feed, _) = start(&Config::new(), |bolt| bolt);
    feed.send(("panic", 0));
    feed.wait_for_error("panicked: as ordered");
    feed.send(("go", 1));
    assert_failed(&feed, &[0], "panicked");
    assert_eq!(feed.take_output(), ["[1]"]);
}

#[test]
fn an_outage_holds_tuples_past_the_message_timeout() {
    let config = Config::from_iter([("topology.message.timeout.secs", 3)]);
    let (feed, calls) = start(&config, |bolt| bolt.concurrency(10).ordered());
    feed.send_all((0..1000).map(|n| ("call", n)));
    feed.wait_for_error("will try again: it is closed");
    // The passing of the timeout is what is tested.
    std::thread::sleep(Duration::from_secs(5));
    assert!(feed.cluster.report().component("subject").unwrap().counts.executed < 1000);
    calls.is_open.store(true, SeqCst);
    assert_eq!(feed.acked(), Vec::from_iter((0..1000).map(|n| format!("[{n}]"))));
}

#[test]
fn a_failed_prepare_stops_the_start() {
    let calls = Arc::new(Calls { cannot_prepare: true, ..Calls::default() });
    assert_refused(&Feed::start(&["n"], move || Async::new(Scripted(Arc::clone(&calls)))), "no client today");
}
