//! Starts real clusters on free ports, for tests, and leaves nothing of them behind.

mod cluster;
pub mod events;
#[cfg(feature = "all")]
pub mod hbase;
pub mod hdfs;
pub mod kafka;
mod process;
mod script;
pub mod seaweed;
pub mod stores;
pub mod tally;
pub mod web;

use std::collections::BTreeSet;
use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

pub use cluster::Cluster;
use gale::{LocalCluster, Report};
pub use process::{Outcome, Process, is_alive, processes_in, send};
pub use rustix::process::Signal;

/// Far longer than anything takes, so that only a hang runs into it.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `probe` has a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(
            (started.elapsed() / 20).clamp(Duration::from_millis(5), Duration::from_millis(100)),
        );
    }
}

/// Polls until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// The latest errors of all components.
pub fn errors(report: &Report) -> Vec<&str> {
    report.components.iter().flat_map(|component| &component.errors).map(|error| &*error.message).collect()
}

/// Waits until a component has an error that contains this text.
#[track_caller]
pub fn wait_for_error(cluster: &LocalCluster, text: &str) {
    let has_it = || errors(&cluster.report()).iter().any(|error| error.contains(text));
    wait_until(&format!("the error `{text}`"), has_it);
}

/// Asserts that the text has each of these parts.
#[track_caller]
pub fn assert_says(text: impl AsRef<str>, parts: &[&str]) {
    let text = text.as_ref();
    assert!(parts.iter().all(|part| text.contains(part)), "expected {parts:?} in: {text}");
}

/// Asserts an error that has this text in it or in its causes.
#[track_caller]
pub fn assert_fails<T>(result: gale::Result<T>, cause: &str) {
    let error = result.err().unwrap_or_else(|| panic!("no error, for `{cause}`"));
    assert_says(format!("{error:#}"), &[cause]);
}

/// A folder's entries in order of name, or none if it is missing.
pub fn files_in(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    sorted(entries.map(|entry| entry.unwrap().path()))
}

/// The items in ascending order.
pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

/// A port that this process has not handed out, below those that the kernel gives to outgoing connections.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| fastrand::u32(..20_000).into());
    let candidates =
        std::iter::repeat_with(|| (10_000 + NEXT.fetch_add(1, Ordering::Relaxed) % 20_000) as u16);
    // Connecting, not binding: another thread's child could inherit a listener and hold the port for a moment.
    let is_free = |&port: &u16| std::net::TcpStream::connect(("127.0.0.1", port)).is_err();
    candidates.take(20_000).find(is_free).expect("some port is free")
}

/// Holds a port, as another program would.
pub fn occupy(port: u16) -> TcpListener {
    TcpListener::bind(("127.0.0.1", port)).expect("the port is free")
}

/// The `gale` command.
pub fn gale_command() -> PathBuf {
    built("tested-gale")
}

/// One of the programs in `programs/main.rs`, which is a link to their one executable.
pub fn binary(name: &str) -> PathBuf {
    static LINKED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let (programs, mut linked) = (built("tested-programs"), LINKED.lock().unwrap());
    let link = programs.with_file_name("programs").join(name);
    if linked.insert(link.clone()) {
        fs::create_dir_all(link.with_file_name("")).unwrap();
        _ = fs::remove_file(&link);
        fs::hard_link(programs, &link).unwrap();
    }
    link
}

/// The path of a [`binary`], as an argument for a command.
pub fn program(name: &str) -> String {
    binary(name).display().to_string()
}

fn built(name: &str) -> PathBuf {
    let path = std::env::var_os(format!("CARGO_BIN_EXE_{name}"));
    path.unwrap_or_else(|| panic!("cargo has not built `{name}`")).into()
}
