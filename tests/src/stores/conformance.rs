//! What every sink must do, whatever it writes to. Implement [`Sink`] and call [`check`].

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use gale::{Bolt, Config};
use serde_json::Value;

use super::Feed;
use crate::wait_until;

/// The fields of the suite's tuples. Both are text, and each key is a different number.
pub const FIELDS: [&str; 2] = ["key", "value"];
/// A misconfigured sink has this among its secrets, if it has any.
pub const WRONG_SECRET: &str = "swordfish-42";

const MESSAGE_TIMEOUT: Duration = Duration::from_secs(4);
/// More tuples than a sink and its queue may hold.
const FLOOD: usize = 300_000;

/// A sink with the real service behind it, which starts out empty and running.
pub trait Sink {
    /// The bolt.
    type Bolt: Bolt;

    /// Makes bolts that write tuples of [`FIELDS`].
    fn bolt(&self) -> impl Fn() -> Self::Bolt + Send + Sync + 'static + use<Self>;

    /// Makes bolts whose set-up is wrong, with words that the error must contain.
    fn misconfigured(&self) -> (impl Fn() -> Self::Bolt + Send + Sync + 'static + use<Self>, &'static str);

    /// A key and value that can never be written, with words that the error must contain.
    fn bad_record(&mut self) -> ([Value; 2], &'static str);

    /// The key of each record that the service has, read without the connector.
    fn stored_keys(&mut self) -> Vec<String>;

    /// Makes the service unavailable.
    fn stop(&mut self);

    /// Brings the service back, with its data.
    fn start(&mut self);
}

/// Runs the whole suite.
pub fn check(sink: &mut impl Sink) {
    let mut suite = Suite { sink, next_key: 0, expected: BTreeSet::new() };
    suite.acks_follow_the_write();
    suite.a_bad_record_is_refused_alone();
    suite.the_end_of_input_writes_untracked_tuples();
    suite.a_bad_setup_ends_the_run_and_shows_no_secret();
    suite.an_outage_loses_nothing();
}

struct Suite<'a, S> {
    sink: &'a mut S,
    next_key: usize,
    expected: BTreeSet<String>,
}

fn records(keys: Range<usize>) -> impl Iterator<Item = (String, String)> {
    keys.map(|key| (key.to_string(), format!("the value of record {key:040}")))
}

impl<S: Sink> Suite<'_, S> {
    fn expect(&mut self, count: usize) -> Range<usize> {
        let keys = self.next_key..self.next_key + count;
        self.next_key = keys.end;
        self.expected.extend(keys.clone().map(|key| key.to_string()));
        keys
    }

    fn send(&mut self, feed: &Feed, count: usize) {
        feed.send_all(records(self.expect(count)));
    }

    /// Returns how many records are doubled.
    #[track_caller]
    fn assert_stored(&mut self) -> usize {
        let stored = self.sink.stored_keys();
        let distinct = BTreeSet::from_iter(stored.iter().cloned());
        let wrong = Vec::from_iter(distinct.symmetric_difference(&self.expected).take(10));
        assert!(wrong.is_empty(), "these keys are missing or unexpected: {wrong:?}");
        stored.len() - distinct.len()
    }

    fn acks_follow_the_write(&mut self) {
        let feed = Feed::start(&FIELDS, self.sink.bolt());
        for count in [1, 1, 12_000] {
            self.send(&feed, count);
            feed.acked();
            assert_eq!(self.assert_stored(), 0);
        }
        feed.finish().unwrap();
        assert_eq!(feed.errors(), [""; 0]);
    }

    fn a_bad_record_is_refused_alone(&mut self) {
        let ((bad, cause), feed) = (self.sink.bad_record(), Feed::start(&FIELDS, self.sink.bolt()));
        let mut tuples =
            Vec::from_iter(records(self.expect(500)).map(|(key, value)| [key.into(), value.into()]));
        let places = [0, 200, 201, 503];
        places.iter().for_each(|&place| tuples.insert(place, bad.clone()));
        feed.send_all(tuples);
        assert_eq!(feed.refused_tuples(), places);
        assert!(feed.errors().iter().any(|error| error.contains(cause)), "{:?}", feed.errors());
        assert_eq!(self.assert_stored(), 0);
        feed.finish().unwrap();
    }

    fn the_end_of_input_writes_untracked_tuples(&mut self) {
        let untracked = Config::from_iter([("topology.acker.executors", 0)]);
        let feed = Feed::with_config(&FIELDS, &untracked, self.sink.bolt());
        self.send(&feed, 1000);
        feed.finish().unwrap();
        assert_eq!(self.assert_stored(), 0);
    }

    fn a_bad_setup_ends_the_run_and_shows_no_secret(&mut self) {
        let (bolt, cause) = self.sink.misconfigured();
        let refusal = Feed::start(&FIELDS, bolt).refusal();
        assert!(refusal.contains(cause) && !refusal.contains(WRONG_SECRET), "{refusal}");
    }

    fn an_outage_loses_nothing(&mut self) {
        let config = Config::from_iter([("topology.message.timeout.secs", MESSAGE_TIMEOUT.as_secs())]);
        let running = Feed::with_config(&FIELDS, &config, self.sink.bolt());
        self.send(&running, 10);
        running.acked();

        self.sink.stop();
        let latecomer = Feed::with_config(&FIELDS, &config, self.sink.bolt());
        self.send(&latecomer, 10);
        running.send_all(records(self.next_key..self.next_key + FLOOD));
        wait_until("the cause", || !running.errors().is_empty() && !latecomer.errors().is_empty());
        // The outage must outlast the message timeout to show that nothing runs into it.
        std::thread::sleep(MESSAGE_TIMEOUT * 3 / 2);
        let taken = running.withdraw() - 10;
        assert!(taken < FLOOD, "the sink did not push back");
        assert_eq!((running.state().acked, latecomer.state().acked), (10, 0), "acks came without a write");
        self.expect(taken);

        self.sink.start();
        for feed in [running, latecomer] {
            feed.acked();
            feed.finish().unwrap();
        }
        self.assert_stored();
    }
}
