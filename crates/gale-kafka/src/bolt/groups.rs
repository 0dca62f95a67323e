//! Foresees each record's partition, so that the client gets a partition's records one after another.
//!
//! The client allocates records as they come, and walks through each partition's list several times. With
//! partitions interleaved, every step is a cache miss. The client still chooses the partition, and records
//! with one key always share a group, so a wrong guess never changes their place or order.

use std::num::NonZero;

use crate::native::java_partition;

pub struct Groups {
    /// Of the bolt's only topic, if it is partitioned as in Java.
    pub partitions: Option<NonZero<i32>>,
}

impl Groups {
    #[inline]
    pub fn of(&self, key: Option<&[u8]>) -> i32 {
        key.zip(self.partitions).map_or(0, |(key, partitions)| java_partition(key, partitions))
    }

    /// Stops guessing once the topic has grown, so that each partition keeps the order of arrival.
    pub fn compare(&mut self, key: &[u8], partition: i32) {
        self.partitions.take_if(|partitions| java_partition(key, *partitions) != partition);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wrong_guess_puts_all_records_in_one_group() {
        let mut groups = Groups { partitions: NonZero::new(1000) };
        // Java's murmur2 of this key is -790332482.
        let key = b"foobar";
        groups.compare(key, 166);
        assert_eq!([groups.of(Some(key)), groups.of(None)], [166, 0]);
        groups.compare(key, 1166);
        assert_eq!(groups.of(Some(key)), 0);
    }
}
