//! The credit that a bolt gives its senders.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::TaskEnvironment;
use crate::flow::mail::{Batch, Mail, SenderId};
use crate::flow::window::{CreditLimit, ServiceRate, Window};

pub struct Inputs {
    env: Arc<TaskEnvironment>,
    windows: HashMap<SenderId, Window>,
    /// By source component.
    paces: HashMap<usize, ServiceRate>,
    allowance: CreditLimit,
    /// Whether a sender has used all its credit since this was last cleared.
    pub held_up_a_sender: bool,
}

impl Inputs {
    pub fn new(env: Arc<TaskEnvironment>) -> Self {
        let channels = env.shared.plan.senders(env.executor).count();
        let allowance = CreditLimit::new(channels, env.shared.local_executors);
        Self {
            env,
            windows: HashMap::default(),
            paces: HashMap::default(),
            allowance,
            held_up_a_sender: false,
        }
    }

    /// Notes that `bytes` of a batch took this long and `unread` are left, and grants credit if it is due.
    pub fn consumed(&mut self, batch: &Batch, bytes: usize, unread: usize, took: Duration) {
        let source = self.env.shared.plan.executors[batch.sender.executor].component;
        let pace = self.paces.entry(source).or_default();
        pace.record_work(bytes, took);
        self.held_up_a_sender |= batch.end >= batch.limit;
        let (offset, size) = (batch.end - unread as u64, pace.window_size(self.allowance));
        if let Some(limit) = self.windows.entry(batch.sender).or_default().grant(offset, batch.limit, size) {
            let grant = Mail::Grant { is_handle: batch.sender.is_handle, lane: batch.lane, limit };
            self.env.shared.router.send(batch.sender.executor, grant);
        }
    }

    /// Answers tuples that came after the end, which only a restarted spout can cause.
    pub fn reject_late(&mut self, batch: &Batch) {
        let id = &self.env.component().id;
        self.env
            .shared
            .journal
            .record_possible_loss(format!("`{id}` had ended when a restarted task sent it more"));
        self.consumed(batch, batch.chunk.bytes().len(), 0, Duration::ZERO);
        self.env.tell_spouts(|| Mail::Abandon);
    }
}
