//! The packages that one daemon holds, filed by digest, and their exchange with other daemons.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use gale_proto::v1::{PackageChunk, PackageName};
use gale_rpc::v1::package_service_client::PackageServiceClient;
use gale_rpc::v1::package_service_server::{PackageService, PackageServiceServer};
use parking_lot::Mutex;
use sha2::{Digest as _, Sha256};
use tempfile::NamedTempFile;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};

use super::holds::Holds;
use super::transfer::cannot_store;
use super::{Digest, PackageError, Receiver, chunks};
use crate::client::CALL_TIMEOUT;
use crate::home::{self, LockedDir};
use crate::records::ClusterState;
use crate::{blocking, root_cause, status_cause};

/// How long a new package is kept although no record names it: its submit may still be under way.
const RESERVATION: Duration = Duration::from_secs(120);
const HOLDS_FILE: &str = "package-holds";

/// Why a package could not be fetched.
#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    /// No source gave a sound copy; with what each one said.
    #[error("no daemon has a sound copy of its package ({0})")]
    Missing(String),
    /// This host could not store it.
    #[error(transparent)]
    Local(#[from] PackageError),
}

/// A handle on a daemon's folder of packages.
#[derive(Clone)]
pub struct Library {
    folder: PathBuf,
    scratch: PathBuf,
    holds: Arc<Mutex<Holds>>,
    credentials: Option<PathBuf>,
    reserved: Arc<Mutex<HashMap<String, Instant>>>,
    /// Slots that need the same package download it once.
    fetching: Arc<Mutex<HashMap<Digest, Arc<tokio::sync::Mutex<()>>>>>,
}

impl Library {
    /// The library in a daemon's home, which shows these credentials when it fetches.
    pub fn new(home: &LockedDir, credentials: Option<PathBuf>) -> anyhow::Result<Self> {
        let folder = home.folder("packages")?;
        // Without the file, the next sweep holds every package that no record names.
        let holds =
            home::read_document(&folder.with_file_name(HOLDS_FILE)).ok().flatten().unwrap_or_default();
        Ok(Self {
            folder,
            holds: Arc::new(Mutex::new(holds)),
            scratch: home.scratch(),
            credentials,
            reserved: Arc::default(),
            fetching: Arc::default(),
        })
    }

    /// The gRPC service through which other daemons fetch from this one.
    pub fn service(&self) -> PackageServiceServer<Self> {
        PackageServiceServer::new(self.clone())
    }

    /// Whether there is a copy here.
    pub fn holds(&self, package: &Digest) -> bool {
        self.path(package).exists()
    }

    /// Opens a package for reading.
    pub fn open(&self, package: &Digest) -> io::Result<File> {
        File::open(self.path(package))
    }

    /// Drops a copy that has turned out to be damaged, so that it is fetched again.
    pub fn discard(&self, package: &Digest) {
        tracing::warn!(%package, "discarding a damaged copy of a package");
        let _ = fs::remove_file(self.path(package));
    }

    /// Starts receiving a package.
    pub fn receiver(&self) -> Result<Receiver, PackageError> {
        Receiver::new(&self.scratch)
    }

    /// Files what a [`Receiver`] has collected, durably.
    pub async fn add(&self, file: NamedTempFile, package: &Digest) -> Result<(), PackageError> {
        let (path, folder) = (self.path(package), self.folder.clone());
        let store = move || {
            file.as_file().sync_all()?;
            fs::create_dir_all(&folder)?;
            file.persist(path)?;
            File::open(folder)?.sync_all()
        };
        blocking(store).await.map_err(cannot_store)
    }

    /// Makes sure that there is a copy here, asking each `host:port` in turn if there is none.
    pub async fn fetch(&self, package: &Digest, sources: &[String]) -> Result<(), FetchError> {
        let turn = self.fetching.lock().entry(package.clone()).or_default().clone();
        let _turn = turn.lock().await;
        if self.holds(package) {
            return Ok(());
        }
        let mut causes = Vec::new();
        for source in sources {
            match self.download(package, source).await {
                Ok(file) => return Ok(self.add(file, package).await?),
                Err(error) => match error.downcast() {
                    Ok(local @ PackageError::Local(..)) => return Err(local.into()),
                    Ok(other) => causes.push(format!("{source}: {other}")),
                    Err(other) => causes.push(format!("{source}: {other}")),
                },
            }
        }
        let causes = if causes.is_empty() { "there is none to ask".to_owned() } else { causes.join("; ") };
        Err(FetchError::Missing(causes))
    }

