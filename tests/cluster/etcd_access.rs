//! An etcd that others can write to, that asks for a password, or that is replaced.

use gale_cluster::store::{Store, Write};
use gale_tests::{Cluster, Signal, files_in, is_alive, wait_until};

use crate::packages::submit_script;
use crate::store::connect;
use crate::supervision::{IDLE, started};

fn rewrite_record(cluster: &Cluster, key: &str, change: impl Fn(String) -> String) {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let store = connect(cluster, "/gale").await;
        let stored = store.snapshot().await.unwrap().entries.remove(key).unwrap().value;
        let value = change(String::from_utf8(stored).unwrap()).into();
        store.commit(&[], &[Write::Put { key: key.to_owned(), value, lease: None }]).await.unwrap();
    });
}

#[test]
fn a_record_that_another_has_changed_is_not_run_unless_it_is_adopted() {
    let mut cluster = Cluster::start(&[]);
    submit_script(&cluster, "t", IDLE, &[]);
    rewrite_record(&cluster, "topologies/t", |record| record.replace("sleep 600", "sleep 601"));
    cluster.add_supervisor(1, &[]);
    cluster.nimbuses[0].stop(Signal::TERM);
    cluster.nimbuses[0].start();
    wait_until("the cause", || cluster.gale(["list"]).stderr.contains("it is not signed"));
    assert!(cluster.worker_processes().is_empty());

    cluster.nimbuses[0].stop(Signal::TERM);
    cluster.nimbuses[0].command.args(["-c", "gale.etcd.adopt=true"]);
    cluster.nimbuses[0].start();
    started(&cluster, 1);
}

#[test]
fn daemons_sign_in_to_an_etcd_with_users() {
    let mut cluster = Cluster::plan(1, 1).with("gale.etcd.user", "gale");
    cluster.gale(["nimbus"]).refused("go together");
    cluster.configure("gale.etcd.password", "hunter2".into());
    cluster.etcd[0].start();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut etcd = etcd_client::Client::connect(&cluster.etcd_endpoints, None).await.unwrap();
        while etcd.role_add("root").await.is_err_and(|error| !error.to_string().contains("exists")) {
            tokio::task::yield_now().await;
        }
        etcd.role_add("gale").await.unwrap();
        etcd.role_grant_permission("gale", etcd_client::Permission::read_write("/gale/").with_prefix())
            .await
            .unwrap();
        for name in ["root", "gale"] {
            etcd.user_add(name, "hunter2", None).await.unwrap();
            etcd.user_grant_role(name, name).await.unwrap();
        }
        etcd.auth_enable().await.unwrap();
    });
    let mut stranger = cluster.daemon(
        "nimbus",
        0,
        &["gale.etcd.password=wrong", &format!("nimbus.thrift.port={}", gale_tests::free_port())],
    );
    stranger.start();
    stranger.wait_for_line("see gale.etcd.user");
    let mut cluster = cluster.started(&[1]);
    submit_script(&cluster, "t", IDLE, &[]);
    let [worker, _] = started(&cluster, 1);
    // A restart ends every token.
    cluster.etcd[0].kill();
    cluster.etcd[0].start();
    wait_until("a kill", || cluster.gale(["kill", "t", "-w", "0"]).status.success() || !is_alive(worker));
    cluster.wait_until_empty();
}

#[test]
fn a_submit_before_etcd_is_restored_deletes_no_package() {
    let mut cluster = Cluster::start(&[]);
    submit_script(&cluster, "old", IDLE, &[]);
    let swap_etcd = |cluster: &mut Cluster, script: &str| {
        cluster.nimbuses[0].stop(Signal::TERM);
        cluster.etcd[0].stop(Signal::TERM);
        cluster.shell(script);
        cluster.start_daemons();
        wait_until("the leader", || cluster.gale(["list"]).status.success());
    };
    let packages = cluster.home("nimbus", cluster.nimbus_ports[0]).join("packages");
    let old = files_in(&packages);
    swap_etcd(&mut cluster, "mv etcd-0.etcd backup");
    cluster.write("new.yaml", "name: new\nspouts: [{id: words, className: test-word-spout}]");
    cluster.gale(["submit", "new.yaml"]).ok();
    cluster.gale(["kill", "new", "-w", "0"]).ok();
    wait_until("the new package to go", || files_in(&packages) == old);

    swap_etcd(&mut cluster, "rm -r etcd-0.etcd; mv backup etcd-0.etcd");
    cluster.add_supervisor(1, &[]);
    started(&cluster, 1);
    cluster.gale(["kill", "old", "-w", "0"]).ok();
    cluster.assert_empty();
}
