//! What a worker tells nimbus about its present state.

use std::time::Duration;

use gale_engine::{Health, LongCall};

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

/// Each problem completes "the worker ...". None includes a duration, since the CLI prints every new wording.
pub fn problems(health: &Health, unreachable: &[Unreachable]) -> Vec<String> {
    let secs = TOO_LONG.as_secs();
    let calls = health.long_calls.chunk_by(|a, b| a.component == b.component).map(|calls| {
        let LongCall { component, task, .. } = &calls[0];
        let others = and_more(calls.len());
        format!("has been stuck in a call of `{component}` for over {secs} s (task {task}{others})")
    });
    let peers = unreachable.first().map(|Unreachable { address, cause, .. }| {
        format!("cannot reach worker {address}{}: {cause}", and_more(unreachable.len()))
    });
    let start = health.start_failure.iter().map(|cause| format!("is held up: {cause}"));
    // A task that cannot start is the cause of its rollbacks too.
    let rollbacks =
        health.recurring_failure.iter().map(|cause| format!("keeps rolling back, because {cause}"));
    calls.chain(peers).chain(start.chain(rollbacks).take(1)).chain(health.dead_letters.clone()).collect()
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
        let long_calls = [("count", 1), ("count", 3), ("split", 5)].map(call).into();
        assert_eq!(
            problems(&Health { long_calls, ..Health::default() }, &[1, 2, 4].map(peer)),
            [
                "has been stuck in a call of `count` for over 10 s (task 1 and 1 more)",
                "has been stuck in a call of `split` for over 10 s (task 5)",
                "cannot reach worker h1:6700 and 2 more: it fell silent",
            ]
        );
    }
}
