//! Which of all tasks' stored positions are one task's, after any changes of parallelism. No I/O.

use serde::{Deserialize, Serialize};

use super::{Restored, StoredPosition};

/// One task's positions.
#[derive(Clone, Serialize, Deserialize)]
pub struct Share<P> {
    #[serde(rename = "files")]
    pub own: Vec<P>,
    /// Partitions that went to other tasks in a rebalance. Those may not have read this yet.
    pub handed_over: Vec<P>,
    #[serde(default)]
    pub times: Times,
}

/// In milliseconds since 1970. All is 0 in what version 0.1.0 stored.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Times {
    /// How many tasks the spout had.
    pub tasks: usize,
    pub saved: u64,
    /// When the positions that are handed over were saved.
    pub handed_over: u64,
    /// Positions that were saved before this have been taken over, and others have read on from them.
    pub obsolete_before: u64,
}

/// Returns the positions, and the task's next share without its own. `stored` has each task's share, by index.
pub fn deal<P: StoredPosition>(
    stored: Vec<Option<Share<P>>>,
    (own_index, tasks): (usize, usize),
    is_own: &dyn Fn(&P) -> bool,
) -> (Restored<P>, Share<P>) {
    let obsolete_before = obsolete_before(&Vec::from_iter(stored.iter().map(|it| Some(it.as_ref()?.times))));
    let mut next = Share {
        own: vec![],
        handed_over: vec![],
        times: Times { tasks, obsolete_before, ..Times::default() },
    };
    let (mut restored, mut saves) = (Restored::default(), Vec::new());
    for (index, share) in stored.into_iter().enumerate() {
        let Some(Share { own, mut handed_over, times }) =
            share.filter(|it| it.times.saved >= obsolete_before)
        else {
            continue;
        };
        if times.handed_over < obsolete_before {
            handed_over.clear();
        }
        // A task that is new takes the word of the last one before it.
        if index <= own_index {
            restored.is_from_first_release = times.saved == 0;
        }
        if index == own_index {
            next.times.handed_over = times.saved;
        }
        saves.extend((times.saved > 0).then_some((index != own_index, times.saved)));
        let stays = |position: &P| times.tasks == tasks && position.stays();
        let own = own.into_iter().map(|position| (stays(&position), position));
        for (stays, position) in own.chain(handed_over.into_iter().map(|position| (false, position))) {
            match (if stays { index == own_index } else { is_own(&position) }, index == own_index) {
                (true, true) => restored.own.push(position),
                (true, false) => restored.own.push(position.handed_over()),
                (false, true) => next.handed_over.push(position.handed_over()),
                (false, false) => restored.others.push(position),
            }
        }
    }
    restored.others.extend(next.handed_over.iter().cloned());
    restored.saved_unix_ms = saves.into_iter().min().map(|(_, saved)| saved);
    (restored, next)
}

/// Once every task of one parallelism has saved, each has taken over what was stored before.
fn obsolete_before(all: &[Option<Times>]) -> u64 {
    let tasks = all.iter().flatten().max_by_key(|times| times.saved).map_or(0, |newest| newest.tasks);
    let saved = |index: usize| {
        all.get(index).copied().flatten().filter(|it| it.tasks == tasks).map_or(0, |it| it.saved)
    };
    all.iter()
        .flatten()
        .map(|times| times.obsolete_before)
        .chain((0..tasks).map(saved).min())
        .max()
        .unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    impl StoredPosition for (usize, u64) {
        const KIND: &str = "test";
        const VERSION: u32 = 1;
        const SCOPE: &str = "test";
    }

    #[test]
    fn no_position_is_lost_and_none_that_was_taken_over_comes_back() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let first = Share {
                own: Vec::from_iter((0..6).map(|it| (it, 0))),
                handed_over: vec![],
                times: Times::default(),
            };
            let (mut stored, mut latest, mut floor, mut now) =
                (vec![Some(first), None, None, None], [0; 6], 0, 0);
            for _ in 0..8 {
                let (tasks, is_whole, began) = (random.usize(1..5), random.bool(), now + 1);
                let mut order = Vec::from_iter(0..tasks);
                random.shuffle(&mut order);
                for index in order.into_iter().take(if is_whole { tasks } else { random.usize(..tasks) }) {
                    let (restored, mut next) =
                        deal(stored.clone(), (index, tasks), &|it| it.0 % tasks == index);
                    assert!(restored.own.iter().all(|it| it.1 >= floor), "seed {seed}");
                    now += 1;
                    for partition in (index..6).step_by(tasks) {
                        assert!(restored.own.contains(&(partition, latest[partition])), "seed {seed}");
                        latest[partition] = now;
                        next.own.push((partition, now));
                    }
                    next.times.saved = now;
                    stored[index] = Some(next);
                }
                floor = if is_whole { began } else { floor };
            }
        }
    }
}
