//! A state store in HDFS, laid out as one in a directory.

use std::io::{self, ErrorKind};

use anyhow::{Result, ensure};
use gale_clients::remote::hdfs::{Hdfs, absolute};
use gale_clients::remote::{Location, RemoteOptions, Storage};
use gale_engine::state::StateStore;
use gale_kit::Fault;

use super::folders::{FileSystem, Folders};

struct Tree {
    hdfs: Hdfs,
    root: Location,
}

pub fn open(root: Location, options: &RemoteOptions) -> Result<Box<dyn StateStore>> {
    ensure!(!root.path.is_empty(), "the state needs a folder of its own, as in {root}gale/state");
    Ok(Box::new(Folders::on(Tree { hdfs: Hdfs::open(&root, options)?, root })))
}

impl Tree {
    fn path(&self, path: &str) -> String {
        format!("{}/{path}", self.root.path.trim_end_matches('/')).trim_end_matches('/').to_owned()
    }

    fn absolute(&self, path: &str) -> String {
        absolute(&self.path(path))
    }
}

fn present<T>(result: Result<Option<T>, Fault>) -> io::Result<T> {
    result.map_err(io::Error::other)?.ok_or(ErrorKind::NotFound.into())
}

impl FileSystem for Tree {
    fn describe(&self, path: &str) -> String {
        self.root.with_path(&self.path(path)).to_string()
    }

    fn names(&self, folder: &str) -> io::Result<Vec<String>> {
        let entries = present(self.hdfs.entries(&self.path(folder)))?;
        Ok(entries.iter().filter_map(|entry| Some(entry.path.rsplit('/').next()?.to_owned())).collect())
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        present(self.hdfs.read(&self.path(path), 0, usize::MAX))
    }

    fn write(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let mut file =
            present(self.hdfs.start(&self.path(path), self.hdfs.write_options().create_parent(false)))?;
        file.write(bytes.to_vec()).and_then(|()| file.finish()).map_err(io::Error::other)
    }

    fn make_folder(&self, path: &str, with_parents: bool) -> io::Result<()> {
        let path = self.absolute(path);
        present(self.hdfs.find(0, async |client| client.mkdirs(&path, 0o700, with_parents).await))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let [from, to] = [from, to].map(|path| self.absolute(path));
        present(self.hdfs.find(0, async |client| client.rename(&from, &to, true).await))
    }

    fn remove_file(&self, path: &str) -> io::Result<()> {
        self.hdfs.remove(&self.path(path)).map_err(io::Error::other)
    }

    fn remove_folder(&self, path: &str) -> io::Result<()> {
        let path = self.absolute(path);
        present(self.hdfs.find(0, async |client| client.delete(&path, true).await)).map(drop)
    }

    /// The NameNode syncs its log before it answers.
    fn sync(&self, _: &str) -> io::Result<()> {
        Ok(())
    }
}
