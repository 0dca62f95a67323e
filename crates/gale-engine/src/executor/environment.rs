//! What an executor's tasks run in: its identity, and the state that it shares with handles and held tuples.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use anyhow::ensure;
use gale_model::assignment::TaskId;
use gale_model::graph::Kind;
use parking_lot::Mutex;

use crate::checkpoint::incarnation::Incarnation;
use crate::checkpoint::messages::{Cause, Notice, Step};
use crate::dead_letters::writer::MAX_UNSTORED_BYTES;
use crate::dead_letters::{DeadLetter, Kind as LetterKind, Letters};
use crate::emit::failed_inputs::FailedInputs;
use crate::emit::outlet::{Link, Outlet, Tap};
use crate::flow::mail::{Mail, SenderId};
use crate::flow::mailbox::Mailbox;
use crate::flow::record::Root;
use crate::journal::{first_and_last_line, shortened};
use crate::ledger::{EPOCHS_PER_TIMEOUT, PendingLimit};
use crate::metrics::Meter;
use crate::metrics::held::HeldTuples;
use crate::origin::OriginId;
use crate::plan::{ComponentPlan, ExecutorId};
use crate::shared::{Shared, random};
use crate::time::RecentTimes;
use crate::{Context, Error, Result, Tuple};

/// What the open trees of a worker's spouts may cost when `topology.max.spout.pending` is unset.
const PENDING_BUDGET: usize = 256 << 20;

/// How far a foreign bolt's threads may write past their credit before they wait: some 200,000 local tuples.
const FOREIGN_OVERDRAFT: u64 = 4 << 20;

pub struct TaskEnvironment {
    pub shared: Arc<Shared>,
    pub executor: ExecutorId,
    pub tap: Option<Tap>,
    pub has_handle: AtomicBool,
    incarnation: Mutex<Arc<Incarnation>>,
    held: Arc<HeldTuples>,
    handles: Mutex<Handles>,
    /// The latest event times that handles have sent. The handles' own lock is held while one waits for credit.
    handles_times: Mutex<RecentTimes>,
    /// Rises as a handle's emit begins, and again as it ends.
    pub handle_steps: AtomicU64,
    /// Whether a spout has emitted without an id since this was last cleared.
    pub has_untracked: AtomicBool,
    /// Whether this incarnation has found an input to set aside, so that a rollback now gets further next time.
    pub has_new_dead_letter: AtomicBool,
    /// Whether a bolt is being dropped after a panic in `execute`, for which the tuples that it holds are not to blame.
    pub is_unwinding_from_input: AtomicBool,
    /// Whether the writer of dead letters has been given one of a bolt's receipts.
    pub has_letter_to_store: AtomicBool,
    /// The dead letters for the next checkpoint, by kind.
    letters: Mutex<[Letters; 2]>,
    /// The first input that failed, which the cause of the rollback names.
    culprit: Mutex<OriginId>,
    /// The latest recorded error, which is quoted in the cause of the next rollback.
    latest_error: Mutex<Option<String>>,
    next_delay_notice: Mutex<Instant>,
    has_ended: AtomicBool,
}

#[derive(Default)]
struct Handles {
    outlet: Option<Outlet>,
    closed: bool,
}

impl TaskEnvironment {
    pub fn new(shared: Arc<Shared>, executor: ExecutorId) -> Self {
        let log_emit = |tuple: &Tuple, _, _: &[Link]| tracing::info!("emit {tuple:?}");
        Self {
            tap: shared.plan.component_of(executor).settings.debug.then(|| Arc::new(log_emit) as Tap),
            incarnation: Mutex::new(shared.recovery.incarnation()),
            held: Arc::clone(&shared.held[executor]),
            handles_times: Mutex::default(),
            handle_steps: 0.into(),
            has_untracked: false.into(),
            has_new_dead_letter: false.into(),
            is_unwinding_from_input: false.into(),
            has_letter_to_store: false.into(),
            letters: Mutex::default(),
            culprit: Mutex::default(),
            latest_error: Mutex::default(),
            shared,
            executor,
            next_delay_notice: Mutex::new(Instant::now()),
            has_handle: AtomicBool::new(false),
            handles: Mutex::default(),
            has_ended: AtomicBool::new(false),
        }
    }

