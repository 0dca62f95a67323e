//! What Storm says of one topology.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::{Path, Query, State};
use gale_model::graph::{Component, Grouping, Kind};
use gale_model::settings::TopologySettings;
use gale_proto::figures::Additive;
use gale_proto::v1::Figures;
use serde_json::{Value, json};

use super::shapes::{self, WINDOWS, decimal, merged, milliseconds};
use super::view::{Parameters, View};
use crate::links::{Links, encoded};
use crate::pages::present;
use crate::{Answer, App, SpoutLag, StateFigures};

const LAST_ERROR_CHARS: usize = 200;

pub async fn page(
    State(app): State<App>,
    Path(id): Path<String>,
    Query(wanted): Query<Parameters>,
    links: Links,
) -> Answer {
    let view = View::load(&app, &id, wanted, links).await?;
    let (config, components) = (&view.description.config, &view.description.graph.components);
    let of_kind = |kind| components.iter().filter(move |component| component.kind == kind);
    let totals = WINDOWS.map(|window| {
        let mut all = Figures::default();
        components.iter().for_each(|component| all.add(&view.figures(&component.id, window)));
        merged([shapes::window(window, "windowPretty"), shapes::stats(&all, true)])
    });
    let own = json!({
        "msgTimeout": TopologySettings::read(config).ok().map(|settings| settings.message_timeout.as_secs()),
        "configuration": config, "topologyStats": totals, "schedulerDisplayResource": true,
        "checkpointed": StateFigures::of(view.executors()).checkpointed,
        "workers": shapes::workers(&view.summary, view.executors(), &view.links),
        "spouts": Value::from_iter(of_kind(Kind::Spout).map(|spout| row(&view, spout))),
        "bolts": Value::from_iter(of_kind(Kind::Bolt).map(|bolt| row(&view, bolt))),
    });
    let nimbuses = app.cluster().await?.nimbuses.len();
    Ok(Json(merged([shapes::topology(&view.summary, nimbuses), view.common(), own])))
}

fn row(view: &View, Component { id, kind, .. }: &Component) -> Value {
    let own = match kind {
        Kind::Spout => json!({"spoutId": id, "encodedSpoutId": encoded(id)}),
        Kind::Bolt => {
            json!({"boltId": id, "encodedBoltId": encoded(id), "capacity": decimal(view.capacity(id))})
        }
    };
    let error = view.summary.latest_error(id);
    let message =
        String::from_iter(error.iter().flat_map(|error| error.message.chars()).take(LAST_ERROR_CHARS));
    let stats = shapes::stats(&view.figures(id, view.window), *kind == Kind::Spout);
    merged([own, view.sizes(id), stats, view.error_fields(error), json!({"lastError": message})])
}

pub async fn workers(State(app): State<App>, Path(id): Path<String>, links: Links) -> Answer {
    let workers = app.topology(&id).await?.summary.unwrap_or_default().workers;
    let workers =
        Value::from_iter(workers.iter().map(|worker| json!({"host": worker.host, "port": worker.port})));
    Ok(Json(
        json!({"hostPortList": workers, "logviewerPort": app.logviewer_port(), "logviewerScheme": links.scheme}),
    ))
}

pub async fn lag(State(app): State<App>, Path(id): Path<String>) -> Answer {
    let spouts = app.lag(&app.topology(&id).await?).await;
    let spouts = spouts.into_iter().map(|SpoutLag { component, partitions, error }| {
        let mut topics = BTreeMap::<_, BTreeMap<_, _>>::new();
        for it in &partitions {
            let offsets = json!({"consumerCommittedOffset": it.committed.unwrap_or(-1), "logHeadOffset": it.end, "lag": it.lag});
            topics.entry(&it.topic).or_default().insert(it.partition, offsets);
        }
        let result = error.map_or_else(|| json!({"spoutLagResult": topics}), |error| json!({"errorInfo": error}));
        let spout = merged([json!({"spoutId": component, "spoutType": "KAFKA"}), result]);
        (component, spout)
    });
    Ok(Json(spouts.collect()))
}

pub async fn state(State(app): State<App>, Path(id): Path<String>) -> Answer {
    let name = app.topology(&id).await?.summary.unwrap_or_default().name;
    Ok(Json(json!(StateFigures::of(&present(&app.nimbus().await?, &name).await?.executors))))
}

pub async fn visualization(
    State(app): State<App>,
    Path(id): Path<String>,
    Query(wanted): Query<Parameters>,
    links: Links,
) -> Answer {
    let view = View::load(&app, &id, wanted, links).await?;
    let components = view.description.graph.components.iter();
    Ok(Json(components.map(|component| (&component.id, node(&view, component))).collect()))
}

fn node(view: &View, Component { id, kind, inputs, .. }: &Component) -> Value {
    let sanitised = |stream: &str| stream.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let inputs = inputs.iter().map(|input| {
        json!({
            ":component": input.component, ":stream": input.stream, ":sani-stream": sanitised(&input.stream),
            ":grouping": grouping(&input.grouping),
        })
    });
    let window = if view.window == 0 { ":all-time".to_owned() } else { view.window.to_string() };
    let stats = view.executors_of(id).map(|executor| {
        let outputs = executor.figures.iter().flat_map(|figures| &figures.outputs);
        let (worker, streams) = (view.worker(executor), Value::from_iter(outputs.map(|it| (sanitised(&it.stream), it.transferred))));
        json!({
            ":host": worker.map(|it| &it.host), ":port": worker.map(|it| it.port), ":uptime_secs": executor.uptime_secs,
            ":transferred": {&window: streams},
        })
    });
    let figures = view.figures(id, view.window);
    let (capacity, latency) = match kind {
        Kind::Spout => (0.0, figures.output().complete),
        Kind::Bolt => (view.capacity(id), figures.input().process),
    };
    json!({
        ":type": kind, ":capacity": capacity, ":latency": milliseconds(latency), ":transferred": figures.output().transferred,
        ":stats": Value::from_iter(stats), ":inputs": Value::from_iter(inputs),
        ":link": format!("/api/v1/topology/{}/component/{}", encoded(&view.summary.id), encoded(id)),
    })
}

/// The names in Storm's Thrift union, where global is a fields grouping and partial key a custom one.
fn grouping(grouping: &Grouping) -> &'static str {
    match grouping {
        Grouping::Shuffle => "SHUFFLE",
        Grouping::LocalOrShuffle => "LOCAL_OR_SHUFFLE",
        Grouping::Fields(_) | Grouping::Global => "FIELDS",
        Grouping::All => "ALL",
        Grouping::None => "NONE",
        Grouping::Direct => "DIRECT",
        Grouping::PartialKey(_) | Grouping::Custom => "CUSTOM_SERIALIZED",
    }
}
