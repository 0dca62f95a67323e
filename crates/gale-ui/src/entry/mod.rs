//! The way in to the UI and the log viewer: where they listen, and who may ask for what.

mod guard;
mod server;
mod session;
mod settings;

pub use guard::Caller;
pub use server::Server;
pub use settings::WebSettings;
