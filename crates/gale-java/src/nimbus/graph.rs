//! Reads Storm's `StormTopology` as one of Gale's graphs. It needs no JVM, since the components stay serialised.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use gale_model::capabilities::Capabilities;
use gale_model::config::Config;
use gale_model::graph::{Component, Graph, Grouping, Input, Kind, Stream};
use gale_model::manifest::Description;
use gale_model::settings::TopologySettings;
use serde::Deserialize;
use serde_json::json;

use super::value::Thrift;

const ACKERS: &str = "topology.acker.executors";
const TASKS: &str = "topology.tasks";
const METRICS_STREAM: &str = "__metrics";
/// Nothing is emitted on it. A bolt that has only ticks reads it, so that it runs for as long as the spouts do.
const LIFETIME_STREAM: &str = "__lifetime";
const TRIDENT_COORDINATOR: &str = "$mastercoord-";

/// The topology that was submitted with this name and these settings, to a cluster that has these defaults.
pub fn describe(name: &str, config_json: &str, topology: &Thrift, defaults: &Config) -> Result<Description> {
    let given: Config = serde_json::from_str(config_json).context("the settings are not a JSON object")?;
    // The submitter makes up a ZooKeeper password for each topology.
    let kept = given.iter().filter(|(key, _)| !key.starts_with("storm.zookeeper.topology.auth."));
    let mut config = Config::from_iter(kept.map(|(key, value)| (key, value.clone())));
    let all = defaults.merged(&config);
    let is_set = |key| all.raw(key).is_some_and(|value| ![json!({}), json!([])].contains(value));
    ensure!(
        !is_set("topology.auto-credentials"),
        "Gale hands no credentials to workers; remove topology.auto-credentials"
    );
    ensure!(
        !is_set("topology.blobstore.map"),
        "Gale has no blob store; put topology.blobstore.map's files in the jar"
    );

    let spouts = topology.entries(1).iter().map(|entry| (entry, Kind::Spout));
    let specifications = spouts.chain(topology.entries(2).iter().map(|entry| (entry, Kind::Bolt)));
    let components = specifications
        .map(|((id, specification), kind)| component(id.text()?, kind, specification.field(2)?));
    let mut components = components.collect::<Option<Vec<_>>>().context("the topology is malformed")?;
    ensure!(
        !is_set("transactional.zookeeper.servers")
            || !components.iter().any(|it| it.capabilities.needs_state_store),
        "transactional.zookeeper.servers is set, but Trident keeps its progress in gale.state.store, and cannot go on \
         from the txids in ZooKeeper"
    );
    components.sort_by(|left, right| left.id.cmp(&right.id));
    add_metrics_consumers(&mut components, &all)?;
    give_every_bolt_an_input(&mut components);
    // State is stored under task ids, which count ackers too. So, as in Storm, a rebalance changes neither number.
    for component in &mut components {
        if !is_set(TASKS) && component.config.raw(TASKS).is_none() {
            component.config.set(TASKS, component.parallelism);
        }
    }
    if !is_set(ACKERS) {
        let workers = TopologySettings::read(&all)?.workers;
        config.set(ACKERS, workers);
    }
    Ok(Description { name: name.to_owned(), graph: Graph { components }, config })
}

/// Whether a spout is, or wraps, one of this class.
pub fn has_spout_of_class(topology: &Thrift, class: &str) -> bool {
    let mut serialised =
        topology.entries(1).iter().filter_map(|(_, spout)| spout.field(1)?.field(1)?.bytes());
    serialised.any(|bytes| bytes.windows(class.len()).any(|window| window == class.as_bytes()))
}

fn component(id: &str, kind: Kind, common: &Thrift) -> Option<Component> {
    let stream = |(id, info): &(Thrift, Thrift)| {
        let direct = info.field(2) == Some(&Thrift::Bool(true));
        Some(Stream { id: id.text()?.to_owned(), fields: info.field(1)?.texts()?, direct })
    };
    let input = |(source, how): &(Thrift, Thrift)| {
        let [component, stream] = [1, 2].map(|id| source.field(id)?.text().map(str::to_owned));
        Some(Input { component: component?, stream: stream?, grouping: grouping(how)? })
    };
    let needs_state_store = id.starts_with(TRIDENT_COORDINATOR);
    Some(Component {
        id: id.to_owned(),
        kind,
        parallelism: common.field(3).and_then(Thrift::count).unwrap_or(1),
        config: common
            .field(4)
            .and_then(Thrift::text)
            .map_or(Some(Config::new()), |it| serde_json::from_str(it).ok())?,
        capabilities: Capabilities { is_foreign: true, needs_state_store, ..Capabilities::default() },
        streams: common.entries(2).iter().map(stream).collect::<Option<_>>()?,
        inputs: common.entries(1).iter().map(input).collect::<Option<_>>()?,
    })
}

fn grouping(union: &Thrift) -> Option<Grouping> {
    Some(match union.fields().first()? {
        (1, fields) => {
            Some(fields.texts()?).filter(|key| !key.is_empty()).map_or(Grouping::Global, Grouping::Fields)
        }
        (2, _) => Grouping::Shuffle,
        (3, _) => Grouping::All,
        (4, _) => Grouping::None,
        (5, _) => Grouping::Direct,
        (8, _) => Grouping::LocalOrShuffle,
        _ => Grouping::Custom,
    })
}

#[derive(Deserialize)]
struct Consumer {
    class: String,
    #[serde(rename = "parallelism.hint")]
    parallelism: Option<u32>,
}

/// Each is a bolt that reads every component, under the id that Storm gives it.
fn add_metrics_consumers(components: &mut Vec<Component>, config: &Config) -> Result<()> {
    let consumers: Vec<Consumer> = config.get("topology.metrics.consumer.register")?.unwrap_or_default();
    let inputs = Vec::from_iter(components.iter_mut().filter(|_| !consumers.is_empty()).map(|component| {
        let fields = vec!["task-info".to_owned(), "data-points".to_owned()];
        component.streams.push(Stream { id: METRICS_STREAM.to_owned(), fields, direct: false });
        Input {
            component: component.id.clone(),
            stream: METRICS_STREAM.to_owned(),
            grouping: Grouping::Shuffle,
        }
    }));
    let mut occurrences = HashMap::new();
    for Consumer { class, parallelism } in &consumers {
        let occurrence = *occurrences.entry(class).and_modify(|count| *count += 1).or_insert(1);
        let suffix = if occurrence > 1 { format!("#{occurrence}") } else { String::new() };
        components.push(Component {
            id: format!("__metrics_{class}{suffix}"),
            kind: Kind::Bolt,
            parallelism: parallelism.unwrap_or(1),
            config: Config::new(),
            capabilities: Capabilities { is_foreign: true, ..Capabilities::default() },
            streams: Vec::new(),
            inputs: inputs.clone(),
        });
    }
    Ok(())
}

fn give_every_bolt_an_input(components: &mut [Component]) {
    let lacks_input = |component: &Component| component.kind == Kind::Bolt && component.inputs.is_empty();
    let is_needed = components.iter().any(lacks_input);
    let Some(spout) = components.iter_mut().find(|it| is_needed && it.kind == Kind::Spout) else { return };
    spout.streams.push(Stream { id: LIFETIME_STREAM.to_owned(), fields: Vec::new(), direct: false });
    let input = Input {
        component: spout.id.clone(),
        stream: LIFETIME_STREAM.to_owned(),
        grouping: Grouping::Shuffle,
    };
    components.iter_mut().filter(|it| lacks_input(it)).for_each(|bolt| bolt.inputs.push(input.clone()));
}
