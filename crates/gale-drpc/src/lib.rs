//! The DRPC daemon.
