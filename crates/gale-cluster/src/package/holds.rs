//! Keeps the packages of an etcd that has been replaced, since a backup of it may yet be restored. No I/O.

use std::collections::BTreeMap;

use gale_model::format::Versioned;
use serde::{Deserialize, Serialize};

use crate::records::ClusterState;

const HOLD_MS: u64 = 30 * 24 * 3_600_000;

/// Which etcd a daemon last saw, and the packages that it keeps for earlier ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Holds {
    cluster_id: Option<String>,
    submissions: u64,
    held: BTreeMap<String, Hold>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Hold {
    cluster_id: Option<String>,
    until_unix_ms: u64,
}

impl Versioned for Holds {
    const KIND: &'static str = "gale-package-holds";
    const VERSION: u32 = 1;
}

impl Holds {
    /// Holds the `present` packages if the records are another etcd's, or older than those seen before. A hold ends when
    /// a record of the package's own etcd names it again.
    pub fn update(&mut self, state: &ClusterState, present: impl Iterator<Item = String>, unix_ms: u64) {
        let is_named = |name: &str| {
            state
                .topologies
                .values()
                .flat_map(|record| record.packages())
                .any(|package| package.as_str() == name)
        };
        if self.cluster_id != state.cluster.id || self.submissions > state.submissions.0 {
            let hold = Hold { cluster_id: self.cluster_id.clone(), until_unix_ms: unix_ms + HOLD_MS };
            for name in present.filter(|name| self.submissions > 0 || !is_named(name)) {
                self.held.entry(name).or_insert_with(|| hold.clone());
            }
        }
        (self.cluster_id, self.submissions) = (state.cluster.id.clone(), state.submissions.0);
        self.held.retain(|name, hold| {
            hold.until_unix_ms > unix_ms && !(hold.cluster_id == state.cluster.id && is_named(name))
        });
    }

    pub fn has(&self, package: &str) -> bool {
        self.held.contains_key(package)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::{ClusterRecord, SubmitCounter};

    #[test]
    fn the_first_formats_are_read_and_a_hold_runs_out() {
        let held =
            r#"{"cluster_id":"b","submissions":3,"held":{"old":{"cluster_id":"a","until_unix_ms":9}}}"#;
        let mut holds = Holds::decode(format!("gale-package-holds 1\n{held}").as_bytes()).unwrap();
        let mut state = ClusterState::default();
        state.cluster =
            ClusterRecord::decode(b"gale-cluster 1\n{\"id\":\"b\",\"used_stores\":[\"/s\"]}").unwrap();
        for (submissions, unix_ms, expected) in [(3, 8, [true, false]), (2, 9, [false, true])] {
            state.submissions = SubmitCounter(submissions);
            holds.update(&state, ["new".to_owned()].into_iter(), unix_ms);
            assert_eq!(["old", "new"].map(|name| holds.has(name)), expected);
        }
    }
}
