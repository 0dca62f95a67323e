//! Checkpoints, and Trident's progress, maps and windows, as Redis, SQL and S3 hold them.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::process::Command;
use std::sync::{Arc, Mutex};

use gale::LocalCluster;
use gale::connectors::redis::RedisServer;
use gale::connectors::sql::SqlServer;
use gale::connectors::state::{RedisMap, SqlMap};
use gale::prelude::*;
use gale::trident::*;
use gale::windows::Window;
use gale_tests::seaweed::Seaweed;
use gale_tests::stores::{Database, Dialect, Redis};
use gale_tests::{Cluster, PATIENCE, wait_until};

use super::checkpoints::KEYED;
use super::sample::{files_below, sample_folders};

pub const CUT: u64 = 36;
pub const END: u64 = 75;
const WINDOW: usize = 7;

/// Emits the numbers below a limit, each with one of three keys. Only the last limit ends the input.
struct Numbers(u64);

fn key_of(number: u64) -> String {
    ["cat", "[É]", &"long".repeat(200)][number as usize % 3].to_owned()
}

impl BatchSpout for Numbers {
    type Plan = Range<u64>;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["key", "n"]);
    }

    fn guarantee(&self) -> Guarantee {
        Guarantee::Transactional
    }

    fn plan(&mut self, previous: Option<&Range<u64>>, _: usize) -> Result<Next<Range<u64>>> {
        Ok(match previous.map_or(0, |previous| previous.end) {
            END => Next::Ended,
            start if start == self.0 => Next::NotYet,
            start => Next::Ready { plan: start..self.0.min(start + 18), tuples: 18 },
        })
    }

    fn emit(&mut self, plan: &Range<u64>, out: &mut Emitter) -> Result<()> {
        plan.clone().for_each(|number| out.emit((key_of(number), number)));
        Ok(())
    }
}

/// Runs Trident up to a limit, and checks each key's sum and count, and the total of the windows that this run closes.
pub fn count_up_to<M: MapStoreFactory>(limit: u64, store: &str, map: impl Fn(&str) -> M) {
    let (trident, latest) = (Trident::new("sample"), Arc::new(Mutex::new(BTreeMap::new())));
    let numbers = trident.stream("numbers", move || Numbers(limit)).group_by(["key"]);
    let sum = || Sum::<u64>::of("n");
    let window = Window::sliding(2 * WINDOW as u64, WINDOW as u64);
    let results = [
        numbers.persistent_aggregate(Map::opaque(map("sums")), sum(), "value").new_values(),
        numbers.persistent_aggregate(Map::transactional(map("counts")), Count, "value").new_values(),
        numbers.window(window, map("windows"), sum().named("value")),
    ];
    for (index, stream) in results.into_iter().enumerate() {
        let latest = Arc::clone(&latest);
        stream.peek(move |input| {
            let (mut latest, value) = (latest.lock().unwrap(), input.get::<u64>("value")?);
            let known = latest.entry((input.get::<String>("key")?, index)).or_insert(0);
            *known = if index == 2 { *known + value } else { value };
            Ok(())
        });
    }
    let mut topology = trident.build().unwrap();
    let cluster = LocalCluster::start(topology.config("gale.state.store", store)).unwrap();
    let expected = BTreeMap::from_iter((0..3).flat_map(|first| {
        let all = Vec::from_iter((first..limit).step_by(3));
        let closed = match limit {
            END => [&all[..2 * WINDOW], &all[WINDOW..3 * WINDOW], &all[2 * WINDOW..]].concat(),
            _ => all[..WINDOW].to_vec(),
        };
        let values = [all.iter().sum(), all.len() as u64, closed.iter().sum()];
        values.into_iter().enumerate().map(move |(index, value)| ((key_of(first), index), value))
    }));
    if limit == END {
        cluster.wait(PATIENCE).unwrap();
    } else {
        wait_until("the batches", || *latest.lock().unwrap() == expected);
        cluster.kill(PATIENCE).unwrap();
    }
    assert_eq!(*latest.lock().unwrap(), expected);
}

