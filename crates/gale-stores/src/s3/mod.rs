//! A state store in S3, fenced by conditional writes. A scope is these objects in `scopes/<scope>/`:
//!
//! - `values` has every written key, and the fence of the owner that may change it. It is only replaced on the
//!   condition that it is unchanged, so once a new owner has put its fence there, no earlier one's write lands.
//! - `fence` hands out the fences. An owner reads it before each change, and so gives way to a new one, which
//!   could otherwise lose the race for `values` for ever.
//! - `<key>.added` is an added key.

mod table;

use anyhow::{Context as _, Result, bail, ensure};
use gale_clients::remote::s3::{Bucket, Version};
use gale_clients::remote::{Location, RemoteOptions, Storage};
use gale_engine::state::{Fenced, StateStore};

use self::table::Table;

const FENCE: &str = "fence";
const VALUES: &str = "values";
const ADDED: &str = ".added";
/// A change is only tried again when another has just succeeded.
const MAX_TRIES: usize = 50;

struct Store {
    bucket: Bucket,
    root: Location,
    /// The path, contents and version of the last table that was written, which spares reading it again.
    written: Option<(String, Table, Version)>,
}

pub fn open(root: Location, options: &RemoteOptions) -> Result<Box<dyn StateStore>> {
    Ok(Box::new(Store { bucket: Bucket::open(&root, options)?, root, written: None }))
}

impl Store {
    fn below_root(&self, path: &str) -> String {
        format!("{}/{path}", self.root.path.trim_end_matches('/')).trim_start_matches('/').to_owned()
    }

    fn path(&self, scope: &str, name: &str) -> String {
        self.below_root(&format!("scopes/{scope}/{name}"))
    }

    fn added(&self, scope: &str, key: &str) -> String {
        self.path(scope, &format!("{key}{ADDED}"))
    }

    /// The last parts of the paths in a folder.
    fn names(&self, folder: &str) -> Result<Vec<String>> {
        let entries = self.bucket.list(folder.trim_end_matches('/'), false)?;
        Ok(entries.iter().filter_map(|entry| Some(entry.path.rsplit('/').next()?.to_owned())).collect())
    }

    fn table(&self, path: &str) -> Result<(Table, Version)> {
        let Some((bytes, version)) = self.bucket.get(path)? else { return Ok((Table::default(), None)) };
        Ok((Table::decode(&bytes).with_context(|| format!("cannot read {path}"))?, version))
    }

    /// Replaces a table atomically, and returns its fence.
    fn change(&mut self, path: String, change: impl Fn(&mut Table) -> Result<()>) -> Result<u64> {
        let cached = self.written.take().filter(|(written, ..)| *written == path);
        let mut known = cached.map(|(_, table, version)| (table, version));
        for _ in 0..MAX_TRIES {
            let (mut table, version) = known.take().map_or_else(|| self.table(&path), Ok)?;
            change(&mut table)?;
            if let Some(version) = self.bucket.put_if(&path, table.encode(fastrand::u64(..)), &version)? {
                let fence = table.fence;
                self.written = Some((path, table, Some(version)));
                return Ok(fence);
            }
        }
        bail!("{path} keeps changing")
    }

    fn check_fence(&self, scope: &str, fence: u64) -> Result<()> {
        ensure!(self.table(&self.path(scope, FENCE))?.0.fence == fence, Fenced);
        Ok(())
    }

    fn change_values(&mut self, scope: &str, fence: u64, change: impl Fn(&mut Table)) -> Result<()> {
        let as_owner = |table: &mut Table| {
            ensure!(table.fence == fence, Fenced);
            change(table);
            Ok(())
        };
        self.change(self.path(scope, VALUES), as_owner).map(drop)
    }

    /// Some servers accept a condition and ignore it.
    fn check_conditions(&self) -> Result<()> {
        const NEED: &str = "a state store needs conditional writes (If-Match and If-None-Match)";
        let path = self.below_root("probe");
        self.bucket.put(&path, b"1".to_vec())?;
        for wrong in [None, Some(format!("\"{:032}\"", 0))] {
            let written = self.bucket.put_if(&path, b"1".to_vec(), &wrong).context(NEED)?;
            ensure!(written.is_none(), "{NEED}, and this server ignores them");
        }
        Ok(())
    }

    fn explained<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        work(self).with_context(|| format!("cannot use the state store in {}", self.root))
    }
}

impl StateStore for Store {
    fn take_over(&mut self, scope: &str) -> Result<u64> {
        self.explained(|store| {
            store.check_conditions()?;
            let fence = store.change(store.path(scope, FENCE), |table| {
                table.fence += 1;
                Ok(())
            })?;
            store.change(store.path(scope, VALUES), |table| {
                table.fence = table.fence.max(fence);
                Ok(())
            })?;
            Ok(fence)
        })
    }

    fn read(&mut self, scope: &str, key: &str) -> Result<Option<Vec<u8>>> {
        self.explained(|store| match store.bucket.get(&store.added(scope, key))? {
            Some((value, _)) => Ok(Some(value)),
            None => Ok(store.table(&store.path(scope, VALUES))?.0.values.remove(key)),
        })
    }

    fn write(&mut self, scope: &str, fence: u64, key: &str, value: &[u8]) -> Result<()> {
        self.explained(|store| {
            store.check_fence(scope, fence)?;
            store.change_values(scope, fence, |table| _ = table.values.insert(key.into(), value.into()))
        })
    }

    fn add(&mut self, scope: &str, _: u64, key: &str, value: &[u8]) -> Result<()> {
        self.explained(|store| Ok(store.bucket.put(&store.added(scope, key), value.into())?))
    }

    fn keys(&mut self, scope: &str) -> Result<Vec<String>> {
        self.explained(|store| {
            let names = store.names(&store.path(scope, ""))?;
            let added = names.iter().filter_map(|name| Some(name.strip_suffix(ADDED)?.to_owned()));
            Ok(added.chain(store.table(&store.path(scope, VALUES))?.0.values.into_keys()).collect())
        })
    }

    fn remove(&mut self, scope: &str, fence: u64, keys: &[String]) -> Result<()> {
        self.explained(|store| {
            store.check_fence(scope, fence)?;
            store.change_values(scope, fence, |table| {
                keys.iter().for_each(|key| _ = table.values.remove(key))
            })?;
            Ok(store.bucket.remove_all(&Vec::from_iter(keys.iter().map(|key| store.added(scope, key))))?)
        })
    }

    fn scopes(&mut self) -> Result<Vec<String>> {
        self.explained(|store| store.names(&store.below_root("scopes")))
    }
}
