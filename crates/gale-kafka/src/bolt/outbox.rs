//! Delivers each record to Kafka, despite a full queue, a refused batch, an outage or a broken client.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use gale_engine::{Collector, Context};
use gale_kit::{Backpressure, Metrics, Outage};
use rdkafka::ClientConfig;
use rdkafka::types::RDKafkaErrorCode as Code;

use super::KafkaBoltOptions;
use super::groups::Groups;
use super::pending::{ErrorScope, PendingRecords};
use super::send_buffer::{self, SendBuffer};
use crate::native::{Outgoing, Producer, Report};
use crate::properties::Role;
use crate::record::Content;

/// How often the bolt looks for records that are stuck.
const WATCH_INTERVAL: Duration = Duration::from_secs(1);
/// Without a client error, records must be stuck for this many checks before that counts as an outage.
const SILENT_CHECKS: u32 = 5;
/// Records for one call of the producer: few enough to stay in the CPU's cache.
const SENT_TOGETHER: usize = 128;

pub struct Outbox {
    options: KafkaBoltOptions,
    producer: Producer,
    pending: PendingRecords,
    groups: Groups,
    buffer_records: usize,
    /// When the buffer is flushed even if the last flush is not yet confirmed.
    flush_due: Instant,
    /// While refused batches are sent again: how many records go at once, with no others under way.
    retry_size: Option<usize>,
    /// When the producer is to be replaced. Until then nothing is sent.
    reconnect_at: Option<Instant>,
    /// The client's latest error, which is given as the cause if records get stuck.
    client_error: Option<String>,
    watch: StallWatch,
    outage: Outage,
    backpressure: Backpressure,
}

struct StallWatch {
    next: Instant,
    /// How many tuples had arrived when this watch began. Only those are watched.
    count: u64,
    /// How many checks have found a watched tuple still pending.
    checks: u32,
}

fn connect(options: &KafkaBoltOptions, out: &mut Collector) -> Result<(Producer, ClientConfig)> {
    let config = options.properties.client_config(Role::Producer, &options.brokers, &[])?;
    Ok((Producer::new(&config, out.waker())?, config))
}

impl Outbox {
    pub fn open(options: KafkaBoltOptions, context: &Context, out: &mut Collector) -> Result<Self> {
        let ((producer, config), metrics) = (connect(&options, out)?, Metrics::new(context));
        let client_error = producer.probe(options.topic.as_deref())?.map(|error| error.reason);
        let linger_ms = config.create_native_config()?.get("linger.ms")?.parse()?;
        let is_as_java = config.get("partitioner").is_some_and(|name| name.starts_with("murmur2"));
        let may_group = is_as_java && options.topic_field.is_none() && client_error.is_none();
        let topic = options.topic.as_deref().filter(|_| may_group);
        Ok(Self {
            groups: Groups { partitions: topic.and_then(|topic| producer.count_partitions(topic)) },
            options,
            producer,
            outage: Outage::new(&metrics),
            pending: PendingRecords::new(context, metrics),
            buffer_records: SendBuffer::most_records(linger_ms),
            flush_due: Instant::now(),
            retry_size: None,
            reconnect_at: None,
            client_error,
            watch: StallWatch { next: Instant::now(), count: 0, checks: 0 },
            backpressure: Backpressure::new(context)?,
        })
    }

    pub fn count_bad_record(&self) {
        self.pending.metrics.bad_records.add(1);
    }

    /// Takes over the current input. It blocks while there is no room.
    #[inline]
    pub fn take_in(&mut self, topic: &str, content: &Content, out: &mut Collector) {
        let size = self.pending.open(out.defer(), self.groups.of(content.key), topic, content);
        if self.pending.buffer.len() == 1 {
            // The wake comes after the rest of this input batch, so all of it is flushed together.
            out.wake_at(Instant::now());
        }
        if self.pending.buffer.is_full(self.buffer_records) {
            self.make_room(size, out);
        }
    }