    /// Keeps a package from the next sweeps, until a record names it.
    pub fn reserve(&self, package: &Digest) {
        self.reserved.lock().insert(package.to_string(), Instant::now() + RESERVATION);
    }

    /// Deletes every package that is neither needed, reserved nor held for an earlier etcd.
    pub fn sweep<'a>(&self, state: &ClusterState, needed: impl IntoIterator<Item = &'a Digest>) {
        let needed: HashSet<&str> = needed.into_iter().map(Digest::as_str).collect();
        self.fetching.lock().retain(|_, turn| Arc::strong_count(turn) > 1);
        let (mut reserved, mut holds) = (self.reserved.lock(), self.holds.lock());
        let (before, entries) = (holds.clone(), fs::read_dir(&self.folder).into_iter().flatten().flatten());
        let present = entries.filter_map(|entry| entry.file_name().into_string().ok());
        holds.update(state, present.filter(|name| !reserved.contains_key(name)), crate::unix_ms());
        if *holds != before
            && let Err(error) = home::write_document(&self.folder.with_file_name(HOLDS_FILE), &*holds)
        {
            tracing::warn!("{error:#}");
        }
        reserved.retain(|name, until| *until > Instant::now() && !needed.contains(name.as_str()));
        home::sweep(&self.folder, |name| {
            needed.contains(name) || reserved.contains_key(name) || holds.has(name)
        });
    }

    /// Deletes every package.
    pub fn clear(&self) {
        home::sweep(&self.folder, |_| false);
    }

    fn path(&self, package: &Digest) -> PathBuf {
        self.folder.join(package.as_str())
    }

    async fn download(&self, package: &Digest, source: &str) -> anyhow::Result<NamedTempFile> {
        let failed = |status: Status| anyhow!(status_cause(&status));
        let channel = gale_rpc::connect(source, self.credentials.as_deref())
            .await
            .map_err(|error| anyhow!(root_cause(&error)))?;
        let mut client = PackageServiceClient::new(channel);
        let call = client.download_package(PackageName { sha256: package.to_string() });
        let mut stream = timeout(CALL_TIMEOUT, call).await?.map_err(failed)?.into_inner();
        let mut receiver = self.receiver()?;
        while let Some(chunk) = timeout(CALL_TIMEOUT, stream.message()).await?.map_err(failed)? {
            receiver.push(&chunk).await?;
        }
        let (file, received) = receiver.finish().await?;
        anyhow::ensure!(received == *package, "it was damaged on the way");
        Ok(file)
    }

    async fn send(self, package: Digest, file: File, output: mpsc::Sender<Result<PackageChunk, Status>>) {
        let (mut chunks, mut hasher) = (chunks(file), Sha256::new());
        while let Some(Ok(chunk)) = chunks.next().await {
            hasher.update(&chunk.data);
            if output.send(Ok(chunk)).await.is_err() {
                return;
            }
        }
        if Digest::of(hasher) != package {
            self.discard(&package);
            let _ = output.send(Err(Status::data_loss("its copy is damaged"))).await;
        }
    }
}

#[tonic::async_trait]
impl PackageService for Library {
    type DownloadPackageStream = ReceiverStream<Result<PackageChunk, Status>>;

    async fn download_package(
        &self,
        request: Request<PackageName>,
    ) -> Result<Response<Self::DownloadPackageStream>, Status> {
        let package = Digest::try_from(request.into_inner().sha256).map_err(Status::invalid_argument)?;
        let file = self.open(&package).map_err(|_| Status::not_found("it has no copy"))?;
        let (output, stream) = mpsc::channel(2);
        tokio::spawn(self.clone().send(package, file, output));
        Ok(Response::new(stream.into()))
    }
}
