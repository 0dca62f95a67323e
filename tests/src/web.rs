//! A cluster's web servers.

use crate::{Cluster, Process, free_port};

/// A running `gale ui` or `gale logviewer`. Dropping it kills the process.
pub struct Web {
    /// The daemon.
    pub process: Process,
    /// Its port.
    pub port: u16,
    /// Such as `http://127.0.0.1:8080`, with no slash at the end. It is `https` if the cluster has credentials.
    pub url: String,
}

impl Web {
    /// Starts `gale ui` with these settings, and waits until it listens. It serves logs by itself.
    pub fn ui(cluster: &Cluster, settings: &[&str]) -> Self {
        Self::start(cluster, "ui", settings)
    }

    /// The same for `gale logviewer`.
    pub fn logviewer(cluster: &Cluster, settings: &[&str]) -> Self {
        Self::start(cluster, "logviewer", settings)
    }

    fn start(cluster: &Cluster, verb: &str, settings: &[&str]) -> Self {
        let port = free_port();
        let mut process =
            cluster.daemon(verb, port, &[&[&*format!("{verb}.port={port}")], settings].concat());
        process.start();
        Self { url: announced_url(&process), process, port }
    }
}

/// Waits until a daemon, such as `gale dev`, has said where it serves HTTP.
pub fn announced_url(daemon: &Process) -> String {
    crate::wait_for("a web server to listen", || {
        let output = daemon.stderr();
        Some(format!("http{}", output.split_once(" is at http")?.1.split_once("/\n")?.0))
    })
}

/// An admin's or a reader's token for a cluster with credentials.
pub fn token(cluster: &Cluster, admin: bool) -> String {
    cluster.gale(["token"].into_iter().chain(admin.then_some("--admin"))).ok().trim().to_owned()
}
