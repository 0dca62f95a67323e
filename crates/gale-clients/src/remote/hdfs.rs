//! HDFS, through the client that OpenDAL uses. OpenDAL's own rename shows an empty file under the new name first.

use std::collections::{BTreeMap, btree_map};
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use gale_kit::Fault;
use hdfs_native::client::FileStatus;
use hdfs_native::file::FileWriter;
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use super::limit::{RUNTIME, behind, gist, within};
use super::{Entry, Location, NewFile, RemoteOptions, Storage, umask};

const DEFAULT_PORT: u16 = 8020;
/// What the client may have taken and not yet sent.
const QUEUED_BYTES: u64 = 8 << 20;
/// The client drops the reason that a NameNode gives for refusing a connection.
const HUNG_UP: &str = "the NameNode has hung up; check that this is its RPC port (8020), not its web port (9870). \
    If it demands Kerberos, point HADOOP_CONF_DIR or the option \
    `conf_dir` at its core-site.xml, and run kinit or give the options `principal` and `keytab`";

/// One file system.
pub struct Hdfs {
    location: Location,
    options: RemoteOptions,
    client: Arc<Mutex<Client>>,
    umask: u32,
}

/// A client that has written never ends, since it renews its leases. So the process has one for each login.
static CLIENTS: Mutex<BTreeMap<String, Arc<Mutex<Client>>>> = Mutex::new(BTreeMap::new());

impl Hdfs {
    /// It connects at the first call.
    pub fn open(location: &Location, options: &RemoteOptions) -> Result<Self> {
        let mut clients = CLIENTS.lock();
        let client = match clients.entry(format!("{} {options:?}", location.with_path(""))) {
            btree_map::Entry::Occupied(known) => known.into_mut(),
            btree_map::Entry::Vacant(new) => new.insert(Arc::new(Mutex::new(connect(location, options)?))),
        };
        let umask = umask::read(options.conf_dir.as_deref())?;
        Ok(Self { location: location.clone(), options: options.clone(), client: Arc::clone(client), umask })
    }

    /// How to make a file with the permissions that the cluster's umask leaves.
    pub fn write_options(&self) -> WriteOptions {
        WriteOptions::default().permission(0o666 & !self.umask)
    }

    /// Does work that moves about this many bytes. `None` says that a file or folder is missing.
    pub fn find<T>(
        &self,
        bytes: u64,
        work: impl AsyncFnOnce(Client) -> Result<T, HdfsError>,
    ) -> Result<Option<T>, Fault> {
        let client = self.client.lock().clone();
        match within(bytes, work(client)) {
            Ok(Err(HdfsError::FileNotFound(_))) => Ok(None),
            Ok(Err(HdfsError::RPCError(class, _))) if class == "java.io.FileNotFoundException" => Ok(None),
            Ok(found) => found.map(Some).map_err(explain),
            Err(late) => {
                // The client would keep waiting on a NameNode that has gone silent.
                *self.client.lock() = connect(&self.location, &self.options).map_err(Fault::setup)?;
                Err(late)
            }
        }
    }

    /// Starts a file. `None` says that its folder is missing.
    pub fn start(&self, path: &str, how: WriteOptions) -> Result<Option<Box<dyn NewFile>>, Fault> {
        let writer =
            self.find(0, async |client| client.create(&absolute(path), how.overwrite(true)).await)?;
        Ok(writer.map(|writer| Box::new(writer) as Box<dyn NewFile>))
    }

    /// A folder's entries, unless it is missing. A page of them has one time limit.
    pub fn entries(&self, folder: &str) -> Result<Option<Vec<Entry>>, Fault> {
        let (listing, mut entries) =
            (self.client.lock().list_status_iter(&absolute(folder), false), Vec::new());
        loop {
            match self.find(0, async |_| listing.next().await.transpose())? {
                Some(Some(status)) => entries.push(entry(status)),
                Some(None) => return Ok(Some(entries)),
                None => return Ok(None),
            }
        }
    }
}

/// Closes a file that has been synced, and does not wait for that. Publishing it then finds a silent NameNode.
pub fn close_behind(mut writer: FileWriter) -> JoinHandle<()> {
    behind(async move { writer.close().await })
}

/// Waits for a close that [`close_behind`] began.
pub fn wait_for(close: JoinHandle<()>) {
    drop(RUNTIME.block_on(close));
}

impl Storage for Hdfs {
    fn stat(&self, path: &str) -> Result<Option<Entry>, Fault> {
        Ok(self.find(0, async |client| client.get_file_info(&absolute(path)).await)?.map(entry))
    }

    fn list(&self, folder: &str, is_deep: bool) -> Result<Vec<Entry>, Fault> {
        let (mut folders, mut all) = (vec![folder.to_owned()], Vec::new());
        while let Some(folder) = folders.pop() {
            // A file lists itself.
            for entry in self.entries(&folder)?.into_iter().flatten().filter(|entry| entry.path != folder) {
                folders.extend((is_deep && entry.is_folder).then(|| entry.path.clone()));
                all.push(entry);
            }
        }
        Ok(all)
    }

    fn read(&self, path: &str, offset: u64, most: usize) -> Result<Option<Vec<u8>>, Fault> {
        let Some(file) = self.find(0, async |client| client.read(&absolute(path)).await)? else {
            return Ok(None);
        };
        let mut bytes = vec![0; file.file_length().saturating_sub(offset as usize).min(most)];
        if !bytes.is_empty() {
            within(bytes.len() as u64, file.read_range_buf(&mut bytes, offset as usize))?.map_err(explain)?;
        }
        Ok(Some(bytes))
    }

    fn create(&self, path: &str) -> Result<Box<dyn NewFile>, Fault> {
        self.start(path, self.write_options())?.ok_or_else(|| Fault::outage(anyhow!("its folder has gone")))
    }

