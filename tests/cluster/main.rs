//! Gale as its users run it: real daemons, workers and etcd. One binary, so that it is linked once.

mod api;
mod bad_input;
mod packages;
mod placement;
mod store;
mod supervision;