    /// Waits until every record is confirmed. Unless `is_patient`, it gives up after a short time.
    pub fn flush(&mut self, out: &mut Collector, is_patient: bool) {
        let deadline = self.backpressure.deadline();
        while self.pending.len() > 0 && (is_patient || Instant::now() < deadline) {
            self.advance(out, self.backpressure.deadline());
        }
    }

    /// Settles what Kafka has answered, waiting for that until the deadline, and sends what waits.
    pub fn advance(&mut self, out: &mut Collector, deadline: Instant) {
        let until = self.next_step().map_or(deadline, |time| time.min(deadline));
        self.take_reports(until.saturating_duration_since(Instant::now()), out);
        let (now, has_delivered) = (Instant::now(), self.pending.publish_metrics());
        if has_delivered && self.watch.checks == 0 {
            self.client_error = None;
            self.outage.recovered();
        }
        if self.reconnect_at.is_some_and(|time| time <= now) && self.pending.sent() == 0 {
            self.reconnect_at = None;
            match connect(&self.options, out) {
                Ok((producer, _)) => self.producer = producer,
                Err(error) => self.replace_producer(format!("{error:#}"), out),
            }
        }
        self.send_unsent(out);
        if self.may_send() && self.next_step().is_some_and(|time| time <= Instant::now()) {
            self.flush_buffer(out);
        }
        if now >= self.watch.next || self.pending.len() == 0 {
            self.look_for_stuck_records(now, out);
        }
        if self.backpressure.is_reset_due(now) {
            self.pending.reset_timeouts();
        }
        if self.pending.len() > 0 {
            out.wake_at(self.watch.next.min(self.backpressure.next_reset()));
        }
        self.next_step().into_iter().for_each(|time| out.wake_at(time));
    }

    fn may_send(&self) -> bool {
        self.pending.unsent.is_empty() && self.reconnect_at.is_none()
    }

    /// When the next flush or reconnection is due. No delivery report wakes the task for those.
    fn next_step(&self) -> Option<Instant> {
        if self.may_send() {
            let due = if self.pending.is_last_flush_settled() { Instant::now() } else { self.flush_due };
            (self.pending.buffer.len() > 0).then_some(due)
        } else {
            self.reconnect_at.filter(|_| self.pending.sent() == 0)
        }
    }

    fn flush_buffer(&mut self, out: &mut Collector) {
        let mut buffer = self.pending.take_buffer();
        let (runs, mut records, mut run) =
            (buffer.len().div_ceil(SENT_TOGETHER), buffer.records(), Vec::new());
        for _ in 0..runs {
            run.extend(records.by_ref().take(SENT_TOGETHER));
            if self.may_send() {
                self.producer.send_together(&mut run);
            }
            for Outgoing { number, topic, content } in run.drain(..) {
                if !(self.may_send() && self.send(number, topic, &content, out)) {
                    self.pending.keep(number, topic, &content);
                }
            }
        }
        drop(records);
        buffer.clear();
        (self.pending.buffer, self.flush_due) = (buffer, Instant::now() + send_buffer::LONGEST_WAIT);
        self.backpressure.has_room();
    }

    /// Sends one record. It returns false if the record was neither queued nor failed, and must be kept for a retry.
    #[inline]
    fn send(&mut self, slot: usize, topic: &str, content: &Content, out: &mut Collector) -> bool {
        let code = match self.producer.send(topic, content, slot) {
            Ok(Ok(())) => return true,
            Ok(Err(code)) => code,
            Err(error) => {
                self.pending.refuse(slot, (topic, content), error, out);
                return true;
            }
        };
        // A record that does not fit into an empty queue never will.
        let is_oversized = code == Code::QueueFull && self.pending.sent() == 1;
        let is_own_topic = self.options.topic.as_deref() == Some(topic);
        if is_oversized || ErrorScope::of(code, true, is_own_topic) == ErrorScope::Record {
            self.pending.refuse(slot, (topic, content), refusal(topic, code), out);
            return true;
        }
        if code != Code::QueueFull {
            self.replace_producer(refusal(topic, code).to_string(), out);
        }
        false
    }

