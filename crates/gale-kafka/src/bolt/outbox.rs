//! Sees each record through to Kafka: past a full queue, a refused batch, an outage or a broken client.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use gale_engine::{Collector, Context};
use gale_kit::{Metrics, Outage, Pushback};
use rdkafka::ClientConfig;
use rdkafka::types::RDKafkaErrorCode as Code;

use super::KafkaBoltOptions;
use super::books::{Blame, Books};
use super::groups::Groups;
use super::wave::{self, Wave};
use crate::native::{Outgoing, Producer, Report};
use crate::properties::Role;
use crate::record::Content;

/// How often the bolt looks for records that are stuck.
const WATCH_INTERVAL: Duration = Duration::from_secs(1);
/// With no known cause, records must be stuck for this many looks before that is an outage.
const SILENT_LOOKS: u32 = 5;
/// Few enough to stay in the CPU's cache.
const SENT_TOGETHER: usize = 128;

pub struct Outbox {
    options: KafkaBoltOptions,
    producer: Producer,
    books: Books,
    groups: Groups,
    wave_records: usize,
    /// When the next wave leaves even if the latest is not settled.
    wave_due: Instant,
    /// While refused batches are sent again: how many records go at once, with no others under way.
    stride: Option<usize>,
    /// When the producer is to be replaced. Until then nothing is sent.
    renewal: Option<Instant>,
    /// What the client last complained of.
    trouble: Option<String>,
    watch: Watch,
    outage: Outage,
    pushback: Pushback,
}

struct Watch {
    next: Instant,
    /// The tuples up to this count are being watched.
    count: u64,
    /// How many looks have found one of those pending.
    looks: u32,
}

fn connect(options: &KafkaBoltOptions, out: &mut Collector) -> Result<(Producer, ClientConfig)> {
    let config = options.properties.client_config(Role::Producer, &options.brokers, &[])?;
    Ok((Producer::new(&config, out.waker())?, config))
}

impl Outbox {
    pub fn open(options: KafkaBoltOptions, context: &Context, out: &mut Collector) -> Result<Self> {
        let ((producer, config), metrics) = (connect(&options, out)?, Metrics::new(context));
        let trouble = producer.probe(options.topic.as_deref())?.map(|trouble| trouble.to_string());
        let linger_ms = config.create_native_config()?.get("linger.ms")?.parse()?;
        let is_as_java = config.get("partitioner").is_some_and(|name| name.starts_with("murmur2"));
        let may_group = is_as_java && options.topic_field.is_none() && trouble.is_none();
        let topic = options.topic.as_deref().filter(|_| may_group);
        Ok(Self {
            groups: Groups { partitions: topic.and_then(|topic| producer.count_partitions(topic)) },
            options,
            producer,
            outage: Outage::new(&metrics),
            books: Books::new(metrics),
            wave_records: Wave::most_records(linger_ms),
            wave_due: Instant::now(),
            stride: None,
            renewal: None,
            trouble,
            watch: Watch { next: Instant::now(), count: 0, looks: 0 },
            pushback: Pushback::new(context)?,
        })
    }

    pub fn count_bad_record(&self) {
        self.books.metrics.bad_records.add(1);
    }

    /// Takes over the current input. It blocks while there is no room.
    #[inline]
    pub fn take_in(&mut self, topic: &str, content: &Content, out: &mut Collector) {
        let size = self.books.open(out.defer(), self.groups.of(content.key), topic, content);
        if self.books.gathering.len() == 1 {
            // That comes after the tuples which arrived with this one.
            out.wake_at(Instant::now());
        }
        if self.books.gathering.is_full(self.wave_records) {
            self.make_room(size, out);
        }
    }

    /// Waits for every record if it is patient, and otherwise for a moment.
    pub fn flush(&mut self, out: &mut Collector, is_patient: bool) {
        let deadline = self.pushback.deadline();
        while self.books.pending() > 0 && (is_patient || Instant::now() < deadline) {
            self.advance(out, self.pushback.deadline());
        }
    }

    /// Settles what Kafka has answered, waiting for that until the deadline, and sends what waits.
    pub fn advance(&mut self, out: &mut Collector, deadline: Instant) {
        let until = self.next_step().map_or(deadline, |time| time.min(deadline));
        self.take_reports(until.saturating_duration_since(Instant::now()), out);
        let (now, has_delivered) = (Instant::now(), self.books.publish_metrics());
        if has_delivered && self.watch.looks == 0 {
            self.trouble = None;
            self.outage.recovered();
        }
        if self.renewal.is_some_and(|time| time <= now) && self.books.sent() == 0 {
            self.renewal = None;
            match connect(&self.options, out) {
                Ok((producer, _)) => self.producer = producer,
                Err(error) => self.break_off(format!("{error:#}"), out),
            }
        }
        self.send_unsent(out);
        if self.may_send() && self.next_step().is_some_and(|time| time <= Instant::now()) {
            self.send_wave(out);
        }
        if now >= self.watch.next || self.books.pending() == 0 {
            self.look_for_stuck_records(now, out);
        }
        if self.pushback.is_reset_due(now) {
            self.books.reset_timeouts();
        }
        if self.books.pending() > 0 {
            out.wake_at(self.watch.next.min(self.pushback.next_reset()));
        }
        self.next_step().into_iter().for_each(|time| out.wake_at(time));
    }

    fn may_send(&self) -> bool {
        self.books.unsent.is_empty() && self.renewal.is_none()
    }

