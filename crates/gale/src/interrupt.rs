//! Ctrl-C and SIGTERM during a run that was started by hand.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::{io, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

const SIGNALS: [i32; 2] = [SIGINT, SIGTERM];

/// A handler cannot be removed again, so while this is set the handler does what the signal normally does.
static IS_FATAL: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// Takes the first signal for itself. A second, or one after it is dropped, ends the process.
pub struct Watch {
    signals: Signals,
    is_fatal: &'static AtomicBool,
}

impl Watch {
    pub fn new() -> io::Result<Self> {
        let is_fatal = IS_FATAL.get_or_init(Arc::default);
        is_fatal.store(false, SeqCst);
        for signal in SIGNALS {
            signal_hook::flag::register_conditional_default(signal, Arc::clone(is_fatal))?;
        }
        Ok(Self { signals: Signals::new(SIGNALS)?, is_fatal })
    }

    /// Runs `work`, and meanwhile `on_signal` if a signal comes.
    pub fn during<R>(mut self, work: impl FnOnce() -> R, on_signal: impl FnOnce() + Send) -> R {
        let handle = self.signals.handle();
        thread::scope(|scope| {
            scope.spawn(|| {
                if self.signals.forever().next().is_some() {
                    self.is_fatal.store(true, SeqCst);
                    on_signal();
                }
            });
            let result = work();
            handle.close();
            result
        })
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.is_fatal.store(true, SeqCst);
    }
}
