//! A folder in HDFS. A draft stays open and is synced, and taking its lease shuts out an earlier writer.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use gale_clients::remote::hdfs::{Hdfs, absolute, close_behind, wait_for};
use gale_clients::remote::{Location, RemoteOptions};
use gale_kit::Fault;
use hdfs_native::file::FileWriter;
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use super::{
    Draft, OPEN_FOLDER, RemoteFolder, Store, Written, abandoned, copy_path, each_at_once, prune, too_short,
};
use crate::files::io_error;

/// The NameNode needs a few of the DataNodes' heartbeats to close a dead writer's file.
const RECOVERY_TIME: Duration = Duration::from_secs(15);
const RECOVERY_POLL: Duration = Duration::from_millis(250);
const COPY_BYTES: u64 = 8 << 20;

pub(super) struct HdfsFolder {
    folder: RemoteFolder,
    hdfs: Arc<Hdfs>,
    closing: Closing,
}

/// By draft. A close often takes half a second, which the client waits if a DataNode has yet to report the last block.
type Closing = Arc<Mutex<HashMap<String, JoinHandle<()>>>>;

struct OpenFile {
    draft: String,
    closing: Closing,
    writer: FileWriter,
    hdfs: Arc<Hdfs>,
    has_failed: bool,
}

fn found<T>(outcome: Result<Option<T>, Fault>) -> io::Result<T> {
    outcome.map_err(io_error)?.ok_or_else(|| io::Error::other("an open file has been removed or taken over"))
}

impl Draft for OpenFile {
    fn append(&mut self, bytes: [&[u8]; 2], _: u64) -> io::Result<()> {
        let bytes = bytes.concat();
        let synced = self.hdfs.find(bytes.len() as u64, async |_| {
            self.writer.write_bytes(bytes.into()).await?;
            self.writer.hsync().await
        });
        found(synced).inspect_err(|_| self.has_failed = true)
    }

    fn close(self: Box<Self>) {
        if !self.has_failed {
            self.closing.lock().insert(self.draft, close_behind(self.writer));
        }
    }
}

impl Store for HdfsFolder {
    fn check(&self) -> io::Result<()> {
        let probe = format!(".gale-probe-{:08x}", fastrand::u32(..));
        self.create(&probe)?.close();
        self.remove(&probe)
    }

    fn create(&self, draft: &str) -> io::Result<Box<dyn Draft>> {
        let path = absolute(&self.folder.path(draft));
        let writer = self.hdfs.find(0, async |client| client.create(&path, self.hdfs.write_options()).await);
        let (draft, closing, hdfs) = (draft.to_owned(), Arc::clone(&self.closing), Arc::clone(&self.hdfs));
        Ok(Box::new(OpenFile { draft, closing, writer: found(writer)?, hdfs, has_failed: false }))
    }

    fn is_closing(&self, draft: &str) -> bool {
        self.closing.lock().get(draft).is_some_and(|close| !close.is_finished())
    }

    fn publish(&self, file: &Written) -> io::Result<bool> {
        match self.take_lease(&file.draft)? {
            None => {}
            Some(_) if file.length == 0 => self.remove(&file.draft)?,
            Some(length) if length < file.length => return Err(too_short(file, length)),
            Some(length) => {
                if length > file.length {
                    self.cut(file)?;
                }
                if self.folder.rename(&file.draft, &file.name)? {
                    return Ok(true);
                }
            }
        }
        Ok(self.folder.length(&file.name)?.is_some())
    }

    /// To take a living writer's draft loses nothing: what it has synced stays, and its next write fails.
    fn finish_abandoned(&self, is_own: &dyn Fn(&str) -> bool) -> io::Result<()> {
        let mut drafts = self.walk(OPEN_FOLDER)?;
        drafts.retain(|draft| draft.split('/').nth(1).is_some_and(is_own));
        each_at_once(&mut drafts, |draft| {
            // Anything else is a copy that was never finished.
            let Some((name, format)) = abandoned(draft) else { return self.remove(draft) };
            let Some(length) = self.take_lease(draft)? else { return Ok(()) };
            let length =
                format.whole_length(length, |offset, count| self.folder.read(draft, offset, count))?;
            self.publish(&Written { draft: draft.clone(), name: name.to_owned(), length })?;
            prune(self, draft);
            Ok(())
        })
    }

    fn walk(&self, folder: &str) -> io::Result<Vec<String>> {
        Ok(self.folder.walk(folder)?.into_iter().map(|(path, _)| path).collect())
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.await_close(path);
        self.folder.remove(path)
    }

    fn remove_folder(&self, folder: &str) -> bool {
        self.remove(folder).is_ok()
    }
}

impl HdfsFolder {
    pub fn open(folder: RemoteFolder, location: &Location, options: &RemoteOptions) -> io::Result<Self> {
        let hdfs = Hdfs::open(location, options).map_err(|error| io_error(Fault::setup(error)))?;
        Ok(Self { folder, hdfs: Arc::new(hdfs), closing: Closing::default() })
    }

    fn await_close(&self, draft: &str) {
        let close = self.closing.lock().remove(draft);
        close.into_iter().for_each(wait_for);
    }

    /// Has a draft closed, whoever is writing it, and returns its length.
    fn take_lease(&self, draft: &str) -> io::Result<Option<u64>> {
        self.await_close(draft);
        let (path, deadline) = (absolute(&self.folder.path(draft)), Instant::now() + RECOVERY_TIME);
        let recover = || self.hdfs.find(0, async |client| client.recover_lease(&path).await);
        while recover().map_err(io_error)? == Some(false) {
            if Instant::now() >= deadline {
                return Err(io::Error::other(format!(
                    "HDFS has yet to close {draft} for its earlier writer"
                )));
            }
            std::thread::sleep(RECOVERY_POLL);
        }
        self.folder.length(draft)
    }

    /// The client cannot truncate, so a copy of the draft's start takes its place.
    fn cut(&self, file: &Written) -> io::Result<()> {
        let path = copy_path(&file.draft);
        let mut copy = self.folder.create(&path)?;
        for offset in (0..file.length).step_by(COPY_BYTES as usize) {
            let count = COPY_BYTES.min(file.length - offset) as usize;
            copy.write(self.folder.read(&file.draft, offset, count)?).map_err(io_error)?;
        }
        copy.finish().map_err(io_error)?;
        let is_replaced = self.folder.rename(&path, &file.draft)?;
        is_replaced.then_some(()).ok_or_else(|| io::Error::other(format!("{path} has been removed")))
    }
}