    /// A bolt's environment for another incarnation. Old handles and held tuples keep the old one, and so do no harm.
    pub fn renewed(&self, incarnation: Arc<Incarnation>) -> Self {
        let (incarnation, held) = (Mutex::new(incarnation), Arc::default());
        Self { incarnation, held, ..Self::new(Arc::clone(&self.shared), self.executor) }
    }

    /// Moves a spout's environment to another incarnation, with its handles.
    pub fn enter(&self, incarnation: Arc<Incarnation>) {
        let mut handles = self.handles.lock();
        (handles.outlet, *self.incarnation.lock()) = (None, incarnation);
        self.handles_times.lock().take();
        self.take_letters();
    }

    /// Adds a dead letter to the next checkpoint, and brings that forward if many wait.
    pub fn keep_with_checkpoint(&self, kind: LetterKind, letter: &DeadLetter) {
        let letters = &mut self.letters.lock()[kind as usize];
        let before = letters.bytes().len();
        letters.push(letter);
        if (before..letters.bytes().len()).contains(&MAX_UNSTORED_BYTES) {
            self.report(&self.incarnation(), Step::Waiting);
        }
    }

    pub fn take_letters(&self) -> [Letters; 2] {
        std::mem::take(&mut self.letters.lock())
    }

    pub fn blame(&self, input: OriginId) {
        if let mut culprit = self.culprit.lock()
            && *culprit == OriginId::default()
        {
            *culprit = input;
        }
    }

    pub fn incarnation(&self) -> Arc<Incarnation> {
        Arc::clone(&self.incarnation.lock())
    }

    /// Tells the coordinator of checkpoints.
    pub fn report(&self, incarnation: &Incarnation, step: Step) {
        self.shared.notify(Notice::Progress {
            incarnation: incarnation.number(),
            executor: self.executor,
            step,
        });
    }

    /// Whether this is a spout that keeps no position, and so must be ready to replay until a checkpoint is complete.
    pub fn acks_at_checkpoints(&self) -> bool {
        let component = self.component();
        self.shared.plan.is_checkpointed && component.kind == Kind::Spout && !component.is_replayable
    }

    /// The latest event times that were emitted since the last call.
    pub fn take_times(&self, outlet: &mut Outlet) -> Option<RecentTimes> {
        if self.has_handle.load(SeqCst) {
            self.handles_times.lock().take().inspect(|times| outlet.times().append(times));
        }
        outlet.times().take()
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
        self.shared.router.inbox(self.executor)
    }

