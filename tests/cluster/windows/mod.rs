//! The examples of windows against plain models, and Trident's windows in Redis.

mod examples;
#[cfg(feature = "all")]
mod trident;
