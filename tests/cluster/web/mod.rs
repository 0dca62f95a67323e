//! The web servers: access, the REST API, metrics and logs.

mod access;
mod http;
mod lag;
mod logs;
mod prometheus;
mod rest;
mod state;
