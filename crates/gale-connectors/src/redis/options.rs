//! The options of the four Redis bolts.

use anyhow::Result;
use gale_kit::BatchOptions;
use serde::Deserialize;

use super::commands::{Action, Commands};
use super::{RedisBolt, RedisConnector, RedisServer};

/// What a key holds. The commands are those of Storm's Redis bolts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DataType {
    /// A string at each key.
    #[default]
    #[serde(alias = "STRING")]
    String,
    /// One hash at `additional_key`, with the keys as its fields.
    #[serde(alias = "HASH")]
    Hash,
    /// A list at each key.
    #[serde(alias = "LIST")]
    List,
    /// A set at each key. A filter tests the one at `additional_key`.
    #[serde(alias = "SET")]
    Set,
    /// One sorted set at `additional_key`, with the keys as members and the values as scores.
    #[serde(alias = "SORTED_SET")]
    SortedSet,
    /// A HyperLogLog at each key.
    #[serde(alias = "HYPER_LOG_LOG")]
    HyperLogLog,
    /// One geospatial index at `additional_key`. A value is `longitude:latitude`, or a list of the two.
    #[serde(alias = "GEO")]
    Geo,
}

/// Defines an options struct with the fields that all four share. Serde's `flatten` would accept unknown ones.
macro_rules! options {
    ($(#[$doc:meta])* $name:ident { $($own:tt)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            /// Where Redis is.
            pub server: RedisServer,
            /// What the keys hold.
            #[serde(default)]
            pub data_type: DataType,
            /// The input field that has the key.
            pub key_field: String,
            /// Text to put before each key.
            #[serde(default)]
            pub key_prefix: String,
            /// The one collection to use, for the data types that need it.
            pub additional_key: Option<String>,
            $($own)*
            /// When batches leave.
            #[serde(default)]
            pub batch: BatchOptions,
        }

        impl $name {
            /// Checks what can be checked without I/O.
            pub fn check(&self) -> Result<()> {
                self.connector().check()
            }

            /// A bolt with these options.
            pub fn bolt(&self) -> RedisBolt {
                self.connector().into()
            }

            fn connector(&self) -> RedisConnector {
                let Self { server, data_type, key_field, key_prefix, additional_key, batch, .. } = self.clone();
                let commands = Commands { data_type, key_field, key_prefix, additional_key, action: self.action() };
                RedisConnector::new(server, commands, batch)
            }
        }
    };
}

/// Fills in the shared fields' defaults.
macro_rules! with_defaults {
    ($server:ident, $key_field:ident, $($own:tt)*) => {
        Self {
            server: $server,
            data_type: DataType::default(),
            key_field: $key_field.into(),
            key_prefix: String::new(),
            additional_key: None,
            batch: BatchOptions::default(),
            $($own)*
        }
    };
}

options! {
    /// Writes a value for each tuple.
    RedisStore {
        /// The input field that has the value.
        pub value_field: String,
        /// Seconds after its last write at which a key expires. A collection expires as a whole.
        pub expire_secs: Option<u32>,
    }
}

impl RedisStore {
    /// Stores strings.
    pub fn new(server: RedisServer, key_field: impl Into<String>, value_field: impl Into<String>) -> Self {
        with_defaults!(server, key_field, value_field: value_field.into(), expire_secs: None)
    }

    fn action(&self) -> Action {
        Action::Store { value_field: self.value_field.clone(), expire_secs: self.expire_secs }
    }
}

options! {
    /// Adds to a string, a hash's field or a sorted set's score. A retry or replay adds again.
    RedisIncrement {
        /// The input field that has the amount. Without one, each tuple adds 1.
        pub amount_field: Option<String>,
        /// Whether amounts may have fractions, which a sorted set's always may.
        #[serde(default)]
        pub float: bool,
        /// Seconds after its last write at which a key expires. A collection expires as a whole.
        pub expire_secs: Option<u32>,
    }
}

impl RedisIncrement {
    /// Adds 1 to a string.
    pub fn new(server: RedisServer, key_field: impl Into<String>) -> Self {
        with_defaults!(server, key_field, amount_field: None, float: false, expire_secs: None)
    }

    fn action(&self) -> Action {
        let Self { amount_field, float, expire_secs, .. } = self.clone();
        Action::Increment { amount_field, float, expire_secs }
    }
}

options! {
    /// Emits the fields in `keep`, and then what Redis has for the key, or null.
    RedisLookup {
        /// The input fields to pass on. Unset, that is the key field.
        pub keep: Option<Vec<String>>,
        /// The name of the field with the result.
        #[serde(default = "default_output_field")]
        pub output_field: String,
        /// For a list, whether its first item is removed. A tuple that is then replayed has lost that item.
        pub pop: Option<bool>,
    }
}

fn default_output_field() -> String {
    "value".to_owned()
}

impl RedisLookup {
    /// Why a lookup of a list needs `pop`.
    #[doc(hidden)]
    pub const NEEDS_POP: &str = "a list needs `pop: false` to read its first item, or `pop: true` to remove it, which loses \
        the item if the tuple is replayed";

    /// Looks up strings.
    pub fn new(server: RedisServer, key_field: impl Into<String>) -> Self {
        with_defaults!(server, key_field, keep: None, output_field: default_output_field(), pop: None)
    }

    fn action(&self) -> Action {
        let keep = self.keep.clone().unwrap_or_else(|| vec![self.key_field.clone()]);
        Action::Lookup { keep, output_field: self.output_field.clone(), pop: self.pop }
    }
}

options! {
    /// Emits the fields in `keep` if Redis has the key.
    RedisFilter {
        /// The input fields to pass on. Unset, that is the key field.
        pub keep: Option<Vec<String>>,
    }
}

impl RedisFilter {
    /// Passes the keys that exist.
    pub fn new(server: RedisServer, key_field: impl Into<String>) -> Self {
        with_defaults!(server, key_field, keep: None)
    }

    fn action(&self) -> Action {
        Action::Filter { keep: self.keep.clone().unwrap_or_else(|| vec![self.key_field.clone()]) }
    }
}
