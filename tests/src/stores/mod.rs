//! Real Redis, MariaDB and PostgreSQL servers.
