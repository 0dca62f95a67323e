//! What a component declares that it can do, or needs.
//!
//! In JSON these are `gale.component.*` keys among the component's settings, where released workers look for them. Each
//! flag is on if its key is there. Users cannot set such a key, so nothing else is read from one.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::config::{Config, ConfigError};
use crate::time::EventTime;

/// The start of the keys that hold capabilities.
pub const PREFIX: &str = "gale.component.";

const CHECKPOINTED: &str = "gale.component.checkpointed";
const REPLAYABLE: &str = "gale.component.replayable";
const NEEDS_STATE_STORE: &str = "gale.component.needs.state.store";
const RECOVERS_ALONE: &str = "gale.component.recovers.alone";
const FINITE: &str = "gale.component.finite";
const NEEDS_ALL_INPUT: &str = "gale.component.needs.all.input";
const STATELESS: &str = "gale.component.stateless";
const OPTIONAL_STATE: &str = "gale.component.optional.state";
const FOREIGN: &str = "gale.component.foreign";
const ORIGINS: &str = "gale.component.origins";
const STATE: &str = "gale.component.state";
const EVENT_TIME: &str = "gale.component.event.time";

/// What a component's code has declared.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Capabilities {
    /// It needs checkpoints, and so turns them on for its topology.
    pub is_checkpointed: bool,
    /// It is a spout that can start again from a position in a checkpoint.
    pub is_replayable: bool,
    /// It keeps something in the state store.
    pub needs_state_store: bool,
    /// Whatever it loses in a crash is replayed, as in Trident. Where all components do, a crash is no loss.
    pub recovers_alone: bool,
    /// It is a spout whose input ends.
    pub is_finite: bool,
    /// It is a bolt whose results are of all its input, so that several tasks must not share that.
    pub needs_all_input: bool,
    /// It is a bolt that keeps nothing in memory, or may lose that.
    pub is_stateless: bool,
    /// It is a bolt whose state is stored only if something else turns checkpoints on.
    pub has_optional_state: bool,
    /// It runs in a JVM, which keeps and encodes its tuples' values, so only components like it can read them.
    pub is_foreign: bool,
    /// It is a spout that knows the file or partition, and the offset, of each record.
    pub has_origins: bool,
    /// The keyed state of a bolt.
    pub state: Option<KeptState>,
    /// Where a bolt finds the time of its inputs.
    pub event_time: Option<EventTime>,
}

/// The keyed state of one bolt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KeptState {
    /// The name of each.
    pub names: Vec<String>,
    /// Whether its keys are tasks, so that any grouping will do.
    pub is_by_task: bool,
}

impl Capabilities {
    /// Whether a bolt has said what becomes of its memory at a rollback. One that asks for checkpoints for no other
    /// reason saves its own.
    pub fn is_memory_declared(&self) -> bool {
        self.is_stateless || self.state.is_some() || self.is_checkpointed && self.event_time.is_none()
    }

    /// Takes stored settings apart.
    pub(crate) fn split_from(stored: &Config) -> Result<(Self, Config), ConfigError> {
        let has = |key| stored.raw(key).is_some();
        let capabilities = Self {
            is_checkpointed: has(CHECKPOINTED),
            is_replayable: has(REPLAYABLE),
            needs_state_store: has(NEEDS_STATE_STORE),
            recovers_alone: has(RECOVERS_ALONE),
            is_finite: has(FINITE),
            needs_all_input: has(NEEDS_ALL_INPUT),
            is_stateless: has(STATELESS),
            has_optional_state: has(OPTIONAL_STATE),
            is_foreign: has(FOREIGN),
            has_origins: has(ORIGINS),
            state: stored.get(STATE)?,
            event_time: stored.get(EVENT_TIME)?,
        };
        let settings = stored.iter().filter(|(key, _)| !key.starts_with(PREFIX));
        Ok((capabilities, settings.map(|(key, value)| (key, value.clone())).collect()))
    }

    /// The settings with these added, as they are stored.
    pub(crate) fn joined_with(&self, settings: &Config) -> Config {
        let flag = |is_on: bool| json!(is_on.then_some(true));
        let own = [
            (CHECKPOINTED, flag(self.is_checkpointed)),
            (REPLAYABLE, flag(self.is_replayable)),
            (NEEDS_STATE_STORE, flag(self.needs_state_store)),
            (RECOVERS_ALONE, flag(self.recovers_alone)),
            (FINITE, flag(self.is_finite)),
            (NEEDS_ALL_INPUT, flag(self.needs_all_input)),
            (STATELESS, flag(self.is_stateless)),
            (OPTIONAL_STATE, flag(self.has_optional_state)),
            (FOREIGN, flag(self.is_foreign)),
            (ORIGINS, flag(self.has_origins)),
            (STATE, json!(self.state)),
            (EVENT_TIME, json!(self.event_time)),
        ];
        settings.merged(&own.into_iter().filter(|(_, value)| *value != Value::Null).collect())
    }
}
