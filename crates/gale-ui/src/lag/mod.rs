//! How far Kafka spouts are behind. However many look, the brokers are asked only now and then.

mod access;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::join_all;
pub use gale_kafka::PartitionLag;
use gale_kafka::{Lag, Source};
use gale_model::config::Config;
use gale_model::graph::Kind;
use gale_model::manifest::Description;
use gale_proto::v1::TopologyInfo;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;
use tokio::sync::{Semaphore, watch};

pub use self::access::Access;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
/// Outlasts one request, and leaves a scrape time to finish.
const PATIENCE: Duration = Duration::from_secs(4);
const FRESH: Duration = Duration::from_secs(3);
const MAX_CLIENTS: usize = 16;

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
type Inquiry = watch::Receiver<Option<(Result<Lag, String>, Instant)>>;

pub struct Lags {
    /// `None` if lag is turned off.
    access: Option<Access>,
    inquiries: Mutex<HashMap<String, Inquiry>>,
    clients: Arc<Semaphore>,
}

impl Lags {
    pub fn new(config: &Config, trusts_topologies: bool) -> Result<Self> {
        let is_on = config.flag("ui.disable.spout.lag.monitoring")? != Some(true);
        let access = is_on.then(|| Access::read(config, trusts_topologies)).transpose()?;
        Ok(Self { access, inquiries: Mutex::default(), clients: Semaphore::new(MAX_CLIENTS).into() })
    }

    pub async fn of(&self, topology: &TopologyInfo) -> Vec<SpoutLag> {
        let has_any = self.access.as_ref().filter(|_| topology.description_json.contains(Source::KEY));
        let description =
            has_any.zip(has_any.and_then(|_| serde_json::from_str(&topology.description_json).ok()));
        let Some((access, Description { config, graph, .. })) = description else { return Vec::new() };
        let spouts = graph.components.into_iter().filter(|component| component.kind == Kind::Spout);
        let sources = spouts.filter_map(|spout| {
            Some((spout.id, Source::of_component(&config.merged(&spout.config)).transpose()?))
        });
        let lags = sources.map(|(component, source)| async move {
            let lag = match source.and_then(|source| access.vet(source, &[])) {
                Ok(source) => self.ask(source).await,
                Err(error) => Err(format!("{error:#}")),
            };
            let Lag { partitions, problems } =
                lag.unwrap_or_else(|error| Lag { partitions: Vec::new(), problems: vec![error] });
            SpoutLag { component, partitions, error: (!problems.is_empty()).then(|| problems.join("; ")) }
        });
        join_all(Vec::from_iter(lags)).await
    }

    async fn ask(&self, source: Source) -> Result<Lag, String> {
        let mut inquiry = {
            let mut inquiries = self.inquiries.lock();
            inquiries.retain(|_, inquiry| {
                let is_under_way = inquiry.has_changed().is_ok();
                inquiry.borrow().as_ref().map_or(is_under_way, |(_, time)| time.elapsed() < FRESH)
            });
            inquiries.entry(json!(source).to_string()).or_insert_with(|| self.inquire(source)).clone()
        };
        let answer = tokio::time::timeout(PATIENCE, inquiry.wait_for(Option::is_some)).await;
        let answer = answer.ok().and_then(|answer| answer.ok()?.clone());
        answer.map_or_else(|| Err(format!("the brokers have not answered in {PATIENCE:?}")), |(lag, _)| lag)
    }

    fn inquire(&self, source: Source) -> Inquiry {
        let ((answer, inquiry), clients) = (watch::channel(None), self.clients.clone());
        tokio::spawn(async move {
            let turn = clients.acquire_owned().await;
            // Not one of the runtime's threads, which a stopping daemon would wait for.
            std::thread::spawn(move || {
                let lag = source.lag(REQUEST_TIMEOUT).map_err(|error| format!("{error:#}"));
                answer.send_replace(Some((lag, Instant::now())));
                drop(turn);
            });
        });
        inquiry
    }
}
