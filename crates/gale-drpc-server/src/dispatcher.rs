//! The exchange with a clock, as all three interfaces call it.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use gale_drpc::DrpcError;
use gale_drpc::exchange::{Exchange, SWEEP_INTERVAL};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};

use crate::settings::Settings;

/// After a start, no function counts as unknown until its spouts have had time to find the daemon again.
const WARM_UP: Duration = Duration::from_secs(2);
/// For all requests that are still arriving.
const ARRIVING_BYTES: usize = 256 << 20;

pub struct Dispatcher {
    pub settings: Settings,
    pub exchange: Mutex<Exchange>,
    warm_at: Instant,
    arriving: Semaphore,
}

/// Frees a request's place when its caller goes away.
struct Waiting<'a>(&'a Mutex<Exchange>, u64);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.lock().cancel(self.1);
    }
}

impl Dispatcher {
    pub fn new(settings: Settings) -> Self {
        let exchange = Mutex::new(Exchange::new(settings.limits));
        let warm_at = Instant::now() + WARM_UP;
        Self { settings, exchange, warm_at, arriving: Semaphore::new(ARRIVING_BYTES) }
    }

    pub async fn execute(&self, function: &str, args: String) -> Result<String, DrpcError> {
        let (reply, outcome) = oneshot::channel();
        let id = {
            let (mut exchange, now) = (self.exchange.lock(), Instant::now());
            if now < self.warm_at {
                exchange.expect(function, self.warm_at);
            }
            exchange.call(function, args, Box::new(move |outcome| _ = reply.send(outcome)), now)?
        };
        let _waiting = Waiting(&self.exchange, id);
        outcome.await.unwrap_or(Err(DrpcError::ShuttingDown))
    }

    /// The most bytes in a message that holds a call, with room for its function's name and its framing.
    pub fn message_bytes(&self) -> usize {
        self.settings.limits.args_bytes + 1024
    }

    pub fn too_large(&self) -> DrpcError {
        DrpcError::ArgsTooLarge(self.settings.limits.args_bytes)
    }

    /// Memory in which to receive a message.
    pub fn make_room(&self, bytes: usize) -> Result<SemaphorePermit<'_>, DrpcError> {
        if bytes > self.message_bytes() {
            return Err(self.too_large());
        }
        self.arriving.try_acquire_many(bytes as u32).map_err(|_| DrpcError::Overloaded)
    }

    pub async fn sweep(&self) -> Infallible {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            self.exchange.lock().sweep(Instant::now());
        }
    }
}