/// `dump` writes the server's contents to the folder's `dump`, and `load` replaces them with that.
fn check_server<M: MapStoreFactory>(
    name: &str,
    store: &str,
    map: impl Fn(&str) -> M,
    dump: impl FnOnce(&Cluster) -> String,
    load: impl Fn(&str),
) {
    for folder in sample_folders(name, &["dump", "expected"], |folder| {
        KEYED.start(folder, store);
        count_up_to(CUT, store, &map);
        folder.write("dump", dump(folder));
    }) {
        load(&folder.read("dump"));
        KEYED.finish(&folder, store, 3);
        count_up_to(END, store, &map);
    }
}

#[test]
fn what_redis_holds_is_resumed() {
    type Hashes = BTreeMap<String, Vec<Vec<u8>>>;
    let server = Redis::start("");
    let client = || redis::Client::open(server.url()).unwrap();
    let dump = |_: &Cluster| {
        let read = |key: String| (key.clone(), redis::cmd("HGETALL").arg(key).query(&mut client()).unwrap());
        serde_json::to_string(&Hashes::from_iter(server.run("KEYS *").into_iter().map(read))).unwrap()
    };
    let load = |dump: &str| {
        server.run("FLUSHALL");
        for (key, fields) in serde_json::from_str::<Hashes>(dump).unwrap() {
            redis::cmd("HSET").arg(key).arg(fields).exec(&mut client()).unwrap();
        }
    };
    let map = |name: &str| RedisMap::new(RedisServer::new(server.url()), name);
    check_server("redis", &server.url(), map, dump, load);
}

/// The dumping command gets the server's port, and must write statements that drop each table before they make it.
fn check_database(name: &str, dialect: Dialect, dumping: &str) {
    let database = Database::start(dialect);
    let dump = |folder: &Cluster| {
        let mut command = Command::new("sh");
        command.arg("-c").arg(dumping).arg(database.server.port.to_string());
        command.envs(["PGPASSWORD", "MYSQL_PWD"].map(|variable| (variable, Database::PASSWORD)));
        folder.spawn(command).finish().ok()
    };
    let map = |name: &str| SqlMap::new(SqlServer::new(database.url()), name);
    check_server(name, &database.url(), map, dump, |dump| drop(database.run(dump)));
}

#[test]
fn what_postgres_holds_is_resumed() {
    let dumping =
        r"pg_dump -h127.0.0.1 -p$0 -Ugale --clean --if-exists --inserts postgres | grep -Ev '^(--|\\|SET)'";
    check_database("postgres", Dialect::Postgres, dumping);
}

#[test]
fn what_mysql_holds_is_resumed() {
    let dumping =
        "mariadb-dump --no-defaults -h127.0.0.1 -P$0 -ugale --skip-comments --hex-blob gale | tail -n +2";
    check_database("mysql", Dialect::MySql, dumping);
}

#[test]
fn what_s3_holds_is_resumed() {
    let server = Seaweed::start();
    let bucket = server.remote();
    let folders = sample_folders("s3", &["objects", "expected"], |folder| {
        KEYED.start(folder, &server.store_url("objects"));
        for object in bucket.walk("objects").unwrap() {
            folder.write(&object.path, bucket.read(&object.path, 0, object.bytes as usize).unwrap().unwrap());
        }
    });
    for (index, folder) in folders.enumerate() {
        for path in files_below(&folder.path("objects")) {
            let name = path.strip_prefix(folder.path("objects")).unwrap().display();
            let mut upload = bucket.create(&format!("{index}/{name}")).unwrap();
            upload.write(fs::read(&path).unwrap()).unwrap();
            upload.finish().unwrap();
        }
        KEYED.finish(&folder, &server.store_url(&index.to_string()), 3);
    }
}
