//! Gale's summaries and figures as the structs of `storm.thrift`.

use std::collections::BTreeMap;

use gale_proto::figures::sum;
use gale_proto::v1::{
    ExecutorMetrics, Figures, InputFigures, Mean, OutputFigures, SupervisorSummary, TopologySummary,
};

use super::value::Thrift::{self, Double, I64, List, Map, Struct};

const ALL_TIME: &str = ":all-time";

fn status(topology: &TopologySummary) -> Thrift {
    Thrift::string(topology.status().as_str_name().trim_start_matches("TOPOLOGY_STATUS_"))
}

/// A `ClusterSummary`.
pub fn cluster(supervisors: &[SupervisorSummary], topologies: &[TopologySummary]) -> Thrift {
    let supervisor = |it: &SupervisorSummary| {
        let [uptime, slots, used] =
            [it.uptime_secs, it.slots.len() as u64, it.workers.into()].map(Thrift::int);
        Thrift::numbered([Thrift::string(&it.host), uptime, slots, used, Thrift::string(&it.id)])
    };
    let alive = supervisors.iter().filter(|it| it.down_since_unix_ms == 0);
    Struct(vec![
        (1, List(alive.map(supervisor).collect())),
        (3, summaries(topologies)),
        (4, List(Vec::new())),
    ])
}

pub fn summaries(topologies: &[TopologySummary]) -> Thrift {
    List(topologies.iter().map(summary).collect())
}

/// A `TopologySummary`.
pub fn summary(it: &TopologySummary) -> Thrift {
    let counts =
        [it.tasks.into(), it.executors.into(), it.workers.len() as u64, it.uptime_secs].map(Thrift::int);
    Thrift::numbered(
        [&it.id, &it.name].map(|text| Thrift::string(text)).into_iter().chain(counts).chain([status(it)]),
    )
}

/// A `TopologyInfo`.
pub fn info(topology: &TopologySummary, executors: &[ExecutorMetrics]) -> Thrift {
    let executor = |it: &ExecutorMetrics| {
        let worker = topology.workers.get(it.worker as usize).cloned().unwrap_or_default();
        let mut fields = Vec::from_iter((1..).zip([
            Thrift::numbered([it.first_task, it.last_task].map(Thrift::int)),
            Thrift::string(&it.component),
            Thrift::string(&worker.host),
            Thrift::int(worker.port),
            Thrift::int(it.uptime_secs),
        ]));
        fields.extend(it.figures.as_ref().map(|figures| (7, statistics(figures))));
        Struct(fields)
    };
    let mut errors = BTreeMap::<_, Vec<_>>::new();
    for error in &topology.errors {
        let info = Thrift::numbered([Thrift::string(&error.message), Thrift::int(error.unix_ms / 1000)]);
        errors.entry(&error.component).or_default().push(info);
    }
    Thrift::numbered([
        Thrift::string(&topology.id),
        Thrift::string(&topology.name),
        Thrift::int(topology.uptime_secs),
        List(executors.iter().map(executor).collect()),
        status(topology),
        Map(errors.into_iter().map(|(id, errors)| (Thrift::string(id), List(errors))).collect()),
    ])
}

/// A `TopologyPageInfo`, with the topology's totals.
pub fn page(topology: &TopologySummary, executors: &[ExecutorMetrics]) -> Thrift {
    let total: OutputFigures = sum(executors.iter().flat_map(|it| &it.figures).flat_map(|it| &it.outputs));
    let [emitted, transferred, acked, failed] =
        [total.emitted, total.transferred, total.acked, total.failed].map(|count| I64(count as i64));
    let totals = [emitted, transferred, milliseconds(total.complete), acked, failed];
    Struct(vec![
        (1, Thrift::string(&topology.id)),
        (2, Thrift::string(&topology.name)),
        (3, Thrift::int(topology.uptime_secs)),
        (4, status(topology)),
        (5, Thrift::int(topology.tasks)),
        (6, Thrift::int(topology.workers.len())),
        (7, Thrift::int(topology.executors)),
        (12, Thrift::numbered(totals.map(all_time))),
    ])
}

/// An `ExecutorStats`. Only a spout has no inputs.
fn statistics(figures: &Figures) -> Thrift {
    let by_output = |value: fn(&OutputFigures) -> Thrift| {
        all_time(Map(figures.outputs.iter().map(|it| (Thrift::string(&it.stream), value(it))).collect()))
    };
    let by_input = |value: fn(&InputFigures) -> Thrift| {
        let source =
            |it: &InputFigures| Thrift::numbered([&it.component, &it.stream].map(|id| Thrift::string(id)));
        all_time(Map(figures.inputs.iter().map(|it| (source(it), value(it))).collect()))
    };
    let specific = if figures.inputs.is_empty() {
        let values: [fn(&OutputFigures) -> Thrift; 3] =
            [|it| I64(it.acked as i64), |it| I64(it.failed as i64), |it| milliseconds(it.complete)];
        (2, Thrift::numbered(values.map(by_output)))
    } else {
        let values: [fn(&InputFigures) -> Thrift; 5] = [
            |it| I64(it.acked as i64),
            |it| I64(it.failed as i64),
            |it| milliseconds(it.process),
            |it| I64(it.executed as i64),
            |it| milliseconds(it.execute),
        ];
        (1, Thrift::numbered(values.map(by_input)))
    };
    let (emitted, transferred) =
        (by_output(|it| I64(it.emitted as i64)), by_output(|it| I64(it.transferred as i64)));
    // The last is the rate of sampling, and Gale counts every tuple.
    Thrift::numbered([emitted, transferred, Struct(vec![specific]), Double(1.0)])
}

fn all_time(value: Thrift) -> Thrift {
    Map(vec![(Thrift::string(ALL_TIME), value)])
}

fn milliseconds(mean: Option<Mean>) -> Thrift {
    Double(mean.and_then(Mean::get).unwrap_or(0.0) * 1000.0)
}
