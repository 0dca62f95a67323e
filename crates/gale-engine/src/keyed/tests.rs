//! Random changes, snapshots and rescales, against plain collections.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use gale_model::value::Values;

use super::encoding::{Reader, Writer};
use super::snapshot::{Chain, TaskState};
use super::timers::Timers;
use super::*;

#[derive(Default)]
struct Task {
    values: Keyed<u64>,
    lists: Keyed<List<u64>>,
    maps: Keyed<Map<u64, u64>>,
    backlog: Backlog,
    timers: [Timers; 2],
    chain: Chain,
    stored: Vec<Vec<u8>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Model {
    values: BTreeMap<u64, u64>,
    lists: BTreeMap<u64, VecDeque<u64>>,
    maps: BTreeMap<u64, BTreeMap<u64, u64>>,
    timers: BTreeSet<(i64, u64)>,
    /// By key and due time, the rows' own times.
    backlog: BTreeMap<(u64, i64), Vec<i64>>,
}

fn key(number: u64) -> Key<'static> {
    // Some are an integer alone, and some are too long to lie in the table.
    let values = (number, "x".repeat(number as usize % 20));
    let positions = if number % 3 == 1 { &[0][..] } else { &[0, 1] };
    Key::of(values.to_row(&mut Vec::new()).unwrap(), positions).unwrap().into_owned()
}

fn number(key: &Key) -> u64 {
    key.values().next().unwrap().read().unwrap()
}

impl Task {
    fn with_holdings<R>(&mut self, work: impl FnOnce(&mut TaskState, &mut Chain) -> R) -> R {
        let Self { values, lists, maps, backlog, timers, chain, .. } = self;
        let states = &mut |states: &mut States| {
            states.keep("v", values).keep("l", lists).keep("m", maps).keep_backlog("b", backlog);
        };
        work(&mut TaskState { states, timers }, chain)
    }

    fn checkpoint(&mut self) -> usize {
        let snapshot = self.with_holdings(|task_state, chain| task_state.snapshot(chain)).unwrap();
        if snapshot.is_whole {
            self.stored.clear();
        }
        let size = snapshot.bytes.len();
        self.stored.extend(Some(snapshot.bytes).filter(|bytes| !bytes.is_empty()));
        size
    }
}

fn restore(old: &[Task], tasks: usize) -> Vec<Task> {
    let restore_one = |index| {
        let mut task = Task::default();
        task.with_holdings(|task_state, _| {
            for bytes in old.iter().flat_map(|old| &old.stored) {
                task_state
                    .restore(
                        bytes,
                        Some(super::snapshot::Share { index, tasks, copies: None, copies_all: false }),
                        false,
                    )
                    .unwrap();
            }
            task_state.restored();
        });
        task
    };
    (0..tasks).map(restore_one).collect()
}

fn contents(tasks: Vec<Task>) -> Model {
    let mut model = Model::default();
    for mut task in tasks {
        model.values.extend(task.values.iter().map(|(key, &value)| (number(&key), value)));
        model.lists.extend(task.lists.iter().map(|(key, list)| (number(&key), list.as_deque().clone())));
        let entries = |map: &Map<u64, u64>| map.iter().map(|(&key, &value)| (key, value)).collect();
        model.maps.extend(task.maps.iter().map(|(key, map)| (number(&key), entries(map))));
        for bucket in task.backlog.buckets() {
            assert!(!bucket.is_empty());
            for BacklogRow { key, time, row } in bucket.iter() {
                assert_eq!(row, key.after(1));
                let id = key.get(0).unwrap().read().unwrap();
                model.backlog.entry((id, bucket.due())).or_default().push(time);
            }
        }
        while let Some(due) = task.timers[0].pop_due(i64::MAX) {
            let timer = due.timer(Clock::Event);
            assert!(model.timers.insert((timer.time, number(&timer.key))));
        }
    }
    model
}

