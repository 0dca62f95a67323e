//! What every state store, map store and remote file system must do.

use std::collections::BTreeSet;
use std::time::Instant;

use gale::Config;
use gale::prelude::*;
use gale::testkit::BoltKit;
use gale::trident::{Fenced, Intent, MapEntry, MapStore, MapStoreFactory};
use gale_clients::remote::Remote;
use gale_stores::{self as state, StateStore};
use gale_tests::stores::Server;
use gale_tests::{sorted, wait_for, wait_until};

/// A number that Redis's Lua would round, since it prints only 14 digits.
const HUGE: u64 = (1 << 53) - 100;

#[track_caller]
pub fn assert_refused<T>(result: Result<T>, cause: &str) {
    let refusal = format!("{:#}", result.err().expect("a refusal"));
    assert!(refusal.contains(cause) && !refusal.contains("hunter2"), "{refusal}");
}

pub fn open_store(place: &str) -> Result<Box<dyn StateStore>> {
    state::open(Config::new().set("gale.state.store", place), "/".as_ref())
}

pub fn open_map(factory: &impl MapStoreFactory) -> Result<Box<dyn MapStore>> {
    /// Only a task is given a `Context`, so this bolt keeps the one that the kit gives it.
    struct KeepsContext(Option<Context>);

    impl Bolt for KeepsContext {
        fn prepare(&mut self, context: &Context, _: &mut Collector) -> Result<()> {
            self.0 = Some(context.clone());
            Ok(())
        }

        fn execute(&mut self, _: &Tuple, _: &mut Collector) -> Result<()> {
            Ok(())
        }
    }

    factory.open(BoltKit::new(KeepsContext(None), ["n"])?.bolt.0.as_ref().unwrap())
}

pub fn entry(txid: u64, attempt: u64, value: &str) -> MapEntry {
    MapEntry { txid, attempt, value: Some(value.to_owned()), previous: None }
}

fn side_by_side<T: Send>(threads: u64, work: impl Fn(u64) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let work = &work;
        let threads = Vec::from_iter((0..threads).map(|number| scope.spawn(move || work(number))));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

pub fn check_store(place: &str) -> Result<()> {
    let mut stores = side_by_side(4, |_| open_store(place).unwrap());
    let [old, new, ..] = &mut stores[..] else { unreachable!() };
    let scopes = ["the", "The", "thé", "the ", "a'b\"c`{d}", &"é".repeat(64)];
    for scope in scopes {
        assert_eq!(old.read(scope, scope)?, None);
        let fence = old.take_over(scope)?;
        for value in [&b""[..], &vec![0xff; 300_000], b"\0same", b"\0same"] {
            old.write(scope, fence, scope, value)?;
            assert_eq!(new.read(scope, scope)?.as_deref(), Some(value));
        }
        let next = new.take_over(scope)?;
        assert!(next > fence);
        for (stale, key) in [(fence, scope), (fence, "other"), (next + 1, "other")] {
            assert!(old.write(scope, stale, key, b"late").unwrap_err().is::<Fenced>());
        }
        assert_eq!((new.read(scope, scope)?, new.read(scope, "other")?), (Some(b"\0same".to_vec()), None));
        new.write(scope, next, scope, b"next")?;
        assert_eq!(old.read(scope, scope)?.unwrap(), b"next");
    }
    // What a new owner reads must stay, however busily the earlier one was writing.
    for _ in 0..20 {
        let fence = old.take_over("race")?;
        old.write("race", fence, "key", b"first")?;
        let seen = std::thread::scope(|scope| {
            scope.spawn(|| {
                (0u64..).find(|count| old.write("race", fence, "key", &count.to_le_bytes()).is_err())
            });
            new.read("race", "key").and_then(|_| new.take_over("race")).unwrap();
            new.read("race", "key")
        });
        assert_eq!(new.read("race", "key")?, seen?);
    }
    // Of those that take over at once, some may have to try again, but no two get one fence.
    let fences = side_by_side(4, |_| {
        let mut store = open_store(place).unwrap();
        Vec::from_iter((0..10).map(|_| wait_for("a fence", || store.take_over("race").ok())))
    });
    assert_eq!(BTreeSet::from_iter(fences.concat()).len(), 40);
    keys_are_added_side_by_side_and_removed(place, &mut **old, &mut **new)?;
    let expected = scopes.into_iter().chain(["race", "added"]).map(String::from);
    assert_eq!(sorted(new.scopes()?), sorted(expected));
    Ok(())
}

fn keys_are_added_side_by_side_and_removed(
    place: &str,
    old: &mut dyn StateStore,
    new: &mut dyn StateStore,
) -> Result<()> {
    let scope = "added";
    assert!(old.keys(scope)?.is_empty());
    let fence = old.take_over(scope)?;
    let added = side_by_side(4, |number| {
        let mut store = open_store(place).unwrap();
        let keys = Vec::from_iter((0..8).map(|count| format!("é {number}%41+{count}?#")));
        for key in &keys {
            // A key is added again if the answer was lost, so adding twice must work.
            (0..2).for_each(|_| store.add(scope, fence, key, key.as_bytes()).unwrap());
            if number == 0 {
                store.write(scope, fence, "record", key.as_bytes()).unwrap();
            }
        }
        keys
    });
    let all = sorted([added.concat(), vec!["record".to_owned()]].concat());
    let next = new.take_over(scope)?;
    for keys in [&all[..], &[]] {
        assert!(old.remove(scope, fence, keys).unwrap_err().is::<Fenced>());
    }
    assert_eq!(sorted(old.keys(scope)?), all);
    new.remove(scope, next, &[&added[0][..], &["record".to_owned(), "absent".to_owned()]].concat())?;
    assert_eq!(sorted(old.keys(scope)?), added[1..].concat());
    for key in &all {
        assert_eq!(old.read(scope, key)?, added[1..].concat().contains(key).then(|| key.as_bytes().to_vec()));
    }
    new.remove(scope, next, &all)?;
    assert!(old.keys(scope)?.is_empty() && old.take_over(scope)? > next);
    Ok(())
}

fn noise(bytes: usize) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    noise
}

