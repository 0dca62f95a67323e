//! What all threads of one engine share.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use gale_model::launch::Status;
use parking_lot::{Condvar, Mutex};

use crate::api::builder::Code;
use crate::checkpoint::incarnation::Recovery;
use crate::checkpoint::messages::Notice;
use crate::dead_letters::writer::Writer;
use crate::emit::failed_inputs::FailedInputs;
use crate::flow::flusher::Flusher;
use crate::flow::mail::Mail;
use crate::flow::pool::{Pool, SMALLEST_BUFFER};
use crate::flow::record::Ack;
use crate::flow::router::MailRouter;
use crate::health::TaskStarts;
use crate::journal::Journal;
use crate::keyed::key_check::KeyCheck;
use crate::metrics::Meter;
use crate::metrics::held::HeldTuples;
use crate::metrics::taps::Taps;
use crate::origin::Origins;
use crate::plan::Plan;
use crate::state::OpenStore;
use crate::{Error, OpenFailure, Report};

/// The open buffers of a worker take at most this, unless it has more channels than fit at the smallest.
const OPEN_BUFFER_BUDGET: usize = 32 << 20;
const LARGEST_BUFFER: usize = 128 << 10;

pub struct Shared {
    pub plan: Arc<Plan>,
    pub code: Code,
    pub router: MailRouter,
    pub pool: Pool,
    pub flusher: Flusher,
    pub journal: Journal,
    /// By executor.
    pub meters: Vec<Meter>,
    pub taps: Taps,
    pub task_starts: TaskStarts,
    /// By executor, the held tuples that are not yet settled.
    pub held: Vec<Arc<HeldTuples>>,
    /// By component.
    pub failed_inputs: Vec<Mutex<FailedInputs>>,
    /// By executor.
    pub key_checks: Vec<Mutex<KeyCheck>>,
    pub origins: Origins,
    pub dead_letters: Writer,
    pub recovery: Recovery,
    pub open_failure: OpenFailure,
    /// The size to which a busy lane's buffer grows.
    pub largest_buffer: usize,
    pub local_executors: usize,
    pub cpus: NonZero<usize>,
    halted: AtomicBool,
    progress: Mutex<Progress>,
    all_ended: Condvar,
}

struct Progress {
    status: Status,
    running_executors: usize,
    activated: Option<Instant>,
    ended: Option<Instant>,
    /// Why the run was given up.
    fatal: Option<String>,
}

