//! The stores of progress and map state, and Kafka as a source and a sink of batches, against real servers.

pub mod contract;
#[cfg(feature = "all")]
mod kafka_sink;
#[cfg(feature = "all")]
mod kafka_source;
#[cfg(feature = "all")]
mod stores;

use gale::prelude::*;
use gale::trident::Trident;
use tempfile::TempDir;

fn storing_in(folder: &TempDir, trident: &Trident) -> TopologyBuilder {
    let mut topology = trident.build().unwrap();
    topology.config("gale.state.store", folder.path().to_str());
    topology
}
