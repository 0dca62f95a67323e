//! Moves a checkpoint between a store and a file. Wherever it is interrupted, no part of one is taken for a whole.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, bail};
use gale_engine::checkpoint::stored::{self, BLOB_PREFIX, RECORD, Record, scope_of};
use gale_stores::StateStore;

use super::file::{NewFile, SavedFile};

const MAX_ROUNDS: usize = 20;

/// Saves this checkpoint, or a later one if the topology removes its blobs meanwhile, and says which.
pub fn save(store: &mut dyn StateStore, mut record: Record, path: &Path) -> Result<(Record, NewFile)> {
    let (scope, mut file, mut copied) =
        (scope_of(&record.topology_name), NewFile::create(path)?, HashSet::new());
    for _ in 0..MAX_ROUNDS {
        if let Some(later) = copy_missing(store, &scope, &record, &mut file, &mut copied)? {
            record = later;
            continue;
        }
        file.add(RECORD, &record.encode())?;
        if copied.len() > record.blobs().count() {
            file = without_spare_blobs(&SavedFile::open(file.draft())?, path)?;
        }
        return Ok((record, file));
    }
    bail!("the state changes faster than it can be copied; try again after `gale deactivate`")
}

/// Blobs never change, so each round copies only the new ones. It returns a later record if this one is outdated.
fn copy_missing(
    store: &mut dyn StateStore,
    scope: &str,
    record: &Record,
    file: &mut NewFile,
    copied: &mut HashSet<String>,
) -> Result<Option<Record>> {
    for blob in record.blobs() {
        if copied.contains(&blob.key) {
            continue;
        }
        match blob.read(store, scope) {
            Ok(bytes) => file.add(&blob.key, &bytes)?,
            Err(error) => {
                return match stored::load(store, scope)?.filter(|later| later.checkpoint > 0) {
                    None => bail!("the state was removed while it was being saved"),
                    Some(later) if later.blobs().any(|kept| kept == blob) => Err(error),
                    later => Ok(later),
                };
            }
        }
        copied.insert(blob.key.clone());
    }
    Ok(None)
}

fn without_spare_blobs(saved: &SavedFile, path: &Path) -> Result<NewFile> {
    let mut file = NewFile::create(path)?;
    saved.record.blobs().try_for_each(|blob| file.add(&blob.key, &saved.read(blob)?))?;
    file.add(RECORD, &saved.record.encode()).map(|()| file)
}

/// Any earlier checkpoint stays whole until the record is written.
pub fn restore(store: &mut dyn StateStore, name: &str, file: &SavedFile) -> Result<()> {
    let scope = scope_of(name);
    let fence = store.take_over(&scope)?;
    let earlier = blob_keys(store, &scope)?;
    let mut record = Record { topology_name: name.into(), input_ended: false, ..file.record.clone() };
    let mut numbers = 0..;
    for task in record.components.values_mut().flatten() {
        // The end of input leaves a watermark by which every later tuple would be late.
        task.watermark.take_if(|watermark| *watermark == i64::MAX);
        for (blob, number) in task.snapshots.iter_mut().flatten().zip(&mut numbers) {
            // The saved keys may be ones that this scope has, or that a later run will choose.
            let key = format!("{BLOB_PREFIX}{fence}-restored-{number}");
            store.add(&scope, fence, &key, &file.read(blob)?)?;
            blob.key = key;
        }
    }
    store.write(&scope, fence, RECORD, &record.encode())?;
    store.remove(&scope, fence, &earlier)
}

pub fn discard(store: &mut dyn StateStore, name: &str) -> Result<()> {
    let scope = scope_of(name);
    let fence = store.take_over(&scope)?;
    let empty = Record { topology_name: name.into(), ..Record::default() };
    store.write(&scope, fence, RECORD, &empty.encode())?;
    let blobs = blob_keys(store, &scope)?;
    store.remove(&scope, fence, &blobs)?;
    store.remove(&scope, fence, &[RECORD.to_owned()])
}

