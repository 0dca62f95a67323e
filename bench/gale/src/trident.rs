//! Word count in Trident, into opaque state in memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bench_common::{Commits, Job, Poll, Source, work};
use gale::prelude::*;
use gale::trident::*;

/// The lines of the open batches, by batch and source, as one text and where each line ends.
type Backlog = Arc<Mutex<BTreeMap<(u64, usize), (String, Vec<usize>)>>>;

pub fn topology(job: &Job) -> Result<TopologyBuilder> {
    let (trident, memory, tasks) = (Trident::new(job.name()), Memory::new(), job.inputs.len() as u32);
    let (job, counts, backlog) = (job.clone(), memory.clone(), Backlog::default());
    let lines = move || Lines {
        job: job.clone(),
        counts: counts.clone(),
        backlog: backlog.clone(),
        task: 0,
        planner: None,
    };
    let words = trident.stream("lines", lines).parallelism(tasks).each(["word"], |input, out| {
        work::words(input.get(0)?).for_each(|word| out.emit((word,)));
        Ok(())
    });
    words.group_by(["word"]).persistent_aggregate(Map::opaque(memory), Count, "count").parallelism(tasks);
    trident.build()
}

/// Takes what is due from each source when a batch is planned, and leaves it for that source's task.
struct Lines {
    job: Job,
    counts: Memory<u64>,
    backlog: Backlog,
    task: usize,
    planner: Option<(Vec<Source>, Commits)>,
}

impl BatchSpout for Lines {
    /// The batch's number, and the ids of each source's lines.
    type Plan = (u64, Vec<Range<u64>>);

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["line"]);
    }

    /// One failure voids the run, so there are no replays.
    fn guarantee(&self) -> Guarantee {
        Guarantee::Opaque
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        self.task = context.task_index();
        Ok(())
    }

    fn plan(&mut self, previous: Option<&Self::Plan>, size: usize) -> Result<Next<Self::Plan>> {
        if self.planner.is_none() {
            let sources = (0..self.job.inputs.len()).map(|index| Source::open(&self.job, index));
            self.planner = Some((sources.collect::<Result<_>>()?, Commits::new(&self.job)?));
        }
        let Some((sources, commits)) = &mut self.planner else { return Ok(Next::NotYet) };
        let (number, share, mut ids, mut ended) =
            (previous.map_or(0, |plan| plan.0 + 1), size / sources.len(), Vec::new(), 0);
        for (index, source) in sources.iter_mut().enumerate() {
            let (mut text, mut ends, mut last) = (String::new(), Vec::new(), 0);
            while ends.len() < share {
                let poll = source.poll()?;
                ended += usize::from(matches!(poll, Poll::Ended));
                let Poll::Record { id, text: line } = poll else { break };
                text.push_str(line);
                ends.push(text.len());
                last = id + 1;
            }
            ids.push(last - ends.len() as u64..last);
            self.backlog.lock().expect("nothing panics").insert((number, index), (text, ends));
        }
        if ended == sources.len() {
            let counts = self.counts.entries();
            let word = |key: &'_ gale::OwnedRow| {
                key.as_row().get(0).and_then(|word| word.read::<String>().ok()).unwrap_or_default()
            };
            let counts = Vec::from_iter(counts.iter().map(|(key, count)| (word(key), *count)));
            commits.finish(counts.iter().map(|(word, count)| (&**word, *count)))?;
            return Ok(Next::Ended);
        }
        let tuples = ids.iter().map(|ids| (ids.end - ids.start) as usize).sum();
        Ok(if tuples == 0 { Next::NotYet } else { Next::Ready { plan: (number, ids), tuples } })
    }

    fn emit(&mut self, (number, _): &Self::Plan, out: &mut Emitter) -> Result<()> {
        let (text, ends) =
            self.backlog.lock().expect("nothing panics").remove(&(*number, self.task)).unwrap_or_default();
        ends.into_iter().fold(0, |start, end| {
            out.emit((&text[start..end],));
            end
        });
        Ok(())
    }

    fn committed(&mut self, (_, ids): &Self::Plan) -> Result<()> {
        if let Some((sources, commits)) = &mut self.planner {
            sources.iter_mut().zip(ids).for_each(|(source, ids)| ids.clone().for_each(|id| source.ack(id)));
            commits.add(ids.iter().map(|ids| ids.end - ids.start).sum());
        }
        Ok(())
    }
}
