//! The engine as a process: connections to other workers, the link to nimbus, and signals.

pub mod drpc;
mod health;
mod local;
mod logging;
mod nimbus;
mod node;
mod process;
mod transport;

pub use local::LocalCluster;
pub use logging::start_logging;
pub use process::run_worker;
