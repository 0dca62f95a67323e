//! Windows and joins, on the engine's keyed state, timers and watermarks.
//!
//! A [`Window`] says how a stream is cut. [`Window::aggregate`] makes a bolt that sums each window up as tuples
//! arrive, and [`Window::bolt`] one that sees the tuples themselves. [`TopN`] ranks the results of each window.

/// Serialises a struct as the list of its fields, which must be in their order. A derived `Deserialize` reads that,
/// and each key's state is spared the names.
macro_rules! stored_as_list {
    ($name:ident $(<$value:ident>)?: $($field:ident),*) => {
        impl$(<$value: serde::Serialize>)? serde::Serialize for $name$(<$value>)? {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let Self { $($field),* } = self;
                serde::Serialize::serialize(&($($field,)*), serializer)
            }
        }
    };
}

mod aggregate;
mod bolt;
mod clock;
mod extent;
mod join;
mod late;
pub mod logic;
mod top;
mod window;

pub use aggregate::number::Number;
pub use aggregate::stock::{Count, Max, Mean, Min, Sum};
pub use aggregate::{Aggregate, Named};
pub use bolt::firing::{Firing, WindowedBolt};
pub use bolt::{Aggregated, WindowBolt, Windowed};
pub use extent::Extent;
pub use gale_model::duration::parse_duration;
pub use join::{Join, JoinBolt};
pub use late::LATE_STREAM;
pub use logic::Bounds;
pub use top::TopN;
pub use window::Window;

fn names(fields: impl IntoIterator<Item: Into<String>>) -> Vec<String> {
    fields.into_iter().map(Into::into).collect()
}
