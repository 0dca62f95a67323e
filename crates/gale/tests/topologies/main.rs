//! Whole topologies through the public API, each in one worker and across several over loopback TCP.

mod acking;
mod backpressure;
mod batches;
mod checkpoints;
mod emitting;
mod faults;
mod flux;
mod groupings;
mod kits;
mod lifecycle;
mod losses;
mod random;
mod sources;
mod support;
mod threads;
mod wakes;
mod windows;
