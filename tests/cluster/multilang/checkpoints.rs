//! Children in a checkpointed topology.

use super::*;
use crate::state::ledger::{Ledger, Numbers};

#[test]
fn what_a_bolts_child_emits_reaches_the_state_once_even_if_it_waits_for_ticks() {
    for class in ["Echo", "Hoarder"] {
        let ledger = Ledger::new([400, 1500, 1999]);
        let mut topology = ledger.topology("shell");
        topology.spout("numbers", || Numbers::below(2000));
        let mut shell = topology.bolt("shell", move || pystorm(class, "json").bolt());
        shell.config("topology.tick.tuple.freq.secs", 3600).shuffle_grouping("numbers");
        LocalCluster::run(&topology, PATIENCE).unwrap();
        ledger.wait_for(0..2000);
    }
}

#[test]
fn a_spouts_child_replays_what_a_rollback_fails() {
    let ledger = Ledger::new([0, 700, 1999]);
    let mut topology = ledger.topology("shell");
    topology.config("count", 2000).config("topology.max.spout.pending", 300);
    topology.spout("shell", || pystorm("Count", "json").spout());
    LocalCluster::run(&topology, PATIENCE).unwrap();
    assert!(ledger.seen().refusals.is_empty());
    assert!(BTreeSet::from_iter(&ledger.seen().committed).into_iter().copied().eq(0..2000));
}
