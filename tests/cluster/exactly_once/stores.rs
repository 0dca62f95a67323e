//! Each store against the contract, and what is its own.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use gale::Result;
use gale::connectors::redis::RedisServer;
use gale::connectors::sql::SqlServer;
use gale::connectors::state::{RedisMap, SqlMap};
use gale::trident::MapStoreFactory;
use gale_tests::seaweed::Seaweed;
use gale_tests::stores::{Database, Dialect, Redis, RedisCluster, Server};
use gale_tests::{free_port, wait_for, wait_until};

use super::contract::{
    assert_refused, check_crash, check_large_values, check_map, check_reading_while_taken_over, check_remote,
    check_store, entry, open_map, open_store,
};

fn check_recovery(server: &mut Server, url: &str, factory: &impl MapStoreFactory) -> Result<()> {
    let (mut store, mut map) = (open_store(url)?, open_map(factory)?);
    let fence = store.take_over("crash")?;
    server.stop();
    assert_refused(store.write("crash", fence, "key", b"lost"), "cannot use the state store");
    assert_refused(map.get(&["cat".to_owned()]), "`counts`");
    server.start();
    store.write("crash", fence, "key", b"kept")?;
    assert_eq!(map.get(&["cat".to_owned()])?.remove(0).unwrap().value.unwrap(), "42");
    Ok(())
}

#[test]
fn a_directory_keeps_the_contract() -> Result<()> {
    check_store(&format!("file://{}/new", tempfile::tempdir()?.path().display()))
}

#[test]
fn a_directory_is_read_while_new_owners_rename_it() -> Result<()> {
    check_reading_while_taken_over(tempfile::tempdir()?.path().to_str().unwrap(), 500)
}

#[test]
fn a_wrong_url_is_refused_without_its_password() {
    let jdbc = "jdbc:mysql://gale:hunter2@127.0.0.1/db";
    assert_refused(open_store(jdbc), "must be a directory, or start with");
    assert_refused(open_store("redis+sentinel://:hunter2@127.0.0.1:1"), "a Sentinel URL is like");
    assert_refused(open_store("redis://:hunter2/x@127.0.0.1:1"), "percent-encode");
    let unreachable = format!("postgres://gale:hunter2@127.0.0.1:{}", free_port());
    assert_refused(open_store(&unreachable), "cannot connect");
}

#[test]
fn redis_keeps_the_contract() -> Result<()> {
    let mut redis = Redis::start("");
    let url = redis.url();
    let map = |name| RedisMap::new(RedisServer::new(&*url), name);
    check_store(&url)?;
    check_large_values(&url)?;
    check_map(&map("counts"))?;
    assert_eq!([redis.run("HGET counts cat"), redis.run("HEXISTS counts undone")], [["42"], ["0"]]);
    check_recovery(&mut redis.server, &url, &map("counts"))?;

    redis.run("HSET theirs cat 1");
    assert_refused(open_map(&map("theirs")), "the key theirs holds other data");
    assert_refused(open_map(&map("a{b}")), "without braces");
    redis.run("HSET {counts}:intents layout later");
    assert_refused(open_map(&map("counts")), "has the layout `later`");
    redis.run("CONFIG SET maxmemory-policy allkeys-lru");
    open_map(&map("fresh"))?;
    redis.run("CONFIG SET maxmemory 1gb");
    assert_refused(open_map(&map("fresh")), "may evict any key");
    redis.run("ACL SETUSER default -@dangerous");
    assert_refused(open_map(&map("unchecked")), "grant it +info");
    open_map(&map("fresh"))?;
    Ok(())
}

#[test]
fn a_redis_cluster_keeps_the_contract() -> Result<()> {
    let cluster = RedisCluster::start();
    let [first, second, _] = cluster.nodes.each_ref().map(|node| node.server.port);
    check_store(&format!("redis+cluster://:{}@127.0.0.1:{first},127.0.0.1:{second}", Redis::PASSWORD))?;
    check_map(&RedisMap::new(RedisServer::cluster([cluster.nodes[0].url()]), "counts"))?;
    assert_eq!(cluster.nodes[0].run("-c HGET counts cat"), ["42"]);
    Ok(())
}

#[test]
fn state_follows_a_sentinels_failover() -> Result<()> {
    let (mut master, password) = (Redis::start(""), Redis::PASSWORD);
    let [replica, sentinel] = master.replica_and_sentinel();
    let port = sentinel.server.port;
    let mut store = open_store(&format!(
        "redis+sentinel://:{password}@127.0.0.1:{port}/main/2?sentinel_password={password}"
    ))?;
    let server =
        RedisServer { password: Some(password.into()), ..RedisServer::sentinel("main", [sentinel.url()]) };
    let (fence, mut map) = (store.take_over("scope")?, open_map(&RedisMap::new(server, "counts"))?);
    map.put(&[("cat".to_owned(), entry(1, 8, "1"))])?;
    wait_until("the copy", || replica.run("HGET counts cat") == ["1"]);
    master.server.stop();
    wait_until("the failover", || store.write("scope", fence, "key", b"after").is_ok());
    assert!(!wait_for("the map", || map.put(&[("cat".to_owned(), entry(1, 4, "2"))]).ok()));
    assert_eq!(replica.run("-n 2 HGET gale:state:scope value:key"), ["after"]);
    Ok(())
}

