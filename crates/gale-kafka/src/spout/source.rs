//! Kafka as a source. Its partitions, and where each starts, come from the rounds of the offsets' thread.

use std::cell::RefCell;
use std::mem::take;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use gale_engine::{Checkpoint, Clock, Context, Gauge, Restart, Streams};
use gale_kit::source::{DEAD_LETTER_STREAM, Listing, Partitions, Read, Source, SourceOptions};
use gale_kit::{Metrics, Outage, opened};

use super::assignment::Assignment;
use super::batch::{Output, RecordBatch, Translator};
use super::checkpoints::Checkpoints;
use super::offset_manager::{OffsetManager, RoundResult};
use super::{KafkaSpoutOptions, RecordField};
use crate::consumer::{Connection, Consumer, Records, prefetch_bytes};
use crate::picker::Picker;

/// Problems that last are reported this often.
const REMINDER: Duration = Duration::from_secs(60);

pub struct KafkaSource {
    pub options: KafkaSpoutOptions,
    /// Each with its fields. The default stream is first.
    pub streams: Vec<(String, Vec<String>)>,
    pub translator: Option<Translator>,
    pub task: Option<Task>,
}

pub struct Task {
    assignment: Assignment,
    /// The records of the partition that is to be read next.
    fetched: Option<Records>,
    output: Rc<Output>,
    /// In a checkpointed topology.
    checkpoints: Option<Checkpoints>,
    offset_manager: OffsetManager,
    next_round: Instant,
    listing: Listing,
    needs_new_client: bool,
    outage: Outage,
    problems: (Vec<String>, Instant),
    lag: Gauge,
}

impl Source for KafkaSource {
    /// Its index in the consumer.
    type Partition = usize;
    type Batch = RecordBatch;

    fn declare(&self, streams: &mut Streams) {
        self.streams.iter().for_each(|(id, fields)| _ = streams.declare_stream(id, fields));
        self.options.publish(streams);
        if self.options.stop_at_end {
            streams.finite();
        }
    }

    fn options(&self) -> SourceOptions {
        let defaults = SourceOptions::default();
        SourceOptions {
            poll_interval: self.options.round_interval().min(defaults.poll_interval),
            max_retries: self.options.max_retries,
            retry_delay: Duration::from_millis(self.options.retry_delay_ms),
            max_retry_delay: Duration::from_millis(self.options.max_retry_delay_ms),
            stores_positions: true,
        }
    }

    fn open(&mut self, context: &Context, partitions: &mut Partitions<Self>) -> Result<()> {
        let options = &self.options;
        options.check()?;
        let reads_headers = self.translator.is_some()
            || options.fields.contains(&RecordField::Headers)
            || context.graph().has_reader(context.component_id(), DEAD_LETTER_STREAM);
        let (subscription, waker) = (options.subscription(), partitions.waker());
        let (topics, task) = (subscription.check()?, (context.task_index(), context.task_count()));
        let prefetch_bytes = prefetch_bytes(context);
        let connection = Connection { subscription, prefetch_bytes, defaults: &[], reads_headers, waker };
        let mut assignment = Assignment::new(Consumer::new(connection)?, options.max_uncommitted_offsets);
        let restore = || Checkpoints::restore(context.restored()?, context.topology_id(), &topics, task);
        let checkpoints = context.is_checkpointed().then(restore).transpose()?;
        for (partition, progress) in checkpoints.iter().flat_map(|checkpoints| &checkpoints.durable) {
            assignment.restore(partition, progress.clone(), partitions);
        }
        let mut outage = Outage::new(&Metrics::new(context));
        let first_topic = options.topics.first().map(String::as_str);
        if let Some(client_error) = assignment.consumer.fetcher.probe(first_topic)? {
            outage.failed(client_error.reason, |error| partitions.report_error(error));
        }
        let translator = self.translator.take().map(RefCell::new);
        self.task = Some(Task {
            assignment,
            fetched: None,
            output: Rc::new(Output { picker: Picker::new(options), translator }),
            checkpoints,
            offset_manager: OffsetManager::start(options, context, partitions.waker())?,
            next_round: Instant::now(),
            listing: Listing::Partial,
            needs_new_client: false,
            outage,
            problems: (Vec::new(), Instant::now()),
            lag: context.gauge("kafka_lag"),
        });
        Ok(())
    }

