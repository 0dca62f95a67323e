//! Names a checkpointed task's drafts, so that its own leftovers can be told from all other files.

use gale_engine::Context;

use crate::files::lasting_hash;

/// A draft is `FOLDER/.TASK-GENERATION-ATTEMPT-RANDOM`.
#[derive(Clone)]
pub struct Staging {
    /// Only runs that go on from each other's checkpoints share one.
    pub folder: String,
    task_index: u64,
    task_count: u64,
    /// It is higher in a task that starts from a checkpoint of this one.
    restores: u64,
    /// Tells this instance from others that started from the same checkpoint.
    attempt: u64,
}

impl Staging {
    pub fn new(context: &Context, first_run: &str, restores: u64) -> Self {
        let owner = format!("{}/{}/{first_run}", context.topology_name(), context.component_id());
        Self {
            folder: format!(".gale-{:016x}", lasting_hash(&owner)),
            task_index: context.task_index() as u64,
            task_count: context.task_count() as u64,
            restores,
            attempt: fastrand::u64(..),
        }
    }

    pub fn new_draft(&self) -> String {
        let Self { folder, task_index, restores, attempt, .. } = self;
        format!("{folder}/.{task_index:x}-{restores:x}-{attempt:x}-{:x}", fastrand::u64(..))
    }

    /// Whether no checkpoint can need this file, once one of this instance's has been committed. That holds for
    /// ever, so even a worker that has been replaced meanwhile may act on it.
    pub fn is_leftover(&self, path: &str) -> bool {
        let name = path.strip_prefix(&self.folder).and_then(|rest| rest.strip_prefix("/."));
        let mut numbers = name.unwrap_or_default().split('-').map(|part| u64::from_str_radix(part, 16).ok());
        let [Some(task), Some(restores), Some(attempt)] = [(); 3].map(|()| numbers.next().flatten()) else {
            return false;
        };
        task % self.task_count == self.task_index && restores <= self.restores && attempt != self.attempt
    }
}