    /// When there is something to do that no report will announce.
    fn next_step(&self) -> Option<Instant> {
        if self.may_send() {
            let due = if self.books.is_latest_wave_settled() { Instant::now() } else { self.wave_due };
            (self.books.gathering.len() > 0).then_some(due)
        } else {
            self.renewal.filter(|_| self.books.sent() == 0)
        }
    }

    fn send_wave(&mut self, out: &mut Collector) {
        let mut wave = self.books.launch_wave();
        let (runs, mut records, mut run) = (wave.len().div_ceil(SENT_TOGETHER), wave.records(), Vec::new());
        for _ in 0..runs {
            run.extend(records.by_ref().take(SENT_TOGETHER));
            if self.may_send() {
                self.producer.send_together(&mut run);
            }
            for Outgoing { number, topic, content } in run.drain(..) {
                if !(self.may_send() && self.send(number, topic, &content, out)) {
                    self.books.keep(number, topic, &content);
                }
            }
        }
        drop(records);
        wave.clear();
        (self.books.gathering, self.wave_due) = (wave, Instant::now() + wave::LONGEST_WAIT);
        self.pushback.has_room();
    }

    /// Returns whether the record is off our hands, by being queued or failed.
    #[inline]
    fn send(&mut self, slot: usize, topic: &str, content: &Content, out: &mut Collector) -> bool {
        let code = match self.producer.send(topic, content, slot) {
            Ok(Ok(())) => return true,
            Ok(Err(code)) => code,
            Err(error) => {
                self.books.fail(slot, error, out);
                return true;
            }
        };
        // A record that does not fit into an empty queue never will.
        let is_oversized = code == Code::QueueFull && self.books.sent() == 1;
        if is_oversized
            || Blame::of(code, true, self.options.topic.as_deref() == Some(topic)) == Blame::Record
        {
            self.books.fail(slot, refusal(topic, code), out);
            return true;
        }
        if code != Code::QueueFull {
            self.break_off(refusal(topic, code).to_string(), out);
        }
        false
    }

    #[cold]
    fn make_room(&mut self, size: usize, out: &mut Collector) {
        let mut deadline = self.pushback.deadline();
        self.advance(out, Instant::now());
        while self.books.gathering.len() > 0 {
            if Instant::now() >= deadline {
                if self.pushback.may_overdraw(size) {
                    return;
                }
                deadline = self.pushback.deadline();
            }
            self.advance(out, deadline);
        }
    }

    fn take_reports(&mut self, patience: Duration, out: &mut Collector) {
        let (mut suspects, mut breakage) = (0, None);
        self.producer.take_reports(patience, |report| match report {
            Report::Delivered { number } => self.books.ack(number, out),
            Report::Placed { key, partition } => self.groups.compare(key, partition),
            Report::Undelivered { number, code, was_alone, topic, content } => {
                match Blame::of(code, was_alone, self.options.topic.as_deref() == Some(topic)) {
                    Blame::Record => return self.books.fail(number, refusal(topic, code), out),
                    Blame::Batch => suspects += 1,
                    Blame::Service => _ = breakage.get_or_insert_with(|| refusal(topic, code).to_string()),
                }
                self.books.keep(number, topic, &content);
            }
            Report::Trouble(trouble) if trouble.needs_new_client() => breakage = Some(trouble.to_string()),
            Report::Trouble(trouble) => self.trouble = Some(trouble.to_string()),
        });
        if suspects > 0 {
            self.stride = Some((self.stride.unwrap_or(usize::MAX).min(suspects) / 4).max(1));
        }
        if let Some(cause) = breakage.filter(|_| self.renewal.is_none()) {
            self.break_off(cause, out);
        }
    }

    /// Takes every record back from the producer, to send them in order through a new one.
    #[cold]
    fn break_off(&mut self, cause: String, out: &mut Collector) {
        self.renewal = Some(Instant::now() + self.outage.failed(&cause, |error| out.report_error(error)));
        self.trouble = Some(cause);
        self.producer.purge();
    }

    fn send_unsent(&mut self, out: &mut Collector) {
        if self.renewal.is_some() || (self.stride.is_some() && self.books.sent() > 0) {
            return;
        }
        let most = self.stride.unwrap_or(usize::MAX);
        // Twice as many next time, unless these are refused too.
        self.stride = self.stride.map(|stride| stride.saturating_mul(2));
        while self.books.sent() < most
            && let Some((order, unsent)) = self.books.unsent.pop_first()
        {
            if !self.send(unsent.slot, &unsent.topic, &Content::load(&unsent.stored), out) {
                self.books.unsent.insert(order, unsent);
                return;
            }
        }
        if self.books.unsent.is_empty() {
            self.stride = None;
        }
    }

    /// The client retries by itself and says little, so an outage is known by records that stay pending.
    fn look_for_stuck_records(&mut self, now: Instant, out: &mut Collector) {
        self.watch.next = now + WATCH_INTERVAL;
        if self.books.pending() == 0 || !self.books.has_any_of_first(self.watch.count) {
            if std::mem::take(&mut self.watch.looks) > 0 {
                self.trouble = None;
                self.outage.recovered();
            }
            self.watch.count = self.books.taken;
            return;
        }
        self.watch.looks += 1;
        let silence = (self.watch.looks >= SILENT_LOOKS).then_some("Kafka has not confirmed some records");
        if let Some(cause) = self.trouble.as_deref().or(silence) {
            self.outage.failed(cause, |error| out.report_error(error));
        }
    }
}

fn refusal(topic: &str, code: Code) -> anyhow::Error {
    anyhow!("cannot write a record to `{topic}`: {code}")
}
