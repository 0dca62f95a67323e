//! The options of the three HBase bolts.

use std::collections::BTreeMap;

use anyhow::Result;
use gale_kit::BatchOptions;
use serde::Deserialize;

use super::bolt::Action;
use super::columns::Mapping;
use super::{CellType, HBaseBolt, HBaseConnector, HBaseServer};

/// Defines an options struct with the fields that all three share. Serde's `flatten` would accept unknown ones.
macro_rules! options {
    ($(#[$doc:meta])* $name:ident { $($(#[$own_doc:meta])* $own:ident: $kind:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            /// Where the gateway is.
            pub server: HBaseServer,
            /// `name` or `namespace:name`.
            pub table: String,
            /// The input field that has the row's key.
            pub row_field: String,
            /// The family of the columns that name none.
            pub family: String,
            /// Qualifiers, or `family:qualifier`. Each has the field of the qualifier's name.
            #[serde(default)]
            pub columns: Vec<String>,
            /// The Java types of the row's key and of columns, by field.
            #[serde(default)]
            pub types: BTreeMap<String, CellType>,
            $($(#[$own_doc])* #[serde(default)] pub $own: $kind,)*
            /// When batches leave.
            #[serde(default)]
            pub batch: BatchOptions,
        }

        impl $name {
            /// The options that are required, and defaults for the others.
            pub fn new(
                server: HBaseServer,
                table: impl Into<String>,
                row_field: impl Into<String>,
                family: impl Into<String>,
            ) -> Self {
                Self {
                    server,
                    table: table.into(),
                    row_field: row_field.into(),
                    family: family.into(),
                    columns: Vec::new(),
                    types: BTreeMap::new(),
                    $($own: Default::default(),)*
                    batch: BatchOptions::default(),
                }
            }

            /// Checks what can be checked without I/O.
            pub fn check(&self) -> Result<()> {
                self.connector().check()
            }

            /// A bolt with these options.
            pub fn bolt(&self) -> HBaseBolt {
                self.connector().into()
            }

            fn connector(&self) -> HBaseConnector {
                let names = [&self.table, &self.row_field, &self.family];
                let mapping = Mapping::new(&self.server, names, &self.columns, &self.types);
                HBaseConnector::new(mapping, self.action(), self.batch.clone())
            }
        }
    };
}

options! {
    /// Writes a row for each tuple. Without `columns`, every field but the key is one.
    HBasePut {}
}

impl HBasePut {
    fn action(&self) -> Action {
        Action::Put
    }
}

options! {
    /// Adds the fields in `columns` to a row's counters, or else 1 to `count`. A retry or replay adds again.
    HBaseCounter {}
}

impl HBaseCounter {
    fn action(&self) -> Action {
        Action::Add { has_amounts: !self.columns.is_empty() }
    }
}

options! {
    /// Emits the fields in `keep`, and then the `columns` of the tuple's row.
    HBaseLookup {
        /// The input fields to pass on. Unset, that is the row's key.
        keep: Option<Vec<String>>,
        /// Emits nulls for a row that has none of the columns. Otherwise its tuple is only acked.
        emit_missing: bool,
    }
}

impl HBaseLookup {
    fn action(&self) -> Action {
        let keep = self.keep.clone().unwrap_or_else(|| vec![self.row_field.clone()]);
        Action::Lookup { keep, emit_missing: self.emit_missing }
    }
}
