//! A bucket of S3, or of a server that is compatible, through OpenDAL.

use std::error::Error as _;

use anyhow::{Context as _, Result, anyhow};
use futures_util::TryStreamExt;
use gale_kit::{Fault, FaultKind};
use opendal::services::S3;
use opendal::{Buffer, Error, ErrorKind, HttpTransporter, Metadata, OperationContext, Operator, Writer};
use opendal_http_transport_reqwest::ReqwestTransport;

use super::limit::{behind, gist, within};
use super::{Entry, Location, NewFile, RemoteOptions, Storage, s3_keys};

/// An object has 10,000 parts at most.
const PART_BYTES: usize = 8 << 20;
/// A larger object is copied in parts.
const MAX_COPY_BYTES: usize = 1 << 30;
/// A copy stays within the server, so it is given less time than a transfer.
const COPY_SPEEDUP: u64 = 16;
const KEYS_PER_REMOVAL: usize = 1000;
const NO_KEYS: &str = "found no keys for S3: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the options \
    `access_key` and `secret_key`, `profile` or `instance_metadata`";

/// One bucket.
pub struct Bucket(Operator);

/// An object's ETag, or `None` for one that does not exist.
pub type Version = Option<String>;

impl Bucket {
    /// It connects at the first call.
    pub fn open(location: &Location, options: &RemoteOptions) -> Result<Self> {
        let or_env = |option: &Option<String>, names: [&str; 2]| {
            option.clone().or_else(|| names.iter().find_map(|name| std::env::var(name).ok()))
        };
        let endpoint = or_env(&options.endpoint, ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]);
        let region = or_env(&options.region, ["AWS_REGION", "AWS_DEFAULT_REGION"])
            .or_else(|| endpoint.is_some().then(|| "us-east-1".into()))
            .context("give the option `region` or set AWS_REGION; for a server other than Amazon's, give `endpoint`")?;
        // The builder takes empty text for none.
        let mut s3 = S3::default()
            .bucket(&location.authority)
            .region(&region)
            .endpoint(&endpoint.unwrap_or_default())
            .credential_provider_chain(s3_keys::providers(options)?);
        if options.virtual_host {
            s3 = s3.enable_virtual_host_style();
        }
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but is what Gale's own TLS uses"
        )]
        drop(rustls::crypto::ring::default_provider().install_default());
        let http = HttpTransporter::new(ReqwestTransport::new(reqwest::Client::builder().build()?));
        let operator = Operator::new(s3).map_err(explain)?;
        Ok(Self(operator.with_context(OperationContext::new().with_http_transport(http))))
    }

    /// A whole object and its version, from one request.
    pub fn get(&self, path: &str) -> Result<Option<(Vec<u8>, Version)>, Fault> {
        let open = async {
            let mut stream = self.0.reader(path).await?.into_stream(..).await?;
            Ok((stream.metadata().await?, stream))
        };
        let Some((metadata, stream)) = find(0, open)? else { return Ok(None) };
        let pieces: Vec<Buffer> = call(metadata.content_length(), stream.try_collect())?;
        Ok(Some((pieces.into_iter().flatten().collect::<Buffer>().to_vec(), metadata.etag().map(Into::into))))
    }

    /// Writes a whole object.
    pub fn put(&self, path: &str, bytes: Vec<u8>) -> Result<(), Fault> {
        call(bytes.len() as u64, self.0.write(path, bytes)).map(drop)
    }

    /// Writes an object only if it has this version, and then returns the new one.
    pub fn put_if(&self, path: &str, bytes: Vec<u8>, version: &Version) -> Result<Option<String>, Fault> {
        let (length, write) = (bytes.len() as u64, self.0.write_with(path, bytes));
        let write = match version {
            Some(etag) => write.if_match(etag),
            None => write.if_not_exists(true),
        };
        match within(length, write.into_future())? {
            Ok(ref written) if let Some(etag) = written.etag() => Ok(Some(etag.into())),
            Ok(_) => Err(Fault::setup(anyhow!("the server gives no ETag"))),
            Err(error) if matches!(error.kind(), ErrorKind::ConditionNotMatch | ErrorKind::Conflict) => {
                Ok(None)
            }
            Err(error) => Err(explain(error)),
        }
    }

    /// Removes those of the objects that exist.
    pub fn remove_all(&self, paths: &[String]) -> Result<(), Fault> {
        paths.chunks(KEYS_PER_REMOVAL).try_for_each(|paths| call(0, self.0.delete_iter(paths.to_vec())))
    }
}

impl Storage for Bucket {
    fn stat(&self, path: &str) -> Result<Option<Entry>, Fault> {
        Ok(find(0, self.0.stat(path))?.map(|metadata| entry(path, &metadata)))
    }

    fn list(&self, folder: &str, is_deep: bool) -> Result<Vec<Entry>, Fault> {
        let mut lister = call(0, self.0.lister_with(&format!("{folder}/")).recursive(is_deep).into_future())?;
        let mut entries = Vec::new();
        while let Some(listed) = call(0, lister.try_next())? {
            entries.push(entry(listed.path(), listed.metadata()));
        }
        entries.retain(|entry| entry.path != folder);
        Ok(entries)
    }

