//! A keyed count and an event-time window, under the same faults and through three rescales.

use std::time::Instant;

use gale_tests::wait_until;

use super::{FAULTS, WORKERS, chosen_run, inject_in_pairs, settle, start_cluster};
use crate::state::job::{Job, NAME, rescale};

#[test]
fn results_equal_those_of_a_run_without_faults() {
    let (mut random, count) = chosen_run(8);
    let faults = Vec::from_iter((0..count).map(|_| FAULTS[random.usize(..FAULTS.len())]));
    let (mut cluster, started) = (start_cluster(), Instant::now());
    let job = Job::start(&cluster, WORKERS, &[]);
    for (quarter, executors) in [Some(2), Some(5), Some(3), None].into_iter().enumerate() {
        let faults = &faults[faults.len() * quarter / 4..faults.len() * (quarter + 1) / 4];
        inject_in_pairs(&mut cluster, (NAME, "visits"), faults, &mut random, || job.wait_for_progress());
        if let Some(executors) = executors {
            println!("at {:.0?}: rescale to {executors}", started.elapsed());
            // A rescale is refused until the cluster has got over the last fault.
            wait_until("the rescale", || rescale(&cluster, executors).status.success());
            cluster
                .wait_for(NAME, "the new executors", |topology| topology["executors"] == 3 * executors + 1);
            job.wait_for_progress();
        }
    }
    settle(&cluster, NAME);
    job.finish(&cluster);
    println!("{count} faults and 3 rescales in {:.0?}", started.elapsed());
}
