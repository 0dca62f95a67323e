use std::collections::BTreeMap;

use gale::prelude::*;
use gale::trident::*;

use super::{Thirds, mishap, storing_in};
use crate::support::*;

const END: u64 = 3000;
const KEYS: u64 = 97;

fn contents(memory: &Memory<u64>) -> BTreeMap<u64, u64> {
    let key = |row: &gale::OwnedRow| row.as_row().get(0).unwrap().read().unwrap();
    memory.entries().iter().map(|(row, value)| (key(row), *value)).collect()
}

/// Whether sums by key are right although batches fail before and after their commit, and workers restart.
fn is_exact(
    workers: usize,
    spout: fn(Thirds) -> Partitioned<Thirds>,
    map: fn(Memory<u64>) -> Map<u64>,
) -> bool {
    let (trident, memory, thirds, folder) =
        (Trident::new("test"), Memory::new(), Thirds::up_to(END), tempfile::tempdir().unwrap());
    let (early, late, commits) = (mishap(400), mishap(150), shared::<Counter>());
    trident.allow_inexact();
    let keyed =
        trident.stream("numbers", move || spout(thirds)).parallelism(2).each(["key"], move |input, out| {
            out.emit((input.get::<u64>("n")? % KEYS,));
            early()
        });
    let sums =
        keyed.group_by(["key"]).persistent_aggregate(map(memory.clone()), Sum::of("n"), "sum").parallelism(3);
    sums.new_values().shuffle().peek(move |_| {
        commits.add();
        late()
    });
    let cluster = start(&storing_in(&folder, trident.build()), workers);
    for worker in (0..workers).filter(|_| workers > 1) {
        let seen = commits.get();
        wait_until(|| commits.get() > seen + 200);
        cluster.stop_worker(worker);
        cluster.restart_worker(worker).unwrap();
    }
    // State in memory does not count as safe from a crash, though here it outlives one.
    assert!(cluster.wait(DEADLINE).unwrap_err().to_string().starts_with("results may be incomplete"));
    contents(&memory) == (0..KEYS).map(|key| (key, (key..END).step_by(KEYS as usize).sum())).collect()
}

#[test]
fn the_exact_pairings_are_exact_and_the_others_are_not() {
    in_each_layout(|workers| {
        assert!(is_exact(workers, Partitioned::opaque, Map::opaque));
        assert!(is_exact(workers, Partitioned::transactional, Map::transactional));
    });
    assert!(is_exact(1, Partitioned::transactional, Map::opaque));
    assert!(!is_exact(1, Partitioned::opaque, Map::transactional));
    assert!(!is_exact(1, Partitioned::transactional, Map::non_transactional));
}

#[test]
fn a_wrong_topology_is_refused_with_its_cause() {
    #[track_caller]
    fn refused(cause: &str, wire: fn(&Trident, Stream)) {
        let trident = Trident::new("test");
        wire(&trident, trident.stream("numbers", || Partitioned::opaque(Thirds::up_to(1))));
        assert_fails(trident.build().and_then(|topology| gale::LocalCluster::start(&topology)), cause);
    }
    fn count(stream: Stream, map: fn(Memory<u64>) -> Map<u64>) -> StateHandle<Map<u64>> {
        stream.group_by(["n"]).persistent_aggregate(map(Memory::new()), Count, "count")
    }
    fn fixed(trident: &Trident, id: &str) -> Stream {
        trident.stream(id, || FixedBatchSpout::new(["n"], 1, [(1,)]))
    }
    refused("`partition_by` its key", |_, numbers| {
        numbers.shuffle().partition_persist(Map::<u64>::opaque(Memory::new()), ["n"], |_, _, _| Ok(()));
    });
    refused("`max_by` may give other tuples in a replay", |trident, _| {
        count(fixed(trident, "a").shuffle().max_by("n"), Map::transactional);
    });
    refused("`partition_aggregate` may give other tuples in a replay", |trident, _| {
        count(fixed(trident, "a").partition_aggregate(Count.named("n")), Map::transactional);
    });
    refused("two spouts have the id `numbers`", |trident, numbers| {
        numbers.merge([&fixed(trident, "numbers").name("more")]);
    });
    refused("`aggregate` names the field `m`", |_, numbers| {
        numbers.persistent_aggregate(Map::opaque(Memory::new()), Sum::<u64>::of("m"), "sum");
    });
    refused("`aggregate` names the field `m`", |_, numbers| {
        numbers.aggregate(Count.named("c").and(Max::<u64>::of("m").named("max")));
    });
    refused("two states share one `Memory`", |_, numbers| {
        let memory = Memory::new();
        numbers.persistent_aggregate(Map::opaque(memory.clone()), Count, "count");
        numbers.persistent_aggregate(Map::opaque(memory), Sum::<u64>::of("n"), "sum");
    });
    refused("`min_by` names the field `m`", |_, numbers| _ = numbers.min_by("m"));
    refused("not from its own new values", |_, numbers| {
        let counts = count(numbers, Map::opaque);
        counts.new_values().shuffle().filter_nulls().map_get(&counts, ["n"], "again");
    });
    refused("a state of another topology", |_, numbers| {
        numbers.map_get(&count(fixed(&Trident::new("other"), "a"), Map::opaque), ["n"], "count");
    });
    refused("spout `numbers` may give other tuples in a replay", |_, numbers| {
        count(numbers, Map::transactional);
    });
    refused("call `allow_inexact`", |_, numbers| _ = count(numbers, Map::non_transactional));
    refused("`project` names the field `m`, which its stream lacks (fields: `n`)", |_, numbers| {
        numbers.project(["m"]);
    });
    refused("two fields called `n`", |_, numbers| _ = numbers.each(["n"], |_, _| Ok(())));
    refused("`numbers` is a spout", |_, numbers| numbers.reply());
    refused("must end in one call of `reply`", |trident, _| _ = trident.drpc_stream("f"));
    refused("query a state instead", |trident, numbers| numbers.merge([&trident.drpc_stream("f")]).reply());
    refused("a key of that length", |trident, numbers| {
        trident.drpc_stream("f").map_get(&count(numbers, Map::opaque), [""; 0], "c").reply();
    });
    refused("must be a valid name", |trident, _| {
        trident.stream("../x", || Partitioned::opaque(Thirds::up_to(1)));
    });
}

#[test]
fn a_state_in_memory_starts_its_input_anew_in_each_run() {
    let folder = tempfile::tempdir().unwrap();
    for run_number in 0..2 {
        let (trident, memory) = (Trident::new(format!("run-{run_number}")), Memory::new());
        let numbers = trident.stream("numbers", || Partitioned::opaque(Thirds::up_to(100)));
        numbers.persistent_aggregate(Map::opaque(memory.clone()), Count, "count");
        run(&storing_in(&folder, trident.build()), 1);
        assert_eq!(memory.get(()), Some(100));
    }
}

#[test]
fn the_directory_store_shuts_out_an_earlier_owner() -> Result<()> {
    use gale_stores::{Directory, StateStore};
    let folder = tempfile::tempdir()?;
    let [mut old, mut new] = [(); 2].map(|()| Directory::new(folder.path().join("not yet there")));
    assert_eq!(old.read("scope", "key")?, None);
    let fence = old.take_over("scope")?;
    old.write("scope", fence, "key", b"first")?;
    assert!(new.take_over("scope")? > fence);
    assert!(old.write("scope", fence, "key", b"late").unwrap_err().is::<Fenced>());
    assert_eq!((new.read("scope", "key")?, new.read("scope", "other")?), (Some(b"first".to_vec()), None));
    Ok(())
}
