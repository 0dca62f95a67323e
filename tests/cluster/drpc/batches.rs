//! The examples that work in batches, each by itself and on a cluster.

use std::fs;

use gale_tests::{Cluster, Process, Signal, binary, free_port, program, send, wait_until};

use super::Daemon;

fn run_locally(cluster: &Cluster, example: &str, arguments: &[&str]) -> String {
    cluster.launch(binary(example), arguments).finish().ok()
}

fn submit(cluster: &Cluster, example: &str, options: &[&str]) -> Process {
    let submit = ["submit", "-c", "topology.workers=2", &program(example)];
    cluster.spawn(cluster.command([&submit, options].concat()))
}

#[test]
fn trident_word_count_and_reach_answer_alike_locally_and_on_a_cluster() {
    let (cluster, port) = (Cluster::plan(1, 1), free_port());
    // Of the numbers up to 1000, these many are multiples of 2, 3 or 5, and of 7.
    let (links, reaches) = (["example.com/a", "example.com/b", "example.com/none"], "734\n142\n0\n");
    assert_eq!(run_locally(&cluster, "drpc-reach", &links), reaches);
    assert_eq!(run_locally(&cluster, "trident-word-count", &["cat the dog jumped"]), "[[15]]\n");
    assert!(!cluster.path("storm-local").exists());

    let cluster = cluster.with("drpc.servers", [format!("127.0.0.1:{port}")]).started(&[4]);
    let daemon = Daemon::start(&cluster, port, &[]);
    submit(&cluster, "trident-word-count", &[]).finish().refused("set gale.state.store");
    let relative = ["-c", "gale.state.store=state"];
    submit(&cluster, "trident-word-count", &relative).finish().refused("a URL or an absolute path");
    let store = format!("gale.state.store={}", cluster.path("state").display());
    submit(&cluster, "trident-word-count", &["-c", &store]).finish().ok();
    submit(&cluster, "drpc-reach", &[]).finish().ok();
    wait_until("all to be counted", || {
        daemon.curl(&cluster, "/drpc/words/cat%20the%20dog%20jumped", &[]) == "[[15]] 200"
    });
    cluster.running_workers("drpc-reach", 2);
    for (link, reach) in links.into_iter().zip(reaches.lines()) {
        let expected = format!("reach {link:?} => {reach:?}\n");
        assert_eq!(cluster.gale(["drpc-client", "-f", "reach", link]).ok(), expected);
    }
}

#[test]
fn the_global_count_is_exact_through_kills_and_carries_on_in_the_next_submit() {
    let cluster = Cluster::start(&[2]);
    let stored = |file: &str| {
        let text = fs::read_to_string(cluster.path(file)).unwrap_or_default();
        text.split_once(' ').map_or(0, |(count, _)| count.parse::<u64>().unwrap())
    };
    for tuples in [1000, 1000, 5000] {
        run_locally(&cluster, "global-count", &["local", "--tuples", &tuples.to_string()]);
        assert_eq!(stored("local"), 3 * tuples);
    }

    let store = format!("gale.state.store={}", cluster.path("state").display());
    let count_up_to = |tuples: u64| {
        let (size, tuples) = ("topology.spout.max.batch.size=100", tuples.to_string());
        let options = ["--wait", "-c", &store, "-c", size, "--", "count", "--tuples", &tuples];
        submit(&cluster, "global-count", &options)
    };
    let mut endless = count_up_to(1 << 40);
    for worker in [0, 1, 0] {
        let before = stored("count");
        wait_until("more to be counted", || stored("count") > before);
        send(cluster.running_workers("global-count", 2)[worker].1, Signal::KILL);
    }
    cluster.gale(["kill", "global-count"]).ok();
    // Crashes lose nothing, so they do not make the job incomplete.
    endless.finish().ok();
    let tuples = stored("count") + 2000;
    count_up_to(tuples).finish().ok();
    assert_eq!(stored("count"), 3 * tuples);
}
