//! The verbs that go with the web servers: their tokens, and logs.

mod logs;
mod printer;
mod token;

pub use logs::Logs;
pub use token::Token;
