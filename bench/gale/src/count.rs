//! The last bolt, which feeds a sink.

use bench_common::{Job, Sink};
use gale::prelude::*;

pub struct Count<Step> {
    job: Job,
    step: Step,
    sink: Option<Sink>,
}

impl<Step: Fn(&Tuple, &mut Sink) -> Result<()> + Copy> Count<Step> {
    pub fn factory(job: &Job, step: Step) -> impl Fn() -> Self + use<Step> {
        let job = job.clone();
        move || Self { job: job.clone(), step, sink: None }
    }
}

impl<Step: Fn(&Tuple, &mut Sink) -> Result<()> + 'static> Bolt for Count<Step> {
    fn prepare(&mut self, context: &Context, _: &mut Collector) -> Result<()> {
        self.sink = Some(Sink::new(&self.job, context.task_index())?);
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, _: &mut Collector) -> Result<()> {
        (self.step)(input, self.sink.as_mut().expect("prepare comes first"))
    }

    fn cleanup(&mut self, _: &mut Collector) -> Result<()> {
        self.sink.as_mut().map_or(Ok(()), Sink::finish)
    }
}
