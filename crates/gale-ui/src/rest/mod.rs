//! Storm's REST API.

mod actions;
mod cluster;
mod component;
mod events;
pub mod shapes;
mod topology;
mod view;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::{get, post};

use crate::{App, WebError};

pub fn routes() -> Router<App> {
    let absent = |why| post(async move || WebError::new(StatusCode::NOT_IMPLEMENTED, why));
    let sampling = absent("Gale has no event log; `gale tap` and the UI show any stream's tuples");
    let profiling = absent("Gale has no JVM profiler; `gale top` shows which call each executor is in");
    let of_topology = Router::new()
        .route("/", get(topology::page))
        .route("/metrics", get(topology::page))
        .route("/lag", get(topology::lag))
        .route("/state", get(topology::state))
        .route("/visualization", get(topology::visualization))
        .route("/component/{component}", get(component::page))
        .route("/activate", post(actions::activate))
        .route("/deactivate", post(actions::deactivate))
        .route("/kill/{wait}", post(actions::kill))
        .route("/rebalance/{wait}", post(actions::rebalance))
        .route("/logconfig", get(actions::log_levels).post(actions::set_log_levels))
        .route("/profiling/restartworker/{worker}", post(actions::restart_worker))
        .route("/profiling/start/{worker}/{minutes}", profiling.clone())
        .route("/profiling/{action}/{worker}", profiling)
        .route("/debug/{action}/{percent}", sampling.clone())
        .route("/component/{component}/debug/{action}/{percent}", sampling);
    let all = Router::new()
        .route("/cluster/configuration", get(cluster::configuration))
        .route("/cluster/summary", get(cluster::summary))
        .route("/events", get(events::timeline))
        .route("/nimbus/summary", get(cluster::nimbuses))
        .route("/supervisor/summary", get(cluster::supervisors))
        .route("/supervisor", get(cluster::supervisor))
        .route("/history/summary", get(cluster::history))
        .route("/owner-resources", get(cluster::owners))
        .route("/owner-resources/{owner}", get(cluster::owner))
        .route("/topology/summary", get(cluster::topologies))
        .route("/topology-workers/{id}", get(topology::workers))
        .nest("/topology/{id}", of_topology);
    Router::new().nest("/api/v1", all)
}
