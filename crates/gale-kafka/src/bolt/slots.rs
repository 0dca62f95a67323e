//! Numbered slots for the tuples whose records are under way.

/// Slots are handed out in rotation, and so in order of memory. Kafka confirms by partition, so a free list would soon
/// be shuffled, and each use of it a cache miss.
pub struct Slots<T> {
    slots: Vec<Option<T>>,
    next: usize,
    len: usize,
}

impl<T> Slots<T> {
    pub fn new() -> Self {
        Self { slots: Vec::new(), next: 0, len: 0 }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn insert(&mut self, item: T) -> usize {
        while self.slots.get(self.next).is_some_and(Option::is_some) {
            self.next += 1;
        }
        if self.next == self.slots.len() {
            // Wrap around only if a quarter of the slots are free. Otherwise the search costs more than growing.
            if 4 * self.len < 3 * self.slots.len() {
                self.next = self.slots.iter().position(Option::is_none).expect("some place is free");
            } else {
                self.slots.push(None);
            }
        }
        self.slots[self.next] = Some(item);
        self.len += 1;
        self.next
    }

    #[inline]
    pub fn remove(&mut self, slot: usize) -> Option<T> {
        self.slots[slot].take().inspect(|_| self.len -= 1)
    }

    pub fn get(&self, slot: usize) -> Option<&T> {
        self.slots[slot].as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.slots.iter().flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_each_item_and_stays_small() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut slots, mut held, mut most) = (Slots::new(), Vec::new(), 0);
            for item in 0..2000 {
                if held.is_empty() || random.bool() {
                    held.push((slots.insert(item), item));
                } else {
                    let (slot, item) = held.swap_remove(random.usize(..held.len()));
                    assert_eq!([slots.remove(slot), slots.remove(slot)], [Some(item), None], "seed {seed}");
                }
                most = most.max(held.len());
                assert_eq!([slots.len(), slots.iter().count()], [held.len(); 2], "seed {seed}");
                assert!(slots.slots.len() <= most * 4 / 3 + 1, "seed {seed}");
            }
        }
    }
}
