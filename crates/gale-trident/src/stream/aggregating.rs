//! The operations that sum up one batch.

use super::step::per_batch;
use super::{Grouped, Stream};
use crate::aggregate::step::{Aggregating, WhenEmpty};
use crate::aggregate::stock::FirstN;
use crate::{Aggregation, Aggregator};

impl Stream {
    /// Aggregates each task's part of each batch, even an empty one. Only the aggregate's fields remain.
    pub fn partition_aggregate(&self, aggregation: Aggregation) -> Self {
        self.aggregating("partition_aggregate", &[], aggregation, WhenEmpty::All)
    }

    /// Aggregates each whole batch, even an empty one. Only the aggregate's fields remain.
    pub fn aggregate(&self, aggregation: Aggregation) -> Self {
        let (stream, rest) =
            if self.is_gathered { (self.clone(), aggregation) } else { self.combined(&[], aggregation) };
        stream.gathered().aggregating("aggregate", &[], rest, WhenEmpty::Chosen)
    }

    /// The tuple with the least value of a field, in each task's part of each batch.
    pub fn min_by(&self, field: &str) -> Self {
        self.first(1, field, false)
    }

    /// The tuple with the greatest value of a field, in each task's part of each batch.
    pub fn max_by(&self, field: &str) -> Self {
        self.first(1, field, true)
    }

    /// The tuples of each whole batch with the least values of a field, in order.
    pub fn smallest(&self, count: usize, field: &str) -> Self {
        self.first(count, field, false).gathered().first(count, field, false)
    }

    /// The tuples of each whole batch with the greatest values of a field, in order.
    pub fn largest(&self, count: usize, field: &str) -> Self {
        self.first(count, field, true).gathered().first(count, field, true)
    }

    fn first(&self, count: usize, field: &str, is_descending: bool) -> Self {
        let first = FirstN { count, position: self.position("first_n", &field.to_owned()), is_descending };
        self.aggregating("first_n", &[], first.named(self.fields()), WhenEmpty::None)
    }

    /// Does what can be done before the network. Returns the result, and what is left to do to it.
    fn combined(&self, key: &[String], aggregation: Aggregation) -> (Self, Aggregation) {
        match aggregation.merging(key.len()) {
            Some(rest) => (self.partial(key, aggregation), rest),
            None => (self.clone(), aggregation),
        }
    }

    pub(super) fn partial(&self, key: &[String], aggregation: Aggregation) -> Self {
        self.aggregating("combine", key, aggregation, WhenEmpty::None)
    }

    fn aggregating(
        &self,
        label: &'static str,
        key: &[String],
        aggregation: Aggregation,
        when_empty: WhenEmpty,
    ) -> Self {
        let (picker, fields) = (self.picker("group_by", key), [key, &aggregation.fields].concat());
        self.then(
            label,
            fields,
            per_batch(move || Aggregating::new(picker.clone(), &aggregation, when_empty)),
        )
    }
}

impl Grouped {
    /// Aggregates each key's tuples in each batch. The result has the key's fields, and then the aggregate's.
    pub fn aggregate(&self, aggregation: Aggregation) -> Stream {
        let (stream, rest) = self.stream.combined(&self.key, aggregation);
        stream.partition_by(&self.key).aggregating("aggregate", &self.key, rest, WhenEmpty::None)
    }
}
