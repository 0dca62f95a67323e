//! Event time: how a value is read as a time, and each component's part in making watermarks.
//!
//! A bolt that wants event time names a field. Its senders *stamp*: they note that field as they emit, for each
//! source partition, and send the least as a watermark. So that they know the partition, whatever is upstream of
//! them *tells* which one its tuples come from. A bolt that gets watermarks from all sides is *timed*, and passes
//! them on instead of stamping.

mod reader;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::reader::{TimeFormat, TimeReader, TimeUnit, millis};
use crate::assignment::ExecutorSpec;
use crate::graph::{Component, Graph, Grouping, Input, Kind};
use crate::validate::{Invalid, listed, require};

/// The lag of a bolt that names none.
pub const DEFAULT_LAG: Duration = Duration::from_secs(5);

/// Where a bolt finds the time of its inputs, and how far out of order they may be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventTime {
    field: String,
    fields_by_source: BTreeMap<String, String>,
    /// How far the watermark stays behind the latest time of the slowest partition.
    pub lag_ms: i64,
    /// How far the watermark that is passed on stays behind the bolt's own.
    pub output_delay_ms: i64,
    /// Whether [`DEFAULT_LAG`] stands in for `lag_ms`, where the bolt reads times that no bolt has put in order.
    #[serde(default)]
    pub has_default_lag: bool,
    /// How the times are written.
    #[serde(default)]
    pub format: TimeFormat,
}

impl EventTime {
    /// The time is in this field, as [`millis`] reads it, and may be out of order by [`DEFAULT_LAG`].
    pub fn field(name: impl Into<String>) -> Self {
        Self {
            field: name.into(),
            fields_by_source: BTreeMap::new(),
            lag_ms: 0,
            output_delay_ms: 0,
            has_default_lag: true,
            format: TimeFormat::default(),
        }
    }

    /// The tuples of one component have their time in another field.
    #[must_use]
    pub fn field_of(mut self, component: impl Into<String>, name: impl Into<String>) -> Self {
        self.fields_by_source.insert(component.into(), name.into());
        self
    }

    /// A tuple may be this much older than one before it in its partition, and still not be late.
    #[must_use]
    pub fn lag(self, lag: Duration) -> Self {
        Self { lag_ms: lag.as_millis().try_into().unwrap_or(i64::MAX), has_default_lag: false, ..self }
    }

    /// Numbers count this unit.
    #[must_use]
    pub fn unit(mut self, unit: TimeUnit) -> Self {
        self.format.unit = unit;
        self
    }

    /// Text has this pattern, as for `strptime`.
    #[must_use]
    pub fn format(mut self, pattern: impl Into<String>) -> Self {
        self.format.format = Some(pattern.into());
        self
    }

    /// Text without an offset is in this zone, such as `Europe/Oslo`.
    #[must_use]
    pub fn zone(mut self, name: impl Into<String>) -> Self {
        self.format.zone = Some(name.into());
        self
    }

    /// The bolt may emit tuples that are this much older than its watermark.
    #[must_use]
    pub fn delay_output(self, delay: Duration) -> Self {
        Self { output_delay_ms: delay.as_millis().try_into().unwrap_or(i64::MAX), ..self }
    }

    /// The field in the tuples of this component.
    pub fn field_for(&self, component: &str) -> &str {
        self.fields_by_source.get(component).unwrap_or(&self.field)
    }
}

/// One component's part in making watermarks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TimeRole {
    /// What it declared.
    pub wanted: Option<EventTime>,
    /// The components whose watermarks it follows. It is timed if there are any.
    pub follows: Vec<String>,
    /// The position and the reader of the time in each stream that it stamps, by the stream's position.
    pub stamps: BTreeMap<usize, (usize, TimeReader)>,
    /// Whether a reader needs its watermarks.
    pub sends_watermarks: bool,
    /// Whether a reader needs to know which partition its tuples come from.
    pub tells_partitions: bool,
}

impl TimeRole {
    /// Whether it keeps track of the partitions that reach it.
    pub fn hears_partitions(&self) -> bool {
        self.tells_partitions || !self.stamps.is_empty()
    }
}

