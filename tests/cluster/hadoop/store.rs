//! Files and state in HDFS.

use gale::Result;
use gale_tests::hdfs::{Hdfs, write_core_site};
use gale_tests::{Signal, free_port, wait_until};

use crate::exactly_once::contract::{
    assert_refused, check_crash, check_large_values, check_reading_while_taken_over, check_remote,
    check_store, open_store,
};

#[test]
#[ignore = "make test-hadoop"]
fn hdfs_keeps_the_contracts() -> Result<()> {
    let mut hdfs = Hdfs::start();
    check_remote(&hdfs.remote())?;
    let url = hdfs.url("the state/");
    check_store(&url)?;
    check_large_values(&url)?;
    check_reading_while_taken_over(&url, 100)?;
    assert_refused(
        open_store(&format!("{url}?user=guest"))?.read("race", "key"),
        "Permission denied: user=guest",
    );
    check_crash(&mut hdfs.server, &url, "Connection refused")
}

#[test]
#[ignore = "make test-hadoop"]
fn a_name_service_is_found_in_hadoops_configuration_and_a_frozen_one_is_given_up() -> Result<()> {
    let (mut hdfs, conf) = (Hdfs::start(), tempfile::tempdir()?);
    let [down, up] = [free_port(), hdfs.port].map(|port| format!("127.0.0.1:{port}"));
    let settings = [
        ("fs.defaultFS", "hdfs://pair"),
        ("dfs.ha.namenodes.pair", "a,b"),
        ("dfs.namenode.rpc-address.pair.a", &down),
        ("dfs.namenode.rpc-address.pair.b", &up),
    ];
    write_core_site(conf.path(), &settings);
    let open = |service| open_store(&format!("hdfs://{service}/state?conf_dir={}", conf.path().display()));
    let mut store = open("pair")?;
    let fence = store.take_over("scope")?;
    hdfs.server.signal(Signal::STOP);
    assert_refused(store.write("scope", fence, "key", b"lost"), "no answer within 15 s");
    hdfs.server.signal(Signal::CONT);
    wait_until("the NameNode", || store.write("scope", fence, "key", b"kept").is_ok());
    assert_eq!(open("")?.read("scope", "key")?.unwrap(), b"kept");
    Ok(())
}
