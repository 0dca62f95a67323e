//! One operation at run time, and the bolt that runs a fused group of them.

use std::any::Any;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use gale_engine::{Context, Result, Shape, Tuple};
use gale_model::assignment::TaskId;
use gale_model::value::Row;

use crate::batch::wiring::BatchGroup;
use crate::{BatchBolt, BatchCollector, Emitter};

/// One operation, in one task, for one attempt at a batch.
pub trait Step {
    /// `side` is the position of the tuple's stream among the operation's inputs.
    fn take(&mut self, side: usize, input: &Tuple, out: &mut Emitter) -> Result<()>;

    fn finish(&mut self, _: &mut Emitter) -> Result<()> {
        Ok(())
    }
}

/// Opens an operation in a task. The `Starter` that it returns makes the operation's step for each batch.
pub type Opener = Arc<dyn Fn(&mut Scope) -> Result<Starter> + Send + Sync>;
pub type Starter = Box<dyn Fn() -> Box<dyn Step>>;

/// What the operations in one task share.
pub struct Scope<'a> {
    pub context: &'a Context,
    /// The task's open states, by their index in the graph.
    pub states: HashMap<usize, Rc<dyn Any>>,
}

/// An operation that each task opens once. `open` returns the function that makes its step for each batch.
pub fn per_task<S: Step + 'static, F: Fn() -> S + 'static>(
    open: impl Fn(&mut Scope) -> Result<F> + Send + Sync + 'static,
) -> Opener {
    Arc::new(move |scope| {
        let start = open(scope)?;
        Ok(Box::new(move || Box::new(start())))
    })
}

/// An operation that needs nothing from its task.
pub fn per_batch<S: Step + 'static>(start: impl Fn() -> S + Clone + Send + Sync + 'static) -> Opener {
    per_task(move |_| Ok(start.clone()))
}

/// An operation that keeps nothing of a batch. Each task has its own function.
pub fn per_tuple<F>(open: impl Fn(&Context) -> Result<F> + Send + Sync + 'static) -> Opener
where
    F: FnMut(&Tuple, &mut Emitter) -> Result<()> + 'static,
{
    struct PerTuple<F>(Rc<RefCell<F>>);

    impl<F: FnMut(&Tuple, &mut Emitter) -> Result<()>> Step for PerTuple<F> {
        fn take(&mut self, _: usize, input: &Tuple, out: &mut Emitter) -> Result<()> {
            self.0.borrow_mut()(input, out)
        }
    }

    per_task(move |scope| {
        let function = Rc::new(RefCell::new(open(scope.context)?));
        Ok(move || PerTuple(function.clone()))
    })
}

/// One operation's place in its bolt. Each comes after those that feed it.
#[derive(Clone)]
pub struct Stage {
    pub open: Opener,
    pub group: BatchGroup,
    pub shape: Shape,
    /// Each stage of this bolt that reads this one: its distance from this stage, and which of its inputs this is.
    pub readers: Vec<(usize, usize)>,
    /// The bolt's outputs that carry its tuples to other bolts.
    pub outputs: Vec<usize>,
    /// Whether its one tuple is the answer to a request.
    pub replies: bool,
}

#[derive(Default)]
pub struct Layout {
    pub stages: Vec<Stage>,
    /// For each of the bolt's inputs, the stage and its side.
    pub inputs: Vec<(usize, usize)>,
    /// The stage that takes the tuple with which a batch starts.
    pub head: usize,
}

pub struct Fused {
    layout: Arc<Layout>,
    running: Vec<Running>,
}

struct Running {
    stage: Stage,
    start: Starter,
    scratch: [Vec<u8>; 2],
    task: TaskId,
}

type Steps = Vec<Option<Box<dyn Step>>>;

impl Fused {
    pub fn new(layout: Arc<Layout>) -> Self {
        Self { layout, running: Vec::new() }
    }

    fn call(
        &mut self,
        steps: &mut Steps,
        at: usize,
        input: Option<(usize, &Tuple)>,
        out: &mut BatchCollector,
    ) -> Result<()> {
        steps.resize_with(self.running.len(), || None);
        call_first(&mut self.running[at..], &mut steps[at..], input, out)
    }
}

/// Gives the first stage a tuple, or else finishes it. What it emits goes straight on to its readers.
fn call_first(
    running: &mut [Running],
    steps: &mut [Option<Box<dyn Step>>],
    input: Option<(usize, &Tuple)>,
    out: &mut BatchCollector,
) -> Result<()> {
    let ([Running { stage, start, scratch, task }, later @ ..], [step, later_steps @ ..]) = (running, steps)
    else {
        return Ok(());
    };
    let info = out.info(stage.shape.fields());
    let mut pass_on = |row: Row| {
        let tuple = stage.shape.tuple(row, *task);
        for &(distance, side) in &stage.readers {
            let reader = distance - 1;
            call_first(&mut later[reader..], &mut later_steps[reader..], Some((side, &tuple)), out)?;
        }
        stage.outputs.iter().try_for_each(|&output| out.send(output, row))?;
        if stage.replies { out.reply(tuple.get(0)?) } else { Ok(()) }
    };
    let step = step.get_or_insert_with(start);
    Emitter::run(info, scratch, &mut pass_on, |out| match input {
        Some((side, tuple)) => step.take(side, tuple, out),
        None => step.finish(out),
    })
}

impl BatchBolt for Fused {
    type Batch = Steps;

    fn prepare(&mut self, context: &Context) -> Result<()> {
        let mut scope = Scope { context, states: HashMap::new() };
        for stage in &self.layout.stages {
            let (start, task) = ((stage.open)(&mut scope)?, context.task_id());
            self.running.push(Running { stage: stage.clone(), start, scratch: Default::default(), task });
        }
        Ok(())
    }

    fn execute(&mut self, steps: &mut Steps, input: &Tuple, out: &mut BatchCollector) -> Result<()> {
        let (at, side) = out.input.map_or((self.layout.head, 0), |position| self.layout.inputs[position]);
        self.call(steps, at, Some((side, input)), out)
    }

    fn finish(&mut self, mut steps: Steps, out: &mut BatchCollector) -> Result<()> {
        for at in 0..self.running.len() {
            if self.running[at].stage.group == out.group {
                self.call(&mut steps, at, None, out)?;
                steps[at] = None;
            }
        }
        Ok(())
    }
}
