//! Spouts and bolts that run as child processes and speak Storm's multilang protocol.

mod bolt;
mod shell;
mod spout;

pub use bolt::ShellBolt;
pub use shell::Shell;
pub use spout::ShellSpout;
