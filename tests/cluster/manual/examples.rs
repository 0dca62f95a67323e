//! No example goes unchecked. Those that need servers or input are also run by the tests of their topic.

use std::fs;

use gale_tests::Cluster;

use super::page::{Page, REPOSITORY};

fn manual() -> impl Iterator<Item = Page> {
    Page::all_in("docs").into_iter().chain([Page::read("README.md")])
}

#[test]
fn each_rust_example_is_a_doc_test_or_part_of_a_program_that_its_page_links_to() {
    let doc_tests = fs::read_to_string(format!("{REPOSITORY}/crates/gale/src/manual.rs")).unwrap();
    for page in manual() {
        let sources =
            page.targets().into_iter().filter(|target| target.ends_with(".rs") && !target.contains("://"));
        let sources = String::from_iter(
            sources.map(|file| fs::read_to_string(page.path().with_file_name(file)).unwrap()),
        );
        for block in page.blocks().iter().filter(|block| block.kind.starts_with("rust")) {
            let is_tested =
                doc_tests.contains(&format!("\"{}\"", page.name)) && !block.kind.contains("ignore");
            let is_quoted = block.code.lines().all(|line| sources.contains(line.trim()));
            assert!(is_tested || is_quoted, "nothing compiles this, in {}:\n{}", page.name, block.code);
        }
    }
}

#[test]
#[cfg_attr(not(feature = "all"), ignore = "make test-all")]
fn each_yaml_example_is_a_sound_topology_or_has_only_keys_that_gale_uses() {
    let here = Cluster::plan(0, 0);
    for code in manual().flat_map(|page| page.code("yaml")) {
        here.write("example.yaml", &code);
        if code.starts_with("name: ") {
            here.gale(["submit", "--dry-run", "example.yaml", "-c", "gale.state.store=/state"]).ok();
        } else {
            let config = gale_cluster::storm_yaml::load(Some(&here.path("example.yaml"))).unwrap();
            assert!(config.iter().all(|(key, _)| gale_model::keys::USED.contains(&key)), "{code}");
            assert_eq!(here.gale(["config", "check", "example.yaml"]).stderr, "", "{code}");
        }
    }
}

#[test]
fn the_flux_example_runs_the_scripts_of_a_new_project() {
    let here = Cluster::plan(0, 0);
    here.gale(["new", "words", "--lang", "python"]).ok();
    here.write("words/topology.yaml", &Page::read("docs/flux.md").code("yaml")[0]);
    let outcome = here.gale("local words/topology.yaml".split(' '));
    assert!(outcome.stderr.contains("split: executed 3 emitted 10"), "{outcome:?}");
    outcome.ok();
}