    pub fn failed_inputs(&self) -> &Mutex<FailedInputs> {
        &self.shared.failed_inputs[self.component_index()]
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
            outages: self.meter().outages.clone(),
            incarnation: self.incarnation(),
            open_store: self.shared.recovery.stores.open,
            known_keys: self.shared.recovery.known_keys.clone(),
        }
    }

    pub fn record_error(&self, task: TaskId, error: &Error) {
        self.shared.journal.record_error(&self.shared.plan, self.component_index(), task, error);
        if self.shared.plan.is_checkpointed {
            *self.latest_error.lock() = Some(shortened(first_and_last_line(&format!("{error:#}")), 500));
        }
    }

    pub fn record_loss_and_roll_back(&self, task: TaskId, reason: impl std::fmt::Display) {
        self.roll_back_for(format!("`{}` task {task}: {reason}", self.component().id));
    }

    /// With checkpoints, rolls the topology back to recover what was lost. The loss is recorded only where a
    /// rollback cannot recover it.
    fn roll_back_for(&self, reason: String) {
        let shared = &self.shared;
        if !shared.plan.is_checkpointed || self.acks_at_checkpoints() {
            shared.journal.record_possible_loss(reason.clone());
        }
        if shared.plan.is_checkpointed {
            let reason = first_and_last_line(&reason);
            let error = self.latest_error.lock().take().filter(|error| !reason.contains(error));
            let culprit = shared.origins.find(*self.culprit.lock()).map(|origin| format!(", at {origin}"));
            let reason = reason + &culprit.unwrap_or_default();
            let text =
                error.map_or_else(|| reason.clone(), |error| format!("{reason} (latest error: {error})"));
            shared.roll_back(
                &self.incarnation(),
                Cause {
                    text,
                    component: Some(self.component().id.clone()),
                    may_recur: !self.has_new_dead_letter.load(SeqCst),
                },
            );
        }
    }

    /// For data that a component gave up on purpose, or that no rollback is left to recover.
    pub fn record_loss_without_rollback(&self, task: TaskId, reason: impl std::fmt::Display) {
        self.shared.journal.record_certain_loss(format!("`{}` task {task}: {reason}", self.component().id));
    }

    pub fn record_refused_emit(&self, task: TaskId, error: &Error) {
        self.record_loss_and_roll_back(task, format_args!("an untracked tuple was not sent: {error:#}"));
    }

    pub fn record_untracked_failure(&self) {
        let id = &self.component().id;
        self.roll_back_for(match self.shared.plan.is_checkpointed {
            true => format!("`{id}` failed a tuple"),
            false => format!("`{id}` failed or dropped an untracked tuple, which nothing replays"),
        });
    }

    /// Credit keeps queues short unless a bolt slows down suddenly, or keeps one of its own. If a tuple waited
    /// long all the same, this tells the spouts, so that they do not add replays to the queue.
    pub fn note_wait(&self, queued: Instant, now: Instant) {
        let (waited, timeout) = (now - queued, self.shared.plan.settings.message_timeout);
        if waited > timeout / 8
            && !self.shared.plan.is_checkpointed
            && let mut next_notice = self.next_delay_notice.lock()
            && now >= *next_notice
        {
            *next_notice = now + timeout / EPOCHS_PER_TIMEOUT;
            self.tell_spouts(|| Mail::Delay { component: self.component_index(), waited });
        }
    }

    pub fn tell_spouts(&self, mail: impl Fn() -> Mail) {
        for spout in self.shared.plan.upstream_spouts(self.executor) {
            self.shared.router.send(spout, mail());
        }
    }

    /// How many held tuples are not yet settled.
    pub fn held(&self) -> &HeldTuples {
        &self.held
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
        let router = &self.shared.router;
        router.sender(SenderId { executor: self.executor, is_handle: false }).ship(router);
        let outlet = handles.outlet.get_or_insert_with(|| Outlet::new(self, true, 0));
        self.handle_steps.fetch_add(1, SeqCst);
        let result = emit(outlet);
        self.handle_steps.fetch_add(1, SeqCst);
        outlet.ship();
        outlet.times().take().inspect(|times| self.handles_times.lock().append(times));
        result.map(|()| outlet.chosen().to_vec())
    }

    /// Uses the outlet that all threads of a foreign bolt share, unless its tasks have ended. Nothing is sent at once.
    #[inline]
    pub fn with_foreign_outlet<R>(&self, call: impl FnOnce(&mut Outlet) -> R) -> Option<R> {
        let Handles { outlet, closed } = &mut *self.handles.lock();
        (!*closed).then(|| call(outlet.get_or_insert_with(|| Outlet::new(self, true, FOREIGN_OVERDRAFT))))
    }

    /// Sends what a foreign bolt has emitted, as before a pause or a marker.
    pub fn ship_foreign(&self) {
        if self.component().is_foreign {
            self.with_foreign_outlet(Outlet::ship);
        }
    }

    /// Waits for a handle's emit that is under way, and refuses later ones.
    pub fn close_handles(&self) {
        let open = std::mem::replace(&mut *self.handles.lock(), Handles { outlet: None, closed: true });
        open.outlet.into_iter().for_each(|mut outlet| outlet.ship());
    }

    pub fn mark_ended(&self) {
        if !self.has_ended.swap(true, SeqCst) {
            self.shared.executor_ended();
        }
    }
}
