//! Waits for the clients' async calls, each within a time limit.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::anyhow;
use gale_kit::Fault;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

const BASE_TIME: Duration = Duration::from_secs(15);
const SLOWEST_BYTES_PER_SEC: u64 = 256 << 10;
const MAX_MESSAGE_BYTES: usize = 400;

/// One for the process, since the HDFS client pools its connections process-wide, and renews leases between calls.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime =
        Builder::new_multi_thread().worker_threads(2).thread_name("gale-remote").enable_all().build();
    runtime.expect("the process can start threads")
});

/// Waits for work that moves about this many bytes. The error says that its time ran out.
pub fn within<T>(bytes: u64, work: impl Future<Output = T>) -> Result<T, Fault> {
    let limit = BASE_TIME + Duration::from_secs(bytes / SLOWEST_BYTES_PER_SEC);
    let ended = RUNTIME.block_on(async { tokio::time::timeout(limit, work).await });
    ended.map_err(|_| Fault::outage(anyhow!("no answer within {} s", limit.as_secs())))
}

/// Starts work whose failure loses nothing, and does not wait for it.
pub fn behind(work: impl Future + Send + 'static) -> JoinHandle<()> {
    RUNTIME.spawn(async { drop(tokio::time::timeout(BASE_TIME, work).await) })
}

/// The start of a server's message, which may go on with a stack trace or a web page.
pub fn gist(message: &str) -> &str {
    let line = message.trim().lines().next().unwrap_or_default();
    &line[..line.floor_char_boundary(MAX_MESSAGE_BYTES)]
}