    #[cold]
    fn make_room(&mut self, size: usize, out: &mut Collector) {
        let mut deadline = self.backpressure.deadline();
        self.advance(out, Instant::now());
        while self.pending.buffer.len() > 0 {
            if Instant::now() >= deadline {
                if self.backpressure.may_overdraw(size) {
                    return;
                }
                deadline = self.backpressure.deadline();
            }
            self.advance(out, deadline);
        }
    }

    fn take_reports(&mut self, patience: Duration, out: &mut Collector) {
        let (mut suspects, mut breakage) = (0, None);
        self.producer.take_reports(patience, |report| match report {
            Report::Delivered(number) => self.pending.ack(number, out),
            Report::Placed { key, partition } => self.groups.compare(key, partition),
            Report::Undelivered { number, code, was_alone, topic, content } => {
                match ErrorScope::of(code, was_alone, self.options.topic.as_deref() == Some(topic)) {
                    ErrorScope::Record => {
                        return self.pending.refuse(number, (topic, &content), refusal(topic, code), out);
                    }
                    ErrorScope::Batch => suspects += 1,
                    ErrorScope::Service => {
                        _ = breakage.get_or_insert_with(|| refusal(topic, code).to_string())
                    }
                }
                self.pending.keep(number, topic, &content);
            }
            Report::ClientError(error) if error.needs_new_client() => breakage = Some(error.reason),
            Report::ClientError(error) => self.client_error = Some(error.reason),
        });
        if suspects > 0 {
            self.retry_size = Some((self.retry_size.unwrap_or(usize::MAX).min(suspects) / 4).max(1));
        }
        if let Some(cause) = breakage.filter(|_| self.reconnect_at.is_none()) {
            self.replace_producer(cause, out);
        }
    }

    /// Takes every record back from the producer, to send them in order through a new one.
    #[cold]
    fn replace_producer(&mut self, cause: String, out: &mut Collector) {
        self.reconnect_at =
            Some(Instant::now() + self.outage.failed(&cause, |error| out.report_error(error)));
        self.client_error = Some(cause);
        self.producer.purge();
    }

    fn send_unsent(&mut self, out: &mut Collector) {
        if self.reconnect_at.is_some() || (self.retry_size.is_some() && self.pending.sent() > 0) {
            return;
        }
        let most = self.retry_size.unwrap_or(usize::MAX);
        // Send twice as many records next time, unless these are refused too.
        self.retry_size = self.retry_size.map(|retry_size| retry_size.saturating_mul(2));
        while self.pending.sent() < most
            && let Some((order, unsent)) = self.pending.unsent.pop_first()
        {
            if !self.send(unsent.slot, &unsent.topic, &Content::load(&unsent.stored), out) {
                self.pending.unsent.insert(order, unsent);
                return;
            }
        }
        if self.pending.unsent.is_empty() {
            self.retry_size = None;
        }
    }

    /// The client retries by itself and says little, so an outage is known by records that stay pending.
    fn look_for_stuck_records(&mut self, now: Instant, out: &mut Collector) {
        self.watch.next = now + WATCH_INTERVAL;
        if self.pending.len() == 0 || !self.pending.has_any_of_first(self.watch.count) {
            if std::mem::take(&mut self.watch.checks) > 0 {
                self.client_error = None;
                self.outage.recovered();
            }
            self.watch.count = self.pending.taken;
            return;
        }
        self.watch.checks += 1;
        let silence = (self.watch.checks >= SILENT_CHECKS).then_some("Kafka has not confirmed some records");
        if let Some(cause) = self.client_error.as_deref().or(silence) {
            self.outage.failed(cause, |error| out.report_error(error));
        }
    }
}

fn refusal(topic: &str, code: Code) -> anyhow::Error {
    anyhow!("cannot write a record to `{topic}`: {code}")
}
