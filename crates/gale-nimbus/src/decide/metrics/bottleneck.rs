//! Says in words what limits a topology.
//!
//! Busy time leaves out the time spent blocked. So under backpressure only the slow bolt is busy, while all that
//! are upstream of it are blocked.

use gale_model::graph::{Graph, Kind};
use gale_proto::figures::duration_text;
use gale_proto::v1::{
    Bottleneck, ComponentMetrics, ExecutorState, Figures, Problem, ProblemKind, TopologyMetrics,
};

const SATURATED: f64 = 0.8;
/// A component that is blocked for this share of its time is being held back.
pub const HELD_BACK: f64 = 0.2;
/// While others are held back, a bolt that is this busy is the likely cause.
const SUSPECT: f64 = 0.5;
const SKEWED: f64 = 1.5;
const STUCK_MS: u64 = 5000;

struct ComponentLoad<'a> {
    id: &'a str,
    is_bolt: bool,
    metrics: &'a ComponentMetrics,
    figures: &'a Figures,
}

pub fn find(graph: &Graph, present: &TopologyMetrics, problems: &[&Problem]) -> Bottleneck {
    let is_bolt = |id: &str| graph.component(id).is_some_and(|component| component.kind == Kind::Bolt);
    let mut all = Vec::from_iter(present.components.iter().filter_map(|metrics| {
        let (id, figures) = (&*metrics.component, metrics.figures.as_ref()?);
        (figures.elapsed_ns > 0).then(|| ComponentLoad { id, is_bolt: is_bolt(id), metrics, figures })
    }));
    all.sort_by(|a, b| b.metrics.capacity.total_cmp(&a.metrics.capacity));
    let verdict = |component: &str, text| Bottleneck { component: component.to_owned(), text };
    let Some(busiest) = all.first() else { return verdict("", "No worker is reporting figures.".to_owned()) };

    // A connector that waits for its service looks idle, or busy, and those before it look slow.
    if let Some(Problem { component: id, .. }) = problems.iter().find(|it| it.kind() == ProblemKind::Outage) {
        return verdict(id, format!("`{id}` is the bottleneck: its service is down."));
    }
    // A spout may rightly wait in its call for input.
    let working = present.executors.iter().filter(|executor| executor.state() == ExecutorState::Busy);
    let stuck = working.filter(|executor| is_bolt(&executor.component) && executor.state_ms >= STUCK_MS);
    if let Some(stuck) = stuck.max_by_key(|executor| executor.state_ms) {
        let (id, task, call, secs) = (&stuck.component, stuck.first_task, &stuck.call, stuck.state_ms / 1000);
        let text = format!(
            "`{id}` is the bottleneck: task {task} has been inside one call of `{call}` for {secs} s."
        );
        return verdict(id, text);
    }
    let held_back = Vec::from_iter(all.iter().filter(|load| load.figures.blocked() >= HELD_BACK));
    let enough = if held_back.is_empty() { SATURATED } else { SUSPECT };
    if let Some(bolt) = all.iter().find(|load| load.is_bolt && load.metrics.capacity >= enough) {
        return verdict(bolt.id, slow_bolt(bolt, &held_back));
    }
    if let Some(waiting) = held_back.first() {
        let (id, share) = (waiting.id, percent(waiting.figures.blocked()));
        if present.executors.iter().any(|executor| executor.checkpoints.is_some()) {
            let causes = "a worker that is down, a slow network, or a checkpoint that waits for a bolt";
            let text = format!(
                "`{id}` is blocked {share} of the time, though no bolt is very busy. Look for {causes}."
            );
            return verdict("", text);
        }
        let holding = all.iter().filter_map(|load| Some((load.id, load.figures.input().process?.get()?)));
        let longest =
            holding.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|_| held_back.iter().all(|load| !load.is_bolt));
        return match longest {
            Some((bolt, seconds)) => verdict(
                bolt,
                format!(
                    "`{bolt}` is the bottleneck: it takes {} to ack a tuple, and `{id}` waits for open tuples {share} of \
                 the time. No bolt is very busy, so a higher topology.max.spout.pending may help.",
                    duration_text(seconds)
                ),
            ),
            None => verdict(
                "",
                format!(
                    "`{id}` is blocked {share} of the time, though no bolt is very busy. Look for a worker that is down, \
                 a slow network, or a bolt that never acks."
                ),
            ),
        };
    }
    let (id, share) = (busiest.id, percent(busiest.metrics.capacity));
    let text = if busiest.metrics.capacity >= SATURATED {
        format!(
            "The bolts keep up. `{id}` sets the pace: it spends {share} of its time reading or waiting for input."
        )
    } else {
        let has_problem = !problems.is_empty();
        let finding = if has_problem { "No component is slow" } else { "Nothing holds the topology back" };
        format!("{finding}. The busiest component, `{id}`, is busy {share} of the time.")
    };
    verdict("", text)
}

fn slow_bolt(bolt: &ComponentLoad, held_back: &[&ComponentLoad]) -> String {
    let ComponentMetrics { capacity, skew, .. } = *bolt.metrics;
    // Executors with equal counts of tuples may still have unequal work.
    let imbalance = capacity / bolt.figures.busy();
    let who = if imbalance >= SKEWED { "its busiest executor" } else { "it" };
    let mut text =
        format!("`{}` is the bottleneck: {who} is busy {} of the time", bolt.id, percent(capacity));
    if let Some(seconds) = bolt.figures.input().execute.and_then(|mean| mean.get()) {
        text += &format!(", at {} a tuple", duration_text(seconds));
    }
    match Vec::from_iter(held_back.iter().map(|load| load.id).filter(|&id| id != bolt.id))[..] {
        [] => {}
        [only] => text += &format!(", and holds back `{only}`"),
        [first, second] => text += &format!(", and holds back `{first}` and `{second}`"),
        [first, ref others @ ..] => {
            text += &format!(", and holds back `{first}` and {} others", others.len())
        }
    }
    if skew >= SKEWED {
        format!("{text}. One executor gets {skew:.1} times the mean load, so look for a hot key.")
    } else if imbalance >= SKEWED {
        let mean = percent(bolt.figures.busy());
        format!("{text}. Its executors average only {mean}, so look for a costly key or a slow host.")
    } else {
        format!("{text}. Give it more executors, or make it faster.")
    }
}

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}
