//! A Kafka spout's offsets in a checkpoint, and in Trident's progress.

use std::sync::mpsc;

use gale::LocalCluster;
use gale::kafka::{KafkaBatchSpout, KafkaSpout, KafkaSpoutOptions, RecordField};
use gale::prelude::*;
use gale::trident::{Partitioned, Trident};
use gale_tests::{Cluster, PATIENCE};

use super::job::Lines;
use super::sample::samples;
use crate::kafka::client::Topic;

fn start(folder: &Cluster, options: KafkaSpoutOptions) -> (LocalCluster, mpsc::Receiver<String>) {
    let (mut topology, (sender, lines)) = (TopologyBuilder::new("sample"), mpsc::channel());
    let options = KafkaSpoutOptions { fields: vec![RecordField::Value], ..options };
    topology.config("gale.checkpoints", true).config("gale.state.store", "state");
    topology.spout("kafka", move || KafkaSpout::new(options.clone())).parallelism(2);
    topology.bolt("lines", move || Lines(sender.clone())).shuffle_grouping("kafka");
    (LocalCluster::start_from(&topology, 1, &folder.path("")).unwrap(), lines)
}

#[test]
fn a_spout_reads_on_from_its_checkpoint() {
    let topic = Topic::new("sample", 3);
    topic.write(0..10);
    let samples = samples("kafka", |sample| {
        let folder = Cluster::plan(0, 0);
        // Another group, so that only the checkpoint tells the next run where to start.
        let (cluster, lines) = start(&folder, KafkaSpoutOptions { group: "writer".into(), ..topic.spout() });
        (0..10).for_each(|_| drop(lines.recv_timeout(PATIENCE).unwrap()));
        cluster.kill(PATIENCE).unwrap();
        sample.save(&folder, &["state"], &[]);
    });
    topic.write(10..20);
    for sample in samples {
        let folder = sample.unpack();
        let (cluster, lines) = start(&folder, topic.backfill());
        cluster.wait(PATIENCE).unwrap();
        let mut lines = Vec::from_iter(lines.try_iter());
        lines.sort();
        assert_eq!(lines, Vec::from_iter((10..20).map(|number| format!("kafka [\"{number}\"]"))));
    }
}

/// Reads a topic to its end in batches, and returns the values.
fn read_in_batches(folder: &Cluster, options: KafkaSpoutOptions) -> Vec<u64> {
    let (trident, (sender, values)) = (Trident::new("sample"), mpsc::channel());
    let stream = trident.stream("kafka", move || Partitioned::opaque(KafkaBatchSpout::new(options.clone())));
    stream.peek(move |input| Ok(sender.send(input.get::<&str>("value")?.parse()?)?));
    let mut topology = trident.build().unwrap();
    topology.config("gale.state.store", "state");
    LocalCluster::start_from(&topology, 1, &folder.path("")).unwrap().wait(PATIENCE).unwrap();
    let mut values = Vec::from_iter(values.try_iter());
    values.sort_unstable();
    values
}

#[test]
fn trident_reads_on_from_its_progress() {
    let topic = Topic::new("batch-sample", 3);
    topic.write(0..10);
    let samples = samples("kafka-progress", |sample| {
        let folder = Cluster::plan(0, 0);
        read_in_batches(&folder, KafkaSpoutOptions { group: "writer".into(), ..topic.backfill() });
        sample.save(&folder, &["state"], &[]);
    });
    topic.write(10..20);
    for sample in samples {
        assert_eq!(read_in_batches(&sample.unpack(), topic.backfill()), Vec::from_iter(10..20));
    }
}
