//! Map state in a worker's memory.

use std::sync::Arc;

use gale_engine::Result;
use gale_engine::state::{Intent, MapEntry};
use gale_model::value::{OwnedRow, Rows, Values};
use parking_lot::Mutex;

use super::map::{Backing, Change};
use crate::keys::Keys;

/// Storage for a [`Map`](crate::Map) that lasts as long as the process. A clone sees the same map, so a program that
/// runs its topology locally can read the result. Each state needs one of its own.
pub struct Memory<V>(Arc<Mutex<Vec<TaskTable<V>>>>);

/// One task's keys.
pub struct TaskTable<V>(Arc<Mutex<Table<V>>>);

struct Table<V> {
    keys: Keys,
    entries: Vec<MapEntry<V>>,
    intents: Vec<Intent<Rows>>,
}

impl<V> Default for Memory<V> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<V> Clone for Memory<V> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<V: Clone> Memory<V> {
    /// An empty map.
    pub fn new() -> Self {
        Self::default()
    }

    /// The value of a key such as `("cat",)`, if a task in this process has it.
    pub fn get(&self, key: impl Values) -> Option<V> {
        let mut keys = Rows::default();
        keys.push(key.to_row(&mut Vec::new()).ok()?);
        self.0.lock().iter_mut().find_map(|part| part.read(&keys).ok()?.pop()?)
    }

    /// Every key and value in this process, in no order.
    pub fn entries(&self) -> Vec<(OwnedRow, V)> {
        let mut all = Vec::new();
        for table in self.0.lock().iter().map(|part| part.0.lock()) {
            let pairs = table.keys.rows.iter().zip(&table.entries);
            all.extend(pairs.filter_map(|(key, entry)| Some((key.into(), entry.value.clone()?))));
        }
        all
    }

    pub(super) fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(super) fn part(&self, task_index: usize) -> TaskTable<V> {
        let mut parts = self.0.lock();
        while parts.len() <= task_index {
            let table = Table { keys: Keys::default(), entries: Vec::new(), intents: Vec::new() };
            parts.push(TaskTable(Arc::new(Mutex::new(table))));
        }
        TaskTable(Arc::clone(&parts[task_index].0))
    }
}

impl<V: Clone> Backing<V> for TaskTable<V> {
    fn read(&mut self, keys: &Rows) -> Result<Vec<Option<V>>> {
        let table = self.0.lock();
        Ok(keys.iter().map(|key| table.entries[table.keys.find(key)?].value.clone()).collect())
    }

    fn update(&mut self, keys: &Rows, change: Change<V>) -> Result<bool> {
        let table = &mut *self.0.lock();
        for (index, key) in keys.iter().enumerate() {
            let number = table.keys.find(key);
            match (change(index, number.map(|number| &table.entries[number]))?, number) {
                (Some(entry), Some(number)) => table.entries[number] = entry,
                (Some(entry), None) => {
                    table.keys.number(key);
                    table.entries.push(entry);
                }
                (None, _) => {}
            }
        }
        Ok(true)
    }

    fn announce(&mut self, Intent { txid, attempt, task, keys }: Intent<&Rows>) -> Result<Vec<Intent<Rows>>> {
        let intents = &mut self.0.lock().intents;
        intents.retain(|earlier| earlier.txid >= txid);
        intents.push(Intent { txid, attempt, task, keys: keys.clone() });
        Ok(intents.iter().filter(|earlier| earlier.attempt < attempt).cloned().collect())
    }
}
