//! Includes, and the form that a package carries.

use gale::flux::Definition;
use gale_model::format::Versioned;
use serde_json::json;

use super::{FEEDS_B, Project};

#[test]
fn includes_merge_as_in_flux() {
    let main = FEEDS_B.to_owned()
        + "
config: {a: main, b: main}
bolts: [{id: b, className: log-bolt}]
includes: [{file: weak.yaml}, {file: /strong.yaml, resource: true, override: true}]
";
    let weak = "
name: weak
config: {a: weak, c: weak}
includes: [{file: absent.yaml}]
spouts: [{id: s, className: test-word-spout, parallelism: 9}]
bolts: [{id: added, className: log-bolt}]
streams: [{from: s, to: added, grouping: {type: ALL}}, {from: s, to: b, grouping: {type: SHUFFLE}}]
";
    let strong = "config: {b: strong}\nbolts: [{id: b, className: log-bolt, parallelism: 3}]";
    let project = Project::of(&[("t.yaml", &main), ("weak.yaml", weak), ("resources/strong.yaml", strong)]);
    let loaded = project.load().unwrap();
    let description = loaded.topology.description();
    assert_eq!(description.name, "t");
    assert_eq!(json!(description.config), json!({"a": "main", "b": "strong", "c": "weak"}));
    let shape = description.graph.components.iter().map(|it| (&*it.id, it.parallelism, it.inputs.len()));
    assert_eq!(Vec::from_iter(shape), [("s", 1, 0), ("b", 3, 1), ("added", 1, 1)]);
    assert_eq!(loaded.warnings, ["as in Flux, `includes` in the included weak.yaml is ignored"]);

    let carried = Definition::decode(&loaded.definition.encode()).unwrap();
    assert_eq!(project.registry.build(&carried).unwrap().description(), description);
}

#[test]
fn a_definition_of_the_first_version_builds() {
    let stored = br#"gale-flux 1
{"name":"t","config":{"k":1},"spouts":[{"id":"s","className":"test-word-spout","parallelism":2}],
"bolts":[{"id":"b","className":"probe","options":{"topic":"kept"},"addedLater":1}],
"streams":[{"from":"s","to":"b","grouping":{"type":"FIELDS","args":["word"]}}]}"#;
    let project = Project::of(&[]);
    let topology = project.registry.build(&Definition::decode(stored).unwrap()).unwrap();
    assert_eq!(topology.description().graph.components[0].parallelism, 2);
    assert_eq!(project.probed.lock().unwrap().topic, "kept");
}

#[test]
fn a_file_reads_the_same_as_people_save_it() {
    let clean = format!("{FEEDS_B}bolts:\n  - id: b\n    className: log-bolt\n    parallelism: 2\n");
    let expected = Project::of(&[("t.yaml", &clean)]).topology();
    for variant in [
        format!("\u{feff}---\n{}", clean.replace('\n', " \r\n")),
        format!("{clean}components:\n  # - id: gone\nconfig:\nincludes: []\n# ${{unset}}\n"),
        clean.replace("parallelism: 2", "<<: {parallelism: '2'}"),
        clean.replace("className", "classname"),
    ] {
        assert_eq!(Project::of(&[("t.yaml", &variant)]).topology().description(), expected.description());
    }
}

#[test]
fn a_resource_is_found_from_the_root_of_a_maven_projects_resources() {
    let project = Project::of(&[
        ("resources/sites/eu.yaml", "includes: [{file: /shared/base.yaml, resource: true}]"),
        ("resources/shared/base.yaml", &format!("{FEEDS_B}bolts: [{{id: b, className: log-bolt}}]")),
    ]);
    let topology = project.registry.load(project.folder.path().join("resources/sites/eu.yaml")).unwrap();
    assert_eq!(topology.description().graph.components.len(), 2);
}
