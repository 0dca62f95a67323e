//! Faults, stops and rescales change no result.

use anyhow::bail;

use super::*;

#[test]
fn errors_panics_and_lost_workers_change_no_result() {
    const END: u64 = 60_000;
    for (seed, workers) in [1, 3, 3, 4].into_iter().enumerate() {
        let (folder, spout) = (TempDir::new().unwrap(), Replay::up_to(END));
        let (fault, copies): (&Mutex<u8>, &Published) = (shared(), shared());
        let mut topology = spout.topology(&folder, 2);
        let flaky = move |_: &Context, input: &Tuple, out: &mut Collector| {
            out.emit(input.values());
            let fault = std::mem::take(&mut *fault.lock().unwrap());
            match fault {
                0 => {}
                1 => bail!("it is planted"),
                2 => std::panic::resume_unwind(Box::new("it is planted")),
                _ => out.hold(input).fail(),
            }
            Ok(())
        };
        topology.bolt("flaky", step(flaky)).parallelism(2).shuffle_grouping("a");
        add_copy(&mut topology, "flaky", copies);
        let totals = add_sum(&mut topology, "flaky", 3);

        let (cluster, mut random) = (start(&topology, workers), fastrand::Rng::with_seed(seed as u64));
        for limit in (3000..=END).step_by(3000) {
            spout.allowed.raise_to(limit);
            wait_until(|| copies.len() + 3000 >= limit);
            match random.u8(1..7) {
                kind @ ..4 => *fault.lock().unwrap() = kind,
                _ => cluster.restart_worker(random.usize(..workers)).unwrap(),
            }
        }
        cluster.wait(DEADLINE).unwrap();
        assert_eq!(totals.sorted(), sums(END, KEYS), "seed {seed}");
        let mut expected = Vec::from_iter((0..END).map(|n| (n % KEYS, n)));
        expected.sort();
        assert!(copies.sorted() == expected, "seed {seed}");
    }
}

#[test]
fn state_follows_its_keys_through_kills_and_rescales_and_nothing_is_done_twice() {
    const END: u64 = 40_000;
    let (folder, spout, arrivals) = (TempDir::new().unwrap(), Replay::up_to(END), shared::<Arrivals>());
    for (run, tasks) in (1..).zip([2, 5, 3, 1]) {
        let mut topology = spout.topology(&folder, tasks);
        topology.config(INTERVAL, 3_600_000);
        topology.bolt("dam", HoldUntilFlush::default).shuffle_grouping("a");
        topology.bolt("sink", || sink(arrivals)).shuffle_grouping("a");
        let totals = add_sum(&mut topology, "dam", tasks);
        spout.allowed.raise_to(run * END / 4);
        let cluster = start(&topology, 1 + run as usize % 2);
        if run < 4 {
            wait_until(|| arrivals.len() as u64 > (run - 1) * END / 4);
            cluster.kill(DEADLINE).unwrap();
            assert_eq!(totals.len(), 0);
        } else {
            cluster.wait(DEADLINE).unwrap();
            assert_eq!(totals.sorted(), sums(END, KEYS));
        }
    }
    assert!(arrivals.numbers() == numbers(0..END));
}

#[test]
fn a_job_whose_input_ended_runs_again_from_nothing() {
    let folder = TempDir::new().unwrap();
    for workers in [1, 3] {
        let mut topology = Replay::up_to(1000).allowing(ENDLESS).topology(&folder, 2);
        let totals = add_sum(&mut topology, "a", 2);
        run(&topology, workers);
        assert_eq!(totals.sorted(), sums(1000, KEYS));
    }
}

#[test]
fn a_worker_that_restarts_after_the_end_repeats_nothing() {
    for (workers, restarted) in [(1, 0), (3, 0), (3, 2)] {
        let (mut topology, _store) = finite(1000, 2);
        let totals = add_sum(&mut topology, "a", 2);
        let cluster = start(&topology, workers);
        cluster.wait(DEADLINE).unwrap();
        cluster.restart_worker(restarted).unwrap();
        cluster.wait(DEADLINE).unwrap();
        assert_eq!(totals.sorted(), sums(1000, KEYS));
    }
}

