//! Which topics a spout reads, and which of its tasks reads each partition.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Context as _, Result, bail, ensure};
use gale_model::value::{Encoded, Values};
use regex_lite::Regex;

/// One partition of a topic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Partition {
    pub topic: String,
    pub number: i32,
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "partition {} of `{}`", self.number, self.topic)
    }
}

pub enum Topics {
    Named(BTreeSet<String>),
    Matching { pattern: String, whole: Regex },
}

impl Topics {
    pub fn new(names: &[String], pattern: Option<&str>) -> Result<Self> {
        match (names, pattern) {
            ([], None) => bail!("set `topics` or `pattern`"),
            ([_, ..], Some(_)) => bail!("set `topics` or `pattern`, but not both"),
            (names, None) => {
                names.iter().try_for_each(|name| check_topic_name(name))?;
                Ok(Self::Named(names.iter().cloned().collect()))
            }
            (_, Some(pattern)) => {
                // Alone first, since brackets round `a)|(b` would make it pass.
                let whole = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
                let whole =
                    whole.with_context(|| format!("the pattern `{pattern}` is no regular expression"))?;
                Ok(Self::Matching { pattern: pattern.to_owned(), whole })
            }
        }
    }

    /// Kafka's own topics, such as `__consumer_offsets`, are read only by name.
    pub fn includes(&self, topic: &str) -> bool {
        match self {
            Self::Named(names) => names.contains(topic),
            Self::Matching { whole, .. } => !topic.starts_with("__") && whole.is_match(topic),
        }
    }

    /// The index of the task that reads a partition.
    ///
    /// Each topic's partitions go round the tasks from a start of its own. Nothing depends on which other
    /// partitions exist, so new ones move none, and tasks need not agree on when they saw them.
    pub fn reader(&self, partition: &Partition, tasks: usize) -> usize {
        let start = match self {
            Self::Named(names) => {
                names.iter().take_while(|&name| *name < partition.topic).count() * tasks / names.len()
            }
            Self::Matching { .. } => {
                let hash = (&partition.topic,).to_row(&mut Vec::new()).map_or(0, |row| row.key_hash(&[0]));
                (hash % tasks as u64) as usize
            }
        };
        (start + partition.number as usize) % tasks
    }
}

pub fn check_topic_name(name: &str) -> Result<()> {
    let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    ensure!(
        (1..=249).contains(&name.len()) && name.bytes().all(is_legal) && name != "." && name != "..",
        "{:?} is no topic name: Kafka allows 1 to 249 letters, digits, dots, underscores and hyphens",
        &name[..name.floor_char_boundary(260)]
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loads(topics: &Topics, names: &[String], partitions: i32, tasks: usize) -> Vec<usize> {
        let mut loads = vec![0; tasks];
        for (topic, number) in names.iter().flat_map(|name| (0..partitions).map(move |n| (name.clone(), n))) {
            loads[topics.reader(&Partition { topic, number }, tasks)] += 1;
        }
        loads
    }

    #[test]
    fn partitions_are_spread_evenly() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let names = Vec::from_iter((0..random.usize(1..7)).map(|_| format!("t{}", random.u64(..))));
            let (partitions, tasks) = (random.i32(1..30), random.usize(1..20));
            let named = Topics::new(&names, None).unwrap();
            let matching = Topics::new(&[], Some("t.*")).unwrap();
            for (topics, names) in [(named, &names[..]), (matching, &names[..1])] {
                let loads = loads(&topics, names, partitions, tasks);
                let spread = loads.iter().max().unwrap() - loads.iter().min().unwrap();
                assert!(spread <= 1, "seed {seed}: {loads:?}");
            }
        }
    }

    #[test]
    fn a_pattern_matches_whole_names_and_none_of_kafkas_own() {
        let topics = Topics::new(&[], Some("a|.*s")).unwrap();
        let included = ["a", "ab", "logs", "logs2", "__consumer_offsets"].map(|name| topics.includes(name));
        assert_eq!(included, [true, false, true, false, false]);
        assert!(Topics::new(&[], Some("a)|(b")).is_err());
    }
}
