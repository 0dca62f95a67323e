//! The groups of rows that `ONLY` chooses from.

mod connectors;
mod engine;
mod java;
mod multilang;
mod recovery;
mod state;
mod trident;

use clap::ValueEnum;

use crate::row::Row;

#[derive(Clone, Copy, ValueEnum)]
pub enum Group {
    Engine,
    Java,
    Multilang,
    Connectors,
    Trident,
    State,
    Recovery,
}

impl Group {
    /// The rows of these groups, or of all if none is named.
    pub fn rows_of(groups: &[Self]) -> Vec<Row> {
        let groups = if groups.is_empty() { Self::value_variants() } else { groups };
        groups.iter().flat_map(|group| group.rows()).collect()
    }

    fn rows(self) -> Vec<Row> {
        match self {
            Self::Engine => engine::rows(),
            Self::Java => java::rows(),
            Self::Multilang => multilang::rows(),
            Self::Connectors => connectors::rows(),
            Self::Trident => trident::rows(),
            Self::State => state::rows(),
            Self::Recovery => recovery::rows(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn row_ids_are_unique() {
        let mut seen = HashSet::new();
        for row in Group::rows_of(&[]) {
            assert!(seen.insert(row.id.clone()), "{} appears twice", row.id);
        }
    }
}