#[test]
fn an_ordinary_spout_is_acked_by_checkpoints_and_replays_what_a_rollback_undid() {
    in_each_layout(|workers| {
        let (folder, (mut topology, tally)) =
            (TempDir::new().unwrap(), Numbers::up_to(2000).replaying().topology());
        // Only a spout at its limit asks for checkpoints here.
        topology.config("gale.state.store", folder.path().to_str()).config(INTERVAL, 3_600_000);
        topology.config("topology.max.spout.pending", 100);
        let has_failed: &Flag = shared();
        let flaky = move |_: &Context, input: &Tuple, out: &mut Collector| {
            out.emit(input.values());
            anyhow::ensure!(input.get::<u64>("n")? != 550 || has_failed.set(true), "it is planted");
            Ok(())
        };
        topology.bolt("flaky", step(flaky)).shuffle_grouping("a");
        let totals = add_sum(&mut topology, "flaky", 2);
        run(&topology, workers);
        assert_eq!(totals.sorted(), sums(2000, 10));
        assert_eq!(tally.acked.sorted(), numbers(0..2000));
        assert!(tally.failed.all().contains(&550) && !tally.failed.all().contains(&0));
        assert!(tally.most_open.get() <= 100);
    });
}

fn picky(_: &Context, input: &Tuple, out: &mut Collector) -> Result<()> {
    let n: u64 = input.get("n")?;
    anyhow::ensure!(n % 100 != 7, "{n} is unlucky");
    out.emit(input.values());
    Ok(())
}

#[test]
fn checkpoints_in_which_nothing_happens_do_not_hide_a_failure_that_recurs() {
    struct FailsFourthFlush(u32);

    impl Bolt for FailsFourthFlush {
        fn execute(&mut self, _: &Tuple, _: &mut Collector) -> Result<()> {
            Ok(())
        }

        fn flush(&mut self, _: &mut Collector) -> Result<()> {
            self.0 += 1;
            anyhow::ensure!(self.0 < 4, "the flush fails");
            Ok(())
        }
    }

    let folder = TempDir::new().unwrap();
    let mut topology = Replay::up_to(ENDLESS).allowing(50).topology(&folder, 1);
    add_sum(&mut topology, "a", 1);
    topology.bolt("tiring", || FailsFourthFlush(0)).shuffle_grouping("a");
    assert_says(failure(&topology), &["rolled back 8 times", "the flush fails"]);
}

#[test]
fn an_input_that_always_fails_is_reported_and_never_skipped() {
    let (mut topology, _store) = finite(50, 1);
    topology.config(INTERVAL, 3_600_000);
    topology.bolt("picky", step(picky)).shuffle_grouping("a");
    let totals = add_sum(&mut topology, "picky", 1);
    assert_says(failure(&topology), &["rolled back 8 times", "7 is unlucky"]);
    assert_eq!(totals.len(), 0);

    let cluster = start(&topology, 1);
    wait_until(|| errors(&cluster.report(), "picky").len() > 2);
    assert!(cluster.kill(DEADLINE).unwrap_err().to_string().contains("7 is unlucky"));
}

#[test]
fn dead_letters_take_the_inputs_that_fail() {
    let ((mut topology, _store), letters) = (finite(200, 1), shared::<Log<(String, u64, String)>>());
    topology.bolt("picky", step(picky)).dead_letters().shuffle_grouping("a");
    let record = move |_: &Context, input: &Tuple, _: &mut Collector| {
        letters.push((input.get("source")?, input.get::<(u64, u64, &str)>("values")?.0, input.get("error")?));
        Ok(())
    };
    topology.bolt("letters", step(record)).shuffle_grouping(("picky", "dead_letter"));
    let totals = add_sum(&mut topology, "picky", 1);
    run(&topology, 1);
    assert_eq!(letters.sorted(), [7, 107].map(|n| ("a".to_owned(), n, format!("{n} is unlucky"))));
    assert_eq!(totals.sorted().iter().map(|(_, sum)| sum).sum::<u64>(), (0..200).sum::<u64>() - 114);
}

