//! Where a partition is read from: at the start, after an operator's move, and when its offset is gone.

use std::ops::Range;

use gale_engine::Context;

use super::options::{FirstOffset, KafkaSpoutOptions};
use crate::brokers::Bounds;
use crate::commit::{Commit, CommitMetadata};

/// What a task knows of a partition that it reads.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    /// The first offset that is not acked.
    pub next: i64,
    /// The latest move that it has followed.
    pub moved: Option<String>,
    /// Where it stops.
    pub end: Option<i64>,
    /// The offset that the broker has refused, if it has.
    pub refused: Option<i64>,
    /// The id of the topic that it has read.
    pub topic_id: Option<String>,
    /// The leader epoch of what it has read, by which the broker can tell whether that has been truncated.
    pub epoch: Option<i32>,
}

/// Whether two ids are those of different topics.
pub fn is_remade(read: Option<&String>, listed: Option<&String>) -> bool {
    read.zip(listed).is_some_and(|(read, listed)| read != listed)
}

/// A new position to read from.
#[derive(Debug, Default, PartialEq)]
pub struct Start {
    pub progress: Progress,
    /// Whether what was read before still has to be acked.
    pub keeps_unacked: bool,
    /// The offset that was wanted, if the partition lacks it.
    pub missed: Option<i64>,
    /// Whether the topic is another than the one that was read.
    pub is_remade: bool,
}

impl Start {
    /// The offsets that were deleted before they were read.
    pub fn lost(&self) -> Option<Range<i64>> {
        self.missed.map(|missed| missed..self.progress.next).filter(|lost| !lost.is_empty())
    }
}

pub struct StartRules {
    pub topology_id: String,
    pub first_offset: FirstOffset,
    pub stop_at_end: bool,
}

impl StartRules {
    pub fn new(options: &KafkaSpoutOptions, context: &Context) -> Self {
        let KafkaSpoutOptions { first_offset, stop_at_end, .. } = *options;
        Self { topology_id: context.topology_id().to_owned(), first_offset, stop_at_end }
    }

    pub fn is_own(&self, commit: &Commit) -> bool {
        commit.note.topology_id.as_ref() == Some(&self.topology_id)
    }

    pub fn commit_of(&self, progress: &Progress) -> Commit {
        let Progress { next, moved, end, epoch, .. } = progress.clone();
        Commit {
            next,
            note: CommitMetadata { topology_id: Some(self.topology_id.clone()), moved, end, epoch },
        }
    }

    /// Whether [`start`](Self::start) is called for.
    pub fn needs_start(
        progress: Option<&Progress>,
        stored: Option<&Commit>,
        topic_id: Option<&String>,
    ) -> bool {
        progress.is_none_or(|progress| {
            progress.refused.is_some()
                || new_move(progress, stored).is_some()
                || is_remade(progress.topic_id.as_ref(), topic_id)
        })
    }

    /// `is_new` says that the partition was made after the topology began, so that all of it is wanted.
    pub fn start(
        &self,
        progress: Option<&Progress>,
        stored: Option<&Commit>,
        (bounds, topic_id): (Bounds, Option<&String>),
        is_new: bool,
    ) -> Start {
        if let Some(old) =
            progress.filter(|it| is_remade(it.topic_id.as_ref(), topic_id) && new_move(it, stored).is_none())
        {
            let start = self.start(None, None, (bounds, topic_id), true);
            return Start {
                progress: Progress { moved: old.moved.clone(), ..start.progress },
                is_remade: true,
                ..start
            };
        }
        let (wanted, moved, epoch, keeps_unacked) = match progress {
            Some(progress) => match new_move(progress, stored) {
                Some(commit) => (commit.next, commit.note.moved.clone(), None, false),
                None => {
                    (progress.refused.unwrap_or(progress.next), progress.moved.clone(), progress.epoch, true)
                }
            },
            None => {
                let first = self.first(stored, bounds, is_new);
                let epoch = stored.filter(|it| it.next == first).and_then(|it| it.note.epoch);
                (first, stored.and_then(|it| it.note.moved.clone()), epoch, false)
            }
        };
        // Past the end, the epoch finds where the log was truncated. Without one, none of it is known to have been read.
        let is_checked = epoch.is_some() && topic_id.is_some() && !self.stop_at_end;
        let missed = (wanted < bounds.earliest || wanted > bounds.end && !is_checked).then_some(wanted);
        let (next, epoch) = if missed.is_some() { (bounds.earliest, None) } else { (wanted, epoch) };
        // A task that is started again keeps the end that it had not reached.
        let stored_end =
            stored.filter(|it| self.is_own(it)).and_then(|it| it.note.end).filter(|&end| end > next);
        let end =
            progress.and_then(|progress| progress.end).or(stored_end).unwrap_or(bounds.end).min(bounds.end);
        Start {
            progress: Progress {
                next,
                moved,
                end: self.stop_at_end.then_some(end),
                refused: None,
                topic_id: topic_id.cloned(),
                epoch,
            },
            keeps_unacked: keeps_unacked && next > wanted,
            missed,
            is_remade: false,
        }
    }

