//! The way in to the UI and the log viewer: where they listen, and who may ask for what.

mod guard;
mod server;
mod sessions;
mod settings;
mod sign_in;

pub use guard::Caller;
pub use server::Server;
pub use settings::WebSettings;

/// What one server decides about its callers by.
pub struct Entry {
    settings: WebSettings,
    sessions: sessions::Sessions,
}
