//! How a stream of batches is shared among the tasks that read it.

use std::sync::Arc;

use gale_engine::{BoltDeclarer, CustomGrouping, Result, Shape, Tuple};
use gale_model::assignment::TaskId;

use super::collector::{HIDDEN_FIELDS, split_hidden};

/// How a stream's tuples are shared among tasks.
#[derive(Clone)]
pub struct Partitioning(Kind);

#[derive(Clone)]
enum Kind {
    Shuffle,
    LocalOrShuffle,
    Fields(Vec<String>),
    All,
    Global,
    Custom(Arc<dyn Fn() -> Box<dyn CustomGrouping> + Send + Sync>),
    /// By a number that the tuple gives.
    Modulo(fn(&Tuple) -> Result<u64>),
}

impl Partitioning {
    /// Evenly.
    pub fn shuffle() -> Self {
        Self(Kind::Shuffle)
    }

    /// Evenly among the tasks in the sender's worker, or among all if it has none.
    pub fn local_or_shuffle() -> Self {
        Self(Kind::LocalOrShuffle)
    }

    /// Equal values of these fields go to the same task.
    pub fn by(fields: impl IntoIterator<Item: Into<String>>) -> Self {
        let fields = crate::names(fields);
        Self(if fields.is_empty() { Kind::Global } else { Kind::Fields(fields) })
    }

    /// A copy to every task.
    pub fn broadcast() -> Self {
        Self(Kind::All)
    }

    /// Everything to the first task.
    pub fn global() -> Self {
        Self(Kind::Global)
    }

    /// All of a batch to one task, and the next batch to the next.
    pub fn batch_global() -> Self {
        Self(Kind::Modulo(|tuple| tuple.get(0)))
    }

    /// All that one task sends to one task. With equal numbers of tasks, each has its own.
    pub fn identity() -> Self {
        Self(Kind::Modulo(|tuple| Ok(tuple.source_task().into())))
    }

    /// Your code picks the tasks.
    pub fn custom<G: CustomGrouping>(make: impl Fn() -> G + Send + Sync + 'static) -> Self {
        Self(Kind::Custom(Arc::new(move || Box::new(make()))))
    }

    pub(crate) fn may_follow_keys(&self) -> bool {
        matches!(self.0, Kind::Fields(_) | Kind::Global | Kind::Custom(_))
    }

    pub(crate) fn key_fields(&self) -> &[String] {
        if let Kind::Fields(fields) = &self.0 { fields } else { &[] }
    }

    pub(crate) fn subscribe(self, bolt: &mut BoltDeclarer, source: (&str, &str)) {
        match self.0 {
            Kind::Shuffle => bolt.shuffle_grouping(source),
            Kind::LocalOrShuffle => bolt.local_or_shuffle_grouping(source),
            Kind::Fields(fields) => bolt.fields_grouping(source, fields),
            Kind::All => bolt.all_grouping(source),
            Kind::Global => bolt.global_grouping(source),
            Kind::Custom(make) => {
                bolt.custom_grouping(source, move || WithoutHiddenFields { grouping: make(), shape: None })
            }
            Kind::Modulo(number) => bolt.custom_grouping(source, move || Modulo(number)),
        };
    }
}

/// The index of the task that a number is assigned to.
pub fn task_index_of(number: u64, tasks: usize) -> usize {
    (number % tasks as u64) as usize
}

struct Modulo(fn(&Tuple) -> Result<u64>);

impl CustomGrouping for Modulo {
    fn choose(&mut self, tuple: &Tuple, targets: &[TaskId], chosen: &mut Vec<TaskId>) -> Result<()> {
        chosen.push(targets[task_index_of(self.0(tuple)?, targets.len())]);
        Ok(())
    }
}

/// Wraps a user's grouping, so that it sees each tuple without the txid and attempt fields.
struct WithoutHiddenFields {
    grouping: Box<dyn CustomGrouping>,
    shape: Option<Shape>,
}

impl CustomGrouping for WithoutHiddenFields {
    fn choose(&mut self, tuple: &Tuple, targets: &[TaskId], chosen: &mut Vec<TaskId>) -> Result<()> {
        let shape = self.shape.get_or_insert_with(|| {
            let fields = &tuple.fields()[HIDDEN_FIELDS.len()..];
            Shape::new(tuple.source_component(), tuple.source_stream(), fields)
        });
        self.grouping.choose(&shape.tuple(split_hidden(tuple)?.1, tuple.source_task()), targets, chosen)
    }
}
