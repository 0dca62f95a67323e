//! What the operations on a state gather during a batch, and do at its end.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use gale_engine::{Result, Shape, Tuple};
use gale_model::assignment::TaskId;
use gale_model::value::Rows;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::step::Step;
use crate::aggregate::Combining;
use crate::keys::{Keys, Picker, of_key};
use crate::{Aggregator, Combiner, Emitter, MapState, Reducer, State};

/// A tuple that was kept no longer knows who sent it.
const UNKNOWN_TASK: TaskId = TaskId::MAX;

/// Keeps every tuple, and hands them all to a call.
pub struct Buffering<S, C> {
    pub state: Rc<RefCell<S>>,
    pub shape: Shape,
    pub rows: Rows,
    pub call: Arc<C>,
}

impl<S, C: Fn(&mut S, &[Tuple], &mut Emitter) -> Result<()>> Step for Buffering<S, C> {
    fn take(&mut self, _: usize, input: &Tuple, _: &mut Emitter) -> Result<()> {
        self.rows.push(input.values());
        Ok(())
    }

    fn finish(&mut self, out: &mut Emitter) -> Result<()> {
        let tuples = Vec::from_iter(self.rows.iter().map(|row| self.shape.tuple(row, UNKNOWN_TASK)));
        (self.call)(&mut self.state.borrow_mut(), &tuples, out)
    }
}

/// How one key's tuples change its stored value.
pub trait Update: Send + Sync + 'static {
    type Value: Serialize + DeserializeOwned + Clone + Send + 'static;
    type Gathered: Default;

    fn gather(&self, gathered: &mut Self::Gathered, input: &Tuple) -> Result<()>;
    fn apply(&self, stored: Option<Self::Value>, gathered: Self::Gathered) -> Result<Self::Value>;
}

impl<C: Combiner> Update for Combining<C> {
    type Value = C::Value;
    type Gathered = Option<C::Value>;

    fn gather(&self, gathered: &mut Self::Gathered, input: &Tuple) -> Result<()> {
        self.aggregate(gathered, input)
    }

    fn apply(&self, stored: Option<C::Value>, gathered: Self::Gathered) -> Result<C::Value> {
        self.combine(stored, gathered.unwrap_or_else(|| self.combiner.zero()))
    }
}

pub struct Reducing<R> {
    pub reducer: R,
    pub shape: Shape,
}

impl<R: Reducer> Update for Reducing<R> {
    type Value = R::Value;
    type Gathered = Rows;

    fn gather(&self, gathered: &mut Rows, input: &Tuple) -> Result<()> {
        gathered.push(input.values());
        Ok(())
    }

    fn apply(&self, stored: Option<R::Value>, gathered: Rows) -> Result<R::Value> {
        let start = stored.unwrap_or_else(|| self.reducer.init());
        gathered
            .iter()
            .try_fold(start, |value, row| self.reducer.reduce(value, &self.shape.tuple(row, UNKNOWN_TASK)))
    }
}

/// Commits a batch to a map, and emits each key with its new value.
pub struct Updating<U: Update> {
    pub state: Rc<RefCell<MapState<U::Value>>>,
    pub key: Picker,
    pub keys: Keys,
    pub gathered: Vec<U::Gathered>,
    pub update: Arc<U>,
}

impl<U: Update> Step for Updating<U> {
    fn take(&mut self, _: usize, input: &Tuple, _: &mut Emitter) -> Result<()> {
        let number = self.keys.number(self.key.pick(input.values())?);
        self.update.gather(of_key(&mut self.gathered, number, Default::default), input)
    }

    fn finish(&mut self, out: &mut Emitter) -> Result<()> {
        let (mut state, keys) = (self.state.borrow_mut(), &self.keys.rows);
        state.begin_commit(out.batch())?;
        let apply =
            |number: usize, stored| self.update.apply(stored, std::mem::take(&mut self.gathered[number]));
        let values = state.update_distinct(keys, apply)?;
        state.commit(out.batch())?;
        keys.iter().zip(values).try_for_each(|(key, value)| out.after(key, |out| out.try_emit((value,))))
    }
}
