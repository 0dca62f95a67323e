//! One worker's share of a running topology.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context as _, bail};
use gale_model::graph::Component;
use gale_model::launch::Status;
use gale_model::manifest::Description;
use gale_model::validate::listed;
use gale_proto::v1::{ExecutorMetrics, TapOrder, TappedTuple};

use crate::api::builder::Factory;
use crate::checkpoint::coordinator;
use crate::executor::{TaskEnvironment, bolt, never_preempt, panic_error, spout};
use crate::flow::mail::SenderId;
use crate::plan::{ExecutorId, Plan};
use crate::shared::Shared;
use crate::state::{KnownKeys, OpenStore};
use crate::wire::Peer;
use crate::{Health, Placement, Report, Result, TopologyBuilder};

/// What to do when a task cannot be opened the first time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenFailure {
    /// End the run with that error: someone is watching it.
    GiveUp,
    /// Record the error and try again, as on a cluster.
    Retry,
}

/// The executors of one worker. It starts inactive, and halts when it is dropped.
pub struct Engine {
    shared: Arc<Shared>,
}

impl Engine {
    /// Starts the executors that `placement` gives this worker. The graph and settings are those of
    /// `submitted`, and the code is that of `topology`, which must be wired alike.
    pub fn start(
        topology: &TopologyBuilder,
        submitted: &Description,
        placement: &Placement,
        open_failure: OpenFailure,
        open_store: OpenStore,
    ) -> Result<Self> {
        if let Some(difference) = submitted.graph.wiring_difference(&topology.description().graph) {
            bail!(
                "the program built a different topology from the one submitted: {difference}; \
                 the code before `gale::run` must do the same on every host"
            );
        }
        let mut plan = Plan::new(submitted, placement)?;
        // The code knows better than a graph that an earlier release has stored.
        let code = &topology.description().graph;
        plan.undeclared_memory
            .retain(|id| code.component(id).is_some_and(|it| !it.capabilities.is_memory_declared()));
        let unstored =
            code.components.iter().filter(|it| it.capabilities.has_optional_state && !plan.is_checkpointed);
        plan.undeclared_memory.extend(unstored.map(|bolt| bolt.id.clone()));
        topology.check_components()?;
        let engine = Self {
            shared: Arc::new(Shared::new(plan, topology.code.clone(), open_failure, Some(open_store))),
        };
        let shared = Arc::clone(&engine.shared);
        thread::Builder::new().name("flusher".into()).spawn(move || shared.flusher.run(&shared.router))?;
        let shared = Arc::clone(&engine.shared);
        thread::Builder::new().name("dead-letters".into()).spawn(move || shared.dead_letters.run(&shared))?;
        for executor in engine.shared.plan.local_executors() {
            engine.spawn(executor).context("cannot start an executor's thread")?;
        }
        let shared = Arc::clone(&engine.shared);
        let notices = shared.recovery.coordinator_inbox.lock().take();
        if let Some(notices) = notices.filter(|_| shared.plan.coordinator() == shared.plan.worker) {
            let run = move || {
                if let Err(payload) = catch_unwind(AssertUnwindSafe(|| coordinator::run(&shared, &notices))) {
                    shared.give_up(format!("the coordinator of checkpoints {}", panic_error(&*payload)));
                }
            };
            thread::Builder::new().name("coordinator".into()).spawn(run)?;
        }
        Ok(engine)
    }

    fn spawn(&self, executor: ExecutorId) -> std::io::Result<()> {
        let env = Arc::new(TaskEnvironment::new(Arc::clone(&self.shared), executor));
        let id = &env.component().id;
        let factory = self.shared.code.factories[id].clone();
        let name = format!("{}-{}", id.escape_debug(), env.tasks().start);
        let run = move || {
            never_preempt();
            let execute = || match &factory {
                Factory::Spout(make) => spout::run(Arc::clone(&env), &**make),
                Factory::Bolt(make) => bolt::run(Arc::clone(&env), &**make),
            };
            // Tasks' panics are caught nearer to them. This is one in a grouping's factory, or in Gale.
            if let Err(payload) = catch_unwind(AssertUnwindSafe(execute)) {
                let (id, error) = (&env.component().id, panic_error(&*payload));
                env.shared.give_up(format!("an executor of `{id}` {error}"));
            }
            env.mark_ended();
        };
        thread::Builder::new().name(name).spawn(run).map(drop)
    }

