//! Kafka to Trident to a store, under faults. The `exact-counts` topology runs each pairing side by side, so the one
//! that is not exact meets the same faults and the same check.

use std::collections::BTreeMap;
use std::fs;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use fastrand::Rng;
use gale::kafka::KafkaSpoutOptions;
use gale_tests::stores::{Database, Dialect, Redis};
use gale_tests::{Cluster, PATIENCE, Signal, processes_in, program, send, wait_for, wait_until};
use rdkafka::Message;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use crate::kafka::client::Topic;
use crate::numbers::signal_host;

const NAME: &str = "exact-counts";
const WORKERS: usize = 2;
const MAPS: [&str; 3] = ["opaque", "transactional", "inexact"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    KillInCommit(&'static str),
    /// A worker's host hangs in a commit, and wakes when the worker's replacement has committed.
    FreezeInCommit(&'static str),
    Rebalance,
    Resubmit,
    KillWorker,
    StopWorker,
    CrashStore,
}

/// Each run takes these in turns, shuffled after the first. A short run gets as far as `Resubmit`.
const FAULTS: [Fault; 16] = [
    Fault::KillInCommit("inexact"),
    Fault::KillInCommit("opaque"),
    Fault::KillInCommit("transactional"),
    Fault::FreezeInCommit("opaque"),
    Fault::Rebalance,
    Fault::Resubmit,
    Fault::FreezeInCommit("transactional"),
    Fault::CrashStore,
    Fault::StopWorker,
    Fault::KillWorker,
    Fault::KillWorker,
    Fault::Rebalance,
    Fault::KillInCommit("opaque"),
    Fault::KillInCommit("opaque"),
    Fault::KillInCommit("transactional"),
    Fault::KillInCommit("transactional"),
];

enum Store {
    Sql(Database),
    Redis(Redis),
}

impl Store {
    fn url(&self) -> String {
        match self {
            Self::Sql(database) => database.url(),
            Self::Redis(redis) => redis.url(),
        }
    }

    /// How many lines a map has counted.
    fn lines(&self, map: &str) -> u64 {
        let found = match self {
            Self::Sql(database) => {
                database.run(&format!("SELECT COALESCE(value, '0') FROM {map} WHERE name = 'line'"))
            }
            Self::Redis(redis) => redis.run(&format!("HGET {map} line")),
        };
        found.first().map_or(0, |count| count.parse().unwrap())
    }

    fn counts(&self, map: &str) -> BTreeMap<String, u64> {
        let cells = match self {
            Self::Sql(database) => {
                let rows = database.run(&format!("SELECT name, value FROM {map} WHERE value IS NOT NULL"));
                rows.iter().flat_map(|row| row.split('|').map(str::to_owned)).collect()
            }
            Self::Redis(redis) => redis.run(&format!("HGETALL {map}")),
        };
        cells.chunks(2).map(|pair| (pair[0].clone(), pair[1].parse().unwrap())).collect()
    }
}

/// One word is in every line, some recur, and the rest soon pass, so that a smaller replay lacks them.
fn line(number: u64) -> String {
    format!("line often{} briefly{}", number % 97, number / 10)
}

/// Writes lines until the channel closes, and returns how many.
fn feed(topic: &Topic, stop: Receiver<()>) -> u64 {
    let (producer, mut written): (BaseProducer, _) = (topic.client(&[("enable.idempotence", "true")]), 0);
    while stop.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
        for number in written..written + 50 {
            let (key, line) = (number.to_string(), line(number));
            producer.send(BaseRecord::to(&topic.name).key(&key).payload(&line)).unwrap();
        }
        producer.flush(PATIENCE).unwrap();
        written += 50;
    }
    written
}

struct Run<'a> {
    cluster: Cluster,
    store: Store,
    topic: &'a Topic,
    random: Rng,
    /// How many woken workers got to write before they learnt of their replacement.
    late_writes: usize,
}

