//! The UI in a real browser.

mod actions;
pub mod driver;
mod hosts;
mod lag;
mod large;
mod logs;
mod operator;
mod safety;
mod state;

use gale_tests::{Cluster, binary};

/// Starts the topology of `tests/programs/storefront.rs` on one worker.
fn submit(cluster: &Cluster, name: &str, arguments: &[&str]) {
    let (setting, program) = (format!("topology.name={}", serde_json::json!(name)), binary("storefront"));
    cluster.gale([&["submit", "-c", &setting, program.to_str().unwrap(), "--"], arguments].concat()).ok();
    cluster.running_workers(name, 1);
}

/// The selector of the card with this title.
fn card(title: &str) -> String {
    format!("section[aria-label='{title}']")
}
