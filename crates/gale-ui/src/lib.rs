//! The web UI, Storm's REST API, Prometheus metrics and the log viewer.
//!
//! # What a page can rely on
//!
//! Paths under `/api/` need a caller who is signed in, and answer 401 otherwise. Other paths, `/metrics` aside,
//! are open to whoever may connect, so they hold no data. Every method but GET and HEAD needs an admin. A browser's
//! POST carries no token of its own: a `fetch` from the same origin is enough, with `Content-Type: application/json`
//! if it has a body. Errors are `{error, errorMessage}`. Scripts, styles, fonts and images come from files of the
//! same origin, so there is no inline `<script>`, `<style>` or `style=""`. Images may also be `data:` URLs.
//!
//! | request | answer |
//! |---|---|
//! | `GET /api/session` | `{role, sign_in, signed_in, actions}`, never 401. `role` is `"admin"`, `"reader"` or null. `sign_in` says whether the cluster uses tokens, `signed_in` whether this caller has one, and `actions` whether it may POST. |
//! | `POST /api/session` with `{token}` | The same, and the cookie of a new session; or 401. `gale token` prints tokens. |
//! | `DELETE /api/session` | Ends the session. |
//! | `GET /api/logs/files?topology=ID` or `?source=` | `{files: [{source, host, file, bytes, modified_ms}], problems}` |
//! | `GET /api/logs/read?source=&file=&start=&length=&mark=&backward=` | `{start, end, size, text, mark, rotated, is_mid_line}` |
//! | `GET /api/logs/locate?source=&file=&text=` and `&offset=&mark=` or `&at=` | `{file, offset, length, line_offset}` |
//! | `GET /api/logs/search?source=&file=&text=&start=&limit=` | `{matches: [{offset, end, mark, before, matched, after}], next}` |
//! | `GET /api/logs/download?source=&file=` | The file. |
//!
//! Logs are for admins. A `source` is a supervisor's id or a nimbus's address. A worker's `file` is
//! `<topology id>/<port>/worker.log`, and no `file` means the source's own log. A read without `start` gives the
//! tail. To follow, poll with the last answer's `end` as `start`, and its `mark`. A search is literal, and goes on
//! from `next` until that is null.

mod app;
mod entry;
mod error;
mod lag;
mod links;
mod logs;
mod pages;
mod prometheus;
mod rest;

use std::convert::Infallible;

use anyhow::Result;
use axum::Router;
use axum::routing::get;
use gale_cluster::settings::log_folder;
use gale_cluster::state_figures::StateFigures;
use gale_model::config::Config;

pub use crate::app::App;
pub use crate::entry::Caller;
use crate::entry::{Server, WebSettings};
pub use crate::error::WebError;
pub use crate::lag::{LagReader, SpoutLag};
use crate::logs::Logs;

type Answer = Result<axum::Json<serde_json::Value>, WebError>;

/// Reads the keys of the UI and the log viewer, and takes no port.
pub fn check_settings(config: &Config) -> Result<()> {
    WebSettings::of_ui(config).and(WebSettings::of_logviewer(config))?;
    lag::is_on(config).map(drop)
}

/// The UI or the log viewer, holding its port.
pub struct WebDaemon {
    title: &'static str,
    server: Server,
    routes: Router,
}

impl WebDaemon {
    /// Checks the settings and takes `ui.port`.
    pub async fn ui(config: &Config, lag: LagReader) -> Result<Self> {
        Self::ui_on(Server::bind(WebSettings::of_ui(config)?).await?, config, lag)
    }

    /// The same for `gale dev`, which takes any free port if it cannot have that one.
    pub async fn dev_ui(config: &Config, lag: LagReader) -> Result<Self> {
        let mut settings = WebSettings::of_dev(config)?;
        if let Ok(server) = Server::bind(settings.clone()).await {
            return Self::ui_on(server, config, lag);
        }
        let wanted = settings.address.port();
        settings.address.set_port(0);
        let server = Server::bind(settings).await?;
        tracing::warn!("port {wanted} is not free, so the UI takes another; -c ui.port=PORT chooses one");
        Self::ui_on(server, config, lag)
    }

    fn ui_on(server: Server, config: &Config, lag: LagReader) -> Result<Self> {
        let app = App::new(config, lag)?;
        let routes = pages::routes().merge(rest::routes()).route("/metrics", get(prometheus::metrics));
        let routes = routes.with_state(app.clone()).merge(logs::routes(Logs::Cluster(app)));
        Ok(Self { title: "the UI", server, routes })
    }

    /// Checks the settings and takes `logviewer.port`.
    pub async fn logviewer(config: &Config) -> Result<Self> {
        let server = Server::bind(WebSettings::of_logviewer(config)?).await?;
        Ok(Self { title: "the log viewer", server, routes: logs::routes(Logs::Host(log_folder(config)?)) })
    }

    /// Serves until it is dropped.
    pub async fn run(self) -> Infallible {
        tracing::info!("{} is at {}", self.title, self.server.url());
        self.server.serve(self.routes).await
    }
}
