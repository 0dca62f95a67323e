//! A running spout task: it emits, replays what fails, and acts on what its keeper learns.

use std::mem::take;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use gale_connectors::kit::retry::{Fate, History, LONGEST_STALL, Policy, Schedule};
use gale_connectors::kit::{Metrics, Outage};
use gale_engine::{Checkpoint, Clock, Context, Failure, Gauge, Restart, SpoutCollector};

use super::checkpoints::Checkpoints;
use super::keeper::{Answer, Keeper};
use super::lanes::{Lanes, Step};
use super::output::Output;
use super::pace::Pace;
use super::reading::{DROPPED, Reading};
use super::unacked::Aside;
use super::{KafkaSpoutOptions, RecordId};
use crate::Record;
use crate::record::Content;

/// How many records that give no tuple one call may read.
const MAX_SKIPPED: usize = 1000;
/// Problems that last are reported this often.
const REMINDER: Duration = Duration::from_secs(60);

type Out = SpoutCollector<RecordId>;

pub struct Task {
    pub is_active: bool,
    lanes: Lanes,
    pace: Pace,
    /// In a checkpointed topology.
    checkpoints: Option<Checkpoints>,
    output: Output,
    policy: Policy,
    schedule: Schedule<RecordId>,
    /// Tuples whose outcome is yet to come.
    open: usize,
    acks: u64,
    stops_at_end: bool,
    /// Whether the lanes are all that there will be.
    may_finish: bool,
    is_finished: bool,
    keeper: Keeper,
    round_interval: Duration,
    next_round: Instant,
    needs_new_client: bool,
    outage: Outage,
    problems: (Vec<String>, Instant),
    metrics: Metrics,
    lag: Gauge,
    /// Records and bytes that are not yet in the metrics.
    uncounted: (u64, u64),
}

fn restore(options: &KafkaSpoutOptions, context: &Context, lanes: &mut Lanes) -> Result<Checkpoints> {
    let (topics, task) = (options.source().check()?, (context.task_index(), context.task_count()));
    let checkpoints = Checkpoints::restore(context.restored()?, context.topology_id(), &topics, task)?;
    for (partition, progress) in checkpoints.durable.clone() {
        lanes.restore(partition, progress);
    }
    Ok(checkpoints)
}

impl Task {
    pub fn open(
        options: &KafkaSpoutOptions,
        output: Output,
        context: &Context,
        out: &mut Out,
    ) -> Result<Self> {
        let [first_delay, longest_delay] =
            [options.retry_delay_ms, options.max_retry_delay_ms].map(Duration::from_millis);
        let policy = Policy { first_delay, longest_delay, ..Policy::new(context, options.max_retries) };
        let mut lanes =
            Lanes::new(options, context, policy.has_dead_letters || output.needs_headers(), out.waker())?;
        let checkpoints =
            context.is_checkpointed().then(|| restore(options, context, &mut lanes)).transpose()?;
        let mut keeper = Keeper::start(options, context, out.waker())?;
        let metrics = Metrics::new(context);
        let mut outage = Outage::new(&metrics);
        if let Some(trouble) = lanes.fetcher.probe(options.topics.first().map(String::as_str))? {
            outage.failed(trouble, |error| out.report_error(error));
        }
        keeper.begin_round(lanes.progress(), checkpoints.clone())?;
        Ok(Self {
            is_active: false,
            lanes,
            pace: Pace::new(out),
            checkpoints,
            output,
            policy,
            schedule: Schedule::new(|id: &RecordId| (id.lane as u64, id.number)),
            open: 0,
            acks: 0,
            stops_at_end: options.stop_at_end,
            may_finish: false,
            is_finished: false,
            keeper,
            round_interval: options.round_interval(),
            next_round: Instant::now() + options.round_interval(),
            needs_new_client: false,
            outage,
            problems: (Vec::new(), Instant::now()),
            metrics,
            lag: context.gauge("kafka_lag"),
            uncounted: (0, 0),
        })
    }

    #[inline]
    pub fn next_tuple(&mut self, out: &mut Out) {
        let open = self.open;
        for _ in 0..MAX_SKIPPED {
            if let Some(id) = self.schedule.pop_due() {
                self.replay(id, out);
            } else if !self.read(out) {
                return self.finish_if_ended(out);
            }
            if self.open > open {
                return;
            }
        }
        // Or the executor would take this for an idle spout, and rest.
        out.wake_at(Instant::now());
    }

    #[inline]
    pub fn ack(&mut self, id: RecordId, out: &mut Out) {
        self.open -= 1;
        self.acks += 1;
        self.lanes.remove(id);
        self.replay_if_finished(out);
    }

