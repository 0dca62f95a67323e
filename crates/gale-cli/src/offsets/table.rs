//! Offsets as tables.

use gale_kafka::{PartitionLag, PartitionMove};

use crate::show;

pub fn lag(partitions: &[PartitionLag]) -> String {
    table("Lag", partitions.iter().map(|partition| (partition, partition.lag)))
}

pub fn moves(partitions: &[PartitionMove]) -> String {
    table("Moved_to", partitions.iter().map(|partition| (&partition.before, partition.moved_to)))
}

/// Each row comes with the figure of its last column.
fn table<'a>(last: &str, rows: impl Iterator<Item = (&'a PartitionLag, i64)>) -> String {
    let rows = rows.map(|(row, last)| {
        let committed = row.committed.map_or("-".to_owned(), |offset| offset.to_string());
        show::cells([&row.topic, &row.partition, &row.earliest, &committed, &row.end, &last])
    });
    show::table(["Topic", "Partition", "Earliest", "Committed", "End", last], 1.., rows)
}
