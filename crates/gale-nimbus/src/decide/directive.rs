//! What a worker that calls in is told.

use std::collections::BTreeMap;

use gale_cluster::records::{ClusterState, LoggerLevel, TopologyRecord};
use gale_model::launch::Status;
use gale_proto::v1::{TapOrder, WorkerDirective, WorkerPeer, WorkerReport, WorkerStatus};

use super::{Now, inspection};

/// Whether a process is still one of its topology's workers.
pub enum Membership {
    Assigned(Orders),
    /// Its topology is gone, or another process has taken its place.
    Dismissed,
    /// Its topology's record cannot be read, so it is left as it is.
    Unknown,
}

/// A directive without the part that changes by the millisecond, so that a real change can be told.
#[derive(Debug, PartialEq)]
pub struct Orders {
    status: Status,
    drain_deadline_unix_ms: Option<u64>,
    peers: Vec<WorkerPeer>,
    log_levels: BTreeMap<String, LoggerLevel>,
    pub taps: Vec<TapOrder>,
}

pub fn membership(state: &ClusterState, report: &WorkerReport) -> Membership {
    match state.topology_by_id(&report.topology_id) {
        Some(record) if is_assigned(record, report) => Membership::Assigned(Orders::of(record)),
        None if state.is_unreadable(&report.topology_id) => Membership::Unknown,
        _ => Membership::Dismissed,
    }
}

/// Whether a report comes from a worker of the record's present assignment.
pub fn is_assigned(record: &TopologyRecord, report: &WorkerReport) -> bool {
    let worker = record.workers().get(report.worker as usize);
    record.generation() == report.generation && worker.is_some_and(|worker| worker.epoch == report.epoch)
}

impl Orders {
    fn of(record: &TopologyRecord) -> Self {
        let peers = record.workers().iter().map(|worker| WorkerPeer {
            host: worker.host.clone(),
            port: worker.port.into(),
            epoch: worker.epoch,
        });
        Self {
            status: record.status(),
            drain_deadline_unix_ms: record.drain_deadline(),
            peers: peers.collect(),
            log_levels: record.log_levels.clone(),
            taps: Vec::new(),
        }
    }

    pub fn directive(&self, now: Now) -> WorkerDirective {
        let status = match self.status {
            Status::Active => WorkerStatus::Active,
            Status::Inactive => WorkerStatus::Inactive,
            Status::Draining => WorkerStatus::Draining,
        };
        WorkerDirective {
            status: status.into(),
            drain_ms: self
                .drain_deadline_unix_ms
                .map_or(0, |deadline| now.until(deadline).as_millis() as u64),
            peers: self.peers.clone(),
            dismissed: false,
            taps: self.taps.clone(),
            log_levels: inspection::log_levels(&self.log_levels, now),
        }
    }
}