/// The role of each component, in a graph whose wiring has been checked.
pub fn roles(graph: &Graph) -> Result<HashMap<&str, TimeRole>, Invalid> {
    let by_id: HashMap<_, _> = graph.components.iter().map(|it| (it.id.as_str(), it)).collect();
    let (order, mut roles) = (graph.in_flow_order(), HashMap::<&str, TimeRole>::new());
    for bolt in &order {
        let mut role = TimeRole { wanted: bolt.capabilities.event_time.clone(), ..TimeRole::default() };
        let is_timed = |input: &Input| !roles[&*input.component].follows.is_empty();
        if let Some(wanted) = &role.wanted {
            role.follows = stamp_inputs(bolt, wanted, &by_id, &mut roles)?;
        } else if bolt.inputs.iter().all(is_timed) {
            role.follows = bolt.inputs.iter().map(|input| input.component.clone()).collect();
        }
        roles.insert(&bolt.id, role);
    }
    for bolt in order.iter().rev() {
        let role = roles[&*bolt.id].clone();
        let needs_watermarks = role.wanted.is_some() || role.sends_watermarks;
        for input in &bolt.inputs {
            let source = roles.get_mut(&*input.component).expect("every component has a role");
            source.sends_watermarks |= needs_watermarks && role.follows.contains(&input.component);
            if source.follows.is_empty() {
                source.tells_partitions |= role.hears_partitions();
            } else {
                // To a reader that stamps, a timed bolt is one partition, which is idle when its watermark is.
                source.sends_watermarks |= role.hears_partitions();
            }
        }
    }
    Ok(roles)
}

/// Has the senders of a bolt stamp the field that it wants, and returns those that it is to follow.
fn stamp_inputs(
    bolt: &Component,
    wanted: &EventTime,
    by_id: &HashMap<&str, &Component>,
    roles: &mut HashMap<&str, TimeRole>,
) -> Result<Vec<String>, Invalid> {
    let (id, mut follows) = (&bolt.id, Vec::new());
    let reader = wanted.format.reader().map_err(|error| Invalid(format!("bolt `{id}`: {error:#}")))?;
    for source in wanted.fields_by_source.keys() {
        let is_read = bolt.inputs.iter().any(|input| input.component == *source);
        require!(is_read, "bolt `{id}` names a time field of `{source}`, which it does not read");
    }
    for Input { component: source, stream, grouping } in &bolt.inputs {
        let (index, declared) = by_id[&**source].stream(stream).expect("the wiring was checked");
        let field = wanted.field_for(source);
        let Some(position) = declared.fields.iter().position(|name| name == field) else {
            // A stream that goes to every task, such as one of rules, need not have a time.
            require!(
                *grouping == Grouping::All && bolt.inputs.iter().any(|input| input.grouping != Grouping::All),
                "bolt `{id}` takes its time from field `{field}`, which stream `{stream}` of `{source}` lacks \
                 (fields: {})",
                listed(&declared.fields)
            );
            continue;
        };
        follows.push(source.clone());
        let role = roles.get_mut(&**source).expect("sources come first");
        let stamp = (position, reader.clone());
        require!(
            !role.follows.is_empty() || *role.stamps.entry(index).or_insert(stamp.clone()) == stamp,
            "two bolts take their time from different fields of stream `{stream}` of `{source}`, or read it \
             differently; give each a stream from a component of its own"
        );
    }
    Ok(follows)
}

pub(crate) fn check(graph: &Graph, executors: &[ExecutorSpec]) -> Result<(), Invalid> {
    let roles = roles(graph)?;
    for ExecutorSpec { component: id, .. } in executors.iter().filter(|it| it.last_task > it.first_task) {
        require!(
            !roles[&**id].hears_partitions() || graph.component(id).is_some_and(|it| it.kind == Kind::Bolt),
            "spout `{id}` feeds event time, so each of its tasks needs an executor; leave its number of tasks unset"
        );
    }
    Ok(())
}
