//! Ctrl-C and SIGTERM during a run that was started by hand.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// A handler cannot be removed again, so while this is set the handler does what the signal normally does.
static IS_FATAL: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// Takes the first signal for itself. A second, or one after it is dropped, ends the process.
pub struct Watch(&'static AtomicBool);

impl Watch {
    pub fn new() -> io::Result<Self> {
        let is_first = IS_FATAL.get().is_none();
        let is_fatal = IS_FATAL.get_or_init(Arc::default);
        is_fatal.store(false, SeqCst);
        for signal in [SIGINT, SIGTERM].into_iter().filter(|_| is_first) {
            flag::register_conditional_default(signal, Arc::clone(is_fatal))?;
            flag::register(signal, Arc::clone(is_fatal))?;
        }
        Ok(Self(is_fatal))
    }

    pub fn has_come(&self) -> bool {
        self.0.load(SeqCst)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}
