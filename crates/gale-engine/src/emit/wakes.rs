//! The calls of `wake` that an executor's tasks have asked for.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Wake, Waker};
use std::time::Instant;

use crate::executor::TaskEnvironment;
use crate::flow::mail::Mail;

/// Empty until a task asks for something, so that other executors pay nothing.
#[derive(Default)]
pub struct Wakes(Vec<Request>);

#[derive(Default)]
struct Request {
    at: Option<Instant>,
    waker: Option<Arc<TaskWaker>>,
}

struct TaskWaker {
    is_woken: AtomicBool,
    env: Arc<TaskEnvironment>,
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_woken.swap(true, SeqCst) {
            self.env.shared.router.send(self.env.executor, Mail::Wake);
        }
    }
}

impl Wakes {
    fn of(&mut self, place: usize) -> &mut Request {
        self.0.resize_with(self.0.len().max(place + 1), Request::default);
        &mut self.0[place]
    }

    pub fn set_time(&mut self, place: usize, time: Instant) {
        let at = &mut self.of(place).at;
        *at = Some(at.map_or(time, |earlier| earlier.min(time)));
    }

    pub fn waker(&mut self, place: usize, env: &Arc<TaskEnvironment>) -> Waker {
        let new = || Arc::new(TaskWaker { is_woken: AtomicBool::new(false), env: Arc::clone(env) });
        Arc::clone(self.of(place).waker.get_or_insert_with(new)).into()
    }

    /// The places of all tasks that have ever asked lie below this.
    #[inline]
    pub fn places(&self) -> usize {
        self.0.len()
    }

    pub fn next_time(&self) -> Option<Instant> {
        self.0.iter().filter_map(|request| request.at).min()
    }

    /// Whether a task's `wake` should be called now. This clears the request.
    pub fn take_due(&mut self, place: usize) -> bool {
        let Request { at, waker } = &mut self.0[place];
        let is_woken = waker.as_ref().is_some_and(|waker| waker.is_woken.swap(false, SeqCst));
        at.take_if(|at| *at <= Instant::now()).is_some() || is_woken
    }
}
