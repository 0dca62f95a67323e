//! The figures of a topology, a component or an executor, over each of Storm's windows.

use axum::Json;
use axum::extract::{Query, State};
use futures_util::future::try_join_all;
use gale_cluster::client::{Nimbus, request};
use gale_proto::v1::{ExecutorMetrics, Figures, GetMetricsRequest, TopologyMetrics};
use serde::Deserialize;
use serde_json::{Value, json};

use super::stats;
use crate::rest::shapes::{WINDOWS, merged};
use crate::{Answer, App, WebError};

const PRESENT_SECS: u64 = 10;

#[derive(Deserialize)]
pub struct FiguresQuery {
    name: String,
    window: u64,
    component: Option<String>,
    /// Any task of the executor.
    task: Option<u32>,
    /// Whether to list the executors.
    #[serde(default)]
    executors: bool,
}

impl FiguresQuery {
    fn covers(&self, executor: &ExecutorMetrics) -> bool {
        self.component.as_ref().is_none_or(|id| *id == executor.component)
            && self.task.is_none_or(|task| (executor.first_task..=executor.last_task).contains(&task))
    }

    fn subject(&self, metrics: &TopologyMetrics) -> Result<Figures, WebError> {
        let Some(id) = &self.component else { return Ok(stats::whole(metrics)) };
        let component = (metrics.components.iter().find(|component| component.component == *id))
            .ok_or_else(|| WebError::not_found(format!("`{}` has no component `{id}`", self.name)))?;
        let Some(task) = self.task else { return Ok(component.figures.clone().unwrap_or_default()) };
        let executor = metrics.executors.iter().find(|executor| self.covers(executor)).ok_or_else(|| {
            WebError::not_found(format!("`{id}` has no task {task}; a rebalance may have renumbered it"))
        })?;
        Ok(executor.figures.clone().unwrap_or_default())
    }
}

async fn metrics(mut nimbus: Nimbus, wanted: GetMetricsRequest) -> Result<TopologyMetrics, WebError> {
    Ok(nimbus.get_metrics(request(wanted)).await?.into_inner())
}

/// The last ten seconds.
pub async fn present(nimbus: &Nimbus, name: &str) -> Result<TopologyMetrics, WebError> {
    let name = name.to_owned();
    metrics(nimbus.clone(), GetMetricsRequest { name, window_secs: PRESENT_SECS, ..Default::default() }).await
}

pub async fn show(State(app): State<App>, Query(wanted): Query<FiguresQuery>) -> Answer {
    let chosen = (WINDOWS.iter().position(|&window| window == wanted.window))
        .ok_or_else(|| WebError::bad_request(format!("the window must be one of {WINDOWS:?}")))?;
    let nimbus = app.nimbus().await?;
    let all = try_join_all(WINDOWS.map(|window_secs| {
        let (name, is_chosen) = (wanted.name.clone(), window_secs == wanted.window);
        let components_only = !is_chosen && wanted.task.is_none();
        let query = GetMetricsRequest { name, window_secs, components_only, with_points: is_chosen };
        metrics(nimbus.clone(), query)
    }))
    .await?;
    let subjects = all.iter().map(|metrics| wanted.subject(metrics)).collect::<Result<Vec<_>, _>>()?;
    let windows = (WINDOWS.iter().zip(&subjects))
        .map(|(window, figures)| merged([stats::stats(figures), json!({"window": window})]));
    let metrics = &all[chosen];
    let points = match &wanted.component {
        Some(id) => stats::points(metrics.components.iter().filter(|component| component.component == *id)),
        None => stats::points(stats::spouts(metrics)),
    };
    let executors = metrics.executors.iter().filter(|executor| wanted.executors && wanted.covers(executor));
    let own = json!({
        "subject": stats::detail(&subjects[chosen]),
        "windows": Value::from_iter(windows),
        "points": points,
        "executors": Value::from_iter(executors.map(stats::executor)),
    });
    Ok(Json(merged([stats::components(metrics), own])))
}
