//! A Kafka spout's offsets in a checkpoint, and in Trident's progress.

use std::sync::mpsc;

use gale::LocalCluster;
use gale::kafka::{KafkaBatchSpout, KafkaSpout, KafkaSpoutOptions, RecordField};
use gale::trident::Partitioned;
use gale_tests::{Cluster, PATIENCE, sorted};

use super::job::{read_batches, start_spout};
use super::sample::sample_folders;
use crate::kafka::client::Topic;

fn start(folder: &Cluster, options: KafkaSpoutOptions) -> (LocalCluster, mpsc::Receiver<String>) {
    let options = KafkaSpoutOptions { fields: vec![RecordField::Value], ..options };
    start_spout(folder, "kafka", move || KafkaSpout::new(options.clone()))
}

#[test]
fn a_spout_reads_on_from_its_checkpoint() {
    let topic = Topic::new("sample", 3);
    topic.write(0..10);
    let folders = sample_folders("kafka", &["state"], |folder| {
        // Another group, so that only the checkpoint tells the next run where to start.
        let (cluster, lines) = start(folder, KafkaSpoutOptions { group: "writer".into(), ..topic.spout() });
        (0..10).for_each(|_| drop(lines.recv_timeout(PATIENCE).unwrap()));
        cluster.kill(PATIENCE).unwrap();
    });
    topic.write(10..20);
    for folder in folders {
        let (cluster, lines) = start(&folder, topic.backfill());
        cluster.wait(PATIENCE).unwrap();
        let lines = sorted(lines.try_iter());
        assert_eq!(lines, Vec::from_iter((10..20).map(|number| format!("kafka [\"{number}\"]"))));
    }
}

/// Reads a topic to its end in batches, and returns the values.
fn read_in_batches(folder: &Cluster, options: KafkaSpoutOptions) -> Vec<u64> {
    let spout = move || Partitioned::opaque(KafkaBatchSpout::new(options.clone()));
    sorted(read_batches(folder, "kafka", "value", spout).iter().map(|value| value.parse().unwrap()))
}

#[test]
fn trident_reads_on_from_its_progress() {
    let topic = Topic::new("batch-sample", 3);
    topic.write(0..10);
    let folders = sample_folders("kafka-progress", &["state"], |folder| {
        read_in_batches(folder, KafkaSpoutOptions { group: "writer".into(), ..topic.backfill() });
    });
    topic.write(10..20);
    for folder in folders {
        assert_eq!(read_in_batches(&folder, topic.backfill()), Vec::from_iter(10..20));
    }
}
