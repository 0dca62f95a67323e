//! Storm's counting bolts. They need no checkpoints, and keep their counts in a topology that has those.

use std::collections::HashMap;

use gale_engine::{BadRecord, Bolt, Collector, Context, Key, Keyed, Map, Result, States, Streams, Tuple};

#[derive(Default)]
pub struct WordCounter {
    plain: HashMap<String, u64>,
    /// By the grouping's key, so that a rescale moves each count with its tuples.
    kept: Keyed<Map<String, u64>>,
    /// The key where the grouping has none. It is set only with checkpoints.
    task_key: Option<Key<'static>>,
}

impl Bolt for WordCounter {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(["word", "count"]).has_optional_state();
    }

    fn state(&mut self, states: &mut States) {
        states.optional().unshared().keep("counts", &mut self.kept);
    }

    fn prepare(&mut self, context: &Context, _: &mut Collector) -> Result<()> {
        self.task_key = context.is_checkpointed().then(|| context.task_key());
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        if input.is_tick() {
            return Ok(());
        }
        let word: &str = input.get(0).map_err(BadRecord::because)?;
        let count = match (&self.task_key, self.plain.get_mut(word)) {
            (Some(task_key), _) => {
                let key = input.key().unwrap_or_else(|_| task_key.clone());
                self.kept.get_or_default(&key).get_or_insert_with(word.to_owned(), || 0)
            }
            (None, Some(count)) => count,
            (None, None) => self.plain.entry(word.to_owned()).or_default(),
        };
        *count += 1;
        out.emit((word, *count));
        Ok(())
    }
}

#[derive(Default)]
pub struct GlobalCount {
    count: Keyed<u64>,
    task_key: Option<Key<'static>>,
}

impl Bolt for GlobalCount {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(["global-count"]).has_optional_state();
    }

    fn state(&mut self, states: &mut States) {
        states.optional().unshared().keep("count", &mut self.count);
    }

    fn prepare(&mut self, context: &Context, _: &mut Collector) -> Result<()> {
        self.task_key = Some(context.task_key());
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        if let Some(key) = self.task_key.as_ref().filter(|_| !input.is_tick()) {
            let count = self.count.get_or_default(key);
            *count += 1;
            out.emit((*count,));
        }
        Ok(())
    }
}
