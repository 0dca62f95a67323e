//! `/metrics`: the whole cluster's, from the leading nimbus.

mod exposition;
mod series;
mod state;

use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt, stream};
use gale_cluster::client::{Nimbus, list_topologies, request};
use gale_proto::v1::{
    GetMetricsRequest, ListTopologiesResponse, TopologyMetrics, TopologyName, TopologySummary,
};

pub use self::exposition::Counts;
use self::exposition::{Exposition, Labels};
use crate::app::unless_ended;
use crate::{App, SpoutLag, WebError};

const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
/// The window of the gauges that need one.
const RECENT_SECS: u64 = 10;
const TOPOLOGIES_AT_ONCE: usize = 64;

/// What is known of one topology.
struct TopologyScrape {
    summary: TopologySummary,
    totals: TopologyMetrics,
    recent: TopologyMetrics,
    lag: Vec<SpoutLag>,
}

pub async fn metrics(State(app): State<App>) -> Result<Response, WebError> {
    let (cluster, supervisors, nimbus) =
        (app.cluster().await?, app.supervisors().await?, app.nimbus().await?);
    let ListTopologiesResponse { topologies, health, .. } = list_topologies(&mut nimbus.clone()).await?;
    let readings = stream::iter(topologies).map(|topology| read(app.clone(), nimbus.clone(), topology.name));
    let readings: Vec<_> = readings.buffered(TOPOLOGIES_AT_ONCE).try_collect().await?;
    // In `gale dev` this thread is also nimbus's.
    let text = gale_cluster::blocking(move || {
        let mut counts = app.scraped_counts().lock();
        let mut out = Exposition::after(std::mem::take(&mut counts));
        series::cluster(&mut out, &cluster.nimbuses, &supervisors.supervisors);
        series::problems(&mut out, &Labels::default(), &health);
        readings.iter().flatten().for_each(|reading| series::topology(&mut out, reading));
        let text;
        (text, *counts) = out.finish();
        text
    });
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], text.await).into_response())
}

/// `None` if the topology has ended meanwhile.
async fn read(app: App, mut nimbus: Nimbus, name: String) -> Result<Option<TopologyScrape>, WebError> {
    let over = |window_secs| {
        let (name, components_only) = (name.clone(), window_secs == 0);
        request(GetMetricsRequest { name, window_secs, components_only, with_points: false })
    };
    let info = unless_ended(nimbus.get_topology_info(request(TopologyName::any(&name))).await)?;
    let Some(info) = info else { return Ok(None) };
    let (lag, summary) = (app.lag(&info).await, info.summary.unwrap_or_default());
    let (totals, recent) = (nimbus.get_metrics(over(0)).await, nimbus.get_metrics(over(RECENT_SECS)).await);
    let both = unless_ended(totals)?
        .zip(unless_ended(recent)?)
        .filter(|(totals, _)| totals.topology_id == summary.id);
    Ok(both.map(|(totals, recent)| TopologyScrape { summary, totals, recent, lag }))
}
