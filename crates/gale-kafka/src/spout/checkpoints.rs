//! A task's offsets in a checkpointed topology: those that it was restored to, those that it saves, and those
//! that are safe to commit to the group.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::offset_manager::Progresses;
use super::positions::{Progress, new_move};
use crate::commit::Commit;
use crate::topics::{Partition, Topics};

const VERSION: u32 = 1;
/// A partition that is not listed keeps its offset for as long as Kafka keeps a group's offsets.
const ABSENCE_MS: i64 = 7 * 86_400_000;

/// One task's part of a checkpoint.
#[derive(Debug, Serialize, Deserialize)]
pub struct Saved {
    version: u32,
    topology_id: String,
    /// Whether the task had an offset for each of its partitions, so that any other partition is new.
    is_whole: bool,
    partitions: Vec<SavedOffset>,
}

#[derive(Debug, Serialize, Deserialize)]
struct SavedOffset {
    topic: String,
    partition: i32,
    next: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    moved: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    end: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    absent_since_ms: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    topic_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    epoch: Option<i32>,
}

#[derive(Clone, Default)]
pub struct Checkpoints {
    topology_id: String,
    /// The offsets in the latest checkpoint that is known to be durable.
    pub durable: Progresses,
    /// The offsets in the checkpoint that is under way.
    pending: Option<Progresses>,
    /// Partitions that are no longer listed, and since when. They may only be hidden from this client.
    absent: BTreeMap<Partition, (Progress, i64)>,
    /// The topics of which the restored checkpoint had every partition. `None` if some task lacked an offset.
    whole_topics: Option<BTreeSet<String>>,
    pub has_every_start: bool,
}

impl Checkpoints {
    /// Takes this task's partitions out of what all tasks saved, however many those were.
    pub fn restore(
        saved: Vec<Saved>,
        topology_id: &str,
        topics: &Topics,
        (index, tasks): (usize, usize),
    ) -> Result<Self> {
        let is_whole = !saved.is_empty() && saved.iter().all(|task| task.is_whole);
        let mut restored = Self {
            topology_id: topology_id.to_owned(),
            whole_topics: is_whole.then(BTreeSet::new),
            has_every_start: is_whole,
            ..Self::default()
        };
        for task in saved {
            let version = task.version;
            ensure!(
                version == VERSION,
                "the checkpoint has offsets of version {version}, which needs a newer Gale"
            );
            for SavedOffset {
                topic,
                partition: number,
                next,
                moved,
                end,
                absent_since_ms,
                topic_id,
                epoch,
            } in task.partitions
            {
                restored.whole_topics.iter_mut().for_each(|known| _ = known.insert(topic.clone()));
                let partition = Partition { topic, number };
                if !topics.includes(&partition.topic) || topics.reader(&partition, tasks) != index {
                    continue;
                }
                // An end offset from `stop_at_end` holds only for the run that chose it.
                let end = end.filter(|_| task.topology_id == topology_id);
                let progress = Progress { next, moved, end, refused: None, topic_id, epoch };
                match absent_since_ms {
                    Some(since) => _ = restored.absent.insert(partition, (progress, since)),
                    None => _ = restored.durable.insert(partition, progress),
                }
            }
        }
        Ok(restored)
    }

    pub fn save(&mut self, progress: Progresses, now_ms: i64) -> Saved {
        self.absent.retain(|partition, (_, since)| {
            !progress.contains_key(partition) && now_ms - *since < ABSENCE_MS
        });
        let position = |partition: &Partition, progress: &Progress, absent_since_ms| SavedOffset {
            topic: partition.topic.clone(),
            partition: partition.number,
            next: progress.next,
            moved: progress.moved.clone(),
            end: progress.end,
            absent_since_ms,
            topic_id: progress.topic_id.clone(),
            epoch: progress.epoch,
        };
        let listed = progress.iter().map(|(partition, progress)| position(partition, progress, None));
        let absent =
            self.absent.iter().map(|(partition, (last, since))| position(partition, last, Some(*since)));
        let partitions = listed.chain(absent).collect();
        self.pending = Some(progress);
        let topology_id = self.topology_id.clone();
        Saved { version: VERSION, topology_id, is_whole: self.has_every_start, partitions }
    }

