//! What the examples share.

mod lines;
mod orders;
mod output;
mod sessions;
mod top_words;

pub use lines::Lines;
pub use orders::orders_payments;
use output::write_json;
pub use sessions::log_sessions;
pub use top_words::rolling_top_words;