fn check_database(database: &mut Database) -> Result<()> {
    let url = database.url();
    let map = |table: &str| SqlMap::new(SqlServer::new(&*url), table);
    check_store(&url)?;
    check_map(&map("counts"))?;
    let read = "SELECT name, value FROM counts WHERE name IN ('cat', 'undone') ORDER BY name";
    assert_eq!(database.run(read), ["cat|42", "undone|NULL"]);
    assert_eq!(database.run("SELECT COUNT(*) FROM counts_intents WHERE txid < 9"), ["0"]);

    database.run("CREATE TABLE theirs (name int); CREATE SCHEMA reports");
    assert_refused(open_map(&map("theirs")), "another program made it");
    assert_refused(open_map(&map(&"long".repeat(16))), "1 to 63 bytes");
    assert!(open_map(&map("reports.Odd \"name`?"))?.put(&[("cat".to_owned(), entry(1, 4, "1"))])?);
    check_recovery(&mut database.server, &url, &map("counts"))
}

#[test]
fn postgres_keeps_the_contract() -> Result<()> {
    let mut database = Database::start(Dialect::Postgres);
    check_database(&mut database)?;
    check_large_values(&database.url())
}

#[test]
fn mysql_keeps_the_contract_with_small_packets() -> Result<()> {
    let mut database = Database::start(Dialect::MySql);
    database.run("SET GLOBAL max_allowed_packet = 1048576");
    let mut map = open_map(&SqlMap::new(SqlServer::new(database.url()), "large"))?;
    assert_refused(map.put(&[("cat".to_owned(), entry(1, 4, &"7".repeat(600_000)))]), "max_allowed_packet");
    check_database(&mut database)?;
    // The restart has put back the usual limit.
    check_large_values(&database.url())
}

#[test]
fn s3_keeps_the_contract() -> Result<()> {
    let mut s3 = Seaweed::start();
    let url = s3.store_url("the state/");
    check_store(&url)?;
    check_large_values(&url)?;
    check_reading_while_taken_over(&url, 20)?;
    check_crash(&mut s3.server, &url, "Connection refused")?;

    let wrong_key = url.replace(Seaweed::SECRET_KEY, "hunter2");
    assert_refused(open_store(&wrong_key)?.scopes(), "S3 refuses these keys");
    let wrong_bucket = url.replace("s3://gale", "s3://absent");
    assert_refused(open_store(&wrong_bucket)?.read("scope", "key"), "NoSuchBucket");
    s3.remote().create("the state/scopes/crash/values")?.finish()?;
    assert_refused(open_store(&url)?.read("crash", "key"), "another program wrote it");
    Ok(())
}

#[test]
fn files_in_s3_keep_the_contract() -> Result<()> {
    check_remote(&Seaweed::start().remote())
}

#[test]
fn an_s3_server_that_ignores_conditions_is_refused() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url =
        format!("s3://gale/state?endpoint=http://{}&access_key=a&secret_key=hunter2", listener.local_addr()?);
    std::thread::spawn(move || {
        for connection in listener.incoming().flatten() {
            let mut request = BufReader::new(&connection);
            request.by_ref().lines().map_while(Result::ok).find(String::is_empty);
            request.read_exact(&mut [0]).unwrap();
            let answer = "HTTP/1.1 200 OK\r\nETag: \"1\"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
            (&connection).write_all(answer.as_bytes()).unwrap();
        }
    });
    assert_refused(open_store(&url)?.take_over("scope"), "this server ignores them");
    Ok(())
}

#[test]
fn a_wrong_url_of_s3_or_hdfs_is_refused_without_its_secrets() {
    let wrong = [
        ("s3://id:hunter2@bucket/state", "an S3 URL is like"),
        ("s3://id:hunter2/x@bucket/state", "an S3 URL is like"),
        ("s3://bucket/state?secret=hunter2", "after `?` come"),
        ("s3://bucket/state&secret_key=hunter2", "after `?` come"),
        ("s3://bucket/state?access_key=id&secret_key=a&hunter2", "after `?` come"),
        ("s3://bucket/state?instance_metadata=no", "after `?` come"),
        ("s3://bucket/state?secret_key=hunter2", "give both"),
        ("s3://bucket/state?endpoint=http://id:hunter2@127.0.0.1", "without a login"),
        ("s3://bucket/state?user=gale", "`user` is not for s3://"),
        ("s3://bucket/../state", "`..`"),
        ("hdfs://gale:hunter2@127.0.0.1:1/state", "an HDFS URL is like"),
        ("hdfs://127.0.0.1:1/state?keytab=/keytab", "needs `principal`"),
        ("hdfs://127.0.0.1:1/state?conf_dir=/absent", "nothing at the path in `conf_dir`"),
        ("hdfs://127.0.0.1:1", "a folder of its own"),
    ];
    for (url, cause) in wrong {
        assert_refused(open_store(url), cause);
    }
}
