//! Files and state in HDFS.

use gale::Result;
use gale_tests::hdfs::{Hdfs, write_core_site};
use gale_tests::{Cluster, Signal, free_port, wait_until};

use crate::exactly_once::contract::{
    assert_refused, check_crash, check_large_values, check_reading_while_taken_over, check_remote,
    check_store, open_store,
};
use crate::kept_state::{check_resuming, run_locally, take_sums};

#[test]
#[ignore = "make test-hadoop"]
fn hdfs_keeps_the_contracts() -> Result<()> {
    let mut hdfs = Hdfs::start();
    check_remote(&hdfs.remote())?;
    let url = hdfs.url("the state/");
    check_store(&url)?;
    check_large_values(&url)?;
    check_reading_while_taken_over(&url, 100)?;
    let mut as_guest = open_store(&format!("{url}?user=guest"))?;
    assert_refused(as_guest.read("race", "key"), "Permission denied: user=guest");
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

#[test]
#[ignore = "make test-hadoop"]
fn a_topology_resumes_from_hdfs() {
    let hdfs = Hdfs::start();
    check_resuming(&hdfs.url("state"));
}

#[test]
#[ignore = "make test-hadoop"]
fn kerberos_works_with_a_keytab_and_its_lack_is_explained() {
    let (hdfs, cluster) = (Hdfs::start_with_kerberos(), Cluster::plan(0, 1));
    let conf = hdfs.server.folder();
    let state = |options: &str, arguments: &str| {
        let store = format!("gale.state.store={}?{options}", hdfs.url("state"));
        let mut command = cluster.command(["-c", &store, "state"].into_iter().chain(arguments.split(' ')));
        command.env("KRB5_CONFIG", conf.join("krb5.conf")).env("KRB5CCNAME", cluster.path("no-tickets"));
        cluster.spawn(command).finish()
    };
    let configured = format!("conf_dir={}", conf.display());
    let login = |user| format!("{configured}&principal={user}@EXAMPLE.COM&keytab={}/keytab", conf.display());
    state("", "list").refused("If it demands Kerberos");
    state(&configured, "list").refused("Kerberos has failed");
    state(&login("stranger"), "list").refused("Kerberos has failed");

    run_locally(&cluster, &[], "1000 1 2 --end");
    cluster.gale(["state", "save", "sums", "first"]).ok();
    state(&login("hdfs/localhost"), "restore sums first --offline").ok();
    state(&login("hdfs/localhost"), "save sums second").ok();
    cluster.gale(["state", "restore", "sums", "second", "--replace", "--yes", "--offline"]).ok();
    run_locally(&cluster, &[], "2000 1000 2 --end");
    assert_eq!(take_sums(&cluster), [10_010; 100]);
}
