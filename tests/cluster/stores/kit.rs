//! Batching and retries, with a service that the test controls.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::anyhow;
use gale::connectors::kit::{Batch, Batched, Connector};
use gale::connectors::{BatchOptions, Fault};
use gale::{Context, Result, Streams};
use gale_tests::stores::Feed;
use gale_tests::{PATIENCE, assert_says, wait_until};

use super::{assert_refused, batches_of};

/// Refuses any request with a negative number, and echoes the others.
#[derive(Clone, Default)]
struct Service {
    options: BatchOptions,
    requests: Arc<Mutex<Vec<Vec<i64>>>>,
    is_down: Arc<AtomicBool>,
    is_flaky: bool,
    context: Arc<OnceLock<Context>>,
}

impl Connector for Service {
    type Session = fastrand::Rng;

    fn batch_options(&self) -> &BatchOptions {
        &self.options
    }

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n"]);
    }

    fn prepare(&mut self, context: &Context) -> Result<Vec<String>> {
        self.context.get_or_init(|| context.clone());
        Ok(vec!["n".into()])
    }

    async fn connect(&self) -> Result<fastrand::Rng, Fault> {
        Ok(fastrand::Rng::with_seed(self.requests.lock().unwrap().len() as u64))
    }

    async fn exchange(&self, random: &mut fastrand::Rng, batch: &mut Batch) -> Result<(), Fault> {
        let pending = Vec::from_iter(batch.pending());
        let numbers =
            Vec::from_iter(pending.iter().map(|&index| batch.record(index).get(0).unwrap().read().unwrap()));
        pending.iter().for_each(|&index| batch.emit(index, 0, ()));
        if self.is_down.load(SeqCst) {
            return Err(Fault::outage(anyhow!("the service is down")));
        }
        if numbers.iter().any(|&number: &i64| number < 0) {
            return Err(Fault::record(anyhow!("a number is negative")));
        }
        let written =
            if self.is_flaky && random.u8(..10) == 0 { numbers.len().div_ceil(2) } else { numbers.len() };
        self.requests.lock().unwrap().push(numbers[..written].to_vec());
        pending[..written].iter().for_each(|&index| batch.done(index));
        if written < pending.len() { Err(Fault::outage(anyhow!("the connection broke"))) } else { Ok(()) }
    }
}

impl Service {
    fn feed(&self, fields: &[&str]) -> Feed {
        let service = self.clone();
        Feed::start(fields, move || Batched::from(service.clone()))
    }

    fn sizes(&self) -> Vec<usize> {
        self.requests.lock().unwrap().iter().map(Vec::len).collect()
    }
}

#[test]
fn a_batch_leaves_by_count_by_bytes_or_at_the_end() {
    // A number takes 9 bytes.
    for options in [batches_of(10), BatchOptions { max_bytes: 85, ..batches_of(1000) }] {
        let service = Service { options, ..Service::default() };
        let feed = service.feed(&["other", "n"]);
        feed.send_all((0..25).map(|n| ("not counted", n)));
        wait_until("two batches", || feed.state().acked == 20);
        feed.finish().unwrap();
        assert_eq!(service.sizes(), [10, 10, 5]);
    }
}

#[test]
fn batches_grow_while_the_service_is_busy() {
    let service = Service { is_down: Arc::new(true.into()), ..Service::default() };
    let feed = service.feed(&["n"]);
    feed.send((0,));
    feed.wait_for_error("will try again: the service is down");
    feed.send_all((1..=6000).map(|n| (n,)));
    wait_until("the backlog", || feed.cluster.report().component("subject").unwrap().counts.executed > 5000);
    service.is_down.store(false, SeqCst);
    feed.acked();
    assert_eq!(service.sizes()[..2], [1, 5000]);
}

#[test]
fn each_good_record_is_written_and_emitted_once_and_in_order() {
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let numbers = Vec::from_iter((1..300).map(|n| if random.u8(..20) == 0 { -n } else { n }));
        let service =
            Service { options: batches_of(random.usize(10..200)), is_flaky: true, ..Service::default() };
        let feed = service.feed(&["n"]);
        feed.send_all(numbers.iter().map(|&n| (n,)));
        feed.finish().unwrap();
        let good = Vec::from_iter(numbers.iter().copied().filter(|&n| n > 0));
        assert_eq!(service.requests.lock().unwrap().concat(), good);
        assert_eq!(feed.take_output(), Vec::from_iter(good.iter().map(|n| format!("[{n}]"))));
        let bad = (0..numbers.len()).filter(|&place| numbers[place] < 0);
        assert!(feed.state().failed.iter().copied().eq(bad));
    }
}

#[test]
fn the_metrics_follow_records_and_outages() {
    let service = Service { options: batches_of(3), is_down: Arc::new(true.into()), ..Service::default() };
    let feed = service.feed(&["n"]);
    feed.send_all([(1,), (-2,), (3,)]);
    feed.wait_for_error("the service is down");
    let context = service.context.get().unwrap();
    let gauges = || ["connector_outage", "connector_pending"].map(|name| context.gauge(name).get());
    wait_until("the outage's gauges", || gauges() == [1.0, 3.0]);
    service.is_down.store(false, SeqCst);
    feed.finish().unwrap();
    assert_eq!(gauges(), [0.0, 0.0]);
    let count = |name| context.counter(name).get();
    assert_eq!(["connector_records", "connector_bad_records", "connector_bytes"].map(count), [2, 1, 27]);
    assert!(count("connector_retries") > 0);
}

#[test]
fn a_kill_during_an_outage_ends_and_says_what_was_held() {
    let service = Service { options: batches_of(10), is_down: Arc::new(true.into()), ..Service::default() };
    let feed = service.feed(&["n"]);
    feed.send_all((0..1000).map(|n| (n,)));
    feed.wait_for_error("the service is down");
    let error = feed.cluster.kill(Duration::from_millis(200)).unwrap_err().to_string();
    assert_says(error, &["`subject` still held"]);
    assert!(feed.cluster.ends_within(PATIENCE));
}

#[test]
fn a_missing_field_stops_the_start() {
    assert_refused(&Service::default().feed(&["m"]), "has no field `n` (fields: ");
}
