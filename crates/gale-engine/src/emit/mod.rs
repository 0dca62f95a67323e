//! What spouts and bolts emit through: a collector on their own thread, and handles on any other.

pub mod bolt;
pub mod bolt_handle;
pub mod children;
pub mod dead_letters;
pub mod failed_inputs;
pub mod held;
pub mod outlet;
pub mod receipt;
mod route;
pub mod spout;
pub mod spout_handle;
mod spout_letters;
pub mod spout_output;
mod timers;
mod wakes;

use gale_model::assignment::TaskId;

use self::outlet::Address;
use self::receipt::Anchors;

/// An emit that needs more than the defaults, or whose target tasks are wanted.
///
/// ```
/// # use gale_engine::{Collector, Held};
/// # fn join(out: &mut Collector, order: &Held, payment: &Held) {
/// let tasks = out.stream("paid").anchored([order, payment]).emit(("order-1", 25));
/// # }
/// ```
#[must_use = "nothing is sent until `emit` is called"]
pub struct Emit<'a, E> {
    emitter: E,
    address: Address<'a>,
    to_input: bool,
    anchors: Anchors<'a>,
}

impl<'a, E> Emit<'a, E> {
    fn new(emitter: E) -> Self {
        Self { emitter, address: Address::default(), to_input: true, anchors: Anchors::new() }
    }

    /// Sends on this stream instead of the default one.
    pub fn stream(mut self, id: &'a str) -> Self {
        self.address.stream = Some(id);
        self
    }

    /// Sends to this task alone, which must subscribe with a direct grouping.
    pub fn direct(mut self, task: TaskId) -> Self {
        self.address.task = Some(task);
        self
    }
}
