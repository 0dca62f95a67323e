//! Blocking calls to a server, each with a time limit, over a connection that is made anew after any error.

use std::time::Duration;

use anyhow::{Context as _, Result, anyhow};
use tokio::runtime::{Builder, Runtime};

/// The limit for a call with few keys, and for each statement of a larger one.
pub const TIMEOUT: Duration = Duration::from_secs(15);
const TIME_PER_KEY: Duration = Duration::from_millis(1);

pub trait Server {
    type Session;

    /// Connects, creates what is missing, and checks the layout of the rest.
    async fn connect(&self) -> Result<Self::Session>;
}

pub struct BlockingClient<S: Server> {
    server: S,
    /// Names the system and what is kept there, for errors.
    description: String,
    session: Option<S::Session>,
    runtime: Runtime,
    last_serial: u64,
}

impl<S: Server> BlockingClient<S> {
    pub fn open(server: S, description: impl Into<String>) -> Result<Box<Self>> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let mut client =
            Self { server, description: description.into(), session: None, runtime, last_serial: 0 };
        client.call(0, async |_, _| Ok(()))?;
        Ok(Box::new(client))
    }

    /// Does work that concerns about this many keys.
    pub fn call<T>(
        &mut self,
        keys: usize,
        work: impl AsyncFnOnce(&S, &mut S::Session) -> Result<T>,
    ) -> Result<T> {
        let Self { server, session: kept, runtime, .. } = self;
        let limit = TIMEOUT + TIME_PER_KEY * keys as u32;
        let attempt = async {
            let mut session = match kept.take() {
                Some(session) => session,
                None => server.connect().await?,
            };
            let result = work(server, &mut session).await?;
            *kept = Some(session);
            Ok(result)
        };
        let result = runtime.block_on(async { tokio::time::timeout(limit, attempt).await });
        let result = result.unwrap_or_else(|_| Err(anyhow!("no answer within {} s", limit.as_secs())));
        result.with_context(|| format!("cannot use {}", self.description))
    }

    /// Numbers the next write, since one that timed out may still arrive and must not replace a later one. The
    /// numbers follow the clock, so that an owner may open the store again and keep its fence.
    #[cfg_attr(not(any(feature = "redis", feature = "sql")), allow(dead_code))]
    pub fn next_serial(&mut self) -> u64 {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        self.last_serial = (self.last_serial + 1).max(now);
        self.last_serial
    }
}

/// Cuts items into runs of at most so many items and bytes. An item that is larger goes alone.
pub fn runs<T>(
    mut items: &[T],
    [most_items, most_bytes]: [usize; 2],
    bytes_of: impl Fn(&T) -> usize,
) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fitting = items.iter().take(most_items).take_while(|item| {
            bytes += bytes_of(item);
            bytes <= most_bytes
        });
        let count = fitting.count().max(1);
        items.split_off(..count)
    })
}

/// The bytes of a record's values.
pub fn value_bytes(entry: &gale_engine::state::MapEntry) -> usize {
    entry.value.iter().chain(&entry.previous).map(String::len).sum()
}