    fn first(&self, stored: Option<&Commit>, bounds: Bounds, is_new: bool) -> i64 {
        use FirstOffset::*;
        let resumes = matches!(self.first_offset, UncommittedEarliest | UncommittedLatest);
        match stored {
            Some(commit) if resumes || self.is_own(commit) || commit.note.pending_move().is_some() => {
                commit.next
            }
            _ if is_new || matches!(self.first_offset, Earliest | UncommittedEarliest) => bounds.earliest,
            _ => bounds.end,
        }
    }
}

/// The stored commit, if it is a move that this progress has not followed.
pub fn new_move<'a>(progress: &Progress, stored: Option<&'a Commit>) -> Option<&'a Commit> {
    stored.filter(|commit| commit.note.pending_move().is_some_and(|id| Some(id) != progress.moved.as_deref()))
}

#[cfg(test)]
mod tests {
    use FirstOffset::*;

    use super::*;

    const BOUNDS: (Bounds, Option<&String>) = (Bounds { earliest: 10, end: 90 }, None);

    fn rules(first_offset: FirstOffset) -> StartRules {
        StartRules { topology_id: "own".into(), first_offset, stop_at_end: true }
    }

    fn commit(next: i64, topology_id: Option<&str>, moved: Option<&str>) -> Commit {
        let [topology_id, moved] = [topology_id, moved].map(|id| id.map(Into::into));
        Commit { next, note: CommitMetadata { topology_id, moved, end: Some(70), epoch: None } }
    }

    #[test]
    fn the_first_offset_follows_storms_rules() {
        let (own, other, moved) =
            (commit(50, Some("own"), None), commit(50, None, None), commit(50, None, Some("m")));
        let cases = [
            (UncommittedEarliest, [10, 50, 50, 50]),
            (UncommittedLatest, [90, 50, 50, 50]),
            (Earliest, [10, 10, 50, 50]),
            (Latest, [90, 90, 50, 50]),
        ];
        for (first_offset, expected) in cases {
            let first =
                |stored, is_new| rules(first_offset).start(None, stored, BOUNDS, is_new).progress.next;
            let commits = [None, Some(&other), Some(&own), Some(&moved)];
            assert_eq!(commits.map(|stored| first(stored, false)), expected);
            assert_eq!(first(None, true), 10);
        }
    }

    #[test]
    fn only_the_same_run_keeps_its_end() {
        let end = |stored| rules(UncommittedEarliest).start(None, Some(&stored), BOUNDS, false).progress.end;
        assert_eq!(end(commit(50, Some("own"), None)), Some(70));
        assert_eq!(end(commit(50, Some("other"), None)), Some(90));
    }

    #[test]
    fn a_move_is_followed_once() {
        let (progress, moved) = (Progress { next: 80, ..Progress::default() }, commit(20, None, Some("m")));
        assert!(StartRules::needs_start(Some(&progress), Some(&moved), None));
        let start = rules(Latest).start(Some(&progress), Some(&moved), BOUNDS, false);
        assert_eq!((start.progress.next, start.keeps_unacked), (20, false));
        assert!(!StartRules::needs_start(Some(&start.progress), Some(&moved), None));
        assert!(!StartRules::needs_start(Some(&progress), Some(&commit(20, Some("other"), Some("m"))), None));
    }

    #[test]
    fn a_refused_offset_never_skips_what_can_still_be_read() {
        for (refused, next, lost) in [(3, 10, Some(3..10)), (40, 40, None), (95, 10, None)] {
            let progress = Progress { next: 1, refused: Some(refused), ..Progress::default() };
            let start = rules(Latest).start(Some(&progress), None, BOUNDS, false);
            assert_eq!((start.progress.next, start.keeps_unacked), (next, lost.is_some()));
            assert_eq!(start.lost(), lost);
        }
    }
}
