//! Gets mail to an executor's inbox, or to the outbox for its worker.

use std::sync::{Arc, OnceLock};

use super::mail::{Envelope, Mail, SenderId};
use super::mailbox::Mailbox;
use super::sender::Sender;
use crate::plan::{ExecutorId, Plan};

pub struct MailRouter {
    plan: Arc<Plan>,
    /// By executor; only those of this worker are used.
    inboxes: Vec<Mailbox>,
    /// By worker.
    outboxes: Vec<Mailbox>,
    /// By executor, and then by whether it serves handles.
    senders: Vec<[OnceLock<Arc<Sender>>; 2]>,
}

impl MailRouter {
    pub fn new(plan: Arc<Plan>) -> Self {
        Self {
            inboxes: plan.executors.iter().map(|_| Mailbox::default()).collect(),
            outboxes: (0..plan.workers).map(|_| Mailbox::default()).collect(),
            senders: plan.executors.iter().map(|_| Default::default()).collect(),
            plan,
        }
    }

    pub fn send(&self, to: ExecutorId, mail: Mail) {
        match mail {
            _ if !self.plan.is_local(to) => {
                self.outboxes[self.plan.executors[to].worker].post(Envelope { to, mail });
            }
            // A grant cannot queue, because its executor may be waiting for it in the middle of a call.
            Mail::Grant { is_handle, lane, limit } => {
                if let Some(sender) = self.senders[to][usize::from(is_handle)].get() {
                    sender.grant(lane, limit, self);
                }
            }
            _ => self.inboxes[to].post(Envelope { to, mail }),
        }
    }

    pub fn inbox(&self, executor: ExecutorId) -> &Mailbox {
        &self.inboxes[executor]
    }

    pub fn outbox(&self, worker: usize) -> &Mailbox {
        &self.outboxes[worker]
    }

    pub fn sender(&self, id: SenderId) -> &Arc<Sender> {
        let slot = &self.senders[id.executor][usize::from(id.is_handle)];
        slot.get_or_init(|| Arc::new(Sender::new(id, self.plan.receivers(id.executor))))
    }

    pub fn senders(&self) -> impl Iterator<Item = &Arc<Sender>> {
        self.senders.iter().flatten().filter_map(OnceLock::get)
    }
}
