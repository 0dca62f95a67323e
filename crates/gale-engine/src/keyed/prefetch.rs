//! Asks memory for the entries of the next few keys together. In a large table nearly every lookup misses the
//! cache, and a bolt that waited for each in turn would spend most of its time so.

use smallvec::SmallVec;

use super::key::Key;
use super::snapshot::for_each_state;
use crate::Bolt;

/// How many keys are asked for at a time.
pub const KEYS_AHEAD: usize = 32;
/// A smaller table is mostly in the cache already.
pub(super) const LARGE_BYTES: usize = 4 << 20;

pub type Keys<'a> = SmallVec<[Key<'a>; KEYS_AHEAD]>;

/// Says whether the bolt has any state that is large enough for this to pay.
pub fn prefetch(bolt: &mut impl Bolt, keys: &[Key]) -> bool {
    let mut is_large = false;
    for_each_state(bolt, &mut |_, table| is_large |= table.prefetch(keys));
    is_large
}

#[inline(always)]
#[allow(unsafe_code, reason = "the standard library has no stable prefetch")]
pub(super) fn request<T>(entry: &T) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of::<T>().min(256)).step_by(64).chain([size_of::<T>() - 1]) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: a prefetch is a hint that reads nothing, and every x86-64 has it.
        unsafe { _mm_prefetch(std::ptr::from_ref(entry).cast::<i8>().wrapping_add(offset), _MM_HINT_T0) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = entry;
}
