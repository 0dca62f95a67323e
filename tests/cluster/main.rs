//! Gale as its users run it: real daemons, workers and etcd. One binary, so that it is linked once.

mod api;
mod bad_input;
mod chaos;
mod faults;
mod lifecycle;
mod numbers;
mod packages;
mod partition;
mod peers;
mod placement;
mod security;
mod store;
mod supervision;
mod word_count;
