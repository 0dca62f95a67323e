//! The stores of progress and map state, and Kafka as a source and a sink of batches, against real servers.

pub mod contract;
mod kafka_sink;
mod kafka_source;
mod stores;

use gale::prelude::*;
use gale::trident::Trident;
use gale::{LocalCluster, Report};
use gale_tests::wait_until;
use tempfile::TempDir;

fn storing_in(folder: &TempDir, trident: &Trident) -> TopologyBuilder {
    let mut topology = trident.build().unwrap();
    topology.config("gale.state.store", folder.path().to_str());
    topology
}

fn errors(report: &Report) -> Vec<&str> {
    report.components.iter().flat_map(|component| &component.errors).map(|error| &*error.message).collect()
}

#[track_caller]
fn wait_for_error(cluster: &LocalCluster, text: &str) {
    wait_until(text, || errors(&cluster.report()).iter().any(|error| error.contains(text)));
}
