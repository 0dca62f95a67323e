//! A worker's side of checkpoints: the incarnation that its executors run in, and how that changes.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::time::SystemTime;

use gale_proto::v1::CheckpointFigures;
use parking_lot::Mutex;

use super::messages::{Barrier, Cause, Control, Notice, Order, Start};
use super::parts::Stores;
use crate::flow::mail::{Envelope, Mail};
use crate::flow::record::Root;
use crate::shared::Shared;
use crate::state::{KnownKeys, OpenStore};
use crate::{Ending, Error};

/// A topology without checkpoints has one incarnation, which becomes void when its worker halts.
#[derive(Default)]
pub struct Incarnation {
    pub start: Start,
    is_void: AtomicBool,
    orders: Mutex<Orders>,
}

/// The coordinator's latest orders in one incarnation.
#[derive(Clone, Copy, Default)]
pub struct Orders {
    /// The latest attempts that were ordered and released.
    pub hold: u64,
    pub release: u64,
    pub trigger: Option<Barrier>,
    pub committed: u64,
}

impl Incarnation {
    pub fn new(start: Start, is_void: bool) -> Arc<Self> {
        Arc::new(Self { start, is_void: is_void.into(), orders: Mutex::default() })
    }

    pub fn number(&self) -> u64 {
        self.start.incarnation
    }

    #[inline]
    pub fn is_void(&self) -> bool {
        self.is_void.load(SeqCst)
    }

    /// Voids the incarnation, and says whether it was live until now.
    pub fn void(&self) -> bool {
        !self.is_void.swap(true, SeqCst)
    }

    pub fn orders(&self) -> Orders {
        *self.orders.lock()
    }
}

pub struct Recovery {
    state: Mutex<State>,
    pub notices: mpsc::Sender<Notice>,
    /// The receiver of `notices`, until the coordinator's thread takes it.
    pub coordinator_inbox: Mutex<Option<mpsc::Receiver<Notice>>>,
    pub stores: Stores,
    pub figures: Mutex<CheckpointFigures>,
    /// The cause of the last rollback, while repeated rollbacks keep the topology from making progress.
    pub recurring_failure: Mutex<Option<Cause>>,
    /// Since when checkpoints cannot be stored, or the latest is not found, and why.
    pub store_failure: Mutex<Option<(SystemTime, String)>>,
    /// Whether an earlier process of this run has stored a checkpoint.
    pub expects_checkpoint: AtomicBool,
    /// Whether the coordinator is here, and the stored checkpoint names no dead letters.
    pub are_letters_published: AtomicBool,
    pub known_keys: KnownKeys,
}

struct State {
    incarnation: Arc<Incarnation>,
    finished: Option<Ending>,
}

impl Recovery {
    /// With checkpoints, nothing runs until the coordinator begins an incarnation.
    pub fn new(is_checkpointed: bool, open_store: Option<OpenStore>) -> Self {
        let incarnation = Incarnation::new(Start::default(), is_checkpointed);
        let (notices, inbox) = mpsc::channel();
        Self {
            state: Mutex::new(State { incarnation, finished: None }),
            notices,
            coordinator_inbox: Mutex::new(is_checkpointed.then_some(inbox)),
            stores: Stores::new(open_store),
            figures: Mutex::default(),
            recurring_failure: Mutex::default(),
            store_failure: Mutex::default(),
            expects_checkpoint: AtomicBool::new(false),
            are_letters_published: AtomicBool::new(false),
            known_keys: KnownKeys::default(),
        }
    }

    pub fn incarnation(&self) -> Arc<Incarnation> {
        Arc::clone(&self.state.lock().incarnation)
    }

    /// Notes how the latest call of the state store went.
    pub fn note_store(&self, error: Option<&Error>) {
        let mut failure = self.store_failure.lock();
        let since = failure.as_ref().map_or_else(SystemTime::now, |known| known.0);
        *failure = error.map(|error| (since, format!("{error:#}")));
    }

