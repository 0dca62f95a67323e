//! The examples of windows against plain models, and Trident's windows in Redis.

mod examples;
#[cfg(feature = "all")]
mod trident;

use std::time::Duration;

/// No test comes near it unless it hangs.
const DEADLINE: Duration = Duration::from_secs(120);
