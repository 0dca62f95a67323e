//! What has happened in the cluster lately. It outlives the topologies that it tells of.

use std::collections::HashSet;

use gale_cluster::records::topology_name;
use gale_proto::v1::{self, Event, EventKind, GetTimelineRequest, SupervisorSummary, TopologySummary};

const KEPT_MS: u64 = 7 * 86_400_000;
const MAX_EVENTS: usize = 10_000;
/// So that one troubled topology does not push the others' events out.
const MAX_EVENTS_OF_ONE: usize = 1000;
const MAX_ENDINGS: usize = 256;
const ERRORS_PER_ENDING: usize = 10;
const MAX_TEXT_BYTES: usize = 600;
/// The same event again within this time is only counted.
const REPEAT_MS: u64 = 60_000;

#[derive(Default)]
pub struct Timeline {
    kept: v1::Timeline,
    /// Rises with each change.
    pub revision: u64,
}

impl Timeline {
    pub fn all(&self) -> &v1::Timeline {
        &self.kept
    }

    fn change(&mut self) -> &mut v1::Timeline {
        self.revision += 1;
        &mut self.kept
    }

    /// An empty `topology_id` stands for the cluster.
    pub fn record(&mut self, unix_ms: u64, kind: EventKind, topology_id: &str, text: &str) {
        let (events, text) = (&mut self.change().events, one_line(text));
        let is_own = |event: &Event| event.topology_id == topology_id;
        // A command is always listed, since its order among the other events matters.
        let latest = events
            .iter_mut()
            .rfind(|event| is_own(event) && event.kind() == kind && kind != EventKind::Command);
        // An error often quotes its tuple, which differs each time.
        let cause = |text: &str| text.split(" (latest error: ").next().map(str::to_owned);
        if let Some(same) = latest
            .filter(|it| cause(&it.text) == cause(&text) && unix_ms.abs_diff(it.last_unix_ms) < REPEAT_MS)
        {
            (same.repeats, same.last_unix_ms) = (same.repeats + 1, unix_ms);
            return;
        }
        let (kind, topology_id) = (kind.into(), topology_id.to_owned());
        let event = Event { unix_ms, kind, topology_id, text, repeats: 0, last_unix_ms: unix_ms };
        events.insert(events.partition_point(|earlier| earlier.unix_ms <= unix_ms), event);
        if events.iter().filter(|event| is_own(event)).count() > MAX_EVENTS_OF_ONE {
            events.extract_if(.., |event| is_own(event)).next();
        }
        keep_last(events, MAX_EVENTS);
    }

    pub fn remember_ending(&mut self, mut last: TopologySummary) {
        keep_last(&mut last.errors, ERRORS_PER_ENDING);
        let endings = &mut self.change().endings;
        endings.retain(|earlier| earlier.id != last.id);
        endings.push(last);
        keep_last(endings, MAX_ENDINGS);
    }

    /// The last summary of a topology that has ended.
    pub fn ending(&self, topology_id: &str) -> Option<&TopologySummary> {
        self.kept.endings.iter().find(|last| last.id == topology_id)
    }

    pub fn set_supervisors(&mut self, supervisors: Vec<SupervisorSummary>) {
        if supervisors != self.kept.supervisors {
            self.change().supervisors = supervisors;
        }
    }

    pub fn expire(&mut self, unix_ms: u64) {
        let is_old = |time: u64| time + KEPT_MS < unix_ms;
        let v1::Timeline { events, endings, .. } = &self.kept;
        if events.iter().any(|it| is_old(it.last_unix_ms))
            || endings.iter().any(|it| is_old(it.ended_unix_ms))
        {
            self.change().events.retain(|event| !is_old(event.last_unix_ms));
            self.change().endings.retain(|last| !is_old(last.ended_unix_ms));
        }
    }