    /// Why the run has ended, once the coordinator has said that it has.
    pub fn finished(&self) -> Option<Ending> {
        self.state.lock().finished
    }
}

impl Shared {
    /// Why executors must end, if they must.
    pub fn ending(&self) -> Option<Ending> {
        self.recovery.finished().or(self.is_halted().then_some(Ending::Halted))
    }

    /// Voids an incarnation, unless it is void already, and asks for another.
    pub fn roll_back(&self, incarnation: &Incarnation, cause: Cause) {
        if incarnation.void() {
            self.interrupt_executors();
            self.notify(Notice::Void { incarnation: incarnation.number(), cause });
        }
    }

    /// As [`roll_back`](Self::roll_back), but it always asks: the last request may have been lost.
    pub fn roll_back_after_loss(&self, text: String) {
        let incarnation = self.recovery.incarnation();
        incarnation.void();
        self.interrupt_executors();
        self.notify(Notice::Void {
            incarnation: incarnation.number(),
            cause: Cause { text, component: None, may_recur: false },
        });
    }

    pub fn notify(&self, notice: Notice) {
        self.tell(self.plan.coordinator(), Control::Notice(notice));
    }

    /// Sends an order to every worker, this one first. If a connection then breaks and loses the order, this worker
    /// voids the incarnation that the order began.
    pub fn order(&self, order: &Order) {
        self.tell_all(&Control::Order(order.clone()));
    }

    pub fn tell_all(&self, control: &Control) {
        let others = (0..self.plan.workers).filter(|&worker| worker != self.plan.worker);
        for worker in [self.plan.worker].into_iter().chain(others) {
            self.tell(worker, control.clone());
        }
    }

    pub fn tell(&self, worker: usize, control: Control) {
        if worker == self.plan.worker {
            return self.hear(control);
        }
        let bytes = serde_json::to_vec(&control).expect("messages hold only what JSON can express");
        self.router.outbox(worker).post(Envelope { to: 0, mail: Mail::Control(bytes) });
    }

    /// Handles a message on the caller's thread, which keeps it in order with the loss of a connection.
    pub fn hear(&self, control: Control) {
        match control {
            Control::Order(_) | Control::Notice(_) if !self.plan.is_checkpointed => {}
            Control::Notice(notice) => _ = self.recovery.notices.send(notice),
            Control::Origins { range, start } => self.origins.add(range, start),
            Control::Wait(waits) => self.dead_letters.make_spouts_wait(waits),
            Control::Refused { root, cause } => {
                if let Some(&spout) = self.plan.spouts.get(Root(root).spout()) {
                    self.router.send(spout, Mail::Refused(Box::new((Root(root), cause))));
                }
            }
            Control::Order(order) => self.obey(order),
        }
    }

    fn obey(&self, order: Order) {
        let mut state = self.recovery.state.lock();
        let current = Arc::clone(&state.incarnation);
        match (order, state.finished) {
            (Order::Begin(_), Some(ending)) => return self.notify(Notice::Finished(ending)),
            (Order::Begin(start), None) if start.incarnation <= current.number() => {
                drop(state);
                return self.roll_back_after_loss("the coordinator's clock is behind".to_owned());
            }
            (Order::Begin(start), None) => {
                current.void();
                state.incarnation = Incarnation::new(start, self.is_halted());
            }
            (Order::Hold { incarnation, attempt }, _) if incarnation == current.number() => {
                current.orders.lock().hold = attempt;
            }
            (Order::Release { incarnation, attempt }, _) if incarnation == current.number() => {
                current.orders.lock().release = attempt;
            }
            (Order::Trigger { incarnation, barrier }, _) if incarnation == current.number() => {
                current.orders.lock().trigger = Some(barrier);
            }
            (Order::Committed { incarnation, checkpoint }, _) if incarnation == current.number() => {
                current.orders.lock().committed = checkpoint;
            }
            (Order::Finish(ending), _) => {
                state.finished.get_or_insert(ending);
                current.void();
            }
            _ => return,
        }
        drop(state);
        self.interrupt_executors();
    }
}