    fn rename(&self, from: &str, to: &str) -> Result<bool, Fault> {
        let folder = absolute(to.rsplit_once('/').map_or("", |(folder, _)| folder));
        let moved = self.find(0, async |client| {
            client.mkdirs(&folder, 0o777 & !self.umask, true).await?;
            client.rename(&absolute(from), &absolute(to), true).await
        });
        Ok(moved?.is_some())
    }

    fn remove(&self, path: &str) -> Result<(), Fault> {
        self.find(0, async |client| client.delete(&absolute(path), false).await).map(drop)
    }
}

impl NewFile for FileWriter {
    fn write(&mut self, bytes: Vec<u8>) -> Result<(), Fault> {
        within(bytes.len() as u64 + QUEUED_BYTES, self.write_bytes(bytes.into()))?.map(drop).map_err(explain)
    }

    /// Closing alone does not make the DataNodes write to their disks.
    fn finish(&mut self) -> Result<(), Fault> {
        let finish = async {
            match self.hsync().await {
                Ok(()) => self.close().await,
                // HDFS cannot sync such a file.
                Err(HdfsError::OperationFailed(said)) if said.contains("erasure-coded") => self.close().await,
                failed => failed,
            }
        };
        within(QUEUED_BYTES, finish)?.map_err(explain)
    }
}

/// The client takes any other path from the user's home.
pub fn absolute(path: &str) -> String {
    format!("/{path}")
}

fn entry(status: FileStatus) -> Entry {
    Entry {
        path: status.path.trim_matches('/').into(),
        bytes: status.length as u64,
        modified_ms: status.modification_time as i64,
        is_folder: status.isdir,
    }
}

fn connect(Location { scheme, authority, .. }: &Location, options: &RemoteOptions) -> Result<Client> {
    for (name, path) in [("conf_dir", &options.conf_dir), ("keytab", &options.keytab)] {
        ensure!(path.iter().all(|path| Path::new(path).exists()), "there is nothing at the path in `{name}`");
    }
    let build = |authority: &str| {
        let mut builder =
            ClientBuilder::new().with_io_runtime(RUNTIME.handle().clone()).with_config(overrides(authority));
        let url = (!authority.is_empty()).then(|| format!("{scheme}://{authority}"));
        type Setter = fn(ClientBuilder, String) -> ClientBuilder;
        let settings: [(&Option<String>, Setter); 5] = [
            (&url, ClientBuilder::with_url),
            (&options.user, ClientBuilder::with_user),
            (&options.conf_dir, ClientBuilder::with_config_dir),
            (&options.principal, ClientBuilder::with_kerberos_principal),
            (&options.keytab, ClientBuilder::with_kerberos_keytab),
        ];
        for (value, set) in settings {
            if let Some(value) = value {
                builder = set(builder, value.clone());
            }
        }
        builder.build()
    };
    let client = match build(authority) {
        // As in Hadoop, a name that is no name service is a host.
        Err(HdfsError::InvalidArgument(said)) if said.contains("No NameNode") && !authority.is_empty() => {
            build(&format!("{authority}:{DEFAULT_PORT}"))
        }
        built => built,
    };
    client.map_err(|error| anyhow!("cannot use Hadoop's configuration: {error}"))
}

fn overrides(service: &str) -> [(String, &'static str); 5] {
    let key = |name: &str| format!("dfs.client.failover.{name}");
    [
        // Few enough attempts that the client fails before Gale's time limit, and so reports the cause.
        (key("max.attempts"), "6"),
        (key("sleep.base.millis"), "50"),
        (key("sleep.max.millis"), "1000"),
        // A new client must not always start with the NameNode that has gone silent.
        (key(&format!("random.order.{service}")), "true"),
        // An observer may not have what another worker has just written.
        (
            key(&format!("proxy.provider.{service}")),
            "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
        ),
    ]
}

fn explain(error: HdfsError) -> Fault {
    match &error {
        HdfsError::RPCError(class, said) | HdfsError::FatalRPCError(class, said) => {
            let class = class.rsplit('.').next().unwrap_or_default();
            let is_setup =
                ["AccessControl", "Authorization", "Quota", "InvalidPath", "ParentNotDirectory", "Sasl"];
            let is_setup = is_setup.iter().any(|part| class.contains(part));
            let error = anyhow!("{class}: {}", gist(said));
            if is_setup { Fault::setup(error) } else { Fault::outage(error) }
        }
        HdfsError::GSSAPIError(_, _, said) | HdfsError::SASLError(said) => Fault::setup(anyhow!(
            "Kerberos has failed ({}); run kinit, or check the options `principal` and `keytab`",
            gist(said)
        )),
        HdfsError::OperationFailed(said) if said.contains("libgssapi") => Fault::setup(anyhow!(
            "HDFS demands Kerberos, so install libgssapi_krb5.so.2 (Debian's libgssapi-krb5-2)"
        )),
        HdfsError::UnsupportedFeature(said) if said.contains("encryption zone") => Fault::setup(anyhow!(
            "the path is in an encryption zone, and Gale cannot use Hadoop's key server"
        )),
        HdfsError::NoSASLMechanism
        | HdfsError::UnsupportedFeature(_)
        | HdfsError::UnsupportedErasureCodingPolicy(_) => {
            Fault::setup(anyhow!("HDFS demands what Gale lacks: {error}"))
        }
        HdfsError::IOError(cause) if cause.kind() == ErrorKind::ConnectionAborted => {
            Fault::outage(anyhow!(HUNG_UP))
        }
        HdfsError::IOError(cause) => Fault::outage(anyhow!("cannot reach HDFS: {cause}")),
        _ => Fault::outage(anyhow!("{}", gist(&error.to_string()))),
    }
}
