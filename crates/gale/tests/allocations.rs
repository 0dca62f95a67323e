//! The tuple path allocates nothing per tuple. It is a binary of its own, because it counts every thread.
#![allow(unsafe_code, reason = "counting allocations takes a global allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use gale::LocalCluster;
use gale::prelude::*;

static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);

struct Counting;

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        // SAFETY: as the caller promised.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as the caller promised.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const WORDS: [&str; 4] = ["how", "the", "wind", "blows"];

fn split(input: &Tuple, out: &mut Collector) -> Result<()> {
    input.get::<&str>("words")?.split(' ').for_each(|word| out.emit((word,)));
    Ok(())
}

fn check(input: &Tuple, _: &mut Collector) -> Result<()> {
    assert!(WORDS.contains(&input.get("word")?));
    Ok(())
}

/// Counts a whole run, with its start and end.
fn allocations(sentences: u64, workers: usize) -> u64 {
    let mut topology = TopologyBuilder::new("allocations");
    topology
        .spout_from("sentences", ["words", "n"], move || (0..sentences).map(|n| ("how the wind blows", n)));
    topology.bolt_fn("split", ["word"], split).parallelism(2).shuffle_grouping("sentences");
    topology.bolt_fn("check", [], check).parallelism(2).fields_grouping("split", ["word"]);
    let before = ALLOCATIONS.load(Relaxed);
    let report = LocalCluster::start_on(&topology, workers).unwrap().wait(Duration::from_secs(120)).unwrap();
    assert_eq!(report.component("check").unwrap().counts.acked, sentences * 4);
    ALLOCATIONS.load(Relaxed) - before
}

#[test]
fn five_million_more_tuples_cost_next_to_no_allocations() {
    for workers in [1, 3] {
        let extra = allocations(1_200_000, workers).saturating_sub(allocations(200_000, workers));
        // The pool of buffers grows until it has met the longest queues; that is all.
        assert!(extra < 1000, "{extra} allocations on {workers} workers");
    }
}
