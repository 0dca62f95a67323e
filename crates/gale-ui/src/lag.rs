//! How far Kafka spouts are behind. However many look, the brokers are asked only now and then.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::join_all;
use gale_model::config::Config;
use gale_model::graph::Kind;
use gale_model::lag::{KAFKA_SOURCE, Lag, PartitionLag};
use gale_model::manifest::Description;
use gale_proto::v1::TopologyInfo;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::{Semaphore, watch};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
/// Outlasts one request, and leaves a scrape time to finish.
const PATIENCE: Duration = Duration::from_secs(4);
const FRESH: Duration = Duration::from_secs(3);
const MAX_CLIENTS: usize = 16;

/// Asks the brokers, within a time, about what a spout has published under [`KAFKA_SOURCE`]. It blocks.
pub type LagReader = Arc<dyn Fn(&Value, Duration) -> Result<Lag> + Send + Sync>;

/// The lag of one Kafka spout.
#[derive(Clone, Debug, Serialize)]
pub struct SpoutLag {
    /// The spout's id.
    pub component: String,
    /// In order of topic and partition. Those that could not be read are left out.
    pub partitions: Vec<PartitionLag>,
    /// Why the lag, or part of it, is not known.
    pub error: Option<String>,
}

/// The brokers' answer and its time, once there is one.
type LagQuery = watch::Receiver<Option<(Result<Lag, String>, Instant)>>;

pub struct Lags {
    /// `None` if lag is turned off.
    reader: Option<LagReader>,
    inquiries: Mutex<HashMap<String, LagQuery>>,
    clients: Arc<Semaphore>,
}

pub fn is_on(config: &Config) -> Result<bool> {
    Ok(config.flag("ui.disable.spout.lag.monitoring")? != Some(true))
}

impl Lags {
    pub fn new(config: &Config, reader: LagReader) -> Result<Self> {
        let reader = is_on(config)?.then_some(reader);
        Ok(Self { reader, inquiries: Mutex::default(), clients: Semaphore::new(MAX_CLIENTS).into() })
    }

    pub async fn of(&self, topology: &TopologyInfo) -> Vec<SpoutLag> {
        let has_any = self.reader.as_ref().filter(|_| topology.description_json.contains(KAFKA_SOURCE));
        let description =
            has_any.zip(has_any.and_then(|_| serde_json::from_str(&topology.description_json).ok()));
        let Some((reader, Description { config, graph, .. })) = description else { return Vec::new() };
        let spouts = graph.components.into_iter().filter(|component| component.kind == Kind::Spout);
        let sources = spouts
            .filter_map(|spout| Some((spout.id, config.merged(&spout.config).raw(KAFKA_SOURCE)?.clone())));
        let lags = sources.map(|(component, source)| async move {
            let lag = self.ask(reader, source).await;
            let Lag { partitions, problems } =
                lag.unwrap_or_else(|error| Lag { partitions: Vec::new(), problems: vec![error] });
            SpoutLag { component, partitions, error: (!problems.is_empty()).then(|| problems.join("; ")) }
        });
        join_all(Vec::from_iter(lags)).await
    }

    async fn ask(&self, reader: &LagReader, source: Value) -> Result<Lag, String> {
        let mut query = {
            let mut inquiries = self.inquiries.lock();
            inquiries.retain(|_, query| {
                let is_under_way = query.has_changed().is_ok();
                query.borrow().as_ref().map_or(is_under_way, |(_, time)| time.elapsed() < FRESH)
            });
            inquiries
                .entry(source.to_string())
                .or_insert_with(|| self.inquire(reader.clone(), source))
                .clone()
        };
        let answer = tokio::time::timeout(PATIENCE, query.wait_for(Option::is_some)).await;
        let answer = answer.ok().and_then(|answer| answer.ok()?.clone());
        answer.map_or_else(|| Err(format!("the brokers have not answered in {PATIENCE:?}")), |(lag, _)| lag)
    }

    fn inquire(&self, reader: LagReader, source: Value) -> LagQuery {
        let ((answer, query), clients) = (watch::channel(None), self.clients.clone());
        tokio::spawn(async move {
            let turn = clients.acquire_owned().await;
            // Not one of the runtime's threads, which a stopping daemon would wait for.
            std::thread::spawn(move || {
                let lag = reader(&source, REQUEST_TIMEOUT).map_err(|error| format!("{error:#}"));
                answer.send_replace(Some((lag, Instant::now())));
                drop(turn);
            });
        });
        query
    }
}
