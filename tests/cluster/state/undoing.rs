//! Rollbacks: of a release that added state, and of checkpoints that are never completed.

use std::fs;

use gale_tests::{Cluster, wait_until};

use crate::formats::sample::files_below;

fn counting(ids: &[&str]) -> String {
    let bolts = ids.iter().map(|id| {
        format!("{{id: {id}, className: window-count, options: {{length: 1d, processing_time: true}}}}")
    });
    let streams =
        ids.iter().map(|id| format!("{{from: words, to: {id}, grouping: {{type: FIELDS, args: [word]}}}}"));
    let [bolts, streams] = [Vec::from_iter(bolts), Vec::from_iter(streams)].map(|items| items.join(", "));
    format!(
        "name: t\nspouts: [{{id: words, className: test-word-spout}}]\nbolts: [{bolts}]\nstreams: [{streams}]"
    )
}

#[test]
fn a_release_that_added_state_is_undone_and_a_missing_part_is_listed_as_damage() {
    let cluster = Cluster::plan(1, 1);
    cluster.configure("gale.state.store", cluster.path("state").to_str().into());
    let cluster = cluster.started(&[2]);
    let shown = || cluster.gale(["state", "show", "t"]).stdout;
    for ids in [&["first"][..], &["first", "second"]] {
        cluster.write("t.yaml", counting(ids));
        cluster.gale(["submit", "--replace", "t.yaml"]).ok();
        wait_until("a checkpoint", || ids.iter().all(|id| shown().contains(id)));
    }
    cluster.gale(["rollback", "t", "-c", "topology.workers=2"]).ok();
    cluster.running_workers("t", 2);
    cluster.gale(["kill", "t"]).ok();
    assert!(shown().contains("first") && !shown().contains("second"));

    let parts = files_below(&cluster.path("state"))
        .into_iter()
        .filter(|path| path.to_str().unwrap().contains("/part-"));
    parts.for_each(|part| fs::remove_file(part).unwrap());
    for verb in [&["state", "list"][..], &["state", "show", "t"]] {
        cluster.gale(verb).refused("the checkpoint is damaged");
    }
}

#[test]
fn checkpoints_that_keep_failing_do_not_fill_the_store() {
    let cluster = Cluster::plan(0, 0);
    let sink = "{id: out, className: file-bolt, options: {path: out, batch: {timeout_secs: 0.2}}}, ";
    let yaml = counting(&["count"]).replace("bolts: [", &format!("bolts: [{sink}"));
    cluster.write(
        "t.yaml",
        yaml.replace("streams: [", "streams: [{from: words, to: out, grouping: {type: SHUFFLE}}, "),
    );
    let run = cluster.spawn(cluster.command(["local", "t.yaml", "--local-ttl", "0"]));
    let parts = || {
        files_below(&cluster.path("storm-local"))
            .into_iter()
            .filter(|path| path.to_str().unwrap().contains("/part-"))
    };
    wait_until("a checkpoint", || parts().count() > 0);
    let stray = parts().next().unwrap().with_file_name("part-of-a-failed-checkpoint");
    fs::write(&stray, "").unwrap();
    // No checkpoint can be completed from here on.
    fs::rename(cluster.path("out"), cluster.path("away")).unwrap();
    cluster.write("out", "a file in the folder's place");
    run.wait_for_line("rolling back");
    wait_until("the stray part to go", || !stray.exists());
}
