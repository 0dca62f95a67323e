//! Today's code opens what earlier builds have stored. A sample is `samples/NAME-NUMBER.tar.zst`, and never changes.
//!
//! Each test has a half that writes a sample, which runs only when `GALE_NEW_SAMPLE` gives it a number.

mod checkpoints;
mod daemons;
mod files;
mod hbase;
mod job;
mod joins;
mod kafka;
mod sample;
mod stores;
mod windows;
