//! The groups of fields that recur in Storm's answers, with Storm's types.

use std::collections::BTreeMap;

use gale_cluster::records::topology_name;
use gale_proto::v1::{Event, ExecutorMetrics, Figures, InputFigures, Mean, Problem, TopologySummary};
use serde_json::{Value, json};

use crate::links::{Links, encoded};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Storm's, in seconds, with 0 for all time.
pub const WINDOWS: [u64; 4] = [600, 10_800, 86_400, 0];

/// The fields of several objects as one.
pub fn merged<const N: usize>(parts: [Value; N]) -> Value {
    let objects = parts
        .into_iter()
        .filter_map(|part| if let Value::Object(fields) = part { Some(fields) } else { None });
    Value::Object(objects.flatten().collect())
}

/// Storm puts these numbers inside strings.
pub fn decimal(number: f64) -> String {
    format!("{number:.3}")
}

pub fn milliseconds(mean: Option<Mean>) -> f64 {
    mean.and_then(Mean::get).unwrap_or(0.0) * 1000.0
}

/// Such as `1d 2h 3m 4s`, and empty for zero.
pub fn duration(seconds: u64) -> String {
    let parts =
        [(seconds / 86_400, 'd'), (seconds / 3600 % 24, 'h'), (seconds / 60 % 60, 'm'), (seconds % 60, 's')];
    let parts = parts.into_iter().skip_while(|&(count, _)| count == 0);
    Vec::from_iter(parts.map(|(count, unit)| format!("{count}{unit}"))).join(" ")
}

pub fn uptime(seconds: u64) -> Value {
    json!({"uptime": duration(seconds), "uptimeSeconds": seconds})
}

/// `label` is the key of the window in words.
pub fn window(seconds: u64, label: &str) -> Value {
    match seconds {
        0 => json!({"window": ":all-time", label: "All time"}),
        _ => json!({"window": seconds.to_string(), label: duration(seconds)}),
    }
}

pub fn status(topology: &TopologySummary) -> &'static str {
    topology.status().as_str_name().trim_start_matches("TOPOLOGY_STATUS_")
}

/// The memory and CPU that its workers have asked for.
pub fn resources(topology: &TopologySummary) -> (f64, f64) {
    let workers = topology.workers.iter();
    workers.fold((0.0, 0.0), |(memory, cpu), worker| {
        (memory + worker.memory_mb as f64, cpu + worker.cpu_percent as f64)
    })
}

/// Gale has no heap, and reports all memory as if it were on one. Every nimbus keeps a copy of every package.
pub fn topology(topology: &TopologySummary, nimbuses: usize) -> Value {
    let (memory, cpu) = resources(topology);
    let own = json!({
        "id": topology.id, "encodedId": encoded(&topology.id), "name": topology.name, "owner": topology.owner,
        "status": status(topology), "workersTotal": topology.workers.len(), "executorsTotal": topology.executors,
        "tasksTotal": topology.tasks, "replicationCount": nimbuses, "topologyVersion": null, "stormVersion": VERSION,
        "schedulerInfo": (!topology.problems.is_empty()).then(|| topology.problems.join("; ")),
        "health": problems(&topology.health),
    });
    let [requested, assigned] = ["requested", "assigned"].map(|kind| {
        let amounts = [("MemOnHeap", memory), ("MemOffHeap", 0.0), ("TotalMem", memory), ("Cpu", cpu)];
        let all = amounts.map(|(name, amount)| (name, json!(amount))).into_iter();
        let all = all.chain([("GenericResources", json!(""))]);
        all.map(|(name, amount)| (format!("{kind}{name}"), amount)).collect()
    });
    merged([own, uptime(topology.uptime_secs), requested, assigned])
}

pub fn problems(problems: &[Problem]) -> Value {
    Value::from_iter(problems.iter().map(|it| {
        json!({
            "kind": it.kind_name(), "severity": it.severity(), "component": it.component, "address": it.address,
            "sinceUnixMs": it.since_unix_ms, "cause": it.cause, "remedy": it.remedy,
        })
    }))
}

pub fn event(event: &Event) -> Value {
    json!({
        "unixMs": event.unix_ms, "kind": event.kind_name(), "topologyId": event.topology_id, "text": event.text,
        "topologyName": topology_name(&event.topology_id), "repeats": event.repeats, "lastUnixMs": event.last_unix_ms,
    })
}

/// The last summary of a topology that has ended.
pub fn ending(last: &TopologySummary) -> Value {
    let counts = last.components.iter().map(|it| {
        json!({"id": it.component, "emitted": it.emitted, "executed": it.executed, "acked": it.acked, "failed": it.failed})
    });
    json!({
        "id": last.id, "name": last.name, "owner": last.owner, "outcome": last.outcome(), "endedUnixMs": last.ended_unix_ms,
        "uptimeSeconds": last.uptime_secs, "components": Value::from_iter(counts), "health": problems(&last.health),
    })
}

pub fn tasks(executor: &ExecutorMetrics) -> u32 {
    executor.last_task + 1 - executor.first_task
}

pub fn workers(topology: &TopologySummary, executors: &[ExecutorMetrics], links: &Links) -> Vec<Value> {
    let mut by_worker = BTreeMap::<u32, BTreeMap<&str, u32>>::new();
    for executor in executors {
        *by_worker.entry(executor.worker).or_default().entry(&executor.component).or_default() +=
            tasks(executor);
    }
    let workers = topology.workers.iter().zip(0..).map(|(worker, index)| {
        let own = json!({
            "supervisorId": worker.supervisor_id, "host": worker.host, "port": worker.port, "topologyId": topology.id,
            "topologyName": topology.name, "owner": topology.owner, "executorsTotal": worker.executors,
            "componentNumTasks": by_worker.remove(&index).unwrap_or_default(),
            "assignedMemOnHeap": worker.memory_mb as f64, "assignedMemOffHeap": 0.0, "assignedCpu": worker.cpu_percent as f64,
            "workerLogLink": links.worker_log(&worker.supervisor_id, &topology.id, worker.port),
        });
        merged([own, uptime(worker.uptime_secs)])
    });
    workers.collect()
}

pub fn input(input: &InputFigures) -> Value {
    json!({
        "executed": input.executed, "acked": input.acked, "failed": input.failed,
        "executeLatency": decimal(milliseconds(input.execute)), "processLatency": decimal(milliseconds(input.process)),
    })
}

/// A spout's counts and latency, or else a bolt's.
pub fn stats(figures: &Figures, is_spout: bool) -> Value {
    let output = figures.output();
    let own = match is_spout {
        true => {
            json!({"acked": output.acked, "failed": output.failed, "completeLatency": decimal(milliseconds(output.complete))})
        }
        false => input(&figures.input()),
    };
    merged([json!({"emitted": output.emitted, "transferred": output.transferred}), own])
}

#[cfg(test)]
mod tests {
    #[test]
    fn durations_are_written_as_storm_writes_them() {
        assert_eq!(
            [0, 59, 600, 10_800, 93_784].map(super::duration),
            ["", "59s", "10m 0s", "3h 0m 0s", "1d 2h 3m 4s"]
        );
    }
}
