//! Spouts and bolts that run as child processes and speak Storm's multilang protocol.
