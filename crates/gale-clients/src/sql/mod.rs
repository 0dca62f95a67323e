//! MySQL, MariaDB and PostgreSQL.

mod errors;
pub mod placeholders;
mod postgres;
mod server;

pub use errors::classify;
pub use postgres::Postgres;
pub use server::{SqlConnection, SqlServer};

/// A name as an SQL identifier, in the quotes of its dialect.
pub fn quoted(name: &str, quote: char) -> String {
    format!("{quote}{}{quote}", name.replace(quote, &format!("{quote}{quote}")))
}

/// Joins pieces of a statement.
pub fn join(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    Vec::from_iter(parts).join(separator)
}
