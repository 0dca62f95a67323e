//! Windows as plain data, with no clock, timers or storage. Bolts and Trident both run on this.
//!
//! One key's tuples first *wait*, in order of time. As time passes, [`Assigner::advance`] *admits* them to the window
//! at a position, which is their time or their number; closes the windows that are due; and *evicts* what the next one
//! will not cover. A [`Store`] holds the tuples, or else [`Panes`] holds their aggregates.
//!
//! ```
//! # use std::time::Duration;
//! # use gale_windows::Window;
//! # use gale_windows::logic::{Assigner, Cursor, Panes};
//! let assigner = Assigner::new(&Window::sliding(Duration::from_millis(20), Duration::from_millis(10)))?;
//! let (mut cursor, mut panes, mut sums) = (Cursor::default(), Panes::default(), Vec::new());
//! let add = |sum: &mut u32, more: &u32| Ok(*sum += more);
//! let mut store = panes.merging(add);
//! for (time, amount) in [(12, 1), (3, 2), (15, 4)] {
//!     store.add(&assigner, time, amount)?;
//! }
//! assigner.advance(&mut cursor, &mut store, 30, |store, closed| Ok(sums.push((closed.bounds.end, store.total()?))))?;
//! assert_eq!(sums, [(10, 2), (20, 7), (30, 5)]);
//! # Ok::<(), anyhow::Error>(())
//! ```

mod advance;
mod assigner;
mod panes;

pub use advance::{Bounds, Closed, Cursor, END_OF_INPUT, Span, Store};
pub use assigner::Assigner;
pub(crate) use assigner::next_multiple;
pub use panes::{Merging, Panes};
