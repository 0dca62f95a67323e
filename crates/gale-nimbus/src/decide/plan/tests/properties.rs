//! What holds for any cluster and any history.

use std::collections::{BTreeMap, HashSet};

use gale_cluster::resources::Resources;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::decide::samples::CAPACITY;
use crate::decide::scheduler::{Demand, must_leave, place_anew, request};

type Shape = (Vec<u32>, u32);

fn shapes() -> impl Strategy<Value = Vec<Shape>> {
    prop::collection::vec((prop::collection::vec(1..9_u32, 1..4), 1..7_u32), 1..5)
}

fn submitted(slots: &[u16], shapes: &[Shape], memory_mb: u32) -> Leader {
    let mut leader = Leader::of(cluster(slots));
    for (index, (parallelism, workers)) in shapes.iter().enumerate() {
        let mut record = topology(&format!("t{index}"), parallelism, *workers);
        record.release.topology.config.set("topology.component.resources.onheap.memory.mb", memory_mb);
        apply(&mut leader.state, Edit::Update(record));
    }
    leader.pass(INSTANT);
    leader
}

/// No slot is given twice, no host is overbooked, and each topology has all of its executors, evenly, or none.
fn assert_sound(state: &ClusterState) {
    let (mut used, mut requested) = (HashSet::new(), BTreeMap::<_, Vec<_>>::new());
    for record in state.topologies.values() {
        for worker in record.workers() {
            assert!(used.insert((&worker.supervisor, worker.port)));
            assert!(worker.executors.len().abs_diff(record.workers()[0].executors.len()) <= 1);
            let amount = request(&record.release, &worker.executors);
            requested.entry(&worker.supervisor).or_default().push(amount);
        }
        let mut executors: Vec<_> =
            record.workers().iter().flat_map(|worker| worker.executors.clone()).collect();
        executors.sort_by_key(|executor| executor.first_task);
        assert!(executors.is_empty() || executors == Demand::of(&record.release).unwrap().executors);
    }
    assert!(requested.into_values().all(|amounts| CAPACITY.covers(amounts.into_iter().sum::<Resources>())));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn first_schedules_are_full_and_spread(slots in prop::collection::vec(0..5_u16, 0..6), shapes in shapes()) {
        let Leader { state, .. } = submitted(&slots, &shapes, 0);
        assert_sound(&state);
        let mut free: BTreeMap<_, _> = state.supervisors.values().map(|s| (&s.id, s.slots.len())).collect();
        for record in state.topologies.values() {
            let wanted = Demand::of(&record.release).unwrap().workers;
            prop_assert_eq!(record.workers().len(), wanted.min(free.values().sum()));
            let mut here: BTreeMap<_, usize> = free.keys().map(|&id| (id, 0)).collect();
            for worker in record.workers() {
                *free.get_mut(&worker.supervisor).unwrap() -= 1;
                *here.get_mut(&worker.supervisor).unwrap() += 1;
            }
            let most = here.values().max().copied().unwrap_or(0);
            prop_assert!(here.iter().all(|(id, count)| count + 1 >= most || free[id] == 0));
        }
    }

    #[test]
    fn after_any_history_the_cluster_settles_and_a_second_run_moves_nothing(
        slots in prop::collection::vec(0..5_u16, 4),
        shapes in shapes(),
        memory_mb in prop_oneof![Just(0), 100..1000_u32],
        history in prop::collection::vec((0..4_usize, 0..4_u8, 0..40_u64), 0..12),
    ) {
        let mut leader = submitted(&slots, &shapes, memory_mb);
        let all = leader.state.supervisors.clone();
        for (host, event, seconds) in history {
            let (id, name) = (format!("s{host}"), format!("h{host}"));
            match event {
                0 => drop(leader.state.supervisors.remove(&id)),
                1 => drop(leader.state.supervisors.insert(id.clone(), all[&id].clone())),
                2 => drop(leader.state.drained.0.insert(name)),
                _ => drop(leader.state.drained.0.remove(&name)),
            }
            leader.pass(Duration::from_secs(seconds));
            assert_sound(&leader.state);
        }
        leader.pass(Duration::from_secs(3600));
        let settled = leader.state.clone();
        assert_sound(&settled);
        for record in settled.topologies.values() {
            let misplaced = record.workers().is_empty() || record.workers().iter().any(|worker| {
                must_leave(&settled, worker) || !settled.supervisors.contains_key(&worker.supervisor)
            });
            prop_assert!(record.transition.is_none() && !(misplaced && place_anew(&settled, record).is_some()));
        }
        let mut successor = Leader::of(settled.clone());
        successor.pass(Duration::from_secs(3600));
        prop_assert_eq!(successor.state, settled);
    }
}
