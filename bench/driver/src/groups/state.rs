//! Keyed state, windows and joins beside Flink's, with a checkpoint each second.

use bench_common::state::Workload;

use crate::inputs::Input;
use crate::measure::Metric::{CheckpointBytes, CheckpointTime, Response, Throughput, WorkerMemory};
use crate::row::Row;
use crate::state::{Case, Crash};
use crate::trial::{Engine, Load, Trial};

const MILLION: u64 = 1_000_000;
const NEVER_MS: u64 = 3_600_000;

pub fn rows() -> Vec<Row> {
    let case = |workload, keys| Case { workload, keys, checkpoint_ms: 1000, crash: None };
    let [count, large] = [MILLION, 10 * MILLION].map(|keys| case(Workload::Count, keys));
    let killed = |case, crash| Case { crash: Some(crash), ..case };
    let row = |id, title, metric, case| Row::new(format!("state/{id}"), title, metric, gale(case));
    let race = |id, title, metric, case| row(id, title, metric, case).against(gale(case).on(Engine::Flink));
    let speed = |id, title, case| race(id, title, Throughput, case).at_least(3.0);
    let (restarted, spared) = (killed(count, Crash::Restarted), killed(count, Crash::Spared));
    vec![
        speed("count", "count, a million keys: Flink", count),
        row("cost", "count, a million keys: no checkpoints", Throughput, count)
            .against(gale(Case { checkpoint_ms: NEVER_MS, ..count }))
            .at_least(0.9),
        race("count/checkpoint", "a million keys, one checkpoint: Flink", CheckpointTime, count),
        speed("ads", "Yahoo windowed count: Flink", case(Workload::Ads, 0)),
        speed("top", "sliding top ten: Flink", case(Workload::Top, 0)),
        speed("join", "windowed join: Flink", case(Workload::Join, 0)),
        race("killed", "worker killed, a million keys: Flink", Response, restarted).at_most(0.333),
        row("killed/spare", "worker killed: Flink with a spare TaskManager", Response, restarted)
            .against(gale(spared).on(Engine::Flink)),
        race("10m", "count, ten million keys: Flink", Throughput, large),
        race("10m/memory", "ten million keys, memory: Flink", WorkerMemory, large),
        race("10m/disk", "ten million keys, checkpoints on disk: Flink", CheckpointBytes, large),
        race("10m/checkpoint", "ten million keys, one checkpoint: Flink", CheckpointTime, large),
        race(
            "10m/killed",
            "worker killed, ten million keys: Flink",
            Response,
            killed(large, Crash::Restarted),
        ),
    ]
}

/// A count and a join compute their records, and read no input.
fn gale(case: Case) -> Trial {
    let input = if case.workload == Workload::Top { Input::SkewedKeys } else { Input::AdEvents };
    let trial = Trial::gale(input).under(Load::State(case));
    if case.crash.is_some() { trial.on_two_workers() } else { trial }
}
