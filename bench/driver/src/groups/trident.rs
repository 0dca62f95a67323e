//! Trident word count and DRPC, beside Storm's.

use bench_common::Style;

use crate::inputs::Input;
use crate::measure::Metric::{P99, Throughput};
use crate::row::Row;
use crate::trial::{Engine, Load, Trial};

const LIGHT_LOAD: Load = Load::PerSecond(10_000);

pub fn rows() -> Vec<Row> {
    // The state of all tasks is reported as one sink.
    let [words, drpc] = [Style::Trident, Style::Drpc].map(|style| Trial {
        style,
        width: 1,
        ..Trial::gale(Input::Dictionary)
    });
    let race = |id, title, metric, gale: Trial| {
        Row::new(format!("trident/{id}"), title, metric, gale).against(gale.on(Engine::Storm))
    };
    vec![
        race("words", "Trident word count: Storm", Throughput, words).at_least(10.0),
        race(
            "latency",
            "Trident, input to commit at 10,000 lines a second: Storm",
            P99,
            words.under(LIGHT_LOAD),
        )
        .at_most(0.2),
        race("drpc", "DRPC requests, 16 clients: Storm", Throughput, drpc).at_least(5.0),
        race("drpc/p99", "DRPC latency, 16 clients: Storm", P99, drpc).at_most(0.2),
    ]
}