pub fn check_large_values(place: &str) -> Result<()> {
    let (mut store, value) = (open_store(place)?, noise(4 << 20));
    let fence = store.take_over("large")?;
    store.add("large", fence, "key", &value)?;
    assert!(store.read("large", "key")? == Some(value));
    let keys = Vec::from_iter((0..1200).map(|n| n.to_string()).chain(["key".to_owned()]));
    store.remove("large", fence, &keys)?;
    assert!(store.keys("large")?.is_empty());
    Ok(())
}

/// An outage is never taken for a missing key or a new owner, and the owner carries on after it.
pub fn check_crash(server: &mut Server, place: &str, cause: &str) -> Result<()> {
    let mut store = open_store(place)?;
    let fence = store.take_over("crash")?;
    store.add("crash", fence, "added", b"before")?;
    server.stop();
    assert!(!store.write("crash", fence, "key", b"lost").unwrap_err().is::<Fenced>());
    assert_refused(store.read("crash", "added"), cause);
    server.start();
    wait_until("the store", || store.write("crash", fence, "key", b"kept").is_ok());
    assert_eq!(store.read("crash", "added")?.unwrap(), b"before");
    assert_eq!(store.read("crash", "key")?.unwrap(), b"kept");
    Ok(())
}

pub fn check_remote(remote: &Remote) -> Result<()> {
    let (large, odd) = (noise(20 << 20), "top/é +%41&?#/file");
    for (path, bytes) in [("top/large", &large[..]), ("top/empty", b""), (odd, b"old"), ("topic", b"new")] {
        let mut upload = remote.create(path)?;
        bytes.chunks(3 << 20).try_for_each(|chunk| upload.write(chunk.to_vec()))?;
        upload.finish()?;
        let file = remote.stat(path)?.unwrap();
        assert!(file.bytes == bytes.len() as u64 && file.modified_ms > 0);
        let end = bytes.len();
        let last = end.saturating_sub(1);
        let reads = [(0, usize::MAX), (0, 0), (1, 1), (end / 2, 70_000), (last, 9), (end, 9), (end + 9, 9)];
        for (offset, most) in reads {
            let rest = bytes.get(offset..).unwrap_or_default();
            let read = remote.read(path, offset as u64, most)?.unwrap();
            assert!(read == rest[..most.min(rest.len())], "{path} {offset}");
        }
    }
    let paths = |entries: Vec<gale_clients::remote::Entry>| {
        sorted(entries.into_iter().map(|entry| entry.path + if entry.is_folder { "/" } else { "" }))
    };
    assert_eq!(paths(remote.list("")?), ["top/", "topic"]);
    assert_eq!(paths(remote.list("top/")?), ["top/empty", "top/large", "top/é +%41&?#/"]);
    assert_eq!(paths(remote.walk("top")?), ["top/empty", "top/large", odd]);
    assert!(remote.list("absent")?.is_empty() && remote.list("topic")?.is_empty());
    assert_eq!((remote.stat("absent")?, remote.read("absent", 0, 9)?), (None, None));

    assert!(remote.rename("topic", odd)? && !remote.rename("topic", odd)?);
    assert!(remote.rename(odd, "new/folder/file")? && remote.rename("top/large", "new/large")?);
    assert_eq!(remote.read("new/folder/file", 0, 9)?.unwrap(), b"new");
    assert!(remote.read("new/large", 0, usize::MAX)?.unwrap() == large);
    (0..2).try_for_each(|_| remote.remove("top/empty"))?;
    assert_eq!(paths(remote.walk("")?), ["new/folder/file", "new/large"]);
    Ok(())
}

