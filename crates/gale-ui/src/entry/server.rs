//! Serves routes over HTTP, behind the guard.

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Result;
use axum::http::Uri;
use axum::{Router, middleware};
use gale_cluster::entry::{Connection, Port, http};
use gale_cluster::server::host_and_port;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;

use super::{Entry, WebSettings, guard, sign_in};
use crate::WebError;

/// Callers cannot use up the process's descriptors. More of them wait in the kernel's queue.
const MAX_CONNECTIONS: usize = 512;

/// A bound port that is not being served yet.
pub struct Server {
    port: Port,
    entry: Arc<Entry>,
}

impl Server {
    pub async fn bind(mut settings: WebSettings) -> Result<Self> {
        settings.tls.config()?;
        let port = Port::bind(settings.address, settings.port_key)?;
        settings.address = port.address;
        Ok(Self { port, entry: Arc::new(Entry { settings, sessions: Default::default() }) })
    }

    pub fn url(&self) -> String {
        let WebSettings { hostname, address, .. } = &self.entry.settings;
        format!("{}://{}/", self.entry.settings.scheme(), host_and_port(hostname, address.port()))
    }

    /// Serves `routes` and sign-in, behind the guard.
    pub async fn serve(self, routes: Router) -> Infallible {
        let routes = routes
            .fallback(async |uri: Uri| WebError::not_found(format!("there is nothing at {}", uri.path())))
            .merge(sign_in::routes().with_state(self.entry.clone()))
            .layer(middleware::from_fn_with_state(self.entry.clone(), guard::guard));
        let speak = |connection: Connection| {
            let (peer, routes) = (connection.peer, TowerToHyperService::new(routes));
            http::speak(connection, move |mut request| {
                request.extensions_mut().insert(peer);
                routes.call(request)
            })
        };
        self.port.serve(MAX_CONNECTIONS, || self.entry.settings.tls.config(), speak).await
    }
}
