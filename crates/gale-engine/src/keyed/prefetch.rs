//! Asks memory for the entries of the next few keys together. In a large table nearly every lookup misses the
//! cache, and a bolt that waited for each in turn would spend most of its time so.

use hashbrown::HashTable;
use smallvec::SmallVec;

use super::key::Key;
use super::snapshot::for_each_state;
use super::timers::Timers;
use crate::Bolt;

/// How many keys are asked for at a time.
pub const KEYS_AHEAD: usize = 32;
/// A smaller table is mostly in the cache already.
pub(super) const LARGE_BYTES: usize = 1 << 20;

pub type Keys<'a> = SmallVec<[Key<'a>; KEYS_AHEAD]>;

/// Says whether the bolt has any state that is large enough for this to pay. A new key is likely to get a timer.
pub fn prefetch(bolt: &mut dyn Bolt, keys: &[Key], timers: &[Timers]) -> bool {
    let (mut is_large, mut new) = (false, Keys::new());
    for_each_state(bolt, &mut |_, table| is_large |= table.prefetch(keys, &mut new));
    timers.iter().filter(|_| !new.is_empty()).for_each(|timers| timers.prefetch(&new));
    is_large
}

/// Guesses where a table will put new entries, from how hashbrown lays them out. A wrong guess costs only time.
pub(super) struct VacantBuckets<'a, T> {
    table: &'a HashTable<T>,
    /// The other buckets lie below it.
    first_bucket: *const T,
}

impl<'a, T> VacantBuckets<'a, T> {
    pub fn of(table: &'a HashTable<T>) -> Self {
        let any = table.iter_buckets().next().and_then(|index| Some((index, table.get_bucket(index)?)));
        let first_bucket =
            any.map_or(std::ptr::null(), |(index, entry)| std::ptr::from_ref(entry).wrapping_add(index));
        Self { table, first_bucket }
    }

    #[inline]
    pub fn request(&self, hash: u64) {
        let last = self.table.num_buckets() - 1;
        let mut buckets = (0..16).map(|step| (hash as usize).wrapping_add(step) & last);
        if let Some(vacant) = buckets.find(|&bucket| self.table.get_bucket(bucket).is_none()) {
            request(self.first_bucket.wrapping_sub(vacant));
        }
    }
}

#[inline(always)]
#[allow(unsafe_code, reason = "the standard library has no stable prefetch")]
pub(super) fn request<T>(entry: *const T) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of::<T>().min(256)).step_by(64).chain([size_of::<T>() - 1]) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: a prefetch is a hint that reads nothing, and every x86-64 has it.
        unsafe { _mm_prefetch(entry.cast::<i8>().wrapping_add(offset), _MM_HINT_T0) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = entry;
}
