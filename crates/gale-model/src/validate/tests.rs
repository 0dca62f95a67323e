//! Validation and task numbering, through the public API.

use crate::assignment::deal;
use crate::config::Config;
use crate::graph::{Component, Graph, Grouping, Input, Kind, Stream};
use crate::validate::{check, check_name};

fn component(id: &str, parallelism: u32, inputs: &[(&str, Grouping)]) -> Component {
    let input = |(source, grouping): &(&str, Grouping)| Input {
        component: source.to_string(),
        stream: "default".into(),
        grouping: grouping.clone(),
    };
    Component {
        id: id.into(),
        kind: if inputs.is_empty() { Kind::Spout } else { Kind::Bolt },
        parallelism,
        config: Config::new(),
        capabilities: Default::default(),
        streams: vec![Stream { id: "default".into(), fields: vec!["word".into()], direct: false }],
        inputs: inputs.iter().map(input).collect(),
    }
}

fn refusal(bolts: Vec<Component>) -> String {
    let components = [component("in", 1, &[])].into_iter().chain(bolts).collect();
    check(&Graph { components }, &Config::new()).unwrap_err().to_string()
}

#[test]
fn wrong_wiring_is_refused_by_name() {
    let shuffle = |source| (source, Grouping::Shuffle);
    assert_eq!(
        refusal(vec![component("a", 1, &[shuffle("inn")])]),
        "bolt `a` reads unknown component `inn` (known: `a`, `in`)"
    );
    assert_eq!(
        refusal(vec![component("a", 1, &[("in", Grouping::Fields(vec!["wrod".into()]))])]),
        "bolt `a` groups by field `wrod`, which stream `default` of `in` lacks (fields: `word`)"
    );
    assert_eq!(refusal(vec![component("in", 1, &[shuffle("in")])]), "two components are called `in`");
    assert_eq!(refusal(vec![component("a", 0, &[])]), "component `a`: parallelism must be at least 1");
    assert!(refusal(vec![component("a", u32::MAX, &[])]).contains("over the limit of 4096"));
    let mixed = vec![component("a", 1, &[shuffle("in")]), component("b", 1, &[("in", Grouping::Direct)])];
    assert!(refusal(mixed).contains("both direct and other subscribers"));
    assert_eq!(check_name("a/b").unwrap_err().to_string(), "the topology name \"a/b\" may not contain '/'");
}

/// STORM-3637: bolts that feed each other lock up once both queues fill.
#[test]
fn a_cycle_is_refused_and_spelled_out() {
    let bolts = vec![
        component("a", 1, &[("c", Grouping::All)]),
        component("b", 1, &[("in", Grouping::All), ("d", Grouping::All)]),
        component("c", 1, &[("b", Grouping::All)]),
        component("d", 1, &[("c", Grouping::All)]),
    ];
    assert_eq!(refusal(bolts), "the topology has a cycle, which would deadlock under load: c -> d -> b -> c");
}

#[test]
fn tasks_are_numbered_and_split_as_in_storm() {
    let mut lower = component("lower", 2, &[]);
    lower.config.set("topology.tasks", 5);
    let graph = Graph { components: vec![lower, component("Upper", 9, &[])] };
    let executors = check(&graph, &Config::from_iter([("topology.max.task.parallelism", 5)])).unwrap();
    let ranges: Vec<_> = executors.iter().map(|e| (e.first_task, e.last_task)).collect();
    assert_eq!(ranges, [(1, 1), (2, 2), (3, 3), (4, 4), (5, 5), (6, 8), (9, 10)]);
    assert_eq!(deal(&executors, 3).iter().map(Vec::len).collect::<Vec<_>>(), [3, 2, 2]);
    assert_eq!(deal(&executors, 99).len(), 7);
}
