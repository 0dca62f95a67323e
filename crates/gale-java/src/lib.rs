//! Runs Storm's jars. Storm's own client library gives the API, in a JVM inside this process, and Gale's engine is all
//! that lies beneath it. The Java half is in the repository's `java/` folder.

mod bolt;
mod client;
mod definition;
mod jvm;
mod local;
mod natives;
mod nimbus;
mod progress;
mod requests;
mod spout;
mod task;
mod worker;

pub use client::Main;
pub use definition::Definition;
pub use jvm::check_installed;
pub use nimbus::{Change, Cluster, Submission};
pub use worker::run_worker;
