//! All that Storm's topology and component answers are made from.

use std::collections::{BTreeMap, HashMap};

use gale_cluster::client::request;
use gale_model::manifest::Description;
use gale_proto::v1::{
    ComponentError, ComponentMetrics, ExecutorMetrics, Figures, GetMetricsRequest, TopologySummary,
    WorkerSummary,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::shapes::{self, WINDOWS};
use crate::links::Links;
use crate::{App, WebError};

/// Capacity is over this window, whichever is asked for.
const CAPACITY_WINDOW: u64 = 600;

#[derive(Deserialize)]
pub struct Parameters {
    window: Option<String>,
}

struct Window {
    components: HashMap<String, ComponentMetrics>,
    executors: Vec<ExecutorMetrics>,
}

pub struct View {
    pub summary: TopologySummary,
    pub description: Description,
    /// The one that is asked for.
    pub window: u64,
    pub links: Links,
    windows: BTreeMap<u64, Window>,
}

impl View {
    pub async fn load(app: &App, id: &str, parameters: Parameters, links: Links) -> Result<Self, WebError> {
        let window = match parameters.window.as_deref() {
            None | Some("" | ":all-time") => 0,
            Some(seconds) => {
                seconds.parse().map_err(|_| WebError::bad_request("window must be seconds, or :all-time"))?
            }
        };
        let (info, mut nimbus, mut windows) = (app.topology(id).await?, app.nimbus().await?, BTreeMap::new());
        let summary = info.summary.unwrap_or_default();
        for window_secs in WINDOWS.into_iter().chain((!WINDOWS.contains(&window)).then_some(window)) {
            let components_only = ![window, CAPACITY_WINDOW].contains(&window_secs);
            let name = summary.name.clone();
            let wanted = GetMetricsRequest { name, window_secs, components_only, with_points: false };
            let metrics = nimbus.get_metrics(request(wanted)).await?.into_inner();
            let components = metrics.components.into_iter().map(|it| (it.component.clone(), it)).collect();
            windows.insert(window_secs, Window { components, executors: metrics.executors });
        }
        let description = serde_json::from_str(&info.description_json)?;
        Ok(Self { summary, description, window, links, windows })
    }

    pub fn figures(&self, component: &str, window: u64) -> Figures {
        self.windows[&window].components.get(component).and_then(|it| it.figures.clone()).unwrap_or_default()
    }

    pub fn capacity(&self, component: &str) -> f64 {
        self.windows[&CAPACITY_WINDOW].components.get(component).map_or(0.0, |it| it.capacity)
    }

    pub fn executor_capacity(&self, executor: &ExecutorMetrics) -> f64 {
        let all = &self.windows[&CAPACITY_WINDOW].executors;
        let found = all.binary_search_by_key(&executor.first_task, |other| other.first_task);
        found.ok().and_then(|index| all[index].figures.as_ref()).map_or(0.0, Figures::busy)
    }

    pub fn executors(&self) -> &[ExecutorMetrics] {
        &self.windows[&self.window].executors
    }

    pub fn executors_of<'a>(&'a self, component: &'a str) -> impl Iterator<Item = &'a ExecutorMetrics> {
        self.executors().iter().filter(move |executor| executor.component == component)
    }

    pub fn sizes(&self, component: &str) -> Value {
        let tasks: u32 = self.executors_of(component).map(shapes::tasks).sum();
        json!({"executors": self.executors_of(component).count(), "tasks": tasks})
    }

    pub fn worker(&self, executor: &ExecutorMetrics) -> Option<&WorkerSummary> {
        self.summary.workers.get(executor.worker as usize)
    }

    pub fn log_link(&self, worker: Option<&WorkerSummary>) -> String {
        let Some(worker) = worker else { return String::new() };
        self.links.worker_log(&worker.supervisor_id, &self.summary.id, worker.port)
    }

    /// Oldest first.
    pub fn errors<'a>(&'a self, component: &'a str) -> impl Iterator<Item = &'a ComponentError> {
        self.summary.errors.iter().filter(move |error| error.component == component)
    }

    /// When and where an error happened, or Storm's blanks if there is none.
    pub fn error_fields(&self, error: Option<&ComponentError>) -> Value {
        let link = error.map(|it| self.links.worker_log(&it.supervisor_id, &self.summary.id, it.port));
        json!({
            "errorHost": error.map_or("", |error| &error.host), "errorPort": error.map(|error| error.port),
            "errorWorkerLogLink": link.unwrap_or_default(), "errorTime": error.map(|error| error.unix_ms / 1000),
            "errorLapsedSecs": error.map(|error| gale_cluster::unix_ms().saturating_sub(error.unix_ms) / 1000),
        })
    }

    /// The fields that both answers have.
    pub fn common(&self) -> Value {
        shapes::merged([
            shapes::window(self.window, "windowHint"),
            json!({"debug": false, "samplingPct": 10.0, "user": null}),
        ])
    }
}
