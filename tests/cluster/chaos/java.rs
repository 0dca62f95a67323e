//! The same faults against jars.

use gale_tests::{wait_for, wait_until};

use super::*;
use crate::java::{start_numbers, submit};

fn chosen_faults() -> (Rng, Vec<Fault>) {
    let (mut random, count) = chosen_run(4);
    let faults = Vec::from_iter((0..count).map(|_| FAULTS[random.usize(..FAULTS.len())]));
    (random, faults)
}

#[test]
fn with_acks_nothing_is_missing() {
    let ((mut random, faults), mut cluster) = (chosen_faults(), start_cluster());
    let tally = start_numbers(&cluster, WORKERS);
    inject_in_pairs(&mut cluster, (NAME, "sink"), &faults, &mut random, || tally.wait_for_progress());
    settle(&cluster, NAME);
    cluster.write("stop", "");
    wait_until("the last acks", || (0..tally.sent.count()).all(|number| tally.acked.get(number) > 0));
    cluster.gale(["kill", NAME]).ok();
    let audit = tally.audit();
    assert_eq!((audit.lost, audit.acked_early), (0, 0), "{audit:?}");
}

#[test]
fn with_trident_sums_are_exact() {
    let ((mut random, faults), mut cluster) = (chosen_faults(), start_cluster());
    submit(&cluster, "TridentSum", WORKERS);
    let folder = cluster.path("");
    // The latest txid that all keys have, each of whose sums must be that of ten numbers a batch.
    let checked_txid = || {
        let txids = (0..4).map(|key| {
            let stored =
                u128::from_be_bytes(std::fs::read(folder.join(format!("sum-{key}"))).ok()?.try_into().ok()?);
            let (txid, sum) = ((stored >> 64) as u64, stored as u64);
            assert_eq!(sum, (0..10 * txid).sum::<u64>(), "key {key} at txid {txid}");
            Some(txid)
        });
        txids.min().flatten()
    };
    let wait_for_progress = || {
        let goal = wait_for("a first batch", checked_txid) + 3;
        wait_until("further batches", || checked_txid() >= Some(goal));
    };
    wait_for_progress();
    inject_in_pairs(&mut cluster, ("sum", "b-0-sum"), &faults, &mut random, wait_for_progress);
    settle(&cluster, "sum");
    wait_for_progress();
}