    /// Takes in a leader's copy. What only this one has is kept, since that leader may have started with nothing.
    pub fn merge(&mut self, mut theirs: v1::Timeline) {
        let own = std::mem::take(self.change());
        let key = |event: &Event| (event.unix_ms, event.kind, event.topology_id.clone(), event.text.clone());
        let known: HashSet<_> = theirs.events.iter().map(key).collect();
        theirs.events.extend(own.events.into_iter().filter(|event| !known.contains(&key(event))));
        theirs.events.sort_by_key(|event| event.unix_ms);
        keep_last(&mut theirs.events, MAX_EVENTS);
        let known: HashSet<_> = theirs.endings.iter().map(|last| last.id.clone()).collect();
        theirs.endings.extend(own.endings.into_iter().filter(|last| !known.contains(&last.id)));
        theirs.endings.sort_by_key(|last| last.ended_unix_ms);
        keep_last(&mut theirs.endings, MAX_ENDINGS);
        self.kept = theirs;
    }

    pub fn select(&self, GetTimelineRequest { topology, limit }: &GetTimelineRequest) -> v1::Timeline {
        let is_wanted =
            |id: &str| topology.is_empty() || id == topology || topology_name(id) == Some(topology);
        let limit = if *limit == 0 { usize::MAX } else { *limit as usize };
        v1::Timeline {
            events: last_of(self.kept.events.iter().filter(|event| is_wanted(&event.topology_id)), limit),
            endings: last_of(self.kept.endings.iter().filter(|last| is_wanted(&last.id)), limit),
            supervisors: Vec::new(),
        }
    }
}

fn last_of<'a, T: Clone + 'a>(items: impl DoubleEndedIterator<Item = &'a T>, count: usize) -> Vec<T> {
    let mut last = Vec::from_iter(items.rev().take(count).cloned());
    last.reverse();
    last
}

fn keep_last<T>(items: &mut Vec<T>, count: usize) {
    items.drain(..items.len().saturating_sub(count));
}

/// The end of a traceback or a log has the cause.
fn one_line(text: &str) -> String {
    let mut lines = text.lines();
    let first = lines.next().unwrap_or_default().trim_end_matches(':');
    let mut line = lines.next_back().map_or_else(|| first.to_owned(), |last| format!("{first}: {last}"));
    if line.len() > MAX_TEXT_BYTES {
        line.replace_range(line.floor_char_boundary(MAX_TEXT_BYTES).., "…");
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(timeline: &Timeline, topology: &str) -> Vec<String> {
        let selected = timeline.select(&GetTimelineRequest { topology: topology.into(), limit: 0 });
        selected.events.into_iter().map(|event| format!("{} x{}", event.text, event.repeats + 1)).collect()
    }

    #[test]
    fn a_flood_is_counted_or_cut_and_spares_other_topologies_for_a_week() {
        let mut timeline = Timeline::default();
        timeline.record(0, EventKind::Command, "calm-1-0", "submitted");
        (1..=500).for_each(|secs| timeline.record(secs * 1000, EventKind::Rollback, "wild-2-0", "again"));
        assert_eq!(texts(&timeline, "wild"), ["again x500"]);
        (0..1500).for_each(|n| timeline.record(600_000, EventKind::Restart, "wild-2-0", &n.to_string()));
        assert_eq!(texts(&timeline, "wild-2-0").len(), MAX_EVENTS_OF_ONE);
        assert_eq!(texts(&timeline, "calm"), ["submitted x1"]);
        timeline.expire(KEPT_MS + 1);
        assert_eq!([texts(&timeline, "calm").len(), texts(&timeline, "").len()], [0, MAX_EVENTS_OF_ONE]);
    }

    #[test]
    fn a_leader_that_knows_less_takes_nothing_from_a_standby() {
        let [mut standby, mut leader] = [(); 2].map(|()| Timeline::default());
        standby.record(1, EventKind::Daemon, "", "old");
        leader.record(2, EventKind::Daemon, "", "new");
        (0..2).for_each(|_| standby.merge(leader.all().clone()));
        assert_eq!(texts(&standby, ""), ["old x1", "new x1"]);
    }
}
