//! State in PostgreSQL and MySQL. Every statement commits by itself, so a frozen client holds no lock.

mod intents;
mod map;
mod records;
mod session;
mod store;

pub use self::map::SqlMap;
pub use self::store::open;
