//! Files as a source of Trident's batches.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use gale::LocalCluster;
use gale::prelude::*;
use gale::trident::{Count, FileLines, Map, Memory, Partitioned, Trident};
use gale_tests::{PATIENCE, wait_for_error, wait_until};

use super::{append, numbered};

/// Counts each line. `look` is told how many came before it, and may fail its batch.
fn count(
    folder: &Path,
    lines: fn() -> FileLines,
    look: impl Fn(usize) -> Result<()> + Clone + Send + Sync + 'static,
) -> (LocalCluster, Memory<u64>) {
    let (trident, counts, seen) = (Trident::new("count"), Memory::new(), Arc::new(AtomicUsize::new(0)));
    let stream = trident.stream("lines", move || Partitioned::transactional(lines())).parallelism(2);
    let stream = stream.peek(move |_| look(seen.fetch_add(1, Ordering::Relaxed)));
    stream.group_by(["line"]).persistent_aggregate(Map::transactional(counts.clone()), Count, "count");
    let mut topology = trident.build().unwrap();
    topology.config("gale.state.store", folder.join("state").display().to_string());
    (LocalCluster::start_from(&topology, 1, folder).unwrap(), counts)
}

fn fail_some(seen: usize) -> Result<()> {
    anyhow::ensure!(![5, 3000, 20_000].contains(&seen), "a mishap");
    Ok(())
}

#[test]
fn each_line_counts_once_through_replays_whether_files_end_or_grow() {
    let folder = tempfile::tempdir().unwrap();
    append(folder.path().join("a.txt"), format!("\u{FEFF}{}open", numbered(0..20_000).replace('\n', "\r\n")));
    append(folder.path().join("b.txt"), numbered(20_000..30_000));
    append(folder.path().join("empty.txt"), "");
    let (running, counts) = count(folder.path(), || FileLines::new(["*.txt"]), fail_some);
    running.wait(PATIENCE).unwrap();
    assert!(counts.entries().len() == 30_001 && counts.entries().iter().all(|&(_, count)| count == 1));

    fs::remove_dir_all(folder.path().join("state")).unwrap();
    let (running, counts) = count(folder.path(), || FileLines::new(["*.txt"]).follow(), fail_some);
    wait_until("the whole lines", || counts.entries().len() == 30_000);
    append(folder.path().join("a.txt"), "ed\n");
    append(folder.path().join("empty.txt"), "opened\n");
    wait_until("the later lines", || counts.get(("opened",)) == Some(2));
    running.kill(PATIENCE).unwrap();
    assert_eq!(counts.entries().iter().map(|(_, count)| count).sum::<u64>(), 30_002);
}

#[test]
fn a_replay_of_lines_that_have_changed_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a.txt");
    append(&file, "one\ntwo\n");
    let rewrite = move |seen| {
        if seen == 0 {
            fs::write(&file, "uno\ntwo\n")?;
            anyhow::bail!("a mishap");
        }
        Ok(())
    };
    let (running, counts) = count(folder.path(), || FileLines::new(["a.txt"]).follow(), rewrite);
    wait_for_error(&running, "a.txt: it has been cut or rewritten");
    assert!(counts.entries().is_empty());
}

#[test]
fn a_topology_does_not_take_the_progress_of_another_unless_it_is_told_to() {
    let folder = tempfile::tempdir().unwrap();
    let run = |name: &str, takes_over: bool| {
        let (trident, (sender, lines)) = (Trident::new(name), std::sync::mpsc::channel());
        let stream = trident.stream("lines", || Partitioned::transactional(FileLines::new(["log"])));
        stream.peek(move |input| Ok(sender.send(input.get::<String>("line")?)?));
        let mut topology = trident.build().unwrap();
        topology.config("gale.progress.take.over", takes_over);
        LocalCluster::start_from(&topology, 1, folder.path())?
            .wait(PATIENCE)
            .map(|_| Vec::from_iter(lines.try_iter()))
    };
    append(folder.path().join("log"), "a\n");
    assert_eq!(run("first", false).unwrap(), ["a"]);
    append(folder.path().join("log"), "b\n");
    gale_tests::assert_fails(run("second", false), "belongs to the topology `first`");
    assert_eq!(run("first", false).unwrap(), ["b"]);
    append(folder.path().join("log"), "c\n");
    assert_eq!(run("second", true).unwrap(), ["c"]);
}
