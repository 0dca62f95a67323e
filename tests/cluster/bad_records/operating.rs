//! What an operator sees of a running job's dead letters, and does about them.

use gale_tests::{Signal, wait_until};

use super::*;
use crate::pipelines::append;

fn count(cluster: &Cluster, name: &str, kind: &str) -> u64 {
    let counts = cluster.gale(["dead-letters", "count", name, "--json"]).ok();
    serde_json::from_str::<Value>(&counts).unwrap()[kind]["count"].as_u64().unwrap()
}

fn start_sales(settings: &[&str]) -> Cluster {
    let cluster = cluster_with_store(&[2]);
    cluster.write("job.yaml", sales_yaml("follow: true", "time: time"));
    cluster.write("in", sales(0..130));
    let settings = ["topology.workers=2", "topology.state.checkpoint.interval.ms=50"].iter().chain(settings);
    cluster.gale(["submit", "job.yaml"].into_iter().chain(settings.flat_map(|&it| ["-c", it]))).ok();
    wait_until("the first windows", || sums(&cluster).len() == 2);
    cluster
}

#[test]
fn kept_records_are_a_problem_and_past_their_limit_the_job_waits_until_they_are_cleared() {
    let cluster = start_sales(&["gale.dead.letters.limit.mb=1"]);
    append(cluster.path("in"), "{\n");
    let remedy = cluster.wait_for_kind("sales", "dead_letters")["remedy"].to_string();
    assert!(remedy.contains("gale dead-letters print sales"), "{remedy}");
    append(cluster.path("in"), "{".repeat(1 << 20) + "\n");
    cluster.wait_for_problem("sales", "the topology waits, because its dead letters take over 1 MiB");
    append(cluster.path("in"), sales(130..190));
    assert_eq!(count(&cluster, "sales", "refused"), 2);
    cluster.gale(["dead-letters", "clear", "sales", "--yes"]).ok();
    wait_until("the next window", || sums(&cluster).len() == 3);
    cluster.wait_for("sales", "no problem", |it| !it["problems"].to_string().contains("dead"));
}

#[test]
fn late_tuples_are_kept_up_to_their_limit_and_never_stop_the_job() {
    let cluster = start_sales(&["gale.late.tuples.limit.mb=1"]);
    append(cluster.path("in"), sales([0; 10_000]));
    let late = cluster.wait_for_kind("sales", "late");
    assert!(late["component"] == "sum" && late["since_unix_ms"].as_u64() > Some(0), "{late}");
    wait_until("the late tuples", || count(&cluster, "sales", "late") > 0);
    for minute in 3..6 {
        append(cluster.path("in"), sales([0; 10_000]) + &sales(minute * 60 - 50..minute * 60 + 10));
        wait_until("the next window", || sums(&cluster).len() as i64 == minute);
    }
    assert!(count(&cluster, "sales", "late") < 40_000);
    cluster.wait_for("sales", "the loss", |it| it.to_string().contains("gale.late.tuples.limit.mb"));
}

#[test]
fn a_watermark_is_reset_without_losing_state() {
    let cluster = start_sales(&[]);
    let next_year = YEAR / 1000;
    append(cluster.path("in"), sales(next_year..next_year + 30));
    wait_until("the spoiled watermark", || sums(&cluster).len() == 3);
    let reset = ["state", "reset-watermark", "sales", "--to", "2030-01-01T00:03:00Z", "--yes"];
    cluster.gale(reset).refused("sales");
    cluster.gale(["kill", "sales"]).ok();
    cluster.gale(reset).ok();
    append(cluster.path("in"), sales(180..250));
    cluster.gale(["submit", "job.yaml"]).ok();
    wait_until("the window after the reset", || sums(&cluster).get(&3) == Some(&6.0));
    append(cluster.path("in"), sales(next_year + 30..next_year + 70));
    wait_until("the window that was open", || sums(&cluster).get(&(YEAR / 60_000)) == Some(&6.0));
    assert_eq!(count(&cluster, "sales", "late"), 0);
}

#[test]
fn a_job_with_no_store_holds_a_bad_record_and_says_so() {
    let cluster = Cluster::start(&[1]);
    let yaml = "name: held
spouts: [{id: words, className: test-word-spout}]
bolts: [{id: parse, className: json-parse, options: {fields: [n]}}]
streams: [{from: words, to: parse, grouping: {type: SHUFFLE}}]";
    cluster.write("job.yaml", yaml);
    cluster.gale(["submit", "job.yaml"]).ok();
    cluster.wait_for_problem("held", "holds records that it cannot set aside: it has no state store");
}

#[test]
fn after_a_reset_every_kind_of_window_takes_records_again() {
    let next_year = YEAR / 1000;
    for (window, copies) in
        [("length: 1m", 1), ("length: 1m, slide: 30s", 2), ("gap: 10s", 1), ("length: 7 tuples", 1)]
    {
        let folder = Cluster::plan(0, 0);
        let yaml = sales_yaml("follow: true", "time: time").replace("length: 1m", window);
        folder.write("job.yaml", yaml);
        let run_until = |what, is_done: &dyn Fn(&[Value]) -> bool| {
            let mut run = folder.spawn(folder.command(["local", "job.yaml", "--local-ttl", "0"]));
            wait_until(what, || is_done(&results(&folder)));
            run.stop(Signal::INT);
        };
        folder.write(
            "in",
            sales((0..20).chain(next_year..next_year + 100).chain(next_year + 200..next_year + 230)),
        );
        run_until("a far window", &|all| all.iter().any(|it| it["window_end"].as_i64() > Some(START + YEAR)));
        folder.gale(["state", "reset-watermark", "sales", "--to", "2030-01-01T00:10:00Z", "--yes"]).ok();
        append(folder.path("in"), sales((660..800).chain(2000..2020)));
        let is_new =
            |it: &&Value| (START + 660_000..START + 1_000_000).contains(&it["window_time"].as_i64().unwrap());
        let dimes = |all: &[Value]| {
            all.iter()
                .filter(is_new)
                .map(|it| (it["sum"].as_f64().unwrap() * 10.0).round() as i64)
                .sum::<i64>()
        };
        run_until(window, &|all| dimes(all) == 140 * copies);
    }
}

#[test]
fn a_job_that_refuses_nearly_everything_waits_but_one_bad_key_or_start_stops_nothing() {
    let line = |shop, amount| format!("{{\"shop\": {shop}, \"amount\": {amount}, \"time\": {START}}}\n");
    let lines = (0..40_000).map(|n| line(n % 20, if n < 1100 || n % 20 == 0 { "\"n/a\"" } else { "1" }));
    let folder = Cluster::plan(0, 0);
    folder.write("job.yaml", sales_yaml("", "time: time").replace("parallelism: 2", "parallelism: 32"));
    folder.write("in", String::from_iter(lines));
    folder.gale(["local", "job.yaml"]).refused("(3045 refused)");

    let cluster = start_sales(&[]);
    append(cluster.path("in"), "{\n".repeat(5000));
    cluster.wait_for_problem("sales", "`parse` refuses nearly everything");
}
