//! Distributed RPC: a client calls a function by name and waits, while a topology computes the result.
//!
//! A function's [spout](Function::spout) emits `args` and `return-info` for each call. Bolts pass the return info
//! along, and the [return bolt](Function::returner) sends the result to the caller.

mod error;
#[doc(hidden)]
pub mod exchange;
mod link;
mod local;
mod remote;
mod returner;
#[doc(hidden)]
pub mod servers;
mod spout;

use std::sync::Arc;

use anyhow::{Result, ensure};
use gale_engine::Context;
use gale_proto::v1::DrpcHello;

pub use self::error::DrpcError;
use self::link::Link;
pub use self::local::LocalDrpc;
pub use self::returner::ReturnResults;
pub use self::spout::{DrpcSpout, RequestId};

/// The most bytes in a result, and in arguments whatever `drpc.max_buffer_size` says.
pub const MAX_TEXT_BYTES: usize = 16 << 20;
/// The most bytes in a function's name.
pub const MAX_NAME_BYTES: usize = 255;

/// A function that a topology serves: `Function::from("reach")` for the daemons of `drpc.servers`, or
/// [`LocalDrpc::function`] for callers in the same process.
#[derive(Clone)]
pub struct Function {
    name: Arc<str>,
    local: Option<LocalDrpc>,
}

impl From<&str> for Function {
    fn from(name: &str) -> Self {
        Self { name: name.into(), local: None }
    }
}

impl Function {
    /// The name by which clients call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A spout that emits each call as the text fields `args` and `return-info`.
    pub fn spout(&self) -> DrpcSpout {
        DrpcSpout::new(self.clone())
    }

    /// A bolt that reads a result's text at position 0 and its return info at position 1.
    pub fn returner(&self) -> ReturnResults {
        ReturnResults::new(self.clone())
    }

    /// A task's links, one to each server. Only a spout has a window, and a waker to tell it of requests.
    fn links(&self, context: &Context, window: u32, waker: &std::task::Waker) -> Result<Vec<Link>> {
        ensure!(
            (1..=MAX_NAME_BYTES).contains(&self.name.len()),
            "a DRPC function's name must have 1 to {MAX_NAME_BYTES} bytes"
        );
        let function = if window > 0 { self.name() } else { "" }.to_owned();
        let hello = DrpcHello { topology_id: context.topology_id().to_owned(), function, window };
        match &self.local {
            Some(local) => Ok(vec![Link::local(local, &hello, waker)?]),
            None => Link::remote(context.config(), &hello, waker),
        }
    }
}
