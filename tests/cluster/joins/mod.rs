//! Joins: one bolt against a naive model, and whole topologies.

mod bolt;
mod model;
mod topologies;
