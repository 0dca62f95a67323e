//! Metrics, taps and log levels.
