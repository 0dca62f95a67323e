//! `gale submit`.

use std::fs::File;
use std::io::{IsTerminal, Seek};

use anyhow::{Context, Result};
use clap::Args;
use gale_cluster::client::{Nimbus, answer, request};
use gale_cluster::package;
use gale_model::checkpoints::{at_least_once_spouts, is_checkpointed};
use gale_model::manifest::{Description, Manifest};
use gale_proto::v1::submit_topology_request::Part;
use gale_proto::v1::{
    GetClusterInfoRequest, SubmitHeader, SubmitTopologyRequest, TopologyName, TopologySummary,
};
use tokio_stream::StreamExt;

use super::contents::Contents;
use super::local::Local;
use super::{java, outline};
use crate::follow::Follower;
use crate::manage::milliseconds;
use crate::settings::Settings;
use crate::show;

#[derive(Args)]
pub struct Submit {
    #[command(flatten)]
    contents: Contents,
    #[command(flatten)]
    delivery: Delivery,
    /// As `gale local`, for as long as Flux's --sleep says
    #[arg(short, long, hide = true, conflicts_with_all = ["remote", "replace", "inactive"])]
    local: bool,
}

// How a package is started. Not a doc comment, which clap would make the verb's description.
#[derive(Args, Clone, Copy, Default)]
pub struct Delivery {
    /// Stay until the topology ends, and fail unless its results are complete
    #[arg(long)]
    pub wait: bool,
    /// Take the place of any topology of this name. Unless every task opens, fail and put that one back
    #[arg(long)]
    pub replace: bool,
    /// The longest time for which the replaced topology drains [default: its message timeout]
    #[arg(short = 'w', long = "wait-time-secs", value_name = "SECS", value_parser = milliseconds, requires = "replace")]
    pub wait_ms: Option<u64>,
    /// Start with the spouts paused, until `gale activate`
    #[arg(short, long, conflicts_with = "replace")]
    pub inactive: bool,
}

impl Submit {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        if self.local {
            return Local::for_flux(self.contents).run(settings).await;
        }
        if let Some(command) = self.contents.java_command().await? {
            return java::run((&self.contents, command), self.delivery, None, settings).await;
        }
        if self.contents.flux.dry_run {
            let code = self.contents.read(&settings.overrides).await?;
            check_as_nimbus(&code.manifest, settings).await?;
            return outline::show(&code, &self.contents.flux);
        }
        self.delivery.send(self.package(settings).await?, settings).await
    }

    async fn package(&self, settings: &Settings) -> Result<File> {
        if self.contents.is_package()? {
            return Ok(File::open(&self.contents.path)?);
        }
        let code = self.contents.read(&settings.overrides).await?;
        let mut file = tempfile::tempfile().context("cannot make a temporary file for the package")?;
        code.pack(&file)?;
        file.rewind()?;
        Ok(file)
    }
}

impl Delivery {
    /// Uploads a package, and follows its topology for as long as the flags say.
    pub async fn send(self, package: File, settings: &Settings) -> Result<()> {
        let header = SubmitHeader {
            package_bytes: package.metadata()?.len(),
            config_json: serde_json::to_string(&settings.overrides)?,
            submit_dir: std::env::current_dir()?.to_string_lossy().into_owned(),
            owner: std::env::var("USER").or_else(|_| std::env::var("LOGNAME")).unwrap_or_default(),
            replace: self.replace,
            wait_ms: self.wait_ms,
            inactive: self.inactive,
        };
        package::check_size(header.package_bytes)?;
        let mut nimbus = settings.leader().await?;
        let submitted = upload(&mut nimbus, header, package).await?;
        show::say(format!("Submitted {} as {}.", submitted.name, submitted.id));
        warn_of_inexact_spouts(&mut nimbus, &submitted.name).await;
        let mut follower = Follower::new(settings, nimbus, &submitted.id);
        follower.tell_news(&submitted);
        if self.replace {
            follower.until_changed().await?;
            show::say(format!("Every task of {} has opened.", submitted.name));
        }
        if self.wait {
            let last = follower.until_ended().await?;
            show::say(show::counts(&last));
            show::say(show::ending(&last));
            show::check_complete(&last)?;
        }
        Ok(())
    }
}

/// A dry run needs no cluster. But if one answers, its settings may supply what this host's lack, such as a store.
async fn check_as_nimbus(manifest: &Manifest, settings: &Settings) -> Result<()> {
    let Err(refusal) = gale_nimbus::check_topology(&settings.all, manifest.clone()) else { return Ok(()) };
    let Ok(mut nimbus) = settings.leader().await else { return Err(refusal) };
    let info = answer(nimbus.get_cluster_info(request(GetClusterInfoRequest {})).await)?;
    gale_nimbus::check_topology(&serde_json::from_str(&info.config_json)?, manifest.clone())
}

/// Nimbus is asked, since its own settings can make a topology checkpointed too.
async fn warn_of_inexact_spouts(nimbus: &mut Nimbus, name: &str) {
    let info = nimbus.get_topology_info(request(TopologyName::any(name))).await;
    let description = info.ok().and_then(|info| serde_json::from_str(&info.get_ref().description_json).ok());
    if let Some(Description { graph, config, .. }) = description
        && is_checkpointed(&graph, &config)
    {
        for id in at_least_once_spouts(&graph) {
            show::warn(format!(
                "the spout `{id}` cannot rewind to a checkpoint, so state counts its tuples at least once, and \
                 only if it replays those that fail"
            ));
        }
    }
}

async fn upload(nimbus: &mut Nimbus, header: SubmitHeader, package: File) -> Result<TopologySummary> {
    let mut progress = Progress { sent: 0, total: header.package_bytes, tenths_shown: 0 };
    // A read error ends the stream early, and nimbus then says where the upload was cut off.
    let chunks = package::chunks(package).map_while(Result::ok).map(move |chunk| {
        progress.add(chunk.data.len() as u64);
        Part::Chunk(chunk)
    });
    let parts = tokio_stream::once(Part::Header(header)).chain(chunks);
    answer(nimbus.submit_topology(parts.map(|part| SubmitTopologyRequest { part: Some(part) })).await)
}

/// One line that a terminal redraws; elsewhere, a line for each tenth of a large upload.
struct Progress {
    sent: u64,
    total: u64,
    tenths_shown: u64,
}

impl Progress {
    const LARGE_BYTES: u64 = 50_000_000;

    fn add(&mut self, bytes: u64) {
        self.sent += bytes;
        let (tenths, done) = (self.sent * 10 / self.total.max(1), self.sent >= self.total);
        let line = format!("Uploaded {} of {}", show::megabytes(self.sent), show::megabytes(self.total));
        if std::io::stderr().is_terminal() {
            eprint!("\r{line}{}", if done { "\n" } else { "" });
        } else if done || (self.total > Self::LARGE_BYTES && tenths > self.tenths_shown) {
            self.tenths_shown = tenths;
            show::remark(line);
        }
    }
}
