//! The work with no engine at all: one thread, and no tuple ever copied or queued.

use anyhow::Result;
use bench_common::{Job, Poll, Sink, Source, work};

fn main() -> Result<()> {
    let job = Job::from_args()?;
    let sources = (0..job.inputs.len()).map(|index| Source::open(&job, index));
    let mut sources = sources.collect::<Result<Vec<_>>>()?;
    let mut sink = Sink::new(&job, 0)?;
    let mut running = true;
    while running {
        running = false;
        for source in &mut sources {
            match source.poll()? {
                Poll::Record { text, .. } => {
                    work::apply(job.shape, text, |key, amount| sink.add(key, amount))?;
                }
                Poll::Wait => {}
                Poll::Ended => continue,
            }
            running = true;
        }
    }
    sink.finish()
}
