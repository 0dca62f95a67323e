use gale::prelude::*;
use gale::trident::*;

use super::run_trident;
use crate::support::*;

/// One partition of the numbers below 100, whose "latest" position moves on each time that it is asked for.
#[derive(Clone, Copy)]
struct MovingStart {
    latest: &'static Counter,
    is_declared: bool,
}

impl PartitionedSpout for MovingStart {
    type Position = u64;

    fn declare(&self, streams: &mut Streams) {
        if self.is_declared {
            streams.declare(["n"]);
        }
    }

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec!["only".into()])
    }

    fn start(&mut self, _: &str) -> Result<u64> {
        Ok(self.latest.add())
    }

    fn plan(&mut self, _: &str, from: &u64, _: usize) -> Result<Next<u64>> {
        Ok(if *from == 100 { Next::Ended } else { Next::Ready { plan: 100, tuples: 100 - *from as usize } })
    }

    fn emit(&mut self, _: &str, from: &u64, to: &u64, out: &mut Emitter) -> Result<()> {
        anyhow::ensure!(out.batch().is_replay(), "a planned failure");
        (*from..*to).for_each(|n| out.emit((n,)));
        Ok(())
    }
}

#[test]
fn an_opaque_replay_starts_a_new_partition_where_the_failed_attempt_did() {
    let (trident, memory) = (Trident::new("test"), Memory::new());
    let spout = MovingStart { latest: shared(), is_declared: true };
    let numbers = trident.stream("numbers", move || Partitioned::opaque(spout));
    numbers.persistent_aggregate(Map::opaque(memory.clone()), Count, "count");
    run_trident(&trident, 1);
    assert_eq!(memory.get(()), Some(100));
}

#[test]
fn a_spout_that_declares_nothing_is_refused() {
    let trident = Trident::new("test");
    trident.stream("numbers", || Partitioned::opaque(MovingStart { latest: shared(), is_declared: false }));
    assert!(trident.build().err().unwrap().to_string().contains("`numbers` must declare the fields"));
}
