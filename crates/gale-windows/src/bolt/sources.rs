//! Lets a stored tuple name its source and fields by a number.

use std::sync::Arc;

use gale_engine::{Shape, Tuple};
use gale_model::assignment::TaskId;
use gale_model::value::OwnedRow;
use serde::{Deserialize, Serialize, Serializer};

/// A tuple in a window's state.
#[derive(Deserialize)]
pub struct Stored {
    source: usize,
    task: TaskId,
    row: OwnedRow,
}

stored_as_list!(Stored: source, task, row);

/// The streams that some tuples have come on. Each key has its own, since a rescale mixes the keys of several tasks,
/// and a later run may declare other fields.
#[derive(Default, Serialize, Deserialize)]
pub struct Sources(Vec<Source>);

#[derive(Clone, Deserialize)]
#[serde(from = "(String, String, Vec<String>)")]
struct Source {
    component_and_stream: Arc<(String, String)>,
    shape: Shape,
}

impl From<(String, String, Vec<String>)> for Source {
    fn from((component, stream, fields): (String, String, Vec<String>)) -> Self {
        Self {
            shape: Shape::new(&component, &stream, fields),
            component_and_stream: Arc::new((component, stream)),
        }
    }
}

impl Serialize for Source {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (component, stream) = &*self.component_and_stream;
        (component, stream, self.shape.fields()).serialize(serializer)
    }
}

impl Sources {
    /// Copies a tuple. `shared` are the sources of all keys, whose memory they share.
    pub fn store(&mut self, input: &Tuple, shared: &mut Self) -> Stored {
        let new =
            || (input.source_component().into(), input.source_stream().into(), input.fields().into()).into();
        let source = self.index_of(input, || {
            let index = shared.index_of(input, new);
            shared.0[index].clone()
        });
        Stored { source, task: input.source_task(), row: input.values().into() }
    }

    pub fn show<'a>(&'a self, stored: &'a Stored) -> Tuple<'a> {
        self.0[stored.source].shape.tuple(stored.row.as_row(), stored.task)
    }

    fn index_of(&mut self, input: &Tuple, new: impl FnOnce() -> Source) -> usize {
        let is_same = |source: &Source| {
            let (component, stream) = &*source.component_and_stream;
            component == input.source_component()
                && stream == input.source_stream()
                && source.shape.fields() == input.fields()
        };
        self.0.iter().position(is_same).unwrap_or_else(|| {
            self.0.push(new());
            self.0.len() - 1
        })
    }
}
