//! The browser's pages, and the JSON behind them.

use axum::Router;

use crate::App;

pub fn routes() -> Router<App> {
    Router::new()
}