    /// Activates, deactivates or starts to drain. Draining is final.
    pub fn set_status(&self, status: Status) {
        self.shared.set_status(status);
    }

    /// Stops without draining: open trees fail, and each task is cleaned up once its current call returns.
    pub fn halt(&self) {
        self.shared.halt();
    }

    /// Halts because a drain has run out of time, and records what it was waiting for.
    pub fn cut_short(&self) {
        let shared = &self.shared;
        let holding = shared.plan.components.iter().filter_map(|component| {
            let held: usize = shared.held[component.executors.clone()].iter().map(|held| held.count()).sum();
            (held > 0).then(|| format!("; `{}` still held {held} tuples", component.id))
        });
        let busy = self.health(Duration::from_millis(500)).long_calls.into_iter();
        let busy = busy.map(|call| format!("; `{}` task {} was still in a call", call.component, call.task));
        let causes: String = holding.chain(busy).collect();
        self.record_possible_loss(format!("the topology was stopped before it had drained{causes}"));
        if let Some((_, cause)) = shared.recovery.store_failure.lock().clone() {
            shared.journal.record_certain_loss(format!("its last checkpoint was not stored: {cause}"));
        }
        self.halt();
    }

    /// Waits until every task has been cleaned up, and says whether that was before the deadline.
    pub fn wait(&self, deadline: Option<Instant>) -> bool {
        self.shared.wait_for_end(deadline)
    }

    /// Halts because of a fault that the engine cannot outlive.
    pub fn give_up(&self, reason: String) {
        self.shared.give_up(reason);
    }

    /// The fault that made the engine halt itself, if there was one.
    pub fn failure(&self) -> Option<String> {
        self.shared.fatal()
    }

    /// Has it refuse a store without a checkpoint. Call it before the first status is set.
    pub fn expect_checkpoint(&self) {
        self.shared.recovery.expects_checkpoint.store(true, SeqCst);
    }

    /// What its components have in the state store. Extend it before the first status is set.
    pub fn known_keys(&self) -> &KnownKeys {
        &self.shared.recovery.known_keys
    }

    /// Notes a reason why results may be incomplete.
    pub fn record_possible_loss(&self, reason: String) {
        self.shared.journal.record_possible_loss(reason);
    }

    /// Notes what was lost with earlier workers that drained, as in a rebalance: only what tasks kept in memory.
    pub fn record_lost_memory(&self) {
        if let bolts @ [_, ..] = &self.shared.plan.undeclared_memory[..] {
            let loss = format!("new workers have reset whatever was in the memory of {}", listed(bolts));
            self.shared.journal.record_certain_loss(loss);
        }
        for Component { id, capabilities: can, .. } in &self.shared.plan.graph.components {
            if can.is_finite && !(can.is_replayable || can.needs_state_store || can.recovers_alone) {
                self.shared
                    .journal
                    .record_certain_loss(format!("in new workers, `{id}` reads its input again"));
            }
        }
    }

    /// What has happened so far.
    pub fn report(&self) -> Report {
        self.shared.report()
    }

    /// Each executor's totals, and what it is doing.
    pub fn metrics(&self) -> Vec<ExecutorMetrics> {
        let Shared { plan, router, meters, recovery, held, .. } = &*self.shared;
        let read = |executor: ExecutorId| ExecutorMetrics {
            checkpoints: (executor == 0 && plan.is_checkpointed).then(|| recovery.figures.lock().clone()),
            overdue_tuples: held[executor].older_than(plan.settings.message_timeout, Instant::now()) as u64,
            ..meters[executor].read(
                plan,
                executor,
                &router.sender(SenderId { executor, is_handle: false }).activity,
            )
        };
        plan.local_executors().map(read).collect()
    }

    /// Returns the emits that taps have caught since the last call, and catches more for these orders.
    pub fn tap(&self, orders: &[TapOrder]) -> Vec<TappedTuple> {
        self.shared.taps.exchange(&self.shared.plan, orders)
    }

    /// What is wrong now. Calls count as long from `long_call` on.
    pub fn health(&self, long_call: Duration) -> Health {
        Health::of(&self.shared, long_call)
    }

    /// The engine's end of the connection to another worker.
    pub fn peer(&self, worker: usize) -> Peer {
        Peer::new(Arc::clone(&self.shared), worker)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.shared.halt();
        self.shared.flusher.stop();
    }
}
