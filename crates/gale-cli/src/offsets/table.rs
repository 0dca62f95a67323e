//! Offsets as tables.

use gale::kafka::{PartitionLag, PartitionMove};

pub fn lag(partitions: &[PartitionLag]) -> String {
    table("Lag", partitions.iter().map(|partition| (partition, partition.lag)))
}

pub fn moves(partitions: &[PartitionMove]) -> String {
    table("Moved_to", partitions.iter().map(|partition| (&partition.before, partition.moved_to)))
}

/// Each row comes with the figure of its last column.
fn table<'a>(last: &str, rows: impl Iterator<Item = (&'a PartitionLag, i64)> + Clone) -> String {
    let width = rows.clone().map(|(row, _)| row.topic.len()).fold(5, usize::max);
    let line = |[topic, partition, earliest, committed, end, last]: [&dyn std::fmt::Display; 6]| {
        format!("{topic:<width$} {partition:>9} {earliest:>12} {committed:>12} {end:>12} {last:>12}")
    };
    let heading = line([&"Topic", &"Partition", &"Earliest", &"Committed", &"End", &last]);
    let lines = rows.map(|(row, last)| {
        let committed = row.committed.map_or("-".to_owned(), |offset| offset.to_string());
        line([&row.topic, &row.partition, &row.earliest, &committed, &row.end, &last])
    });
    Vec::from_iter([heading].into_iter().chain(lines)).join("\n")
}
