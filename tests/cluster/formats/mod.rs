//! Today's code opens what earlier builds have stored. A sample is `samples/NAME-NUMBER.tar.zst`, and never changes.
//!
//! Each test has a half that writes a sample, which runs only when `GALE_NEW_SAMPLE` gives it a number.

mod checkpoints;
mod daemons;
mod files;
#[cfg(feature = "all")]
mod hbase;
mod job;
mod joins;
#[cfg(feature = "all")]
mod kafka;
mod letters;
pub mod sample;
mod sources;
#[cfg(feature = "all")]
mod stores;
mod windows;