fn change(random: &mut fastrand::Rng, keys: u64, tasks: &mut [Task], model: &mut Model) {
    let (id, item) = (random.u64(..keys), random.u64(..12));
    let (key, time) = (key(id), item as i64 - 4);
    let count = tasks.len();
    let task = &mut tasks[key.owner(count)];
    match random.u8(..19) {
        0 | 1 => assert_eq!(task.values.insert(&key, item), model.values.insert(id, item)),
        2 => assert_eq!(task.values.remove(&key), model.values.remove(&id)),
        3 | 4 => {
            task.lists.get_or_default(&key).push(item);
            model.lists.entry(id).or_default().push_back(item);
        }
        5 => assert_eq!(
            task.lists.get_mut(&key).map(List::pop_front),
            model.lists.get_mut(&id).map(VecDeque::pop_front)
        ),
        6 => {
            task.lists.get_or_default(&key).retain(|&other| other != item);
            model.lists.entry(id).or_default().retain(|&other| other != item);
        }
        7 | 8 => assert_eq!(
            task.maps.get_or_default(&key).insert(item, time as u64 % 7 + id),
            model.maps.entry(id).or_default().insert(item, time as u64 % 7 + id)
        ),
        9 => assert_eq!(
            task.maps.get_mut(&key).map(|map| map.remove(&item)),
            model.maps.get_mut(&id).map(|map| map.remove(&item))
        ),
        10 => {
            // A collection that moves to another key takes no stored changes with it.
            let other = random.u64(..keys);
            if let Some(list) = task.lists.remove(&key) {
                tasks[self::key(other).owner(count)].lists.insert(&self::key(other), list);
                let list = model.lists.remove(&id).unwrap();
                model.lists.insert(other, list);
            }
        }
        11 | 12 => {
            task.timers[0].set(&key, time);
            model.timers.insert((time, id));
        }
        13..=16 => {
            let entry = BacklogRow { key: key.values(), time: random.i64(..), row: key.values().after(1) };
            task.backlog.push(time, &entry);
            model.backlog.entry((id, time)).or_default().push(entry.time);
        }
        17 => {
            // Only this task's bucket goes, so after a rescale one chain must not remove another's.
            let is_taken =
                |&(id, due): &(u64, i64)| due == time && self::key(id).owner(count) == key.owner(count);
            let taken = model.backlog.extract_if(.., |place, _| is_taken(place)).map(|(_, rows)| rows.len());
            assert_eq!(task.backlog.take(time).len(), taken.sum::<usize>());
        }
        _ => {
            task.timers[0].cancel(&key, time);
            model.timers.remove(&(time, id));
        }
    }
}

#[test]
fn every_checkpoint_restores_exactly_on_any_number_of_tasks() {
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (keys, mut model) = ([3, 40, 600][seed as usize % 3], Model::default());
        let mut tasks = restore(&[], 2);
        for _ in 0..30 {
            for _ in 0..[0, 3, 20, 400][random.usize(..4)] {
                change(&mut random, keys, &mut tasks, &mut model);
            }
            tasks.iter_mut().for_each(|task| _ = task.checkpoint());
            assert_eq!(contents(restore(&tasks, random.usize(1..4))), model, "seed {seed}");
            if random.u8(..10) == 0 {
                tasks = restore(&tasks, random.usize(1..6));
            }
        }
    }
}

#[test]
fn a_checkpoint_writes_only_what_changed() {
    let (mut task, first) = (Task::default(), key(0));
    let entry = BacklogRow { key: first.values(), time: 0, row: first.values() };
    for number in 0..10_000 {
        task.values.insert(&key(number), number);
        task.lists.get_or_default(&key(0)).push(number);
        task.maps.get_or_default(&key(0)).insert(number, number);
        task.backlog.push(0, &entry);
    }
    assert!(task.checkpoint() > 400_000);
    assert_eq!(task.checkpoint(), 0);
    for number in 0..200 {
        task.values.insert(&key(number), 0);
        task.lists.get_or_default(&key(0)).push(0);
        task.maps.get_or_default(&key(0)).remove(&number);
        task.backlog.push(0, &entry);
        assert!(task.checkpoint() < 300 || task.stored.len() == 1);
        assert!(task.stored.len() <= 64);
    }
}

