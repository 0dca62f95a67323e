//! What Storm says of one spout or bolt.

use axum::Json;
use axum::extract::{Path, Query, State};
use gale_model::graph::Kind;
use gale_proto::v1::{ExecutorMetrics, Figures};
use serde_json::{Value, json};

use super::shapes::{self, WINDOWS, decimal, merged, milliseconds};
use super::view::{Parameters, View};
use crate::links::{Links, encoded};
use crate::{Answer, App, WebError};

pub async fn page(
    State(app): State<App>,
    Path((topology, id)): Path<(String, String)>,
    Query(wanted): Query<Parameters>,
    links: Links,
) -> Answer {
    let view = View::load(&app, &topology, wanted, links).await?;
    let missing = || WebError::not_found(format!("`{}` has no component `{id}`", view.summary.name));
    let kind = view.description.graph.component(&id).ok_or_else(missing)?.kind;
    let (is_spout, figures) = (kind == Kind::Spout, view.figures(&id, view.window));
    let errors = view
        .errors(&id)
        .map(|error| merged([view.error_fields(Some(error)), json!({"error": error.message})]));
    let outputs = figures.outputs.iter().map(|output| {
        let counts = match is_spout {
            true => shapes::stats(&Figures { outputs: vec![output.clone()], ..Default::default() }, true),
            false => json!({"emitted": output.emitted, "transferred": output.transferred}),
        };
        merged([json!({"stream": output.stream}), counts])
    });
    let common = json!({
        "id": id, "encodedId": encoded(&id), "name": view.summary.name, "topologyId": view.summary.id,
        "encodedTopologyId": encoded(&view.summary.id), "topologyStatus": shapes::status(&view.summary),
        "componentType": kind, "profilerActive": [], "profilingAndDebuggingCapable": false, "profileActionEnabled": false,
        "componentErrors": Value::from_iter(errors), "outputStats": Value::from_iter(outputs),
        "executorStats": Value::from_iter(view.executors_of(&id).map(|it| executor(&view, it, is_spout))),
    });
    let by_window = WINDOWS.map(|window| {
        let figures = view.figures(&id, window);
        let own = match is_spout {
            true => json!({"completeLatency": milliseconds(figures.output().complete)}),
            false => json!({"capacity": decimal(view.capacity(&id))}),
        };
        merged([shapes::window(window, "windowPretty"), shapes::stats(&figures, is_spout), own])
    });
    let inputs = figures.inputs.iter().map(|input| {
        let from = json!({"component": input.component, "encodedComponentId": encoded(&input.component), "stream": input.stream});
        merged([from, shapes::input(input)])
    });
    let own = match is_spout {
        true => json!({"spoutSummary": by_window}),
        false => json!({"boltStats": by_window, "inputStats": Value::from_iter(inputs)}),
    };
    Ok(Json(merged([view.common(), view.sizes(&id), common, own])))
}

fn executor(view: &View, executor: &ExecutorMetrics, is_spout: bool) -> Value {
    let (id, worker) = (format!("[{}-{}]", executor.first_task, executor.last_task), view.worker(executor));
    let own = json!({
        "encodedId": encoded(&id), "id": id, "host": worker.map(|it| &it.host), "port": worker.map(|it| it.port),
        "workerLogLink": view.log_link(worker),
    });
    let capacity = (!is_spout).then(|| json!({"capacity": decimal(view.executor_capacity(executor))}));
    let stats = shapes::stats(&executor.figures.clone().unwrap_or_default(), is_spout);
    merged([own, shapes::uptime(executor.uptime_secs), stats, capacity.unwrap_or_default()])
}