/// A reader never misses a key, however often its scope changes hands.
pub fn check_reading_while_taken_over(place: &str, times: usize) -> Result<()> {
    let (mut owner, mut reader) = (open_store(place)?, open_store(place)?);
    let fence = owner.take_over("moving")?;
    owner.write("moving", fence, "key", b"kept")?;
    std::thread::scope(|scope| {
        let taking = scope.spawn(|| (0..times).try_for_each(|_| owner.take_over("moving").map(drop)));
        while !taking.is_finished() {
            assert_eq!(reader.read("moving", "key")?.as_deref(), Some(&b"kept"[..]));
            assert_eq!(reader.keys("moving")?, ["key"]);
        }
        taking.join().unwrap()
    })
}

/// The check leaves 42 as the value of `cat`, and no value for `undone`.
pub fn check_map(factory: &impl MapStoreFactory) -> Result<()> {
    side_by_side(4, |_| drop(open_map(factory).unwrap()));
    let mut map = open_map(factory)?;
    keys_and_values_come_back_as_they_are(&mut *map)?;
    a_lower_attempt_is_refused_key_by_key(&mut *map)?;
    many_keys_fit_in_one_call(&mut *map)?;
    intents_are_kept_until_a_later_batch(&mut *map, &mut *open_map(factory)?)?;
    the_highest_attempt_wins_a_race(factory)
}

fn put_and_get(map: &mut dyn MapStore, entries: Vec<(String, MapEntry)>) -> Result<()> {
    let keys = Vec::from_iter(entries.iter().map(|(key, _)| key.clone()));
    assert_eq!(map.get(&keys)?, vec![None; keys.len()]);
    assert!(map.put(&entries)?);
    assert!(map.get(&keys)?.into_iter().eq(entries.into_iter().map(|(_, entry)| Some(entry))));
    Ok(())
}

fn keys_and_values_come_back_as_they_are(map: &mut dyn MapStore) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let long = String::from_iter((0..20_000).map(|_| random.alphanumeric()));
    let mut keys = Vec::from(
        ["the", "The", "thé", "the ", "😀", "😁", "'\"\\`?$1{a},", "NULL", "layout"].map(String::from),
    );
    keys.extend([511, 512, 513, 20_000].map(|length| long[..length].to_owned()));
    keys.extend([format!("{long}a"), format!("{long}A"), format!("a{}", "é".repeat(400))]);
    let values = [Some("null"), None, Some("\"é 😀 \\u0000 ' \""), Some("[1,\n 2]")]
        .map(|json| json.map(String::from));
    let entry = |index: usize| MapEntry {
        txid: HUGE - 1,
        attempt: HUGE + index as u64,
        value: values[index % 4].clone(),
        previous: values[index / 4].clone(),
    };
    put_and_get(map, keys.into_iter().enumerate().map(|(index, key)| (key, entry(index))).collect())?;
    assert!(map.get(&[])?.is_empty() && map.put(&[])?);
    Ok(())
}

