//! A spout that follows more files than one page of positions holds.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use gale_tests::{Cluster, Signal, sorted, wait_until};

use super::{copy_yaml, lines_in, numbered};
use crate::formats::sample::files_below;

const FILES: usize = 3000;

fn stored(folder: &Cluster) -> BTreeMap<PathBuf, u64> {
    let length = |path: PathBuf| Some((path.file_name()?.into(), fs::metadata(&path).ok()?.len()));
    files_below(&folder.path("state")).into_iter().filter_map(length).collect()
}

#[test]
fn a_new_line_stores_little_and_removed_files_are_forgotten() {
    for has_checkpoints in [true, false] {
        let folder = Cluster::plan(0, 0);
        (0..FILES).for_each(|file| folder.write(format!("in/{file}"), numbered(file..file + 1)));
        let yaml =
            copy_yaml("parallelism: ${tasks}, options: {paths: [in], follow: true}", "options: {path: out}");
        let run_until = |tasks: &str, lines: usize, meanwhile: &dyn Fn()| {
            let config =
                format!("\nconfig: {{gale.state.store: state, gale.checkpoints: {has_checkpoints}}}");
            folder.write(
                "copy.yaml",
                yaml.replace("${tasks}", tasks).replace("path: out", "path: out, roll_secs: 0.1") + &config,
            );
            let mut run = folder.spawn(folder.command(["local", "copy.yaml", "--local-ttl", "0"]));
            let count = || {
                let files = gale_tests::files_in(folder.path("out")).into_iter();
                files
                    .filter_map(|file| fs::read_to_string(file).ok())
                    .map(|it| it.lines().count())
                    .sum::<usize>()
            };
            wait_until("the lines", || count() >= lines - 1);
            meanwhile();
            super::append(folder.path("in/7"), numbered(lines - 1..lines));
            wait_until("the new line", || count() >= lines);
            run.stop(Signal::INT).ok();
            assert!(sorted(lines_in(folder.path("out"))).iter().eq(numbered(0..lines).lines()));
        };
        let before = std::cell::RefCell::default();
        run_until("1", FILES + 1, &|| {
            wait_until("the pages", || stored(&folder).len() > FILES / 256);
            before.replace(stored(&folder));
        });
        let (before, after): (BTreeMap<_, _>, _) = (before.take(), stored(&folder));
        let kept = after.keys().filter(|key| before.contains_key(*key)).count();
        assert!(!has_checkpoints || kept > FILES / 256 - 2, "{before:?} {after:?}");
        let whole: u64 = after.values().sum();

        run_until("2", FILES + 2, &|| {
            (FILES / 2..FILES).for_each(|file| fs::remove_file(folder.path(format!("in/{file}"))).unwrap());
        });
        assert!(!has_checkpoints || stored(&folder).values().sum::<u64>() < whole * 3 / 4);
    }
}
