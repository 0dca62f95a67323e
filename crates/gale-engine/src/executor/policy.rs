//! Linux's scheduling policy for executors, and for the threads that they start.

/// Tells Linux that waking this thread is no reason to take the CPU from another.
#[allow(unsafe_code, reason = "the standard library cannot set a scheduling policy")]
pub fn never_preempt() {
    // SAFETY: the call only reads its parameter. If it is refused, the thread runs as before.
    #[cfg(target_os = "linux")]
    unsafe {
        if libc::sched_getscheduler(0) == libc::SCHED_OTHER {
            libc::sched_setscheduler(0, libc::SCHED_BATCH, &std::mem::zeroed());
        }
    }
}

/// Runs `start`, whose new threads get the process's scheduling policy instead of the caller's.
///
/// An executor's thread never preempts another. A thread that inherited this would wait for a CPU after each
/// answer, while its service stood idle.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "the standard library cannot set a scheduling policy")]
pub fn with_prompt_threads<T>(start: impl FnOnce() -> T) -> T {
    // SAFETY: the calls only read their parameters. If one is refused, the thread runs as before.
    let set = |policy| unsafe { libc::sched_setscheduler(0, policy, &std::mem::zeroed()) };
    // SAFETY: these take no pointers.
    let (own, usual) = unsafe { (libc::sched_getscheduler(0), libc::sched_getscheduler(libc::getpid())) };
    set(usual);
    let started = start();
    set(own);
    started
}

/// Runs `start`. Only on Linux do executors have a scheduling policy of their own.
#[cfg(not(target_os = "linux"))]
pub fn with_prompt_threads<T>(start: impl FnOnce() -> T) -> T {
    start()
}
