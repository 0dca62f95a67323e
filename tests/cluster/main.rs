//! Gale as its users run it: real daemons, workers and etcd. One binary, so that it is linked once.

mod api;
mod bad_input;
mod browser;
mod chaos;
mod commands;
mod drpc;
mod exactly_once;
mod faults;
mod flux;
mod hadoop;
mod kafka;
mod lifecycle;
mod multilang;
mod numbers;
mod observe;
mod packages;
mod partition;
mod peers;
mod pipelines;
mod placement;
mod security;
mod store;
mod stores;
mod supervision;
mod web;
mod word_count;
