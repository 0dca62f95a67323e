//! One jar on Storm and on Gale, with the same JDK, heap and collector.

use bench_common::Style;

use crate::connectors::Case;
use crate::inputs::Input;
use crate::measure::Metric::{Delay, Throughput};
use crate::recovery::Fault::WorkerKilled;
use crate::row::Row;
use crate::trial::{Engine, Load, Trial};

pub fn rows() -> Vec<Row> {
    let race = |id, title, metric, trial: Trial| {
        let row = Row::new(
            format!("java/{id}"),
            format!("one jar, {title}: Storm"),
            metric,
            trial.on(Engine::GaleJava),
        );
        row.against(trial.on(Engine::Storm))
    };
    let speed = |id, title, trial, bound| race(id, title, Throughput, trial).at_least(bound);
    let words = Trial::gale(Input::Dictionary);
    vec![
        speed("words", "word count", words, 5.0),
        speed("words/workers", "word count on two workers", words.on_two_workers(), 5.0),
        speed("pass-16b", "pass-through of 16 B", Trial::gale(Input::Payloads { bytes: 16 }), 3.0),
        speed("ads", "JSON ad events", Trial::gale(Input::AdEvents), 1.0),
        speed("wide", "wide tuples on two workers", Trial::gale(Input::Orders).on_two_workers(), 1.0),
        speed("trident", "Trident word count", Trial { style: Style::Trident, width: 1, ..words }, 3.0),
        speed("kafka", "Kafka to Kafka", words.under(Load::Connector(Case::Copy)), 3.0),
        race("killed", "worker killed", Delay, words.on_two_workers().under(Load::Fault(WorkerKilled)))
            .at_most(0.1),
    ]
}
