//! Keeps the history of each topology's figures and problems: the leader extends it, standbys copy it, and all save it.
//!
//! A file is the line `gale-history 1` and then a `History` message.

use std::collections::HashMap;
use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use gale_cluster::client::{self, CALL_TIMEOUT};
use gale_cluster::home::{replace_file, sweep};
use gale_cluster::{blocking, unix_ms};
use gale_proto::v1::{CopyHistoryRequest, History};
use prost::Message;

use crate::Shared;
use crate::decide::health::tracking;
use crate::decide::metrics::history;
use crate::decide::plan::RECONNECT_GRACE;
use crate::decide::supervisors;

const FIRST_LINE: &[u8] = b"gale-history 1\n";
const SHORTEST_PAUSE: Duration = Duration::from_secs(5);
/// A large cluster's history is copied less often. A stale copy costs only chart steps, since workers report totals.
const BYTES_PER_SECOND: usize = 256 << 10;

/// A file that cannot be read costs one topology its history, and no more.
pub fn load(folder: &Path) -> HashMap<String, History> {
    let read = |path: &Path| {
        let bytes = std::fs::read(path)?;
        let message = bytes.strip_prefix(FIRST_LINE).context("it is not a history that this Gale reads")?;
        anyhow::Ok(History::decode(message)?)
    };
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let whole = paths.filter(|path| path.extension().is_none_or(|extension| extension != "new"));
    let histories = whole.filter_map(|path| {
        read(&path).inspect_err(|error| tracing::warn!("cannot read {}: {error:#}", path.display())).ok()
    });
    histories.map(|history| (history.topology_id.clone(), history)).collect()
}

pub async fn keep(shared: &Shared) -> Infallible {
    tokio::select! {
        never = extend(shared) => never,
        never = copy_and_save(shared) => never,
    }
}

async fn extend(shared: &Shared) -> Infallible {
    let mut seconds = tokio::time::interval(Duration::from_secs(1));
    seconds.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
    loop {
        seconds.tick().await;
        let (state, mut observed, now) = (shared.mirror.state(), shared.observed.lock(), unix_ms());
        observed.timeline.expire(now);
        let Ok(term) = shared.term() else { continue };
        for record in state.topologies.values() {
            if let Some(kept) = observed.histories.get_mut(&record.id) {
                history::advance(kept, &record.release.topology.graph, record.submitted_unix_ms, now);
            }
        }
        // Until workers and supervisors have found a new leader, it would take them for lost.
        let is_settled = term.started.elapsed() >= RECONNECT_GRACE;
        if is_settled || supervisors::down(&state, &observed, now).is_empty() {
            supervisors::advance(&mut observed, &state, now);
        }
        if is_settled {
            tracking::advance(&mut observed, &state, now);
        }
    }
}

async fn copy_and_save(shared: &Shared) -> Infallible {
    let mut failing = false;
    loop {
        let state = shared.mirror.wait_for(|_| true).await;
        let mut copied = Ok(());
        if let Some(leader) = state.leader.as_ref().filter(|leader| leader.id != shared.me.id) {
            copied = copy(shared, &leader.address).await.context("cannot copy the history of figures");
        }
        let state = shared.mirror.state();
        let is_kept = |id: &str| state.topology_by_id(id).is_some() || state.is_unreadable(id);
        shared.observed.lock().histories.retain(|id, _| is_kept(id));
        let saved = save(shared).await;
        let pause = Duration::from_secs(saved.as_ref().map_or(0, |bytes| bytes / BYTES_PER_SECOND) as u64);
        let failure = copied.and(saved).err();
        if let Some(error) = failure.as_ref().filter(|_| !failing) {
            tracing::warn!("{error:#}");
        }
        failing = failure.is_some();
        tokio::time::sleep(pause.max(SHORTEST_PAUSE)).await;
    }
}

async fn copy(shared: &Shared, leader: &str) -> Result<()> {
    let mut nimbus = client::connect(leader, shared.credentials.as_deref()).await?;
    let mut histories = client::answer(nimbus.copy_history(client::request(CopyHistoryRequest {})).await)?;
    while let Some(history) = tokio::time::timeout(CALL_TIMEOUT, histories.message()).await?? {
        // This nimbus may have taken the lead meanwhile.
        if shared.term().is_err() && shared.mirror.state().topology_by_id(&history.topology_id).is_some() {
            shared.observed.lock().histories.insert(history.topology_id.clone(), history);
        }
    }
    Ok(())
}

/// Each history in turn, copied only when it is asked for.
pub fn each(shared: impl std::ops::Deref<Target = Shared>) -> impl Iterator<Item = History> {
    let ids = Vec::from_iter(shared.observed.lock().histories.keys().cloned());
    ids.into_iter().filter_map(move |id| shared.observed.lock().histories.get(&id).cloned())
}

/// Returns the bytes written.
pub async fn save(shared: &Shared) -> Result<usize> {
    let mut written = 0;
    for history in each(shared) {
        let path = shared.history_folder.join(&history.topology_id);
        let bytes = [FIRST_LINE, &history.encode_to_vec()].concat();
        written += bytes.len();
        blocking(move || replace_file(&path, &bytes)).await?;
    }
    sweep(&shared.history_folder, |id| shared.observed.lock().histories.contains_key(id));
    Ok(written)
}
