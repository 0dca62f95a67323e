//! The classes that every registry has.

mod connectors;
mod counters;
mod data;
mod joins;
mod log;
mod shell;
mod testing;
mod time;
mod windows;
mod words;

pub use self::connectors::missing_feature;
use crate::Registry;
use crate::definition::GroupingKind;
use crate::registry::Maker;

pub fn register(registry: &mut Registry) {
    connectors::register(registry);
    data::register(registry);
    joins::register(registry);
    shell::register(registry);
    testing::register(registry);
    windows::register(registry);
    registry.bolt("split-words-bolt", |()| words::SplitWords);
    registry
        .bolt("log-bolt", |()| log::LogBolt::default())
        .alias("org.apache.storm.flux.wrappers.bolts.LogInfoBolt");

    let partial_key = Maker::StandardGrouping(GroupingKind::PartialKey);
    registry.add::<()>("org.apache.storm.grouping.PartialKeyGrouping", partial_key).arguments(["fields"]);
    let shuffle = Maker::StandardGrouping(GroupingKind::Shuffle);
    registry
        .add::<()>("org.apache.storm.grouping.ShuffleGrouping", shuffle)
        .alias("org.apache.storm.grouping.LoadAwareShuffleGrouping");
}
