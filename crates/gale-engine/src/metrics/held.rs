//! How many tuples a bolt holds, and whether it has held any for too long.
//!
//! New tuples count in one of two groups. Once the other is empty the two change places, so a group that stays
//! occupied has only old tuples, and no tuple needs a clock.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

#[derive(Default)]
pub struct HeldTuples {
    groups: [AtomicUsize; 2],
    open_group: AtomicBool,
    swapped: Mutex<Option<Instant>>,
}

impl HeldTuples {
    /// Returns the group to remove it from.
    #[inline]
    pub fn add(&self) -> bool {
        let group = self.open_group.load(Relaxed);
        self.groups[usize::from(group)].fetch_add(1, SeqCst);
        group
    }

    #[inline]
    pub fn remove(&self, group: bool) {
        self.groups[usize::from(group)].fetch_sub(1, SeqCst);
    }

    pub fn count(&self) -> usize {
        self.groups.iter().map(|group| group.load(SeqCst)).sum()
    }

    /// How many are known to have been held for this long. Call it now and then.
    pub fn older_than(&self, age: Duration, now: Instant) -> usize {
        let (mut swapped, closed) = (self.swapped.lock(), !self.open_group.load(Relaxed));
        let old = self.groups[usize::from(closed)].load(SeqCst);
        if old == 0 {
            self.open_group.store(closed, Relaxed);
            *swapped = Some(now);
        }
        if swapped.is_some_and(|time| now - time >= age) { old } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_flow_is_never_old_and_one_forgotten_tuple_is() {
        let (held, start, age) = (HeldTuples::default(), Instant::now(), Duration::from_secs(5));
        let mut flow = std::collections::VecDeque::from_iter([held.add(), held.add(), held.add()]);
        let mut step = |secs| {
            flow.push_back(held.add());
            held.remove(flow.pop_front().unwrap());
            held.older_than(age, start + Duration::from_secs(secs))
        };
        assert_eq!((0..50).map(&mut step).max(), Some(0));
        held.add();
        assert_eq!((50..65).map(&mut step).last(), Some(1));
        assert_eq!(held.count(), 4);
    }
}
