//! What becomes of calls while workers, daemons and topologies come and go.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use gale_tests::{Cluster, Signal, assert_says, is_alive, send, wait_until};
use tokio::task::JoinSet;
use tonic::Code;

use super::{Client, serve, submit, wait_until_held};

/// A wait for a worker that is so long that a call which sat it out would fail its test.
const LONG_WAIT: &str = "gale.drpc.wait.secs=1000";

/// Callers that each make one call after another, and check every result.
struct Load {
    should_stop: Arc<AtomicBool>,
    callers: JoinSet<()>,
}

impl Load {
    fn start(clients: &[Client]) -> Self {
        let should_stop = Arc::new(AtomicBool::new(false));
        let caller = |(caller, client): (usize, &Client)| {
            let (client, should_stop) = (client.clone(), Arc::clone(&should_stop));
            async move {
                for call in (0..).take_while(|&call| call < 50 || !should_stop.load(Relaxed)) {
                    let args = format!("{caller}-{call}");
                    assert_eq!(client.clone().call(&args).await.unwrap(), args + "!");
                }
            }
        };
        let callers = clients.iter().cycle().take(16).enumerate().map(caller).collect();
        Self { should_stop, callers }
    }

    async fn finish(self) {
        self.should_stop.store(true, Relaxed);
        self.callers.join_all().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_call_through_either_server_fails_in_a_rebalance() {
    let (cluster, [first, second]) = serve(Cluster::plan(1, 1), &[LONG_WAIT]);
    let load = Load::start(&[first.client().await, second.client().await]);
    for workers in [3, 1] {
        cluster.gale(["rebalance", "f", "-n", &workers.to_string()]).ok();
        cluster.running_workers("f", workers);
    }
    load.finish().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dead_worker_loses_its_calls_and_later_ones_wait_for_the_next() {
    let (mut cluster, [mut daemon]) = serve(Cluster::plan(1, 1), &[LONG_WAIT]);
    let client = daemon.client().await;
    for (args, signal) in [("hold-and-die", Signal::KILL), ("hold-and-freeze", Signal::STOP)] {
        let workers = cluster.running_workers("f", 2);
        let held = tokio::spawn(client.clone().call(args));
        wait_until_held(&cluster, args);
        workers.iter().for_each(|&(_, pid)| send(pid, signal));
        assert_eq!(held.await.unwrap().unwrap_err().code(), Code::Aborted);
        workers.iter().for_each(|&(_, pid)| send(pid, Signal::KILL));
        wait_until("the workers to die", || workers.iter().all(|&(_, pid)| !is_alive(pid)));
    }
    cluster.running_workers("f", 2);
    Load::start(&[client]).finish().await;

    // A restarted daemon needs no nimbus.
    cluster.nimbuses[0].kill();
    daemon.process.kill();
    daemon.process.start();
    wait_until("both spouts to attach again", || {
        let log = daemon.process.stderr();
        log.split("DRPC listens").nth(2).is_some_and(|log| log.matches("serves").count() == 2)
    });
    Load::start(&[daemon.client().await]).finish().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deactivated_or_killed_topology_says_so_and_passes_its_function_on() {
    let (cluster, [mut daemon]) = serve(Cluster::plan(1, 1), &[LONG_WAIT]);
    submit(&cluster, "f", &["topology.name=rival"]);
    cluster.wait_for("rival", "its spout to be refused", |topology| {
        topology["errors"].to_string().contains("served by the topology f-")
    });

    daemon.process.kill();
    daemon.process.start();
    wait_until("the owner to attach again", || daemon.process.stderr().matches("of \"f-").count() == 4);
    assert!(!daemon.process.stderr().contains("rival"));

    cluster.gale(["deactivate", "f"]).ok();
    wait_until("a refusal", || daemon.curl(&cluster, "/drpc/f/x", &[]).ends_with("deactivated\"} 503"));
    cluster.gale(["activate", "f"]).ok();
    wait_until("an answer", || daemon.curl(&cluster, "/drpc/f/x", &[]) == "x! 200");

    let held = tokio::spawn(daemon.client().await.call("hold"));
    wait_until_held(&cluster, "hold");
    cluster.gale(["kill", "f", "-w", "0"]).ok();
    assert!(matches!(held.await.unwrap().unwrap_err().code(), Code::Aborted | Code::Unknown));
    wait_until("the rival to answer", || daemon.curl(&cluster, "/drpc/f/x", &[]) == "x! 200");
    cluster.gale(["kill", "rival"]).ok();
    wait_until("the function to be unknown", || daemon.curl(&cluster, "/drpc/f/x", &[]).ends_with(" 404"));
}

#[tokio::test(flavor = "multi_thread")]
async fn overload_is_refused_at_once_and_callers_that_leave_make_room() {
    let (mut cluster, [daemon]) = serve(Cluster::plan(1, 1), &[LONG_WAIT, "drpc.queue.size=4"]);
    let (client, workers) = (daemon.client().await, cluster.running_workers("f", 2));
    cluster.supervisors[0].kill();
    workers.iter().for_each(|&(_, pid)| send(pid, Signal::KILL));
    let mut calls = JoinSet::new();
    loop {
        while calls.len() < 5 {
            calls.spawn(client.clone().call("x"));
        }
        let outcome = calls.join_next().await.unwrap().unwrap();
        if outcome.is_err_and(|status| status.code() == Code::ResourceExhausted) {
            break;
        }
    }
    assert_says(daemon.curl(&cluster, "/drpc/f/x", &[]), &["OVERLOADED", " 429"]);
    assert_says(daemon.thrift(&cluster, &["f=x"]).ok(), &["INTERNAL_ERROR: too many requests"]);
    calls.shutdown().await;
    // Each of these leaves without its answer, and more of them than the queue holds.
    for _ in 0..5 {
        let impatient =
            || cluster.spawn(daemon.curl_command("http://localhost", "/drpc/f/x", &["-m", "0.3"]));
        wait_until("a call to be let in", || !impatient().finish().status.success());
    }
}
