//! Async bolts, Redis, MySQL and PostgreSQL.
