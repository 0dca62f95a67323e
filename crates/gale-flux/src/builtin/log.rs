//! Flux's `LogInfoBolt`.

use std::fmt::Write;

use gale_engine::{Bolt, Collector, Result, Streams, Tuple};

/// Logs each tuple as Storm prints one, on one line.
#[derive(Default)]
pub struct LogBolt {
    values: String,
}

impl Bolt for LogBolt {
    fn declare(&self, streams: &mut Streams) {
        streams.stateless();
    }

    fn execute(&mut self, input: &Tuple, _: &mut Collector) -> Result<()> {
        if input.is_tick() {
            return Ok(());
        }
        self.values.clear();
        for field in 0..input.fields().len() {
            self.values += if field == 0 { "" } else { ", " };
            let value = input.value(field)?;
            match value.read::<&str>() {
                Ok(text) if !text.contains(char::is_control) => self.values += text,
                _ => write!(self.values, "{value:?}")?,
            }
        }
        let (component, task, stream) =
            (input.source_component(), input.source_task(), input.source_stream());
        tracing::info!("source: {component}:{task}, stream: {stream}, id: {{}}, [{}]", self.values);
        Ok(())
    }
}
