//! Keeps the timeline: standbys copy it from the leader, and all save it, within a second of each change.
//!
//! The file is the line `gale-timeline 1` and then a `Timeline` message.

use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use gale_cluster::home::replace_file;
use gale_cluster::records::LEADER_KEY;
use gale_cluster::{blocking, client};
use gale_proto::v1::{CopyHistoryRequest, Timeline};
use prost::Message;
use tokio::sync::mpsc;
use tonic::Status;

use crate::Shared;

const FIRST_LINE: &[u8] = b"gale-timeline 1\n";
const PERIOD: Duration = Duration::from_secs(1);

/// A file that cannot be read costs the timeline, and no more.
pub fn load(path: &Path) -> Timeline {
    let read = || {
        let bytes = std::fs::read(path)?;
        let message = bytes.strip_prefix(FIRST_LINE).context("it is not a timeline that this Gale reads")?;
        anyhow::Ok(Timeline::decode(message)?)
    };
    let warn = |error: &anyhow::Error| tracing::warn!("cannot read {}: {error:#}", path.display());
    if path.exists() { read().inspect_err(warn).unwrap_or_default() } else { Timeline::default() }
}

pub async fn save(shared: &Shared) -> Result<()> {
    let bytes = [FIRST_LINE, &shared.observed.lock().timeline.all().encode_to_vec()].concat();
    let path = shared.timeline_file.clone();
    blocking(move || replace_file(&path, &bytes)).await.map(drop).context("cannot save the timeline")
}

pub async fn keep(shared: &Shared) -> Infallible {
    tokio::select! {
        never = save_changes(shared) => never,
        never = copy_from_leaders(shared) => never,
    }
}

/// Returns the next revision that differs from this one.
async fn changed(shared: &Shared, from: u64) -> u64 {
    loop {
        tokio::time::sleep(PERIOD).await;
        let revision = shared.observed.lock().timeline.revision;
        if revision != from {
            return revision;
        }
    }
}

async fn save_changes(shared: &Shared) -> Infallible {
    let (mut saved, mut is_failing) = (0, false);
    loop {
        let revision = changed(shared, saved).await;
        match save(shared).await {
            Ok(()) => (saved, is_failing) = (revision, false),
            Err(error) if !std::mem::replace(&mut is_failing, true) => tracing::warn!("{error:#}"),
            Err(_) => {}
        }
    }
}

async fn copy_from_leaders(shared: &Shared) -> Infallible {
    loop {
        let state = shared
            .mirror
            .wait_for(|state| state.leader.as_ref().is_some_and(|it| it.id != shared.me.id))
            .await;
        let Some(leader) = &state.leader else { continue };
        tokio::select! {
            // Copying the history fails too, and warns.
            _ = copy(shared, &leader.address) => tokio::time::sleep(PERIOD).await,
            _ = shared.mirror.wait_for(|now| now.revision_of(LEADER_KEY) != state.revision_of(LEADER_KEY)) => {}
        }
    }
}

async fn copy(shared: &Shared, leader: &str) -> Result<()> {
    let mut nimbus = client::connect(leader, shared.credentials.as_deref()).await?;
    let mut copies = nimbus.copy_timeline(CopyHistoryRequest {}).await?.into_inner();
    while let Some(copy) = copies.message().await? {
        shared.observed.lock().timeline.merge(copy);
    }
    Ok(())
}

/// Sends a standby the timeline, until it leaves or this nimbus stops leading.
pub fn send(shared: Arc<Shared>) -> Result<mpsc::Receiver<Result<Timeline, Status>>, Status> {
    let (term, (standby, copies)) = (shared.term()?, mpsc::channel(1));
    tokio::spawn(async move {
        loop {
            let (revision, copy) = {
                let timeline = &shared.observed.lock().timeline;
                (timeline.revision, timeline.all().clone())
            };
            _ = standby.send(Ok(copy)).await;
            tokio::select! {
                _ = changed(&shared, revision) => {}
                () = standby.closed() => return,
                _ = term.ended() => return,
            }
        }
    });
    Ok(copies)
}

#[cfg(test)]
mod tests {
    #[test]
    fn version_one_opens() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(
            &file,
            b"gale-timeline 1\n\x0a\x0f\x08\x07\x10\x01\x1a\x05t-1-0\x22\x02hi\x12\x07\x0a\x05t-1-0",
        )
        .unwrap();
        let timeline = super::load(file.path());
        let (event, last) = (&timeline.events[0], &timeline.endings[0]);
        assert_eq!((event.unix_ms, event.kind_name(), &*event.text), (7, "command".into(), "hi"));
        assert_eq!(last.id, event.topology_id);
    }
}