impl Run<'_> {
    fn submit(&self) {
        let (Topic { brokers, name, .. }, store) = (self.topic, self.store.url());
        let workers = format!("topology.workers={WORKERS}");
        self.cluster.gale(["submit", "-c", &workers, &program(NAME), "--", brokers, name, &store]).ok();
    }

    fn wait_for_commits(&self) {
        for (map, before) in MAPS.map(|map| (map, self.store.lines(map))) {
            wait_until(&format!("a commit to `{map}`"), || self.store.lines(map) > before);
        }
    }

    fn wait_for_fault(&self, fault: &str, map: &str) {
        let path = self.cluster.path(format!("{fault}-{map}"));
        fs::write(&path, "").unwrap();
        wait_until("a commit to meet the fault", || !path.exists());
    }

    fn inject(&mut self, fault: Fault) {
        match fault {
            Fault::KillInCommit(map) => {
                let workers = self.cluster.worker_processes();
                self.wait_for_fault("kill", map);
                wait_until("the worker's death", || !workers.iter().all(|&pid| gale_tests::is_alive(pid)));
            }
            Fault::FreezeInCommit(map) => self.freeze(map),
            Fault::Rebalance => {
                let bolts =
                    ["opaque", "opaque-counts", "transactional", "transactional-counts"].map(str::to_owned);
                let mut command =
                    self.cluster.command(["rebalance", NAME, "-w", &self.random.u8(..2).to_string()]);
                for bolt in bolts.into_iter().chain([format!("{}-sink", self.topic.name)]) {
                    command.args(["-e", &format!("{bolt}={}", self.random.u8(1..5))]);
                }
                self.cluster.spawn(command).finish().ok();
            }
            Fault::Resubmit => {
                self.cluster.gale(["kill", NAME, "-w", "0"]).ok();
                wait_until("the topology to go", || {
                    self.cluster.gale(["list"]).stdout == "No topologies running.\n"
                });
                self.submit();
            }
            Fault::KillWorker | Fault::StopWorker => {
                let pid = self.random.choice(self.cluster.worker_processes()).unwrap();
                send(pid, if fault == Fault::KillWorker { Signal::KILL } else { Signal::TERM });
                wait_until("the worker's exit", || !gale_tests::is_alive(pid));
            }
            Fault::CrashStore => match &mut self.store {
                Store::Sql(Database { server, .. }) | Store::Redis(Redis { server }) => server.restart(),
            },
        }
    }

    /// A supervisor that ran would kill the frozen worker, so the whole host hangs.
    fn freeze(&mut self, map: &str) {
        self.wait_for_fault("freeze", map);
        let [frozen, woken] = ["frozen", "woken"].map(|name| self.cluster.path(name));
        let pid = wait_for("the frozen worker", || fs::read_to_string(&frozen).ok()?.parse().ok());
        let has_it =
            |ports: &Vec<u16>| processes_in(&self.cluster.home("supervisor", ports[0])).contains(&pid);
        let host = self.cluster.supervisor_ports.iter().position(has_it).unwrap();
        signal_host(&mut self.cluster, host, Signal::STOP);
        // The first commits may come from tasks that were in a commit already.
        (0..2).for_each(|_| self.wait_for_commits());
        fs::remove_file(frozen).unwrap();
        send(pid, Signal::CONT);
        wait_until("the frozen worker to write or exit", || woken.exists() || !gale_tests::is_alive(pid));
        self.late_writes += usize::from(fs::remove_file(woken).is_ok());
        signal_host(&mut self.cluster, host, Signal::CONT);
        wait_until("stale workers to exit", || self.cluster.worker_processes().len() == WORKERS);
    }

    fn wait_until_caught_up(&self) {
        for id in MAPS.into_iter().chain(["copied"]) {
            let Topic { brokers, name, .. } = self.topic;
            let source = KafkaSpoutOptions::new(brokers, format!("{name}-{id}"), [name]).subscription();
            let is_done = |lag: gale::kafka::Lag| lag.partitions.iter().map(|it| it.lag).eq([0; 3]);
            wait_until(&format!("`{id}` to have no lag"), || source.lag(PATIENCE).is_ok_and(is_done));
        }
    }
}

fn counts_stay_exact(name: &str, store: Store) {
    let (mut random, count) = super::chosen_run(6);
    let mut faults = Vec::from_iter(FAULTS.into_iter().cycle().take(count as usize));
    faults.chunks_mut(FAULTS.len()).skip(1).for_each(|turn| random.shuffle(turn));
    let [topic, copy] = [name, &format!("{name}-copy")].map(|name| Topic::new(name, 3));
    let cluster = Cluster::plan(1, 1).with("gale.etcd.lease.secs", 2).started(&[WORKERS; 2]);
    let (mut run, started) = (Run { cluster, store, topic: &topic, random, late_writes: 0 }, Instant::now());

    let written = std::thread::scope(|scope| {
        let (feeding, stop) = channel();
        let feeder = scope.spawn(|| feed(&topic, stop));
        run.submit();
        run.cluster.running_workers(NAME, WORKERS);
        for (number, &fault) in faults.iter().enumerate() {
            run.wait_for_commits();
            println!("{name} at {:.0?}: fault {number}, {fault:?}", started.elapsed());
            run.inject(fault);
        }
        drop(feeding);
        feeder.join().unwrap()
    });
    run.wait_until_caught_up();

    let mut truth = BTreeMap::new();
    for line in (0..written).map(line) {
        line.split(' ').for_each(|word| *truth.entry(word.to_owned()).or_insert(0) += 1);
    }
    let wrong = MAPS.map(|map| {
        let counts = run.store.counts(map);
        let strangers = counts.keys().filter(|word| !truth.contains_key(*word)).count();
        strangers + truth.iter().filter(|&(word, count)| counts.get(word) != Some(count)).count()
    });
    let (words, late) = (truth.len(), run.late_writes);
    println!(
        "{name}: {written} lines, {words} words, {late} late writes; wrong counts in {MAPS:?}: {wrong:?}"
    );
    assert!(wrong[..2] == [0, 0] && wrong[2] > 0, "wrong counts in {MAPS:?}: {wrong:?}");

    copy.wait_for_numbers(written, |record| record.key());
}

#[test]
fn counts_in_postgres_stay_exact() {
    counts_stay_exact("chaos-postgres", Store::Sql(Database::start(Dialect::Postgres)));
}

#[test]
fn counts_in_redis_stay_exact() {
    counts_stay_exact("chaos-redis", Store::Redis(Redis::start("")));
}
