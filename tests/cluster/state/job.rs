//! Running the topology of `state-topology.rs`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use gale::state::Clock;
use gale_tests::events::{PARTITIONS, available, model, publish};
use gale_tests::{Cluster, Outcome, binary, wait_until};

pub const NAME: &str = "state";

pub struct Job {
    folder: PathBuf,
    start_ms: i64,
    workers: usize,
}

impl Job {
    /// Submits it, and returns once a checkpoint has results.
    pub fn start(cluster: &Cluster, workers: usize, options: &[&str]) -> Self {
        let job = Self { folder: cluster.path(""), start_ms: Clock::now(), workers };
        assert!(!job.submit(cluster, options).stderr.contains("warning"));
        job.wait_for_progress();
        fs::write(job.folder.join("opens"), "").unwrap();
        job
    }

    #[track_caller]
    pub fn submit(&self, cluster: &Cluster, options: &[&str]) -> Outcome {
        let store = format!("gale.state.store={}", self.store().display());
        let mut command =
            cluster.command(["submit", "-c", &store, "-c", &format!("topology.workers={}", self.workers)]);
        command.args(options).arg(binary("state-topology")).args(["--", &self.start_ms.to_string()]);
        let outcome = cluster.spawn(command).finish();
        assert!(outcome.status.success(), "{outcome:#?}");
        outcome
    }

    pub fn store(&self) -> PathBuf {
        self.folder.join("store")
    }

    fn numbers(&self, file: &str) -> Vec<u64> {
        let text = fs::read_to_string(self.folder.join(file)).unwrap_or_default();
        text.lines().map(|line| line.parse().unwrap()).collect()
    }

    /// How many events were in the checkpoint at each restore since the start.
    pub fn restores(&self) -> Vec<u64> {
        self.numbers("opens")
    }

    /// Waits for a checkpoint that has more results.
    #[track_caller]
    pub fn wait_for_progress(&self) {
        let before = self.numbers("progress");
        wait_until("a checkpoint with more results", || self.numbers("progress") > before);
    }

    /// Has a bolt fail one tuple.
    pub fn roll_back(&self, cause: &str) {
        let before = self.restores().len();
        publish(&self.folder.join("fail"), cause).unwrap();
        wait_until("a rollback", || self.restores().len() > before);
    }

    /// Runs the closure while a bolt hangs.
    pub fn hanging(&self, meanwhile: impl FnOnce()) {
        fs::write(self.folder.join("hang"), "").unwrap();
        meanwhile();
        fs::remove_file(self.folder.join("hang")).unwrap();
    }

    /// Ends its input, and checks its results against a run without faults and against the model.
    #[track_caller]
    pub fn finish(&self, cluster: &Cluster) {
        publish(&self.folder.join("length"), "").unwrap();
        let length = available(self.start_ms);
        publish(&self.folder.join("length"), &length.to_string()).unwrap();
        cluster.wait_until_empty();
        // The source would give the same again, so only this shows that the state was not lost on the way.
        assert!(!self.restores().contains(&0), "it started afresh: {:?}", self.restores());

        let calm = cluster.path("calm");
        fs::create_dir(&calm).unwrap();
        fs::write(calm.join("length"), length.to_string()).unwrap();
        let mut command = Command::new("env");
        command.arg("--chdir").arg(&calm).arg(binary("state-topology")).arg(self.start_ms.to_string());
        cluster.spawn(command).finish().ok();

        let expected = model(self.start_ms, length);
        for (run, folder) in [("without faults", &calm), ("under test", &self.folder)] {
            let text = fs::read_to_string(folder.join("results")).unwrap();
            let mut results = Vec::from_iter(text.lines());
            results.sort_unstable();
            let wrong = results.iter().zip(&expected).find(|(result, expected)| result != expected);
            assert_eq!((wrong, results.len()), (None, expected.len()), "the run {run}");
        }
        let (events, restores) = (length * PARTITIONS, self.restores().len());
        println!("{events} events, {restores} restores, and all {} results right, each once", expected.len());
    }
}

/// Gives every component but the last so many executors.
pub fn rescale(cluster: &Cluster, executors: usize) -> Outcome {
    let sizes = ["events", "visits", "windows"].map(|id| format!("--executor={id}={executors}"));
    cluster.gale(["rebalance", NAME].into_iter().chain(sizes.iter().map(String::as_str)))
}
