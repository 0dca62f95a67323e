//! Topologies written in Flux's YAML, and the registry of components that they can name.