    pub fn committed(&mut self) {
        if let Some(pending) = self.pending.take() {
            self.durable = pending;
        }
    }

    pub fn note_absence(&mut self, partition: &Partition, last: Progress, now_ms: i64) {
        for positions in self.pending.iter_mut().chain([&mut self.durable]) {
            positions.remove(partition);
        }
        self.absent.insert(partition.clone(), (last, now_ms));
    }

    /// Where a partition that is listed again was left. Kafka deletes a topic's commits with it, so without a
    /// commit this is a new partition of the same name.
    pub fn left_at(&self, partition: &Partition, stored: Option<&Commit>) -> Option<&Progress> {
        stored.and(self.absent.get(partition)).map(|(progress, _)| progress)
    }

    /// Whether a partition without an offset was created since the checkpoint, so that the state has none of its
    /// records.
    pub fn is_new(&self, partition: &Partition, topics: &Topics) -> bool {
        let is_covered = |known: &BTreeSet<String>| {
            known.contains(&partition.topic) || matches!(topics, Topics::Matching { .. })
        };
        self.absent.contains_key(partition) || self.whole_topics.as_ref().is_some_and(is_covered)
    }

    /// The offset that is safe to commit. An operator's move is not overwritten until a checkpoint has followed it, or
    /// a rollback would undo it.
    pub fn to_commit<'a>(
        &'a self,
        partition: &Partition,
        stored: Option<&Commit>,
        first_start: Option<&'a Progress>,
    ) -> Option<&'a Progress> {
        match self.durable.get(partition) {
            Some(durable) => new_move(durable, stored).is_none().then_some(durable),
            None => first_start.filter(|_| stored.is_none_or(|commit| commit.note.pending_move().is_none())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commit::CommitMetadata;

    fn partition(number: i32) -> Partition {
        Partition { topic: "t".into(), number }
    }

    fn at(next: i64) -> Progress {
        Progress { next, ..Progress::default() }
    }

    fn restore(saved: &[String], task: (usize, usize)) -> Checkpoints {
        let saved = saved.iter().map(|text| serde_json::from_str(text).unwrap()).collect();
        Checkpoints::restore(saved, "run", &Topics::new(&["t".into()], None).unwrap(), task).unwrap()
    }

    #[test]
    fn each_offset_has_one_owner_through_any_changes_of_parallelism() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let positions =
                Progresses::from_iter((0..random.i32(0..20)).map(|n| (partition(n), at(random.i64(0..99)))));
            let mut saved =
                vec![serde_json::to_string(&restore(&[], (0, 1)).save(positions.clone(), 0)).unwrap()];
            for _ in 0..5 {
                let count = random.usize(1..8);
                let mut tasks = Vec::from_iter((0..count).map(|index| restore(&saved, (index, count))));
                let mut owned = Vec::from_iter(tasks.iter().flat_map(|task| task.durable.clone()));
                owned.sort_by(|a, b| a.0.cmp(&b.0));
                assert_eq!(owned, Vec::from_iter(positions.clone()), "seed {seed}");
                let save =
                    |task: &mut Checkpoints| serde_json::to_string(&task.save(task.durable.clone(), 0));
                saved = tasks.iter_mut().map(|task| save(task).unwrap()).collect();
            }
        }
    }

    #[test]
    fn the_first_format_is_read_and_a_hidden_partition_keeps_its_offset() {
        let saved = r#"{"version":1,"topology_id":"earlier","is_whole":true,"partitions":[
            {"topic":"t","partition":0,"next":5,"moved":"m","end":9},
            {"topic":"t","partition":1,"next":7,"absent_since_ms":0},
            {"topic":"unread","partition":0,"next":3}]}"#;
        let mut task = restore(&[saved.to_owned()], (0, 1));
        assert_eq!(task.durable, [(partition(0), Progress { moved: Some("m".into()), ..at(5) })].into());
        let commit = Commit { next: 2, note: CommitMetadata::default() };
        assert_eq!(task.left_at(&partition(1), Some(&commit)), Some(&at(7)));
        assert_eq!(task.left_at(&partition(1), None), None);
        let kept = [ABSENCE_MS - 1, ABSENCE_MS].map(|now| task.save(Progresses::new(), now).partitions.len());
        assert_eq!(kept, [1, 0]);
    }
}
