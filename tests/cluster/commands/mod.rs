//! storm.yaml files and Storm's verbs.

mod check;
mod container;
mod files;
mod health;
mod node;
mod verbs;

use std::fs;

use gale_tests::Cluster;

/// A folder whose storm.yaml has this text, and no daemon.
fn with_file(text: impl AsRef<[u8]>) -> Cluster {
    let cluster = Cluster::plan(0, 0);
    fs::write(cluster.path("storm.yaml"), text).unwrap();
    cluster
}