#[test]
fn what_is_emitted_after_the_last_checkpoint_is_a_loss() {
    /// Emits far more than its credit, in `cleanup` or in the last `committed`.
    struct EmitsLate(bool);

    impl Bolt for EmitsLate {
        fn declare(&self, streams: &mut Streams) {
            streams.declare(FIELDS);
        }

        fn execute(&mut self, _: &Tuple, _: &mut Collector) -> Result<()> {
            Ok(())
        }

        fn committed(&mut self, out: &mut Collector) -> Result<()> {
            let is_due = !self.0 && out.ending().is_some();
            (0..1000).filter(|_| is_due).for_each(|n| out.emit((n, 1, "")));
            Ok(())
        }

        fn cleanup(&mut self, out: &mut Collector) -> Result<()> {
            (0..1000).filter(|_| self.0).for_each(|n| out.emit((n, 1, "")));
            Ok(())
        }
    }

    for is_in_cleanup in [false, true] {
        let (mut topology, _store) = finite(10, 1);
        topology.bolt("tardy", move || EmitsLate(is_in_cleanup)).shuffle_grouping("a");
        add_sum(&mut topology, "tardy", 1);
        assert!(run_with_losses(&topology, 1).losses[0].contains("emit in `flush` instead"));
    }
}

#[test]
fn a_run_that_dies_before_its_last_commit_is_finished_by_the_next() {
    /// Publishes nothing.
    struct FailsToCommit(TwoPhase, &'static Flag);

    impl Bolt for FailsToCommit {
        fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
            self.0.execute(input, out)
        }

        fn checkpoint(&mut self, checkpoint: &mut Checkpoint, out: &mut Collector) -> Result<()> {
            self.0.checkpoint(checkpoint, out)
        }

        fn prepare(&mut self, _: &Context, _: &mut Collector) -> Result<()> {
            if self.1.get() { bail!("it is planted") } else { Ok(()) }
        }

        fn committed(&mut self, _: &mut Collector) -> Result<()> {
            self.1.set(true);
            bail!("it is planted")
        }
    }

    let (folder, copies, has_failed) = (TempDir::new().unwrap(), shared::<Published>(), shared::<Flag>());
    let spout = Replay::up_to(100).allowing(ENDLESS);
    let mut broken = spout.topology(&folder, 1);
    broken.config(INTERVAL, 3_600_000).config("gale.checkpoints", true);
    broken.bolt("copy", move || FailsToCommit(copies.sink()(), has_failed)).shuffle_grouping("a");
    let first = start(&broken, 1);
    wait_until(|| has_failed.get());
    drop(first);
    let mut topology = spout.topology(&folder, 1);
    add_copy(&mut topology, "a", copies);
    assert_eq!(run(&topology, 1).component("a").unwrap().counts.emitted, 0);
    assert_eq!(copies.len(), 100);
}

#[test]
fn a_bolt_that_never_lets_go_of_its_tuples_is_named() {
    let ((mut topology, _store), kept) = (finite(10, 1), shared::<Mutex<Vec<Held>>>());
    let hoard = move |_: &Context, input: &Tuple, out: &mut Collector| {
        kept.lock().unwrap().push(out.hold(input));
        Ok(())
    };
    topology.config(TIMEOUT, 0.05).bolt("hoard", step(hoard)).shuffle_grouping("a");
    add_sum(&mut topology, "hoard", 1);
    let cluster = start(&topology, 1);
    wait_until(|| {
        errors(&cluster.report(), "hoard").iter().any(|error| error.contains("settle them in `flush`"))
    });
}