#[test]
fn an_integer_takes_only_the_bytes_that_it_needs() {
    let powers = (0..64).flat_map(|bits| [(1 << bits) - 1, 1 << bits]);
    for integer in powers.chain([u64::MAX]).flat_map(|bits| [i128::from(bits), i128::from(bits as i64)]) {
        let mut out = Writer::default();
        out.value(&integer).unwrap();
        let size = match integer {
            ..0 => 9,
            0..=0x7FFF_FFFF_FFFF_FFFF => 1 + (128 - integer.leading_zeros()).div_ceil(8),
            _ => 10,
        };
        assert_eq!(
            (Reader::new(&out.bytes).value::<i128>().unwrap(), out.bytes.len() as u32),
            (integer, size)
        );
        assert!(Reader::new(&out.bytes[..out.bytes.len() - 1]).value::<i128>().is_err());
    }
}

#[test]
fn a_state_that_was_replaced_or_cleared_does_not_come_back() {
    let empties: [fn(&mut Keyed<u64>); 2] = [|values| _ = std::mem::take(values), Keyed::clear];
    for empty in empties {
        let mut task = Task::default();
        task.lists.get_or_default(&key(0)).push(0);
        (0..100).for_each(|number| _ = task.values.insert(&key(number), number));
        task.checkpoint();
        empty(&mut task.values);
        task.checkpoint();
        assert_eq!(contents(restore(&[task], 1)).values, BTreeMap::new());
    }
}

#[test]
fn a_whole_float_is_the_same_key_as_its_integer() {
    let (mut first, mut second) = (Vec::new(), Vec::new());
    let (float, integer) = ((7.0,), (7,));
    let (float, integer) = (float.to_row(&mut first).unwrap(), integer.to_row(&mut second).unwrap());
    assert_eq!(Key::of(float, &[0]).unwrap(), Key::of(integer, &[0]).unwrap());
}

#[test]
fn a_snapshot_that_is_cut_off_or_of_another_kind_is_refused() {
    let mut task = Task::default();
    task.values.insert(&key(1), 1);
    task.checkpoint();
    let bytes = task.stored.remove(0);
    let cut_off = Task::default().with_holdings(|it, _| it.restore(&bytes[..bytes.len() - 1], None, false));
    assert!(cut_off.is_err());
    let mut list = Keyed::<List<u64>>::default();
    let states = &mut |states: &mut States| _ = states.keep("v", &mut list);
    let error = TaskState { states, timers: &mut task.timers }.restore(&bytes, None, true).unwrap_err();
    assert_eq!(format!("{error:#}"), "state `v`: it was stored as a value, and is now a list");
}

#[test]
fn a_map_that_was_stored_as_it_came_is_found_under_its_canonical_key() {
    struct Backwards;

    impl serde::Serialize for Backwards {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_map([("y", 2), ("x", 1)])
        }
    }

    let (mut old, mut scratch) = (Task::default(), Vec::new());
    let row = (Backwards,).to_row(&mut scratch).unwrap();
    let (stored, canonical) = (Key::borrowed(row.as_bytes()), Key::of(row, &[0]).unwrap());
    assert_ne!(stored, canonical);
    old.values.insert(&stored, 7);
    old.checkpoint();
    let mut restored = [old];
    for _ in 0..2 {
        restored = [restore(&restored, 1).remove(0)];
        assert_eq!((restored[0].values.get(&canonical), restored[0].values.get(&stored)), (Some(&7), None));
        restored[0].checkpoint();
    }
}
