//! The web UI, Storm's REST API, Prometheus metrics and the log viewer.
