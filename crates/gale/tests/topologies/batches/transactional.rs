use gale::prelude::*;
use gale::trident::*;

use super::{Thirds, mishap, storing_in};
use crate::support::*;

/// Sums its part of each batch, and tells `finished` the batch and the sum.
#[derive(Clone, Copy)]
struct Total<F>(F);

impl<F: Fn(BatchId, u64) -> Result<()> + 'static> BatchBolt for Total<F> {
    type Batch = u64;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n"]);
    }

    fn execute(&mut self, sum: &mut u64, input: &Tuple, _: &mut BatchCollector) -> Result<()> {
        *sum += input.get::<u64>("n")?;
        Ok(())
    }

    fn finish(&mut self, sum: u64, out: &mut BatchCollector) -> Result<()> {
        self.0(out.batch(), sum)?;
        out.emit((sum,));
        Ok(())
    }
}

type Commits = Log<(BatchId, u64)>;

fn summing(
    end: u64,
    partial: impl Fn(BatchId, u64) -> Result<()> + Copy + Send + Sync + 'static,
    commits: &'static Commits,
    in_commit: impl Fn(BatchId) + Copy + Send + Sync + 'static,
) -> Result<TopologyBuilder> {
    let (spout, after_commit) = (Thirds::up_to(end), mishap(9));
    let mut topology =
        TransactionalTopology::new("test", "numbers", move || Partitioned::transactional(spout));
    topology.spout().parallelism(2);
    topology.bolt("partial", move || Total(partial)).parallelism(3).reads("numbers", Partitioning::shuffle());
    let commit = move |batch, sum| {
        in_commit(batch);
        commits.push((batch, sum));
        Ok(())
    };
    topology.committer("total", move || Total(commit)).reads("partial", Partitioning::global());
    // The bolt `after` gets a batch from the committer during its commit, and from the spout before that.
    let mut after = topology.bolt("after", move || Total(move |_, _| after_commit()));
    after
        .parallelism(2)
        .reads("total", Partitioning::batch_global())
        .reads("numbers", Partitioning::by(["n"]));
    topology.build()
}

/// The sum of what was committed, after checking the order, and that each replay was the same.
fn committed_sum(commits: &Commits) -> u64 {
    let mut commits = commits.all();
    assert!(
        commits.is_sorted_by(|(a, _), (b, _)| a.attempt < b.attempt && (0..=1).contains(&(b.txid - a.txid))),
        "{commits:?}"
    );
    commits.dedup_by(|later, earlier| {
        later.0.txid == earlier.0.txid && later.0.is_replay() && later.1 == earlier.1
    });
    assert!(commits.iter().map(|(batch, _)| batch.txid).eq(1..=commits.len() as u64), "{commits:?}");
    commits.iter().map(|(_, sum)| sum).sum()
}

#[test]
fn batches_commit_in_order_and_are_replayed_alike_after_errors_and_panics() {
    in_each_layout(|workers| {
        let (folder, commits, partial) = (tempfile::tempdir().unwrap(), shared::<Commits>(), mishap(20));
        let report = run(&storing_in(&folder, summing(2000, move |_, _| partial(), commits, drop)), workers);
        assert_eq!(committed_sum(commits), (0..2000).sum::<u64>());
        let has_replay = commits.all().windows(2).any(|pair| pair[0].0.txid == pair[1].0.txid);
        assert!(has_replay, "no commit was replayed");
        assert!(errors(&report, "partial")[0].ends_with("failed: a planned failure"));
    });
}

#[test]
fn later_batches_are_processed_while_an_earlier_one_is_open_and_progress_outlives_the_topology() {
    let (folder, commits, furthest) =
        (tempfile::tempdir().unwrap(), shared::<Commits>(), shared::<Counter>());
    let stop_at_ten = move |batch: BatchId, _| {
        furthest.raise_to(batch.txid);
        anyhow::ensure!(batch.txid != 10, "not this one");
        Ok(())
    };
    let overlap = move |batch: BatchId| wait_until(|| batch.txid > 1 || furthest.get() == 4);
    let mut first = storing_in(&folder, summing(1000, stop_at_ten, commits, overlap));
    first.config("topology.max.spout.pending", 4);
    let cluster = start(&first, 2);
    wait_until(|| commits.all().last().is_some_and(|(batch, _)| batch.txid == 9));
    cluster.kill(DEADLINE).unwrap();
    assert!(furthest.get() <= 13);

    run(&storing_in(&folder, summing(1000, |_, _| Ok(()), commits, drop)), 1);
    assert_eq!(committed_sum(commits), (0..1000).sum::<u64>());
    let before = commits.len();
    run(&storing_in(&folder, summing(1000, |_, _| Ok(()), commits, drop)), 1);
    assert_eq!(commits.len(), before);
}

#[test]
fn a_bolt_without_input_is_refused() {
    let mut topology =
        TransactionalTopology::new("test", "numbers", || Partitioned::transactional(Thirds::up_to(1)));
    topology.committer("total", || Total(|_, _| Ok(())));
    assert!(topology.build().err().unwrap().to_string().contains("`total` has no input"));
}

#[test]
fn a_run_is_refused_without_acking_or_with_damaged_progress() {
    let folder = tempfile::tempdir().unwrap();
    let topology = || storing_in(&folder, summing(10, |_, _| Ok(()), shared(), drop));
    assert!(failure(topology().config("topology.acker.executors", 0)).contains("cannot be 0"));
    run(&topology(), 1);
    let scope = std::fs::read_dir(folder.path().join("numbers")).unwrap().next().unwrap().unwrap().path();
    std::fs::write(scope.join("progress"), "gale-progress 1\n{").unwrap();
    assert!(failure(&topology()).contains("cannot read the progress of `numbers`"));
}
