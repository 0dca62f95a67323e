//! Packages made by hand, for tests that need no real worker or need a wrong package.

use std::fs;
use std::path::Path;

use gale_cluster::package::{self, this_platform};
use gale_model::config::Config;
use gale_model::graph::{Component, Graph, Kind};
use gale_model::manifest::{Description, Manifest, Program};
use gale_tests::Cluster;

pub const SHELL: &str = "/bin/sh";

/// A topology of two spouts, with 5 and 10 executors, whose workers run a shell script.
pub fn manifest(name: &str, script: &str) -> Manifest {
    let spout = |id: &str, parallelism| Component {
        id: id.to_owned(),
        kind: Kind::Spout,
        parallelism,
        config: Config::new(),
        capabilities: Default::default(),
        streams: Vec::new(),
        inputs: Vec::new(),
    };
    let graph = Graph { components: vec![spout("five", 5), spout("ten", 10)] };
    let arguments = vec!["-c".to_owned(), script.to_owned()];
    Manifest {
        topology: Description { name: name.to_owned(), graph, config: Config::new() },
        program: Some(Program { file: "bin/sh".to_owned(), arguments, platform: this_platform() }),
    }
}

pub fn pack(manifest: &Manifest, executable: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    package::write(&mut bytes, manifest, Some(executable), None).unwrap();
    bytes
}

/// Submits a topology whose workers run a shell script.
pub fn submit_script(cluster: &Cluster, name: &str, script: &str, settings: &[&str]) {
    fs::write(cluster.path(name), pack(&manifest(name, script), SHELL.as_ref())).unwrap();
    let options = settings.iter().flat_map(|setting| ["-c", setting]);
    cluster.gale(["submit", name].into_iter().chain(options)).ok();
}
