//! Async bolts, what all connectors share, and the connectors to Redis, SQL and files.