    pub fn fail(&mut self, id: RecordId, out: &mut Out) -> Result<()> {
        if self.checkpoints.is_some() {
            return Err(Restart::because(anyhow!("a record's tuple was refused")));
        }
        self.open -= 1;
        let failure = out.failure();
        if let Some((_, aside)) = self.lanes.set_aside(id) {
            let fate = self.policy.after_failure(&mut aside.history, failure, self.acks);
            let is_news = failure != Failure::Lost && aside.history.is_worth_reporting();
            let cause = if failure == Failure::TimedOut { "it timed out" } else { "a bolt failed it" };
            self.decide(id, fate, cause, is_news, out);
        }
        self.replay_if_finished(out);
        Ok(())
    }

    pub fn checkpoint(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        let Some(checkpoints) = &mut self.checkpoints else { return Ok(()) };
        checkpoint.save(&checkpoints.save(self.lanes.progress(), Clock::now()))
    }

    pub fn committed(&mut self) {
        self.checkpoints.iter_mut().for_each(Checkpoints::committed);
    }

    pub fn wake(&mut self, out: &mut Out) -> Result<()> {
        while let Some(trouble) = self.lanes.fetcher.next_trouble() {
            self.needs_new_client |= trouble.needs_new_client();
            self.outage.failed(trouble, |error| out.report_error(error));
        }
        match self.keeper.take_answer() {
            Some(Ok(answer)) => self.act_on(answer, out).map_err(Restart::because)?,
            Some(Err(error)) => {
                // A client can stay silent on a partition after a long outage. A new one cannot.
                self.needs_new_client = true;
                self.lanes.doubt_ends();
                self.next_round = Instant::now() + self.outage.failed(error, |error| out.report_error(error));
            }
            None => {}
        }
        self.pace.tell_changes(&mut self.lanes, out);
        let now = Instant::now();
        if !self.keeper.is_busy() {
            if now >= self.next_round {
                self.next_round = now + self.round_interval;
                self.keeper
                    .begin_round(self.lanes.progress(), self.checkpoints.clone())
                    .map_err(Restart::because)?;
                self.publish_metrics();
            }
            out.wake_at(self.next_round);
        }
        self.schedule.advance(now);
        self.replay_if_finished(out);
        self.schedule.next_time().into_iter().for_each(|time| out.wake_at(time));
        Ok(())
    }

    pub fn close(mut self) {
        self.publish_metrics();
        if let Err(error) = self.keeper.finish(self.lanes.progress(), self.checkpoints) {
            tracing::warn!("the last commit failed, so the next run may read some records again: {error:#}");
        }
    }

    /// Returns whether there was anything to read.
    #[inline]
    fn read(&mut self, out: &mut Out) -> bool {
        if !self.schedule.has_room(self.lanes.held_bytes) {
            return false;
        }
        let step = self.lanes.read(|record, id, size| {
            self.uncounted = (self.uncounted.0 + 1, self.uncounted.1 + size as u64);
            self.pace.before_emit(id.lane, out);
            match self.output.emit(record, id, out) {
                Err(error) if self.checkpoints.is_some() => {
                    let fate = self.policy.after_bad_record(&mut History::default());
                    Reading::of_bad_record(record, id, fate, &error, &self.output, &self.metrics, out)
                }
                emitted => Reading::Emitted(emitted),
            }
        });
        match step {
            Some(Step::Record(id, Reading::Emitted(emitted))) => self.after_emit(id, emitted, out),
            Some(Step::Record(id, Reading::StuckAt(offset))) => self.lanes.put_back(id.lane, offset),
            Some(Step::Error(error)) => _ = self.outage.failed(error, |error| out.report_error(error)),
            Some(Step::Other) => {}
            None => return false,
        }
        self.pace.tell_changes(&mut self.lanes, out);
        true
    }

    #[cold]
    fn replay(&mut self, id: RecordId, out: &mut Out) {
        let Some((partition, Aside { offset, stored, history })) = self.lanes.set_aside(id) else { return };
        let content = Content::load(stored);
        let record =
            Record { topic: &partition.topic, partition: partition.number, offset: *offset, content };
        history.note_replay(self.acks);
        let emitted = match &history.cause_of_death {
            Some(cause) => {
                self.output.emit_dead_letter(&record, cause, id, out);
                Ok(true)
            }
            None => self.output.emit(&record, id, out),
        };
        self.after_emit(id, emitted, out);
    }

    #[inline]
    fn after_emit(&mut self, id: RecordId, emitted: Result<bool>, out: &mut Out) {
        match emitted {
            Ok(true) => self.open += 1,
            Ok(false) => self.lanes.remove(id),
            Err(error) => {
                if let Some((_, aside)) = self.lanes.set_aside(id) {
                    let fate = self.policy.after_bad_record(&mut aside.history);
                    self.decide(id, fate, &format!("{error:#}"), true, out);
                }
            }
        }
    }

