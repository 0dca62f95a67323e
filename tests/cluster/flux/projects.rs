//! `gale new`, and the command as it is installed. The Rust project's program is a doc test of `gale`.

use std::path::Path;

use gale_tests::Cluster;
use serde_json::Value;

use super::{REPOSITORY, assert_example_counts, folder, gale};

const GALE: &str = env!("CARGO_BIN_EXE_tested-gale");

#[test]
fn a_python_project_runs_at_once() {
    let here = folder();
    gale(&here, "new on --lang python").ok();
    let outcome = gale(&here, "local on/topology.yaml --local-ttl 0");
    assert_example_counts(&outcome.stderr);
    outcome.ok();
    assert!(gale(&here, "submit -d on/topology.yaml").ok().starts_with("topology on, workers: 2\n"));
}

/// What Cargo makes of a project's dependency on Gale.
fn dependency(here: &Cluster, name: &str) -> Value {
    let command = format!("cd {name}; {} metadata --no-deps --offline --format-version 1", env!("CARGO"));
    let metadata: Value = serde_json::from_str(&here.shell(&command)).unwrap();
    assert_eq!(metadata["packages"][0]["targets"][0]["name"], name);
    metadata["packages"][0]["dependencies"][0].clone()
}

fn real(path: &Path) -> Value {
    path.canonicalize().unwrap().to_str().into()
}

#[test]
fn a_rust_project_depends_on_gale_by_path_or_url() {
    let here = folder();
    gale(&here, "new near").ok();
    assert_eq!(dependency(&here, "near")["path"], real(&Path::new(REPOSITORY).join("crates/gale")));
    assert!(here.read("near/src/main.rs").contains("new(\"near\")"));
    gale(&here, "new far --gale https://example.com/gale.git").ok();
    assert_eq!(dependency(&here, "far")["source"], "git+https://example.com/gale.git");
    gale(&here, "new short --gale git@example.com:team/gale.git").ok();
    assert_eq!(dependency(&here, "short")["source"], "git+ssh://git@example.com/team/gale.git");
}

#[test]
fn a_rust_project_uses_the_source_that_the_command_was_installed_with() {
    let here = folder();
    here.shell(&format!("mkdir -p usr/bin; cp '{GALE}' usr/bin/gale"));
    let record = r#"{"installs": {"gale-cli 0.1.0 (git+file:///srv/gale#abc)": {"bins": ["gale"]}}}"#;
    here.write("usr/.crates2.json", record);
    here.shell("usr/bin/gale new by-cargo");
    assert_eq!(dependency(&here, "by-cargo")["source"], "git+file:///srv/gale?rev=abc");
    for (name, tree) in [("by-package", "usr/share/gale"), ("by-archive", "usr")] {
        here.shell(&format!("'{REPOSITORY}/scripts/dist-tree.sh' {tree}; usr/bin/gale new {name}"));
        assert_eq!(dependency(&here, name)["path"], real(&here.path(tree).join("crates/gale")));
    }
}

#[test]
fn a_link_with_a_daemons_name_is_that_daemon() {
    let here = folder();
    for (name, usage) in [
        ("gale-nimbus", "gale nimbus"),
        ("gale-supervisor", "gale supervisor"),
        ("gale-worker", "gale-worker"),
    ] {
        let help = here.shell(&format!("ln -s '{GALE}' {name}; ./{name} --help"));
        assert!(help.contains(&format!("Usage: {usage}")), "{help}");
    }
}

#[test]
fn nothing_is_overwritten_or_half_made() {
    let here = folder();
    here.shell("mkdir taken; echo mine > taken/README.md");
    gale(&here, "new taken").refused("exists already");
    assert_eq!(here.shell("cat taken/*"), "mine\n");
    gale(&here, "new a.b").refused("only letters, digits");
    gale(&here, "new lost --gale absent").refused("neither a folder");
    gale(&here, "new other").ok();
    gale(&here, "new lost --gale other").refused("neither a folder");
    assert!(!here.path("lost").exists());
}