    fn read(&self, path: &str, offset: u64, most: usize) -> Result<Option<Vec<u8>>, Fault> {
        let open = async {
            let range = offset..offset.saturating_add(most.max(1) as u64).min(i64::MAX as u64);
            let mut stream = self.0.reader(path).await?.into_stream(range).await?;
            match stream.metadata().await {
                Err(error) if error.kind() == ErrorKind::RangeNotSatisfied => Ok((0, stream)),
                metadata => Ok((metadata?.content_length(), stream)),
            }
        };
        let Some((length, mut stream)) = find(0, open)? else { return Ok(None) };
        // The stream would end in an error if the range goes past the object's end.
        let wanted = length.saturating_sub(offset).min(most as u64) as usize;
        let mut bytes = Vec::with_capacity(wanted);
        while bytes.len() < wanted {
            let piece = call(0, stream.try_next())?
                .ok_or_else(|| Fault::outage(anyhow!("the answer ended early")))?;
            piece.for_each(|piece| bytes.extend_from_slice(&piece));
        }
        bytes.truncate(wanted);
        Ok(Some(bytes))
    }

    fn create(&self, path: &str) -> Result<Box<dyn NewFile>, Fault> {
        Ok(Box::new(Parts(Some(call(0, self.0.writer_with(path).chunk(PART_BYTES).into_future())?))))
    }

    fn rename(&self, from: &str, to: &str) -> Result<bool, Fault> {
        // An answer without a body cannot tell a missing object from a missing bucket, and a listing can.
        let Some(Entry { bytes, .. }) = self.stat(from)? else {
            return call(0, self.0.list(from)).map(|_| false);
        };
        if bytes > MAX_COPY_BYTES as u64 {
            call(bytes / COPY_SPEEDUP, self.0.copy_with(from, to).chunk(MAX_COPY_BYTES).into_future())?;
        } else {
            call(bytes / COPY_SPEEDUP, self.0.copy(from, to))?;
        }
        self.remove(from).map(|()| true)
    }

    fn remove(&self, path: &str) -> Result<(), Fault> {
        call(0, self.0.delete(path))
    }
}

/// An upload, until it is finished.
struct Parts(Option<Writer>);

impl NewFile for Parts {
    fn write(&mut self, bytes: Vec<u8>) -> Result<(), Fault> {
        let writer = self.0.as_mut().expect("finishing consumes the upload");
        call((bytes.len() + PART_BYTES) as u64, writer.write(bytes))
    }

    fn finish(&mut self) -> Result<(), Fault> {
        call(2 * PART_BYTES as u64, self.0.as_mut().expect("finishing consumes the upload").close())?;
        self.0 = None;
        Ok(())
    }
}

impl Drop for Parts {
    /// The server keeps an unfinished upload's parts, out of sight.
    fn drop(&mut self) {
        if let Some(mut writer) = self.0.take() {
            behind(async move { writer.abort().await });
        }
    }
}

fn entry(path: &str, metadata: &Metadata) -> Entry {
    Entry {
        path: path.trim_matches('/').into(),
        bytes: if metadata.is_dir() { 0 } else { metadata.content_length() },
        modified_ms: metadata.last_modified().map_or(0, |time| time.into_inner().as_millisecond()),
        is_folder: metadata.is_dir(),
    }
}

fn call<T>(bytes: u64, work: impl Future<Output = opendal::Result<T>>) -> Result<T, Fault> {
    within(bytes, work)?.map_err(explain)
}

/// As `call`, for an object that may be missing.
fn find<T>(bytes: u64, work: impl Future<Output = opendal::Result<T>>) -> Result<Option<T>, Fault> {
    match within(bytes, work)? {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        found => found.map(Some).map_err(explain),
    }
}

/// Makes a short fault of an error, since OpenDAL's own text has the whole response in it.
fn explain(error: Error) -> Fault {
    let cause =
        std::iter::successors(error.source(), |&cause| cause.source()).last().map(ToString::to_string);
    let said = cause.as_deref().unwrap_or(error.message());
    // Drop the request's id. It differs each time, so an outage would be reported at every retry.
    let said = said.split(", request_id").next().unwrap_or(said);
    let (kind, what) = match error.kind() {
        ErrorKind::PermissionDenied => (FaultKind::Setup, "S3 refuses these keys"),
        ErrorKind::ConfigInvalid => (FaultKind::Setup, "the bucket or an option is wrong"),
        _ if said.contains("signing credential") => return Fault::setup(anyhow!(NO_KEYS)),
        _ if said.contains("invalid peer certificate") => (FaultKind::Setup, "cannot trust S3"),
        _ if cause.is_some() => (FaultKind::Outage, "cannot reach S3"),
        _ => (FaultKind::Outage, "S3 has failed"),
    };
    let detail = if said.is_empty() { error.kind().into_static() } else { gist(said) };
    Fault::new(kind, anyhow!("{what}: {detail}"))
}
