//! The bolt. librdkafka batches and retries; this keeps each tuple until its record is confirmed.

mod groups;
mod mapping;
mod options;
mod outbox;
mod pending;
mod send_buffer;
mod slots;

use std::time::Instant;

use anyhow::Result;
use gale_engine::{BadRecord, Bolt, Collector, Context, Ending, Streams, Tuple};
use gale_kit::prepared;

use self::mapping::Mapping;
pub use self::options::KafkaBoltOptions;
use self::outbox::Outbox;

/// Writes each tuple to Kafka, and acks it once Kafka has confirmed the record.
///
/// A record that Kafka refuses fails alone. During an outage the bolt holds its tuples, keeps them from
/// timing out, and pushes back on the topology.
pub struct KafkaBolt {
    options: KafkaBoltOptions,
    running: Option<(Mapping, Outbox)>,
}

impl KafkaBolt {
    /// A bolt that has yet to connect.
    pub fn new(options: KafkaBoltOptions) -> Self {
        Self { options, running: None }
    }
}

impl Bolt for KafkaBolt {
    fn declare(&self, streams: &mut Streams) {
        let options = self.options.clone();
        streams.stateless().check(move |wiring| Mapping::check(&options, wiring));
    }

    fn prepare(&mut self, context: &Context, out: &mut Collector) -> Result<()> {
        self.options.check()?;
        Mapping::check(&self.options, &context.wiring())?;
        let mapping = Mapping::new(self.options.clone());
        self.running = Some((mapping, Outbox::open(self.options.clone(), context, out)?));
        Ok(())
    }

    #[inline]
    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        if input.is_tick() {
            return Ok(());
        }
        let (mapping, outbox) = prepared(&mut self.running)?;
        let (topic, content) =
            mapping.record(input).map_err(BadRecord::because).inspect_err(|_| outbox.count_bad_record())?;
        outbox.take_in(topic, &content, out);
        Ok(())
    }

    fn wake(&mut self, out: &mut Collector) -> Result<()> {
        prepared(&mut self.running)?.1.advance(out, Instant::now());
        Ok(())
    }

    fn flush(&mut self, out: &mut Collector) -> Result<()> {
        // If the input has ended, wait out any outage. On a kill, the engine enforces the time limit.
        let is_patient = out.ending() == Some(Ending::InputEnded);
        prepared(&mut self.running)?.1.flush(out, is_patient);
        Ok(())
    }
}
