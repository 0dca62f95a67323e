//! Windows as opaque map state.
//!
//! A map cannot list its keys, so keys fall into a fixed number of shards, each of which is one record. A commit
//! rewrites the shards that have new tuples or a window that is due. Its replay starts from the records as they were
//! before, so each tuple counts once, and each window's result is in one committed batch.

pub mod shard;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use gale_engine::{CustomGrouping, Result, Shape, Tuple};
use gale_model::assignment::TaskId;
use gale_model::value::{Encoded, KEY_GROUPS, Row, Rows, key_group};
use gale_windows::logic::Assigner;

use self::shard::WindowState;
use crate::batch::partitioning::task_index_of;
use crate::keys::Picker;
use crate::stream::step::{Opener, Step, per_task};
use crate::{Aggregation, Emitter, Map, MapState, State, StateFactory};

/// Stored records are keyed by shard, so this number may never change.
const SHARDS: usize = 64;

/// What one window operation does.
pub struct Plan {
    pub assigner: Assigner,
    pub key: Picker,
    pub sharding: Sharding,
    /// Stored with the state, to refuse state that another kind of window wrote.
    pub description: String,
    pub input: Shape,
    pub aggregation: Aggregation,
    /// If all are combiners: what merges their results, whose shape is `parts`. No tuples are kept then.
    pub merging: Option<Aggregation>,
    pub parts: Shape,
    /// Whether each input tuple is a key and its partial results, and not a raw tuple.
    pub is_combined: bool,
}

/// The positions of the key's fields.
#[derive(Clone)]
pub struct Sharding(pub Vec<usize>);

impl Sharding {
    fn count(&self) -> usize {
        if self.0.is_empty() { 1 } else { SHARDS }
    }

    fn shard_of(&self, row: Row) -> usize {
        key_group(row.key_hash(&self.0)) * self.count() / KEY_GROUPS
    }
}

impl CustomGrouping for Sharding {
    fn choose(&mut self, tuple: &Tuple, targets: &[TaskId], chosen: &mut Vec<TaskId>) -> Result<()> {
        chosen.push(targets[task_index_of(self.shard_of(tuple.values()) as u64, targets.len())]);
        Ok(())
    }
}

/// One task's shards.
struct Shards {
    map: MapState<WindowState>,
    /// Each shard's number, and the time from which it needs a commit.
    dues: Vec<(usize, Option<i64>)>,
}

/// Commits a batch to the windows, and emits the results of those that close.
struct Committing {
    state: Rc<RefCell<Shards>>,
    plan: Arc<Plan>,
    by_shard: Vec<Rows>,
}

/// The operation that keeps these windows in this map.
pub fn committing(map: Map<WindowState>, plan: Arc<Plan>) -> Opener {
    per_task(move |scope| {
        let (context, plan, shards) = (scope.context, plan.clone(), plan.sharding.count());
        let is_own =
            |shard: &usize| task_index_of(*shard as u64, context.task_count()) == context.task_index();
        let dues = (0..shards).filter(is_own).map(|shard| (shard, Some(i64::MIN))).collect();
        let state = Rc::new(RefCell::new(Shards { map: map.open(context)?, dues }));
        Ok(move || Committing {
            state: state.clone(),
            plan: plan.clone(),
            by_shard: vec![Rows::default(); shards],
        })
    })
}

impl Step for Committing {
    fn take(&mut self, _: usize, input: &Tuple, _: &mut Emitter) -> Result<()> {
        self.by_shard[self.plan.sharding.shard_of(input.values())].push(input.values());
        Ok(())
    }

    fn finish(&mut self, out: &mut Emitter) -> Result<()> {
        let (Shards { map, dues }, info, mut results) =
            (&mut *self.state.borrow_mut(), out.info, Rows::default());
        // A failed attempt may have changed `dues`, so its replay visits every shard.
        let touches_all = info.batch.is_replay() || info.commit_time.is_last;
        let mut touched = Vec::from_iter(dues.iter_mut().filter(|(shard, due)| {
            touches_all
                || !self.by_shard[*shard].is_empty()
                || due.is_some_and(|due| due <= info.commit_time.unix_ms)
        }));
        map.begin_commit(info.batch)?;
        map.update(Vec::from_iter(touched.iter().map(|(shard, _)| (*shard,))), |at, stored| {
            let (shard, due) = &mut *touched[at];
            let state;
            (state, *due) = shard::commit(&self.plan, stored, &self.by_shard[*shard], info, &mut results)?;
            Ok(state)
        })?;
        map.commit(info.batch)?;
        results.iter().try_for_each(|row| out.try_emit(row))
    }
}
