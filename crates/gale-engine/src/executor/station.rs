//! One executor's identity, and the little of it that its handles and held tuples share.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Instant;

use anyhow::ensure;
use gale_model::assignment::TaskId;
use parking_lot::Mutex;

use crate::emit::outlet::{Link, Outlet, Tap};
use crate::flow::mail::{Mail, SenderId};
use crate::flow::mailbox::Mailbox;
use crate::flow::record::Root;
use crate::ledger::{EPOCHS_PER_TIMEOUT, PendingLimit};
use crate::metrics::Meter;
use crate::plan::{ComponentPlan, ExecutorId};
use crate::shared::{Shared, random};
use crate::{Context, Error, Result, Tuple};

/// What the open trees of a worker's spouts may cost when `topology.max.spout.pending` is unset.
const PENDING_BUDGET: usize = 256 << 20;

pub struct Station {
    pub shared: Arc<Shared>,
    pub executor: ExecutorId,
    pub tap: Option<Tap>,
    pub has_handle: AtomicBool,
    handles: Mutex<Handles>,
    next_delay_notice: Mutex<Instant>,
    has_ended: AtomicBool,
}

#[derive(Default)]
struct Handles {
    outlet: Option<Outlet>,
    closed: bool,
}

impl Station {
    pub fn new(shared: Arc<Shared>, executor: ExecutorId) -> Self {
        let log_emit = |tuple: &Tuple, _, _: &[Link]| tracing::info!("emit {tuple:?}");
        Self {
            tap: shared.plan.component_of(executor).settings.debug.then(|| Arc::new(log_emit) as Tap),
            shared,
            executor,
            next_delay_notice: Mutex::new(Instant::now()),
            has_handle: AtomicBool::new(false),
            handles: Mutex::default(),
            has_ended: AtomicBool::new(false),
        }
    }

    pub fn component_index(&self) -> usize {
        self.shared.plan.executors[self.executor].component
    }

    pub fn component(&self) -> &ComponentPlan {
        self.shared.plan.component_of(self.executor)
    }

    pub fn tasks(&self) -> Range<TaskId> {
        self.shared.plan.executors[self.executor].tasks.clone()
    }

    pub fn inbox(&self) -> &Mailbox {
        self.shared.post.inbox(self.executor)
    }

    pub fn meter(&self) -> &Meter {
        &self.shared.meters[self.executor]
    }

    pub fn context(&self, task: TaskId) -> Context {
        Context {
            plan: Arc::clone(&self.shared.plan),
            component: self.component_index(),
            task,
            metrics: Arc::clone(&self.meter().own),
        }
    }

    pub fn record_error(&self, task: TaskId, error: &Error) {
        self.shared.journal.record_error(&self.shared.plan, self.component_index(), task, error);
    }

    pub fn record_loss(&self, task: TaskId, reason: impl std::fmt::Display) {
        self.shared.journal.record_loss(format!("`{}` task {task}: {reason}", self.component().id));
    }

    /// For what a component itself has given up.
    pub fn report_loss(&self, task: TaskId, reason: impl std::fmt::Display) {
        self.shared.journal.record_certain_loss(format!("`{}` task {task}: {reason}", self.component().id));
    }

    pub fn record_refused_emit(&self, task: TaskId, error: &Error) {
        self.record_loss(task, format_args!("an untracked tuple was not sent: {error:#}"));
    }

    pub fn record_untracked_failure(&self) {
        let id = &self.component().id;
        self.shared
            .journal
            .record_loss(format!("`{id}` failed or dropped an untracked tuple, which nothing replays"));
    }

    /// Credit keeps queues short unless a bolt slows down suddenly, or keeps one of its own. If a tuple waited
    /// long all the same, this tells the spouts, so that they do not add replays to the queue.
    pub fn note_wait(&self, queued: Instant, now: Instant) {
        let (waited, timeout) = (now - queued, self.shared.plan.settings.message_timeout);
        if waited > timeout / 8
            && let mut next_notice = self.next_delay_notice.lock()
            && now >= *next_notice
        {
            *next_notice = now + timeout / EPOCHS_PER_TIMEOUT;
            self.tell_spouts(|| Mail::Delay { component: self.component_index(), waited });
        }
    }

    pub fn tell_spouts(&self, mail: impl Fn() -> Mail) {
        for spout in self.shared.plan.upstream_spouts(self.executor) {
            self.shared.post.send(spout, mail());
        }
    }

    /// How many held tuples are not yet settled.
    pub fn held(&self) -> &AtomicUsize {
        &self.shared.held[self.executor]
    }

    /// Where a spout's root ids start.
    pub fn first_root(&self, from_handle: bool) -> Root {
        let spout = self.shared.plan.spouts.partition_point(|&spout| spout < self.executor);
        Root::new(spout, from_handle, random())
    }

    pub fn pending_limit(&self) -> PendingLimit {
        let plan = &self.shared.plan;
        let local_spouts = plan.spouts.iter().filter(|&&spout| plan.is_local(spout)).count();
        match self.component().settings.max_spout_pending {
            Some(trees) => PendingLimit::Trees(trees as usize * self.tasks().len()),
            None => PendingLimit::Memory(PENDING_BUDGET / local_spouts.max(1)),
        }
    }

    /// Runs an emit on the handles' outlet, sends it, and returns its targets.
    pub fn emit_for_handle(&self, emit: impl FnOnce(&mut Outlet) -> Result<()>) -> Result<Vec<TaskId>> {
        let mut handles = self.handles.lock();
        ensure!(!handles.closed, "`{}` has ended, so its handles can emit no more", self.component().id);
        // What the task emitted before it handed work to this thread must arrive first.
        let post = &self.shared.post;
        post.sender(SenderId { executor: self.executor, is_handle: false }).ship(post);
        let outlet = handles.outlet.get_or_insert_with(|| Outlet::new(self, true, 0));
        let result = emit(outlet);
        outlet.ship();
        result.map(|()| outlet.chosen().to_vec())
    }

    /// Waits for a handle's emit that is under way, and refuses later ones.
    pub fn close_handles(&self) {
        *self.handles.lock() = Handles { outlet: None, closed: true };
    }

    pub fn mark_ended(&self) {
        if !self.has_ended.swap(true, SeqCst) {
            self.shared.executor_ended();
        }
    }
}
