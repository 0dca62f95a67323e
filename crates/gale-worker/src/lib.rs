//! The engine as a process: connections to other workers, the link to nimbus, and signals.

mod health;
mod logging;
mod nimbus;
mod node;
mod process;
mod transport;

pub use logging::start_logging;
pub use node::Node;
pub use process::{RESTARTED, run_worker};
pub use transport::{Network, PeerAddress};