    #[cold]
    fn decide(&mut self, id: RecordId, fate: Fate, cause: &str, is_news: bool, out: &mut Out) {
        let Some((partition, Aside { offset, history, .. })) = self.lanes.set_aside(id) else { return };
        let failures = history.failures;
        let record = || format!("the record at offset {offset} in {partition}");
        let delay = match fate {
            Fate::Retry(delay) => {
                if is_news {
                    out.report_error(anyhow!(
                        "{} is kept, and holds back the commit, after try {failures}: {cause}",
                        record()
                    ));
                }
                delay
            }
            Fate::DeadLetter => {
                out.report_error(anyhow!("{} is a dead letter after try {failures}: {cause}", record()));
                self.metrics.bad_records.add(1);
                history.cause_of_death = Some(cause.to_owned());
                Duration::ZERO
            }
            Fate::Drop => {
                out.report_error(anyhow!("{} is dropped after try {failures}: {cause}", record()));
                out.report_loss(DROPPED);
                self.metrics.bad_records.add(1);
                return self.lanes.remove(id);
            }
        };
        let time = Instant::now() + delay;
        self.schedule.add(id, time);
        out.wake_at(time);
    }

    #[inline]
    fn finish_if_ended(&mut self, out: &mut Out) {
        // Not only once all is acked: bolts may hold tuples until the flush that follows from this.
        if self.may_finish && self.lanes.unended == 0 {
            self.is_finished = true;
            out.finish();
            self.replay_if_finished(out);
        }
    }

    #[inline]
    fn replay_if_finished(&mut self, out: &mut Out) {
        if self.is_finished && self.schedule.waiting() > 0 {
            self.replay_unpolled(out);
        }
    }

    /// A finished task is not polled, and ends as soon as it has no open tuple. So when it has only retries
    /// left, it waits for the next one here.
    #[cold]
    fn replay_unpolled(&mut self, out: &mut Out) {
        if !self.is_active {
            if self.open == 0 {
                out.report_loss("it was stopped while records were failing; they are not committed");
            }
            return;
        }
        let mut waiting = usize::MAX;
        loop {
            while let Some(id) = self.schedule.pop_due() {
                self.replay(id, out);
            }
            let Some(time) = self.schedule.next_time().filter(|_| self.open == 0) else { return };
            if std::mem::replace(&mut waiting, self.schedule.waiting()) == self.schedule.waiting() {
                return out.report_loss("no tuple could be made of some records; they are not committed");
            }
            std::thread::sleep(time.saturating_duration_since(Instant::now()).min(LONGEST_STALL));
            self.schedule.advance(time.max(Instant::now()));
        }
    }

    fn act_on(&mut self, answer: Answer, out: &mut Out) -> Result<()> {
        self.outage.recovered();
        // An old client may still have an error queued about where a partition was before.
        let is_jump = answer.starts.keys().any(|partition| self.lanes.has_read(partition));
        if take(&mut self.needs_new_client) || is_jump {
            self.lanes.reconnect()?;
        }
        let mut places = if answer.gone.is_empty() { Default::default() } else { self.lanes.progress() };
        for partition in &answer.gone {
            if self.stops_at_end && !self.lanes.is_complete(partition) {
                out.report_loss(format_args!("{partition} was deleted before all of it was acked"));
            }
            if let Some((checkpoints, last)) = self.checkpoints.as_mut().zip(places.remove(partition)) {
                checkpoints.note_absence(partition, last, Clock::now());
            }
            self.schedule.forget(self.lanes.abandon(partition) as u64);
        }
        for (partition, start) in answer.starts {
            let next = start.progress.next;
            if let Some(lost) = start.lost() {
                let loss = format!(
                    "offsets {} to {} of {partition} were deleted before they were read",
                    lost.start,
                    lost.end - 1
                );
                out.report_loss(&loss);
                out.report_error(anyhow!(loss));
            } else if let Some(missed) = start.missed {
                out.report_error(anyhow!(
                    "{partition} ends before offset {missed}, so it is read from {next} again"
                ));
            }
            tracing::info!("reading {partition} from offset {next}");
            let keeps_unacked = start.keeps_unacked;
            let lane = self.lanes.start(partition, start);
            if !keeps_unacked {
                self.schedule.forget(lane as u64);
            }
        }
        if answer.problems != self.problems.0 || self.problems.1.elapsed() >= REMINDER {
            answer.problems.iter().for_each(|problem| out.report_error(anyhow!("{problem}")));
            self.problems = (answer.problems, Instant::now());
        }
        answer.ends.iter().for_each(|ends| self.lag.set(self.lanes.compare(ends) as f64));
        self.checkpoints.iter_mut().for_each(|it| it.has_every_start |= answer.has_every_start);
        self.pace.tell_changes(&mut self.lanes, out);
        self.pace.tell_starts(answer.has_every_start, out);
        self.may_finish = self.stops_at_end && answer.is_complete;
        self.lanes.resume()
    }

    fn publish_metrics(&mut self) {
        let (records, bytes) = take(&mut self.uncounted);
        self.metrics.records.add(records);
        self.metrics.bytes.add(bytes);
        self.metrics.pending.set((self.open + self.schedule.waiting()) as f64);
    }
}