fn a_lower_attempt_is_refused_key_by_key(map: &mut dyn MapStore) -> Result<()> {
    let keys = ["cat", "dog", "undone"].map(String::from);
    let write = |key: usize, entry: &MapEntry| (keys[key].clone(), entry.clone());
    let (early, late) = (entry(1, HUGE, "1"), entry(2, HUGE + 1, "42"));
    let undone = MapEntry { value: None, ..late.clone() };
    assert!(map.put(&[write(0, &entry(2, HUGE + 1, "41")), write(2, &early)])?);
    for _ in 0..2 {
        assert!(map.put(&[write(0, &late), write(2, &undone)])?);
    }
    assert!(!map.put(&[write(0, &early), write(1, &early), write(2, &early)])?);
    assert!(map.put(&[write(1, &early)])?);
    assert_eq!(map.get(&keys)?, [late, early, undone].map(Some));
    Ok(())
}

fn many_keys_fit_in_one_call(map: &mut dyn MapStore) -> Result<()> {
    let started = Instant::now();
    put_and_get(map, (0..70_000).map(|n| (format!("key-{n}"), entry(1, 4, &n.to_string()))).collect())?;
    println!("70,000 keys missed, written and read in {:.2?}", started.elapsed());
    put_and_get(map, (0..30).map(|n| (format!("large-{n}"), entry(1, 4, &"7".repeat(200_000)))).collect())
}

fn intents_are_kept_until_a_later_batch(old: &mut dyn MapStore, new: &mut dyn MapStore) -> Result<()> {
    let intent =
        |txid, attempt, task, keys: &[u8]| Intent { txid, attempt: HUGE + attempt, task, keys: keys.into() };
    let large = Vec::from_iter((0..9_000_000u32).map(|n| (n % 251) as u8));
    let first = [
        intent(7, 0, 0, b""),
        intent(7, 0, 0, b"\0\xff"),
        intent(7, 0, 0, b"\0\xff"),
        intent(7, 0, 1, &large),
    ];
    for intent in &first {
        assert!(old.announce(intent)?.is_empty());
    }
    let mut earlier = new.announce(&intent(7, 1, 0, b"replay"))?;
    earlier.sort_by_key(|intent| intent.keys.len());
    assert!(earlier == first);
    for txid in [6, 7, 8] {
        assert!(old.announce(&intent(txid, 0, 2, b"late")).unwrap_err().is::<Fenced>());
    }
    assert_eq!(new.announce(&intent(7, 2, 0, b"again"))?.len(), first.len() + 1);
    assert!(old.announce(&intent(8, 3, 5, b"next"))?.is_empty());
    assert_eq!(new.announce(&intent(8, 4, 0, b""))?, [intent(8, 3, 5, b"next")]);
    Ok(())
}

/// Writers meet on the same keys, each in its own order. Whoever is not fenced must be known to the later ones.
fn the_highest_attempt_wins_a_race(factory: &impl MapStoreFactory) -> Result<()> {
    let keys = Vec::from_iter((0..1500).map(|n| format!("raced-{n}")));
    let announced = side_by_side(4, |number| {
        let (mut map, attempt) = (open_map(factory).unwrap(), HUGE + 10 + number);
        let earlier = map.announce(&Intent { txid: 9, attempt, task: number as u32, keys: Vec::new() });
        let mut entries =
            Vec::from_iter(keys.iter().map(|key| (key.clone(), entry(9, attempt, &number.to_string()))));
        fastrand::Rng::with_seed(number).shuffle(&mut entries);
        assert!(map.put(&entries).unwrap() || number < 3);
        earlier.inspect_err(|error| assert!(error.is::<Fenced>(), "{error:#}")).ok()
    });
    let known = announced[3].as_ref().unwrap();
    assert!((0..3).all(|task| announced[task].is_none() || known.iter().any(|it| it.task as usize == task)));
    assert_eq!(open_map(factory)?.get(&keys)?, vec![Some(entry(9, HUGE + 13, "3")); keys.len()]);
    Ok(())
}
