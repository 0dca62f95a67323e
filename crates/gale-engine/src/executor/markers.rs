//! When the markers of a bolt's senders add up to a flush, or to the end.

use foldhash::HashMap;

use crate::Ending;
use crate::flow::mail::Marker;
use crate::plan::ExecutorId;

pub struct Markers {
    senders: usize,
    /// Each sender's marker that has not been acted on. An end marker stays.
    seen: HashMap<ExecutorId, Marker>,
    ended: usize,
}

impl Markers {
    pub fn new(senders: usize) -> Self {
        Self { senders, seen: HashMap::default(), ended: 0 }
    }

    pub fn all_ended(&self) -> bool {
        self.ended == self.senders
    }

    /// The worst reason for which a sender has ended.
    pub fn ending(&self) -> Ending {
        let endings = self.seen.values().filter_map(|&marker| match marker {
            Marker::End(ending) => Some(ending),
            Marker::Flush => None,
        });
        endings.max().unwrap_or(Ending::Halted)
    }

    /// Notes a marker, and says whether every sender that has not ended now wants a flush.
    pub fn note(&mut self, from: ExecutorId, marker: Marker) -> bool {
        self.ended += usize::from(is_end(&marker));
        self.ended -= usize::from(self.seen.insert(from, marker).as_ref().is_some_and(is_end));
        let is_flush = self.seen.len() == self.senders && !self.all_ended();
        if is_flush {
            self.seen.retain(|_, marker| is_end(marker));
        }
        is_flush
    }

    /// A sender that sends tuples after its end has been restarted.
    pub fn note_tuples(&mut self, from: ExecutorId) {
        if self.ended > 0 && self.seen.get(&from).is_some_and(is_end) {
            self.seen.remove(&from);
            self.ended -= 1;
        }
    }
}

fn is_end(marker: &Marker) -> bool {
    matches!(marker, Marker::End(_))
}

#[cfg(test)]
mod tests {
    use super::Marker::Flush;
    use super::*;

    const END: Marker = Marker::End(Ending::InputEnded);

    #[test]
    fn a_flush_needs_a_new_marker_from_every_live_sender() {
        let mut markers = Markers::new(2);
        let steps =
            [(0, Flush), (0, Flush), (1, Flush), (1, Flush), (0, END), (0, END), (1, Flush), (1, END)];
        let flushes = steps.map(|(from, marker)| markers.note(from, marker));
        assert_eq!(flushes, [false, false, true, false, true, false, true, false]);
        assert!(markers.all_ended());
    }

    #[test]
    fn a_restarted_sender_must_end_again() {
        let mut markers = Markers::new(2);
        markers.note(0, END);
        markers.note_tuples(0);
        markers.note(1, END);
        assert!(!markers.all_ended());
    }
}