    fn list(&mut self, partitions: &mut Partitions<Self>) -> Result<Listing> {
        let task = opened(&mut self.task)?;
        while let Some(client_error) = task.assignment.consumer.fetcher.next_client_error() {
            task.needs_new_client |= client_error.needs_new_client();
            task.outage.failed(client_error.reason, |error| partitions.report_error(error));
        }
        match task.offset_manager.take_answer() {
            Some(Ok(answer)) => {
                task.act_on(answer, self.options.stop_at_end, partitions).map_err(Restart::because)?
            }
            Some(Err(error)) => {
                // A client can stay silent on a partition after a long outage. A new one cannot.
                task.needs_new_client = true;
                task.assignment.doubt_ends(partitions);
                task.next_round =
                    Instant::now() + task.outage.failed(error, |error| partitions.report_error(error));
            }
            None => {}
        }
        if !task.offset_manager.is_busy && Instant::now() >= task.next_round {
            // A round waits for a listing, so one that is nearly due counts as due.
            task.next_round = Instant::now() + self.options.round_interval().mul_f32(0.9);
            let progress = task.assignment.progress(partitions);
            task.offset_manager.begin_round(progress, task.checkpoints.clone()).map_err(Restart::because)?;
        }
        Ok(task.listing)
    }

    /// One client fetches all partitions, so the next is the one whose records have come.
    fn next_partition(&mut self, partitions: &mut Partitions<Self>) -> Option<usize> {
        let task = self.task.as_mut()?;
        let polled = task.assignment.poll(partitions);
        let report = |error| task.outage.failed(error, |error| partitions.report_error(error));
        let (index, records) = polled.map_err(report).ok()??;
        task.fetched = Some(records);
        Some(index)
    }

    fn read(&mut self, _: &usize, _: &i64) -> Result<Read<RecordBatch>> {
        let Task { fetched, output, .. } = opened(&mut self.task)?;
        Ok(fetched.take().map_or(Read::Pending, |records| {
            Read::Records(RecordBatch { records, output: Rc::clone(output) })
        }))
    }

    fn checkpoint(&mut self, partitions: &Partitions<Self>, checkpoint: &mut Checkpoint) -> Result<()> {
        let Some(Task { checkpoints: Some(checkpoints), assignment, .. }) = &mut self.task else {
            return Ok(());
        };
        checkpoint.save(&checkpoints.save(assignment.progress(partitions), Clock::now()))
    }

    fn committed(&mut self) {
        self.task.iter_mut().flat_map(|task| &mut task.checkpoints).for_each(Checkpoints::committed);
    }

    fn close(&mut self, partitions: &Partitions<Self>) -> Result<()> {
        let Some(Task { offset_manager, assignment, checkpoints, .. }) = self.task.take() else {
            return Ok(());
        };
        if let Err(error) = offset_manager.finish(assignment.progress(partitions), checkpoints) {
            tracing::warn!("the last commit failed, so the next run may read some records again: {error:#}");
        }
        Ok(())
    }
}

impl Task {
    fn act_on(
        &mut self,
        answer: RoundResult,
        stops_at_end: bool,
        partitions: &mut Partitions<KafkaSource>,
    ) -> Result<()> {
        self.outage.recovered();
        // An old client may still have an error queued about where a partition was before.
        let is_jump = answer.starts.keys().any(|partition| self.assignment.has_read(partition));
        if take(&mut self.needs_new_client) || is_jump {
            self.assignment.reconnect()?;
        }
        let mut progress =
            if answer.gone.is_empty() { Default::default() } else { self.assignment.progress(partitions) };
        for partition in &answer.gone {
            if !self.assignment.abandon(partition, partitions) && stops_at_end {
                partitions.report_loss(format!("{partition} was deleted before all of it was acked"));
            }
            if let Some((checkpoints, last)) = self.checkpoints.as_mut().zip(progress.remove(partition)) {
                checkpoints.note_absence(partition, last, Clock::now());
            }
        }
        for (partition, start) in answer.starts {
            let next = start.progress.next;
            if start.is_remade {
                partitions.report_loss(format!(
                    "the topic of {partition} was made anew, and is read from its beginning; whatever the old one had unread is lost"
                ));
            } else if let Some(lost) = start.lost() {
                let (first, last) = (lost.start, lost.end - 1);
                let loss =
                    format!("offsets {first} to {last} of {partition} were deleted before they were read");
                partitions.report_loss(loss);
            } else if let Some(missed) = start.missed {
                partitions.report_error(anyhow!(
                    "{partition} ends before offset {missed}, so it is read from {next} again"
                ));
            }
            tracing::info!("reading {partition} from offset {next}");
            self.assignment.start(&partition, start, partitions);
        }
        if answer.problems != self.problems.0 || self.problems.1.elapsed() >= REMINDER {
            answer.problems.iter().for_each(|problem| partitions.report_error(anyhow!("{problem}")));
            self.problems = (answer.problems, Instant::now());
        }
        answer.ends.iter().for_each(|ends| self.lag.set(self.assignment.compare(ends, partitions) as f64));
        self.checkpoints.iter_mut().for_each(|it| it.has_every_start |= answer.has_every_start);
        self.listing = match answer.has_every_start {
            false => Listing::Partial,
            true if stops_at_end && answer.is_complete => Listing::Final,
            true => Listing::Current,
        };
        self.assignment.resume(partitions)
    }
}
