//! The browser's pages, and the JSON behind them. That JSON serves only the pages in `web/`, whose
//! `core/types.js` gives its shapes; scripts have the REST API.

mod actions;
mod assets;
mod cluster;
mod figures;
mod stats;
mod tap;
mod topology;

use axum::Router;
use axum::routing::{get, post};

pub use self::figures::present;
use crate::App;

pub fn routes() -> Router<App> {
    assets::routes()
        .route("/api/ui/cluster", get(cluster::show))
        .route("/api/ui/topology", get(topology::show))
        .route("/api/ui/ended", get(topology::ended))
        .route("/api/ui/lag", get(topology::lag))
        .route("/api/ui/figures", get(figures::show))
        .route("/api/ui/tap", get(tap::follow))
        .route("/api/ui/action", post(actions::perform))
}
