use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use gale_proto::v1::WorkerPhase;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::decide::commands;
use crate::decide::samples::{apply, cluster, report, running, settle, topology};

fn ending(state: &ClusterState, observed: &Observed, now: Now) -> Option<Ending> {
    match next(state, observed, now) {
        Plan::Take(step) => step.ending,
        Plan::Wait(_) => None,
    }
}

#[test]
fn fifteen_executors_on_three_workers_are_five_each_over_both_supervisors() {
    let mut state = cluster(&[4, 4]);
    apply(&mut state, Edit::Update(topology("t", &[5, 10], 3)));
    settle(&mut state, &Observed::default(), Now::read());
    let workers = state.topologies["t"].workers().iter();
    let placed: Vec<_> =
        workers.map(|worker| (&*worker.supervisor, worker.port, worker.executors.len())).collect();
    assert_eq!(placed, [("s0", 6700, 5), ("s1", 6700, 5), ("s0", 6701, 5)]);
}

#[test]
fn a_port_that_two_supervisors_of_one_host_offer_is_used_once() {
    let mut state = cluster(&[1, 1]);
    Arc::make_mut(state.supervisors.get_mut("s1").unwrap()).host = "h0".into();
    apply(&mut state, Edit::Update(topology("t", &[2], 2)));
    settle(&mut state, &Observed::default(), Now::read());
    assert_eq!(state.topologies["t"].workers().len(), 1);
}

#[test]
fn a_topology_finishes_only_when_every_worker_is_done() {
    let (state, mut observed) = (running(&[2], 2), Observed::default());
    let record = &state.topologies["t"];
    observed.attach(report(record, 0, WorkerPhase::Done));
    observed.attach(gale_proto::v1::WorkerReport { epoch: 0, ..report(record, 1, WorkerPhase::Done) });
    assert_eq!(ending(&state, &observed, Now::read()), None);
    observed.attach(report(record, 1, WorkerPhase::Done));
    assert_eq!(ending(&state, &observed, Now::read()), Some(Ending::Finished));
}

#[test]
fn a_kill_ends_when_drained_or_else_after_its_deadline() {
    let (mut state, mut observed, now) = (running(&[1], 1), Observed::default(), Now::read());
    let kill = commands::kill(&state, "t", Some(1000), now).unwrap().unwrap();
    apply(&mut state, kill);
    let Plan::Wait(Some(wake_at)) = next(&state, &observed, now) else { panic!("it must wait") };
    let due = Now { instant: wake_at, unix_ms: now.unix_ms + (wake_at - now.instant).as_millis() as u64 };
    assert_eq!(ending(&state, &observed, due), Some(Ending::Abandoned));
    observed.attach(report(&state.topologies["t"], 0, WorkerPhase::Done));
    assert_eq!(ending(&state, &observed, now), Some(Ending::Killed));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn schedules_are_complete_even_and_spread(
        slots in prop::collection::vec(0..5_u16, 0..6),
        topologies in prop::collection::vec((prop::collection::vec(1..9_u32, 1..4), 1..7_u32), 1..5),
    ) {
        let mut state = cluster(&slots);
        for (index, (parallelism, workers)) in topologies.iter().enumerate() {
            apply(&mut state, Edit::Update(topology(&format!("t{index}"), parallelism, *workers)));
        }
        settle(&mut state, &Observed::default(), Now::read());

        let mut free: BTreeMap<_, _> = state.supervisors.values().map(|s| (&s.id, s.slots.len())).collect();
        let mut used = HashSet::new();
        for record in state.topologies.values() {
            let (demand, workers) = (Demand::of(&record.release).unwrap(), record.workers());
            prop_assert_eq!(workers.len(), demand.workers.min(free.values().sum()));
            let mut here: BTreeMap<_, usize> = free.keys().map(|&id| (id, 0)).collect();
            for worker in workers {
                prop_assert!(used.insert((&worker.supervisor, worker.port)));
                prop_assert!(worker.executors.len().abs_diff(workers[0].executors.len()) <= 1);
                *free.get_mut(&worker.supervisor).unwrap() -= 1;
                *here.get_mut(&worker.supervisor).unwrap() += 1;
            }
            let most = here.values().max().copied().unwrap_or(0);
            prop_assert!(here.iter().all(|(id, count)| count + 1 >= most || free[id] == 0));
            let mut executors: Vec<_> = workers.iter().flat_map(|worker| worker.executors.clone()).collect();
            executors.sort_by_key(|executor| executor.first_task);
            prop_assert!(workers.is_empty() || executors == demand.executors);
        }
    }
}
