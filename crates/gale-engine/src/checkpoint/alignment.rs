//! Holds back each sender that has sent its barrier, until all have.

use std::collections::VecDeque;

use foldhash::HashSet;

use crate::flow::mail::Envelope;
use crate::plan::ExecutorId;

pub struct Alignment {
    senders: usize,
    arrived: HashSet<ExecutorId>,
    /// Mail that came after its sender's barrier. No credit is granted for it, so the senders' windows bound its
    /// size.
    held_back: VecDeque<Envelope>,
}

impl Alignment {
    pub fn new(senders: usize) -> Self {
        Self { senders, arrived: HashSet::default(), held_back: VecDeque::new() }
    }

    /// Returns the mail, unless it is behind a barrier.
    pub fn admit(&mut self, from: ExecutorId, envelope: Envelope) -> Option<Envelope> {
        if !self.arrived.contains(&from) {
            return Some(envelope);
        }
        self.held_back.push_back(envelope);
        None
    }

    /// Notes a barrier, and says whether it is the last. What was held back is then at the front of `queue`.
    pub fn completes(&mut self, from: ExecutorId, queue: &mut VecDeque<Envelope>) -> bool {
        self.arrived.insert(from);
        let is_complete = self.arrived.len() == self.senders;
        if is_complete {
            self.arrived.clear();
            self.held_back.append(queue);
            std::mem::swap(queue, &mut self.held_back);
        }
        is_complete
    }
}
