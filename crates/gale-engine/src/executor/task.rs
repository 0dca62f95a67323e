//! One task's instance through its errors, panics and restarts.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use anyhow::anyhow;
use gale_model::assignment::TaskId;

use super::TaskEnvironment;
use crate::{Backoff, Context, Error, OpenFailure, Restart, Result};

const RESTART_PAUSES: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(2));
/// A task that ran this long was not in a crash loop.
const STABLE_AFTER: Duration = Duration::from_secs(10);

pub struct Task<T> {
    pub id: TaskId,
    instance: Option<T>,
    /// Rises each time that an instance is given up.
    pub life: u16,
    /// When it last started, or may start next.
    pub start_at: Instant,
    pauses: Backoff,
}

impl<T> Task<T> {
    pub fn all_of(env: &TaskEnvironment) -> Vec<Self> {
        let start_at = Instant::now();
        let new = |id| Self { id, instance: None, life: 0, start_at, pauses: RESTART_PAUSES };
        env.tasks().map(new).collect()
    }

    #[inline]
    pub fn is_running(&self) -> bool {
        self.instance.is_some()
    }

    /// Makes and opens an instance. If that fails, the task may be tried again at `start_at`.
    pub fn start(&mut self, env: &TaskEnvironment, open: impl FnOnce(&Context) -> Result<T>) {
        self.start_at = Instant::now();
        let opened = catch_unwind(AssertUnwindSafe(|| open(&env.context(self.id))));
        match opened.unwrap_or_else(|payload| Err(panic_error(&*payload))) {
            Ok(instance) => {
                self.instance = Some(instance);
                env.shared.task_starts.succeeded(self.id);
            }
            Err(error) => {
                let (shared, component) = (&env.shared, &env.component().id);
                let reason = format!("`{component}` could not start: {error:#}");
                if shared.task_starts.failed(self.id, &reason) && shared.open_failure == OpenFailure::GiveUp {
                    shared.give_up(reason);
                } else {
                    self.give_up_instance(env, &error.context("could not start, and will be tried again"));
                }
            }
        }
    }

    /// Calls the instance, if there is one, and says whether that succeeded. An error is recorded. A panic
    /// or a [`Restart`] also drops the instance.
    #[inline(always)]
    pub fn call(&mut self, env: &TaskEnvironment, call: impl FnOnce(&mut T) -> Result<()>) -> bool {
        let Some(instance) = &mut self.instance else { return false };
        match catch_unwind(AssertUnwindSafe(|| call(instance))) {
            Ok(Ok(())) => return true,
            Ok(Err(error)) => self.failed(env, &error),
            Err(payload) => self.panicked(env, &*payload),
        }
        false
    }

    /// As [`call`](Self::call), for a call whose failure no replay will make good.
    pub fn last_call(&mut self, env: &TaskEnvironment, name: &str, call: impl FnOnce(&mut T) -> Result<()>) {
        let id = self.id;
        let note = |error: &Error| match env.shared.recovery.finished() {
            // The run has finished, so no rollback can repeat the call.
            Some(_) => env.record_loss_without_rollback(id, format!("{name} failed: {error:#}")),
            None => env.record_loss_and_roll_back(id, format!("{name} failed: {error:#}")),
        };
        self.call(env, |instance| call(instance).inspect_err(note));
    }

    pub fn discard(&mut self) {
        discard(&mut self.instance);
    }

    /// Drops the instance for a rollback, after which another may start at once.
    pub fn retire(&mut self) {
        self.discard();
        (self.life, self.start_at) = (self.life.wrapping_add(1), Instant::now());
    }

    #[cold]
    fn failed(&mut self, env: &TaskEnvironment, error: &Error) {
        if error.is::<Restart>() {
            self.give_up_instance(env, error);
            env.record_loss_and_roll_back(self.id, "it was restarted and lost its memory");
        } else {
            env.record_error(self.id, error);
        }
    }

    #[cold]
    fn panicked(&mut self, env: &TaskEnvironment, payload: &(dyn Any + Send)) {
        self.give_up_instance(env, &panic_error(payload));
        env.record_loss_and_roll_back(self.id, "it panicked and lost its memory");
    }

    fn give_up_instance(&mut self, env: &TaskEnvironment, error: &Error) {
        env.record_error(self.id, error);
        self.discard();
        self.life = self.life.wrapping_add(1);
        if self.start_at.elapsed() >= STABLE_AFTER {
            self.pauses.reset();
        }
        self.start_at = Instant::now() + self.pauses.step();
    }
}

/// Drops an instance, whose own drop may panic too.
pub fn discard<T>(instance: &mut Option<T>) {
    let instance = instance.take();
    drop(catch_unwind(AssertUnwindSafe(|| drop(instance))));
}

pub fn panic_error(payload: &(dyn Any + Send)) -> Error {
    let text =
        payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    anyhow!("panicked: {}", text.unwrap_or("(no message)"))
}
