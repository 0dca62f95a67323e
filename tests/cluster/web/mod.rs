//! The web servers: access, the REST API, metrics and logs.
