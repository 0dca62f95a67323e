//! Writes JSON Lines, and makes each batch durable: on a disk, in HDFS or in S3.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gale::connectors::files::{FileFormat, FileSink};
use gale_clients::remote::{Location, Remote, RemoteOptions};
use opendal::{HttpTransporter, OperationContext, Operator, services};
use opendal_http_transport_reqwest::ReqwestTransport;

use crate::events::{Checklist, Event, Events};
use crate::pass::{Pass, Stopwatch};
use crate::{Case, runtime, topology};

/// As many as in the sink's.
const RECORDS_PER_OBJECT: usize = 50_000;

fn write_lines<'a>(events: impl Iterator<Item = Event<'a>>, lines: &mut Vec<u8>) -> Result<()> {
    for event in events {
        serde_json::to_writer(&mut *lines, &event)?;
        lines.push(b'\n');
    }
    Ok(())
}

fn tick_lines(text: &str, list: &mut Checklist) -> Result<()> {
    text.lines().try_for_each(|line| list.tick(serde_json::from_str(line)?))
}

fn by_gale(events: &'static Events, sink: FileSink) -> Result<Pass> {
    let sink = FileSink { format: FileFormat::JsonLines, ..sink };
    topology::write(events, move || sink.bolt())
}

pub struct Folder(PathBuf);

impl Folder {
    pub fn create(parent: &str, name: &str) -> Result<Self> {
        let path = Path::new(parent).join(name);
        fs::create_dir(&path)?;
        Ok(Self(path))
    }
}

impl Case for Folder {
    fn by_gale(&self, events: &'static Events) -> Result<Pass> {
        by_gale(events, FileSink::new(self.0.to_string_lossy()))
    }

    fn by_hand(&self, events: &Events) -> Result<Pass> {
        let (mut file, mut lines) = (File::create_new(self.0.join("events.jsonl"))?, Vec::new());
        let watch = Stopwatch::start()?;
        for batch in events.batches() {
            lines.clear();
            write_lines(batch, &mut lines)?;
            file.write_all(&lines)?;
            file.sync_data()?;
        }
        watch.stop(events.len())
    }

    fn verify(&self, events: &Events) -> Result<()> {
        let mut list = Checklist::new(events);
        for entry in fs::read_dir(&self.0)? {
            tick_lines(&fs::read_to_string(entry?.path())?, &mut list)?;
        }
        fs::remove_dir_all(&self.0)?;
        list.finish()
    }
}

pub struct RemoteFolder {
    location: Location,
    options: RemoteOptions,
    remote: Remote,
}

impl RemoteFolder {
    /// The URL has its options after a `?`.
    pub fn open(url: &str, name: &str) -> Result<Self> {
        let (location, options) = RemoteOptions::split_from(url)?;
        Ok(Self { remote: Remote::open(&location, &options)?, location: location.with_path(name), options })
    }

    /// OpenDAL cannot sync an open file, so this calls the HDFS client that is inside it.
    async fn write_to_hdfs(&self, events: &Events) -> Result<Pass> {
        let client =
            hdfs_native::ClientBuilder::new().with_url(self.location.with_path("").to_string()).build()?;
        let path = format!("/{}/events.jsonl", self.location.path);
        let mut file = client.create(&path, hdfs_native::WriteOptions::default()).await?;
        let (watch, mut size) = (Stopwatch::start()?, 0);
        for batch in events.batches() {
            let mut lines = Vec::with_capacity(size);
            write_lines(batch, &mut lines)?;
            size = lines.capacity();
            file.write_bytes(lines.into()).await?;
            file.hsync().await?;
        }
        let pass = watch.stop(events.len());
        file.close().await?;
        pass
    }

    async fn write_to_s3(&self, events: &Events) -> Result<Pass> {
        let RemoteOptions { endpoint: Some(endpoint), access_key: Some(id), secret_key: Some(key), .. } =
            &self.options
        else {
            anyhow::bail!("the URL needs an endpoint and keys");
        };
        let s3 =
            services::S3::default().bucket(&self.location.authority).region("us-east-1").endpoint(endpoint);
        let s3 = s3.access_key_id(&id.reveal()?).secret_access_key(&key.reveal()?);
        let http = HttpTransporter::new(ReqwestTransport::new(reqwest::Client::builder().build()?));
        let bucket = Operator::new(s3.disable_ec2_metadata().disable_config_load())?
            .with_context(OperationContext::new().with_http_transport(http));
        let (watch, mut size) = (Stopwatch::start()?, 0);
        for first in (0..events.len()).step_by(RECORDS_PER_OBJECT) {
            let mut lines = Vec::with_capacity(size);
            write_lines(events.range(first..events.len().min(first + RECORDS_PER_OBJECT)), &mut lines)?;
            size = lines.capacity();
            bucket.write(&format!("{}/{first}.jsonl", self.location.path), lines).await?;
        }
        watch.stop(events.len())
    }
}

impl Case for RemoteFolder {
    fn by_gale(&self, events: &'static Events) -> Result<Pass> {
        by_gale(events, FileSink { remote: self.options.clone(), ..FileSink::new(self.location.to_string()) })
    }

    fn by_hand(&self, events: &Events) -> Result<Pass> {
        if self.location.is_s3() {
            runtime()?.block_on(self.write_to_s3(events))
        } else {
            runtime()?.block_on(self.write_to_hdfs(events))
        }
    }

    fn verify(&self, events: &Events) -> Result<()> {
        let mut list = Checklist::new(events);
        for entry in self.remote.walk(&self.location.path)? {
            let bytes = self.remote.read(&entry.path, 0, entry.bytes as usize)?.context("a file has gone")?;
            tick_lines(str::from_utf8(&bytes)?, &mut list)?;
            self.remote.remove(&entry.path)?;
        }
        list.finish()
    }
}
