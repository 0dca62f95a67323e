//! Why a call has no result.

/// Why a call has no result. `Failed`, `TimedOut` and `ShuttingDown` keep Storm's words.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DrpcError {
    /// No topology serves the function of this name.
    #[error("no topology serves the function `{0}`")]
    UnknownFunction(String),
    /// The function's topology is deactivated.
    #[error("the function's topology is deactivated")]
    Deactivated,
    /// The function's topology was killed while the request waited.
    #[error("the function's topology was killed")]
    Killed,
    /// The function's workers went away, and none has come back in time.
    #[error("the function's topology has no worker that takes requests")]
    NoWorker,
    /// Too many requests wait already. This one was not started.
    #[error("too many requests are waiting; try again later")]
    Overloaded,
    /// The arguments have more than this many bytes.
    #[error("the arguments have more than {0} bytes; see drpc.max_buffer_size")]
    ArgsTooLarge(usize),
    /// The result has more than [`MAX_TEXT_BYTES`](super::MAX_TEXT_BYTES).
    #[error("the result has more than {} bytes", super::MAX_TEXT_BYTES)]
    ResultTooLarge,
    /// A bolt failed a tuple of the request.
    #[error("Request failed")]
    Failed,
    /// A worker died or was cut off while its topology held the request, which may have run in part or in full.
    #[error("the request was lost with a worker")]
    Lost,
    /// `topology.message.timeout.secs` or `drpc.request.timeout.secs` has passed.
    #[error("Timed Out")]
    TimedOut,
    /// The daemon is stopping.
    #[error("Server Shutting Down")]
    ShuttingDown,
}
