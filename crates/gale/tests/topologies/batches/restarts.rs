use gale::prelude::*;
use gale::trident::*;

use crate::support::*;

/// The numbers below 20, one in each batch. It panics once, as it plans the tenth.
#[derive(Clone, Copy)]
struct PanicsOnce {
    has_panicked: &'static Flag,
    largest_size: &'static Counter,
}

impl BatchSpout for PanicsOnce {
    type Plan = u64;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n"]).config("topology.spout.max.batch.size", 7);
    }

    fn guarantee(&self) -> Guarantee {
        Guarantee::Transactional
    }

    fn plan(&mut self, previous: Option<&u64>, size: usize) -> Result<Next<u64>> {
        let plan = previous.map_or(0, |previous| previous + 1);
        self.largest_size.raise_to(size as u64);
        assert!(plan != 9 || self.has_panicked.set(true), "a planned panic");
        Ok(if plan == 20 { Next::Ended } else { Next::Ready { plan, tuples: 1 } })
    }

    fn emit(&mut self, plan: &u64, out: &mut Emitter) -> Result<()> {
        out.emit((plan,));
        Ok(())
    }
}

#[test]
fn a_coordinator_has_its_spouts_settings_and_keeps_its_progress_through_a_panic_without_a_store() {
    let (trident, memory) = (Trident::new("test"), Memory::new());
    let spout = PanicsOnce { has_panicked: shared(), largest_size: shared() };
    let numbers = trident.stream("numbers", move || spout);
    numbers.persistent_aggregate(Map::opaque(memory.clone()), Count, "count");
    run_with_losses(&trident.build().unwrap(), 1);
    assert_eq!((memory.get(()), spout.largest_size.get()), (Some(20), 7));
}
