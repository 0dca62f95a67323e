//! Map state against failed attempts whose calls to the store arrive late, in any order with their replay's.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use gale_engine::state::{Fenced, Intent, MapEntry, MapStore};

use super::map::MapState;
use super::remote::Remote;
use crate::{BatchId, Guarantee, State};

#[derive(Default)]
struct Server {
    entries: BTreeMap<String, MapEntry>,
    intents: Vec<Intent>,
    fence: u64,
    /// Writes of frozen workers, which land at any later moment.
    delayed: Vec<(String, MapEntry)>,
    random: fastrand::Rng,
    is_faulty: bool,
}

impl Server {
    fn put(&mut self, (key, entry): (String, MapEntry)) -> bool {
        let stored = self.entries.entry(key).or_insert_with(|| entry.clone());
        (stored.attempt <= entry.attempt).then(|| *stored = entry).is_some()
    }

    fn wake_some(&mut self) {
        while !self.delayed.is_empty() && self.random.u8(..3) == 0 {
            let write = self.delayed.swap_remove(self.random.usize(..self.delayed.len()));
            self.put(write);
        }
    }
}

struct Client(Rc<RefCell<Server>>);

impl MapStore for Client {
    fn get(&mut self, keys: &[String]) -> Result<Vec<Option<MapEntry>>> {
        let mut server = self.0.borrow_mut();
        server.wake_some();
        Ok(keys.iter().map(|key| server.entries.get(key).cloned()).collect())
    }

    fn put(&mut self, entries: &[(String, MapEntry)]) -> Result<bool> {
        let server = &mut *self.0.borrow_mut();
        server.wake_some();
        if server.is_faulty && server.random.u8(..4) == 0 {
            server.delayed.extend_from_slice(entries);
            bail!("the worker froze");
        }
        Ok(entries.iter().filter(|&entry| !server.put(entry.clone())).count() == 0)
    }

    fn announce(&mut self, intent: &Intent) -> Result<Vec<Intent>> {
        let mut server = self.0.borrow_mut();
        ensure!(intent.attempt >= server.fence, Fenced);
        server.fence = intent.attempt;
        server.intents.retain(|earlier| earlier.txid >= intent.txid);
        server.intents.push(intent.clone());
        Ok(server.intents.iter().filter(|earlier| earlier.attempt < intent.attempt).cloned().collect())
    }
}

fn tasks(server: &Rc<RefCell<Server>>, guarantee: Guarantee, count: usize) -> Vec<MapState<u64>> {
    let backing = || Box::new(Remote::new(Box::new(Client(server.clone())), 4));
    (0..count).map(|index| MapState::new(backing(), guarantee, (index, count))).collect()
}

fn commit(task: &mut MapState<u64>, batch: BatchId, additions: &[(usize, u64)]) -> Result<()> {
    task.begin_commit(batch)?;
    task.update(additions.iter().map(|(key, _)| (key,)), |index, old| {
        Ok(old.unwrap_or(0) + additions[index].1)
    })?;
    task.commit(batch)
}

/// Whether the stored sums are the true ones after every batch.
fn stays_exact(seed: u64, guarantee: Guarantee, replays_differ: bool) -> bool {
    let mut random = fastrand::Rng::with_seed(seed);
    let server =
        Rc::new(RefCell::new(Server { random: random.fork(), is_faulty: true, ..Server::default() }));
    let (mut running, mut truth, mut attempt) = (tasks(&server, guarantee, 2), [0; 12], 0);
    (1..30).all(|txid| {
        let mut additions = Vec::new();
        for tries in 0.. {
            if tries == 0 || replays_differ {
                let amounts = (0..truth.len()).map(|key| (key, random.u64(..9)));
                additions = amounts.filter(|&(_, amount)| amount > 3).collect();
            }
            attempt += BatchId::ATTEMPT_STEP;
            let batch = BatchId { txid, attempt: attempt | if tries > 0 { BatchId::REPLAY_BIT } else { 0 } };
            let count = running.len();
            let mut order = Vec::from_iter(0..count);
            random.shuffle(&mut order);
            let own = |task| Vec::from_iter(additions.iter().copied().filter(|(key, _)| key % count == task));
            order.retain(|&task| commit(&mut running[task], batch, &own(task)).is_err());
            let have_all_committed = order.is_empty();
            if have_all_committed && random.u8(..5) > 0 {
                break;
            }
            if random.u8(..4) == 0 {
                running = tasks(&server, guarantee, random.usize(1..4));
            }
        }
        additions.iter().for_each(|&(key, amount)| truth[key] += amount);
        let stored = tasks(&server, guarantee, 1)[0].get((0..truth.len()).map(|key| (key,))).unwrap();
        stored.into_iter().map(Option::unwrap_or_default).eq(truth)
    })
}

#[test]
fn each_kind_is_exact_for_the_replays_that_it_promises_and_no_others() {
    let always =
        |guarantee, replays_differ| (0..200).all(|seed| stays_exact(seed, guarantee, replays_differ));
    assert!(always(Guarantee::Opaque, true) && always(Guarantee::Opaque, false));
    assert!(always(Guarantee::Transactional, false) && !always(Guarantee::Transactional, true));
    assert!(!always(Guarantee::NonTransactional, false));
}

#[test]
fn a_replaced_worker_cannot_commit_and_a_second_update_builds_on_the_first() {
    for guarantee in [Guarantee::Opaque, Guarantee::Transactional, Guarantee::NonTransactional] {
        let server = Rc::default();
        let [mut old, mut new] = [(); 2].map(|()| tasks(&server, guarantee, 1).remove(0));
        commit(&mut old, BatchId { txid: 1, attempt: 4 }, &[(0, 1)]).unwrap();
        commit(&mut new, BatchId { txid: 2, attempt: 14 }, &[(0, 10)]).unwrap();
        assert!(commit(&mut old, BatchId { txid: 2, attempt: 8 }, &[(0, 100)]).unwrap_err().is::<Fenced>());

        new.begin_commit(BatchId { txid: 3, attempt: 16 }).unwrap();
        let results = [(); 2].map(|()| new.update([(0,)], |_, old| Ok(old.unwrap() * 2)).ok());
        assert_eq!(results, [Some(vec![22]), (guarantee != Guarantee::Transactional).then(|| vec![44])]);
    }
}
