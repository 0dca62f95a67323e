//! `gale new`. The Rust project's program is also compiled and run as a doc test of `gale`.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::{REPOSITORY, assert_example_counts, folder, gale, shell};

#[test]
fn a_python_project_runs_at_once() {
    let here = folder();
    gale(&here, "new on --lang python").ok();
    let outcome = gale(&here, "local on/topology.yaml --local-ttl 0");
    assert_example_counts(&outcome.stderr);
    outcome.ok();
    assert!(gale(&here, "submit -d on/topology.yaml").ok().starts_with("topology on, workers: 2\n"));
}

#[test]
fn a_rust_project_depends_on_gale_by_path_or_url() {
    let here = folder();
    let source = |name: &str| {
        let command = format!("cd {name}; {} metadata --no-deps --offline --format-version 1", env!("CARGO"));
        let metadata: Value = serde_json::from_str(&shell(&here, &command)).unwrap();
        assert_eq!(metadata["packages"][0]["targets"][0]["name"], name);
        metadata["packages"][0]["dependencies"][0].clone()
    };
    gale(&here, "new near").ok();
    assert_eq!(
        source("near")["path"].as_str(),
        Path::new(REPOSITORY).join("crates/gale").canonicalize().unwrap().to_str()
    );
    assert!(fs::read_to_string(here.path("near/src/main.rs")).unwrap().contains("new(\"near\")"));
    gale(&here, "new far --gale https://example.com/gale.git").ok();
    assert_eq!(source("far")["source"], "git+https://example.com/gale.git");
}

#[test]
fn nothing_is_overwritten_or_half_made() {
    let here = folder();
    shell(&here, "mkdir taken; echo mine > taken/README.md");
    gale(&here, "new taken").refused("exists already");
    assert_eq!(shell(&here, "cat taken/*"), "mine\n");
    gale(&here, "new a.b").refused("only letters, digits");
    gale(&here, "new lost --gale absent").refused("neither a folder");
    assert!(!here.path("lost").exists());
}
