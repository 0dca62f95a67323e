//! The engine's speed and cost, against its peers and against itself.

use crate::inputs::Input;
use crate::measure::Metric::{Cpu, DaemonMemory, MemoryGrowth, P99, StartUp, Throughput, WorkerMemory};
use crate::row::Row;
use crate::trial::Engine::{self, Flink, Loop, Storm, Timely, TimelyInline};
use crate::trial::{Load, Trial};

const KIB: usize = 1024;
/// The cost that ten times the size may have: about ten times.
const ABOUT_TEN: f64 = 12.5;

pub fn rows() -> Vec<Row> {
    [word_count(), other_workloads(), latency(), footprint(), scaling(), details()]
        .into_iter()
        .flatten()
        .collect()
}

fn words() -> Trial {
    Trial::gale(Input::Dictionary)
}

fn pass_through(bytes: usize) -> Trial {
    Trial::gale(Input::Payloads { bytes })
}

/// The id, title and trial of each workload, word count first.
fn workloads() -> [(&'static str, &'static str, Trial); 8] {
    [
        ("words", "word count", words()),
        ("pass-16b", "pass-through of 16 B", pass_through(16)),
        ("pass-1k", "pass-through of 1 KiB", pass_through(KIB)),
        ("pass-100k", "pass-through of 100 KiB", pass_through(100 * KIB)),
        ("ads", "JSON ad events", Trial::gale(Input::AdEvents)),
        ("wide", "wide tuples", Trial::gale(Input::Orders)),
        ("skew", "skewed keys", Trial::gale(Input::SkewedKeys)),
        ("many", "word count on 200 executors", words().with_executors(200)),
    ]
}

fn race(id: impl Into<String>, workload: &str, gale: Trial, peer: Engine) -> Row {
    let acking = if gale.acking { "acking" } else { "acking off" };
    let workers = if gale.workers > 1 { ", two workers" } else { "" };
    Row::new(id, format!("{workload}, {acking}{workers}: {peer}"), Throughput, gale).against(gale.on(peer))
}

fn word_count() -> Vec<Row> {
    let unacked = words().unacked();
    vec![
        race("words/storm", "word count", words(), Storm).at_least(20.0),
        race("words/flink", "word count", words(), Flink).at_least(4.0),
        race("words/timely", "word count", unacked, Timely).at_least(2.0),
        race("words/timely-inline", "word count", unacked, TimelyInline).at_least(1.0),
        race("words/loop", "word count", unacked, Loop),
        Row::new("words/acking", "word count, acking on: off", Throughput, words())
            .against(unacked)
            .at_least(0.8),
        Row::new("words/workers", "word count, two workers: one", Throughput, words().on_two_workers())
            .against(words())
            .at_least(0.7),
    ]
}

fn other_workloads() -> Vec<Row> {
    let against_storm = |(id, title, gale): (&str, &str, Trial)| {
        let row = race(format!("{id}/storm"), title, gale, Storm);
        if gale.input.record_bytes() <= KIB { row.at_least(10.0) } else { row }
    };
    workloads().into_iter().skip(1).map(against_storm).collect()
}

fn latency() -> Vec<Row> {
    let p99 = |id, rate, load| {
        let gale = words().under(load);
        Row::new(id, format!("p99 complete latency at {rate}: Storm"), P99, gale).against(gale.on(Storm))
    };
    vec![
        p99("latency/low", "1,000 a second", Load::PerSecond(1000)).at_most(1.0),
        p99("latency/half", "half Storm's peak", Load::HalfStormPeak).at_most(0.2),
    ]
}

fn footprint() -> Vec<Row> {
    let a_tenth =
        |id, title, metric| Row::new(id, title, metric, words()).against(words().on(Storm)).at_most(0.1);
    let idle = words().with_executors(50).under(Load::PerSecond(0));
    vec![
        a_tenth("memory/worker", "resident memory of a loaded worker: Storm", WorkerMemory),
        a_tenth("memory/daemons", "resident memory of idle daemons: Storm", DaemonMemory),
        a_tenth("start", "submit to first tuple: Storm", StartUp),
        Row::new("idle", "share of a core for 50 idle executors", Cpu, idle).at_most(0.02),
    ]
}

fn scaling() -> Vec<Row> {
    let keys = |keys| Trial::gale(Input::UniformKeys { keys });
    // Ten times the input is ten times the tuples, so each may cost only about as much as before.
    let pairs = [
        ("input", words().under(Load::TenTimesLonger), words(), 10.0 / ABOUT_TEN),
        ("keys", keys(1_000_000), keys(100_000), 1.0 / ABOUT_TEN),
        ("executors", words().with_executors(200), words().with_executors(20), 1.0 / ABOUT_TEN),
    ];
    let mut rows = Vec::new();
    for (size, large, small, least_rate) in pairs {
        let row = |id, figure, metric| {
            Row::new(
                format!("scale/{size}{id}"),
                format!("{figure} with ten times the {size}"),
                metric,
                large,
            )
            .against(small)
        };
        rows.push(row("", "throughput", Throughput).at_least(least_rate));
        rows.push(row("/memory", "memory", WorkerMemory).at_most(ABOUT_TEN));
    }
    let overloaded = pass_through(KIB).on_two_workers().under(Load::Overload);
    for (id, acking, trial) in
        [("acked", "acking", overloaded), ("unacked", "acking off", overloaded.unacked())]
    {
        let title = format!("memory growth under overload, {acking}");
        rows.push(Row::new(format!("overload/{id}"), title, MemoryGrowth, trial).at_most(1.1));
    }
    rows
}

/// The remaining combinations of workload, peer, acking and workers.
fn details() -> Vec<Row> {
    let mut rows = Vec::new();
    for (id, title, gale) in workloads() {
        let mut add =
            |variant, gale, peer| rows.push(race(format!("{id}/{variant}"), title, gale, peer).detail());
        add("storm-unacked", gale.unacked(), Storm);
        add("storm-2w", gale.on_two_workers(), Storm);
        add("storm-2w-unacked", gale.on_two_workers().unacked(), Storm);
        if gale != words() {
            add("flink", gale, Flink);
            add("loop", gale.unacked(), Loop);
        }
    }
    rows
}
