//! What a worker tells nimbus about its present state.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use gale_engine::{Health, LongCall};
use gale_proto::v1::{Problem, ProblemKind};

use crate::transport::Unreachable;

/// A call that has lasted this long counts as stuck, and a peer that has been away this long as unreachable.
pub const TOO_LONG: Duration = Duration::from_secs(10);

/// How far the tasks are with opening. A trial of new code waits for it.
#[derive(Clone, Default, PartialEq)]
pub struct OpenProgress {
    /// Tasks that are due to open and have not.
    pub unopened_tasks: usize,
    pub failure: Option<String>,
}

/// What is wrong in the worker at this address.
pub fn problems(address: &str, health: &Health, unreachable: &[Unreachable]) -> Vec<Problem> {
    let own = |kind, what: String| Problem::new(kind, format!("worker {address} {what}")).at(address);
    let outages = health.outages.iter().map(|(component, (since, cause))| {
        let cause = format!("`{component}` waits for its service: {cause}");
        Problem::new(ProblemKind::Outage, cause).of_component(component).since(unix_ms(*since))
    });
    // A connector may wait for its service inside a call.
    let calls = health.long_calls.chunk_by(|a, b| a.component == b.component);
    let calls = calls.filter(|calls| !health.outages.contains_key(&calls[0].component)).map(|calls| {
        let LongCall { component, task, duration } = &calls[0];
        let (secs, others) = (TOO_LONG.as_secs(), and_more(calls.len()));
        let what =
            format!("has been stuck in a call of `{component}` for over {secs} s (task {task}{others})");
        own(ProblemKind::Stuck, what).of_component(component).since(unix_ms(SystemTime::now() - *duration))
    });
    let peers = unreachable.first().map(|Unreachable { address, cause, .. }| {
        let what = format!("cannot reach worker {address}{}: {cause}", and_more(unreachable.len()));
        own(ProblemKind::WorkerUnreachable, what).since(unix_ms(SystemTime::now() - TOO_LONG))
    });
    let start = health.start_failure.as_ref();
    let start = start.map(|cause| own(ProblemKind::CannotStart, format!("is held up: {cause}")));
    let rollbacks = health.recurring_failure.as_ref().map(|(cause, component)| {
        Problem::new(ProblemKind::RollingBack, format!("the topology keeps rolling back, because {cause}"))
            .of_component(component.as_deref().unwrap_or_default())
    });
    let store = health.store_failure.as_ref().map(|(since, cause)| {
        Problem::new(ProblemKind::StateStore, format!("the topology {cause}")).since(unix_ms(*since))
    });
    let letters = health.dead_letters.as_ref();
    let letters = letters.map(|what| Problem::new(ProblemKind::DeadLetters, format!("the topology {what}")));
    // A task that cannot start is the cause of its rollbacks too.
    outages.chain(calls).chain(peers).chain(start.or(rollbacks)).chain(store).chain(letters).collect()
}

pub fn unix_ms(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

fn and_more(count: usize) -> String {
    if count > 1 { format!(" and {} more", count - 1) } else { String::new() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transport::PeerAddress;

    #[test]
    fn each_component_gets_one_line_and_all_peers_another() {
        let call = |(id, task): (&str, u32)| LongCall { component: id.into(), task, duration: TOO_LONG };
        let peer = |worker| Unreachable {
            worker,
            address: PeerAddress { host: format!("h{worker}"), port: 6700, epoch: 1 },
            cause: "it fell silent".into(),
        };
        let long_calls = [("count", 1), ("count", 3), ("sink", 4), ("split", 5)].map(call).into();
        let outages = [("sink".to_owned(), (UNIX_EPOCH, "no answer".to_owned()))].into();
        let found =
            problems("h0:1", &Health { long_calls, outages, ..Health::default() }, &[1, 2, 4].map(peer));
        assert_eq!(
            Vec::from_iter(found.iter().map(|problem| &problem.cause)),
            [
                "`sink` waits for its service: no answer",
                "worker h0:1 has been stuck in a call of `count` for over 10 s (task 1 and 1 more)",
                "worker h0:1 has been stuck in a call of `split` for over 10 s (task 5)",
                "worker h0:1 cannot reach worker h1:6700 and 2 more: it fell silent",
            ]
        );
    }
}