impl Shared {
    pub fn new(plan: Plan, code: Code, open_failure: OpenFailure, open_store: Option<OpenStore>) -> Self {
        let plan = Arc::new(plan);
        let outbound: usize = plan.local_executors().map(|executor| plan.receivers(executor).count()).sum();
        let buffer_share = (OPEN_BUFFER_BUDGET / outbound.max(1)).clamp(SMALLEST_BUFFER, LARGEST_BUFFER);
        Self {
            code,
            router: MailRouter::new(Arc::clone(&plan)),
            pool: Pool::default(),
            flusher: Flusher::default(),
            journal: Journal::new(&plan),
            meters: (0..plan.executors.len()).map(|executor| Meter::new(&plan, executor)).collect(),
            taps: Taps::new(&plan),
            task_starts: TaskStarts::new(&plan),
            held: plan.executors.iter().map(|_| Arc::default()).collect(),
            failed_inputs: plan.components.iter().map(|_| Mutex::default()).collect(),
            key_checks: plan.executors.iter().map(|_| Mutex::default()).collect(),
            origins: Origins::default(),
            dead_letters: Writer::default(),
            recovery: Recovery::new(plan.is_checkpointed, open_store),
            open_failure,
            largest_buffer: 1 << buffer_share.ilog2(),
            local_executors: plan.local_executors().count(),
            cpus: std::thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN),
            halted: AtomicBool::new(false),
            progress: Mutex::new(Progress {
                status: Status::Inactive,
                running_executors: plan.local_executors().count(),
                activated: None,
                ended: None,
                fatal: None,
            }),
            all_ended: Condvar::new(),
            plan,
        }
    }

    /// Executors get mail when the status changes, so they need not poll it.
    pub fn status(&self) -> Status {
        self.progress.lock().status
    }

    pub fn was_activated(&self) -> bool {
        self.progress.lock().activated.is_some()
    }

    /// Sends one ack by itself, for callers that have no lane to batch it in.
    pub fn post_ack(&self, ack: Ack) {
        self.router.send(self.plan.spouts[ack.root.spout()], Mail::Ack(ack));
    }

    /// Records an error that is no component's. It is shown with those of the first task.
    pub fn record_error(&self, error: &Error) {
        self.journal.record_error(&self.plan, 0, self.plan.components[0].tasks.start, error);
    }

    pub fn record_late_loss(&self, count: u64) {
        let loss =
            "late tuples were dropped, since those that are kept have reached gale.late.tuples.limit.mb";
        self.journal.record_certain_loss(loss.to_owned());
        self.meters[0].own.counter(self.plan.components[0].tasks.start, "late tuples dropped").add(count);
    }

    /// Draining is final.
    pub fn set_status(&self, status: Status) {
        let mut progress = self.progress.lock();
        if progress.status != status && progress.status != Status::Draining {
            progress.status = status;
            if status == Status::Active {
                progress.activated.get_or_insert_with(Instant::now);
            }
            drop(progress);
            self.wake_executors();
        }
    }

    #[inline]
    pub fn is_halted(&self) -> bool {
        self.halted.load(SeqCst)
    }

    pub fn halt(&self) {
        self.halted.store(true, SeqCst);
        self.recovery.incarnation().void();
        self.dead_letters.wake();
        self.interrupt_executors();
    }

    /// Makes executors check the status and orders, even those that wait for credit or are in a long run of tuples.
    pub fn interrupt_executors(&self) {
        self.wake_executors();
        for sender in self.router.senders() {
            sender.alarm.ring();
            sender.notify();
        }
    }

    /// Halts because of a fault that retrying will not mend.
    pub fn give_up(&self, reason: String) {
        self.progress.lock().fatal.get_or_insert(reason);
        self.halt();
    }

    pub fn fatal(&self) -> Option<String> {
        self.progress.lock().fatal.clone()
    }

    fn wake_executors(&self) {
        self.plan.local_executors().for_each(|executor| self.router.send(executor, Mail::Wake));
        if self.plan.is_checkpointed && self.plan.coordinator() == self.plan.worker {
            _ = self.recovery.notices.send(Notice::Wake);
        }
    }

    pub fn executor_ended(&self) {
        let set_aside = self.dead_letters.summary(self);
        let mut progress = self.progress.lock();
        progress.running_executors -= 1;
        if progress.running_executors == 0 {
            match set_aside {
                Some(summary) if progress.status == Status::Draining => tracing::warn!("{summary}"),
                Some(summary) => self.journal.record_certain_loss(summary),
                None => {}
            }
            progress.ended = Some(Instant::now());
            self.all_ended.notify_all();
        }
    }

    /// Whether every executor has ended by the deadline.
    pub fn wait_for_end(&self, deadline: Option<Instant>) -> bool {
        let mut progress = self.progress.lock();
        let is_running = |progress: &mut Progress| progress.ended.is_none();
        match deadline {
            Some(deadline) => drop(self.all_ended.wait_while_until(&mut progress, is_running, deadline)),
            None => self.all_ended.wait_while(&mut progress, is_running),
        }
        progress.ended.is_some()
    }

    pub fn report(&self) -> Report {
        let Progress { activated, ended, .. } = *self.progress.lock();
        let running =
            activated.map(|start| ended.unwrap_or_else(Instant::now).saturating_duration_since(start));
        self.journal.report(&self.plan, &self.meters, running.unwrap_or_default())
    }
}

/// A number that no other thread or process is likely to draw.
pub fn random() -> u64 {
    RandomState::new().hash_one(())
}
