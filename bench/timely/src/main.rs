//! Word count on Timely Dataflow: `bench-timely string|inline JOB`.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::rc::Rc;

use anyhow::{Error, Result, bail, ensure};
use bench_common::{Job, Poll, Shape, Sink, Source, work};
use compact_str::CompactString;
use foldhash::fast::FixedState;
use timely::ExchangeData;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::{Operator, Probe};
use timely::dataflow::{InputHandle, ProbeHandle};
use timely::worker::Worker;

/// Words are freed by another thread than made them, which the system allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Large enough to hide progress tracking, small enough that words stay in cache.
const LINES_PER_EPOCH: usize = 1024;
/// Timely has no backpressure, so a source waits when it is this far ahead of the counts.
const EPOCHS_IN_FLIGHT: u64 = 8;

type Batches<Word> = CapacityContainerBuilder<Vec<Word>>;

fn main() -> Result<()> {
    let job = Job::from_args()?;
    ensure!(job.shape == Shape::Words, "this peer only counts words");
    let count_words = match std::env::args().nth(1).as_deref() {
        Some("string") => count_words::<String>,
        Some("inline") => count_words::<CompactString>,
        _ => bail!("the first argument must be `string` or `inline`"),
    };
    let config = timely::Config::process(job.width);
    let workers = timely::execute(config, move |worker| count_words(worker, &job));
    let mut outcomes = workers.map_err(Error::msg)?.join().into_iter();
    outcomes.try_for_each(|outcome| outcome.map_err(Error::msg)?)
}

fn count_words<Word>(worker: &mut Worker, job: &Job) -> Result<()>
where
    Word: ExchangeData + Clone + AsRef<str> + for<'a> From<&'a str>,
{
    let mut source = Source::open(job, worker.index())?;
    let sink = Rc::new(RefCell::new(Sink::new(job, worker.index())?));
    let mut words = InputHandle::<u64, Batches<Word>>::new();
    let probe = ProbeHandle::new();

    worker.dataflow(|scope| {
        let sink = sink.clone();
        let by_word = Exchange::new(|word: &Word| FixedState::default().hash_one(word.as_ref()));
        words
            .to_stream(scope)
            .unary::<Batches<()>, _, _, _>(by_word, "count", |_, _| {
                move |input, _| {
                    let mut sink = sink.borrow_mut();
                    input.for_each(|_, batch| {
                        batch.drain(..).for_each(|word| sink.add(word.as_ref(), 1));
                    });
                }
            })
            .probe_with(&probe);
    });

    'input: for epoch in 1.. {
        for _ in 0..LINES_PER_EPOCH {
            match source.poll()? {
                Poll::Record { text, .. } => {
                    work::words(text).for_each(|word| words.send(Word::from(word)));
                }
                Poll::Wait => break,
                Poll::Ended => break 'input,
            }
        }
        words.advance_to(epoch);
        worker.step();
        worker.step_or_park_while(None, || probe.less_than(&epoch.saturating_sub(EPOCHS_IN_FLIGHT)));
    }
    words.close();
    worker.step_or_park_while(None, || !probe.done());
    sink.borrow_mut().finish()
}
