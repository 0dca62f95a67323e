//! The spout and the last bolts of the workloads that keep state.

use bench_common::Job;
use bench_common::state::{Replay, Results, text_hash};
use gale::Value;
use gale::prelude::*;
use gale::state::{Checkpoint, Keyed, States};

/// Emits what the source of an index has at a position.
pub trait Step:
    Fn(&mut Replay, usize, u64, &mut SpoutCollector<()>) -> Result<()> + Copy + Send + Sync + 'static
{
}

impl<F> Step for F where
    F: Fn(&mut Replay, usize, u64, &mut SpoutCollector<()>) -> Result<()> + Copy + Send + Sync + 'static
{
}

pub struct ReplaySpout<S> {
    job: Job,
    /// Among the job's sources: that of the first task, and once it is open, its own.
    index: usize,
    fields: &'static [&'static str],
    step: S,
    replay: Option<Replay>,
}

impl<S> ReplaySpout<S> {
    pub fn new(job: &Job, index: usize, fields: &'static [&str], step: S) -> Self {
        Self { job: job.clone(), index, fields, step, replay: None }
    }
}

fn opened<T>(part: &mut Option<T>) -> &mut T {
    part.as_mut().expect("open or prepare comes first")
}

impl<S: Step> Spout for ReplaySpout<S> {
    type Id = ();

    fn declare(&self, streams: &mut Streams) {
        streams.declare(self.fields.iter().copied()).replayable();
    }

    fn open(&mut self, context: &Context, _: &mut SpoutCollector<()>) -> Result<()> {
        self.index += context.task_index();
        let restored = context.restored::<u64>()?.get(context.task_index()).copied();
        self.replay = Some(Replay::open(&self.job, self.index, restored)?);
        Ok(())
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<()>) -> Result<()> {
        let replay = opened(&mut self.replay);
        match replay.advance()? {
            Some(position) => (self.step)(replay, self.index, position, out)?,
            None => out.finish(),
        }
        Ok(())
    }

    fn checkpoint(&mut self, checkpoint: &mut Checkpoint, _: &mut SpoutCollector<()>) -> Result<()> {
        checkpoint.save(&opened(&mut self.replay).save())
    }

    fn committed(&mut self, _: &mut SpoutCollector<()>) -> Result<()> {
        opened(&mut self.replay).committed()
    }
}

/// Counts by key, and reports the counts at the end of input.
pub struct Counts {
    job: Job,
    counts: Keyed<u64>,
    results: Option<Results>,
}

impl Counts {
    pub fn new(job: &Job) -> Self {
        Self { job: job.clone(), counts: Keyed::default(), results: None }
    }
}

impl Bolt for Counts {
    fn state(&mut self, states: &mut States) {
        states.keep("counts", &mut self.counts);
    }

    fn prepare(&mut self, context: &Context, _: &mut Collector) -> Result<()> {
        self.results = Some(Results::new(&self.job, context.task_index())?);
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, _: &mut Collector) -> Result<()> {
        *self.counts.get_or_default(&input.key()?) += 1;
        opened(&mut self.results).worked();
        Ok(())
    }

    fn cleanup(&mut self, _: &mut Collector) -> Result<()> {
        let results = opened(&mut self.results);
        for (key, count) in self.counts.iter() {
            results.digest.add([number(key.values().next().unwrap_or(Value::Null))?, 0, *count]);
        }
        results.finish()
    }
}

/// Reports three fields of each result.
pub struct Collect {
    job: Job,
    fields: [&'static str; 3],
    results: Option<Results>,
}

impl Collect {
    pub fn new(job: &Job, fields: [&'static str; 3]) -> Self {
        Self { job: job.clone(), fields, results: None }
    }
}

impl Bolt for Collect {
    fn prepare(&mut self, context: &Context, _: &mut Collector) -> Result<()> {
        self.results = Some(Results::new(&self.job, context.task_index())?);
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, _: &mut Collector) -> Result<()> {
        let [key, second, third] = self.fields;
        opened(&mut self.results).digest.add([
            number(input.value(key)?)?,
            input.get(second)?,
            input.get(third)?,
        ]);
        Ok(())
    }

    fn cleanup(&mut self, _: &mut Collector) -> Result<()> {
        opened(&mut self.results).finish()
    }
}

fn number(key: Value) -> Result<u64> {
    Ok(if let Value::Text(text) = key { text_hash(text) } else { key.read()? })
}
