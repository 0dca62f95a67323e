//! What a user says about a bolt's windows.

use std::time::Duration;

use anyhow::{Result, ensure};
use gale_engine::EventTime;

use crate::bolt::{Aggregates, Tuples};
use crate::logic::Assigner;
use crate::{Aggregate, Aggregated, Extent, LATE_STREAM, Windowed, WindowedBolt};

/// How a stream is cut into windows. Unless more is said, each task has its own, in processing time.
///
/// A window that cannot be made, such as one of no length, has its topology refused; [`check`](Self::check)
/// tells sooner.
#[derive(Clone)]
pub struct Window {
    pub(crate) form: Form,
    pub(crate) event_time: Option<EventTime>,
    pub(crate) key: Vec<String>,
    pub(crate) late_stream: Option<String>,
    pub(crate) is_per_task: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Form {
    Sliding { length: Extent, slide: Extent },
    Session { gap: Duration },
}

impl Window {
    fn new(form: Form) -> Self {
        Self { form, event_time: None, key: Vec::new(), late_stream: None, is_per_task: false }
    }

    /// Each window starts where the last one ended.
    pub fn tumbling(length: impl Into<Extent>) -> Self {
        let length = length.into();
        Self::sliding(length, length)
    }

    /// A window of this length ends after each slide. Each of the two is a count of tuples or a time.
    pub fn sliding(length: impl Into<Extent>, slide: impl Into<Extent>) -> Self {
        Self::new(Form::Sliding { length: length.into(), slide: slide.into() })
    }

    /// A window lasts until there has been no tuple for this long.
    pub fn session(gap: Duration) -> Self {
        Self::new(Form::Session { gap })
    }

    /// Takes each tuple's time from a field, and closes windows by the watermark.
    pub fn event_time(self, time: EventTime) -> Self {
        Self { event_time: Some(time), ..self }
    }

    /// Gives each key its own windows. These are the fields of the bolt's fields grouping.
    pub fn per_key(self, fields: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { key: crate::names(fields), ..self }
    }

    /// Lets each task aggregate the tuples that reach it, for a later bolt to add up. Otherwise an aggregate without a
    /// key is refused if several tasks share its input.
    pub fn per_task(self) -> Self {
        Self { is_per_task: true, ..self }
    }

    /// Another name for the stream of late tuples than [`LATE_STREAM`].
    pub fn late_stream(self, id: impl Into<String>) -> Self {
        Self { late_stream: Some(id.into()), ..self }
    }

    /// A bolt that adds each tuple to its windows as it arrives, and keeps no tuples. For each window it emits the
    /// key's fields, the aggregate's, `window_start`, `window_end` and `window_time`.
    pub fn aggregate<A: Aggregate>(self, aggregate: A) -> Aggregated<A> {
        Aggregated::new(self, Aggregates::new(aggregate))
    }

    /// A bolt that keeps the tuples, and shows each window to yours.
    pub fn bolt<B: WindowedBolt>(self, bolt: B) -> Windowed<B> {
        Windowed::new(self, Tuples::new(bolt))
    }

    /// Says why such windows cannot be made, if they cannot.
    pub fn check(&self) -> Result<()> {
        ensure!(
            self.late_stream.is_none() || self.event_time.is_some(),
            "a late stream needs event time, since no tuple is late in processing time"
        );
        self.event_time.iter().try_for_each(|time| time.format.reader().map(drop))?;
        Assigner::new(self).map(drop)
    }

    /// Whether it has event time or a key, which only a bolt's windows can have.
    pub fn needs_a_bolt(&self) -> bool {
        self.event_time.is_some() || !self.key.is_empty()
    }

    pub(crate) fn late_id(&self) -> &str {
        self.late_stream.as_deref().unwrap_or(LATE_STREAM)
    }
}