fn blob_keys(store: &mut dyn StateStore, scope: &str) -> Result<Vec<String>> {
    Ok(store.keys(scope)?.into_iter().filter(|key| key.starts_with(BLOB_PREFIX)).collect())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use gale_engine::checkpoint::stored::{Blob, TaskRecord};
    use gale_stores::Directory;

    use super::*;

    /// Completes a checkpoint whose blobs hold these words, and removes all other blobs.
    fn complete(store: &mut Directory, checkpoint: u64, words: &[&str]) -> Result<Record> {
        discard(store, "words")?;
        let (scope, mut blobs) = (scope_of("words"), Vec::new());
        let fence = store.take_over(&scope)?;
        for word in words {
            let blob = Blob::of(format!("{BLOB_PREFIX}{word}"), word.as_bytes());
            store.add(&scope, fence, &blob.key, word.as_bytes())?;
            blobs.push(blob);
        }
        let task = TaskRecord { snapshots: vec![blobs], watermark: Some(i64::MAX), ..Default::default() };
        let components = [("count".to_owned(), vec![task])].into();
        let topology_name = "words".into();
        let record =
            Record { topology_name, checkpoint, input_ended: true, components, ..Default::default() };
        store.write(&scope, fence, RECORD, &record.encode()).map(|()| record)
    }

    #[test]
    fn a_save_moves_on_to_a_later_checkpoint_and_tells_that_from_damage() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let (mut store, path) = (Directory::new(folder.path().join("state")), folder.path().join("saved"));
        let outdated = complete(&mut store, 1, &["kept", "spare", "gone"])?;
        let mut latest = complete(&mut store, 2, &["kept", "spare", "new"])?;
        latest.components.get_mut("count").unwrap()[0].snapshots[0].remove(1);
        let scope = scope_of("words");
        let fence = store.take_over(&scope)?;
        store.write(&scope, fence, RECORD, &latest.encode())?;

        let (record, file) = save(&mut store, outdated, &path)?;
        file.keep(false)?;
        assert_eq!([&record, &SavedFile::open(&path)?.record], [&latest; 2]);
        assert!(!String::from_utf8_lossy(&fs::read(&path)?).contains("spare"));

        store.remove(&scope, fence, &[format!("{BLOB_PREFIX}new")])?;
        assert!(save(&mut store, latest, &path).err().unwrap().to_string().contains("`part-new` is missing"));
        assert_eq!(fs::read_dir(&folder)?.count(), 2);
        Ok(())
    }

    #[test]
    fn a_restored_checkpoint_can_be_resumed_and_any_damage_to_its_file_is_noticed() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let (mut store, path) = (Directory::new(folder.path().join("state")), folder.path().join("saved"));
        let record = complete(&mut store, 7, &["a", "b"])?;
        save(&mut store, record, &path)?.1.keep(false)?;
        for name in ["words", "words", "other"] {
            restore(&mut store, name, &SavedFile::open(&path)?)?;
            let scope = scope_of(name);
            let record = stored::load(&mut store, &scope)?.unwrap();
            let blobs =
                record.blobs().map(|blob| blob.read(&mut store, &scope)).collect::<Result<Vec<_>>>()?;
            assert_eq!((&*record.topology_name, record.input_ended), (name, false));
            assert_eq!(blobs.concat(), b"ab");
            assert_eq!((record.components["count"][0].watermark, store.keys(&scope)?.len()), (None, 3));
        }
        let whole = fs::read(&path)?;
        for offset in 0..whole.len() {
            let mut changed = whole.clone();
            changed[offset] ^= 1 << (offset % 8);
            for damaged in [&whole[..offset], &changed, &[&whole[..], &whole[offset..]].concat()] {
                fs::write(&path, damaged)?;
                assert!(SavedFile::open(&path).is_err(), "at byte {offset}");
            }
        }
        Ok(())
    }
}
